"""`python -m onnxfs`."""

from onnxfs._cli import main

raise SystemExit(main())
