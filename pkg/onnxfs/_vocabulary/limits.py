"""Bounds on what a model may ask of us. docs/security.md states them for users."""

import sys

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

MAX_DEPTH = 100
"""Nested messages. Protobuf's own limit, which allows 33 levels of subgraph."""

MAX_RANK = 32
MAX_TENSORS = 1_000_000
MAX_FIELDS = 10_000_000
"""Nodes, tensors, strings and other fields met while stepping through a file."""

MAX_STRUCTURE = 512 * MIB
"""Bytes of a model that are not tensor payloads."""

MAX_TEXT = 64 * MIB
"""One name, metadata value or other field that listing has to hold."""

MAX_PROTOBUF = 2 * GIB - 1
"""The largest message that protobuf libraries parse."""

MAX_BUFFER = sys.maxsize - 64 * KIB
"""One array or bytes object: just under 2 GiB on wasm32."""

MAX_ALIASING = 16
ALIASING_ALLOWANCE = 256 * MIB
"""One call may copy a file out `MAX_ALIASING` times over, plus this many bytes."""

MAX_OPEN_FILES = 64
"""Data files that one model keeps open. The rest are reopened for each read."""
