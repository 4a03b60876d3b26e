"""`python -m onnxfs`."""

from onnxfs._fronts.cli import main

raise SystemExit(main())
