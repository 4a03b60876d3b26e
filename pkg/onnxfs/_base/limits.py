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

MAX_RUNS = 1_000_000
BYTES_PER_RUN = 16
"""Stretches of like fields: `MAX_RUNS`, and one more for every `BYTES_PER_RUN` bytes of file."""

MAX_MESSAGES = 2_000_000
"""Nodes, attributes and tensors, when a call has to list them all."""

MAX_ENTRIES = 250_000
"""Inputs or outputs of a graph, metadata entries, or separate fields of one tensor."""

MAX_PREPACKED = 1024
"""Prepacked buffers of one tensor."""

MAX_TENSOR_SIZE = 1 << 56
"""Bytes of one tensor. Its size in bits still fits in 64."""

MAX_KEYS = 128 * MIB
"""Characters in all the keys of `Model.tensors`, each of which spells out a whole path."""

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

MAX_OPEN_FILES = 256
"""Files that all models together keep open. The rest are reopened for each read."""
