"""Small or simple files that ask for far too much. Run as a module, it tries one under caps."""

import sys

import onnxfs
from tests.support.encoding import (
    FLOAT,
    UINT8,
    external,
    field,
    floats,
    model,
    model_of,
    nested,
    node,
    number,
    raw,
    tag,
    tensor,
)

MILLION = 1_000_000
MEMORY = 1 << 30
CPU_SECONDS = 20


def nested_sequences():
    type_ = field(99, bytes(30 * MILLION))
    for _ in range(60):
        type_ = field(4, field(1, type_))
    return model(field(11, field(2, type_)))


def listed(model):
    return model.tensors


EXCESSES = {
    "tiny fields": (lambda: model(field(2) * 20 * MILLION), listed),
    "alternating fields": (lambda: model((field(1) + field(2)) * 20 * MILLION), listed),
    "merged graphs": (lambda: field(7) * 20 * MILLION, listed),
    "groups": (lambda: model((tag(9, 3) + tag(9, 4)) * 20 * MILLION), listed),
    "nested groups": (lambda: model(tag(9, 3) * MILLION), listed),
    "nested graphs": (lambda: model(nested(300, field(5, floats("w", 1)))), listed),
    "nested types": (nested_sequences, lambda model: model.inputs),
    "initializers": (lambda: model(field(5) * 5 * MILLION), listed),
    "nodes": (lambda: model(field(1) * 9 * MILLION), listed),
    "attribute tensors": (lambda: model(node("Op", field(10) * (MILLION + 1))), listed),
    "inputs": (lambda: model(field(11) * 9 * MILLION), lambda model: model.inputs),
    "input dims": (
        lambda: model(field(11, field(2, field(1, field(2, field(1) * 20 * MILLION))))),
        lambda model: model.inputs,
    ),
    "metadata": (lambda: model() + field(14) * 9 * MILLION, lambda model: model.metadata),
    "dims": (lambda: model_of(number(1, 1) * 20 * MILLION), listed),
    "packed dims": (lambda: model_of(field(1, b"\1" * 20 * MILLION)), listed),
    "data types": (lambda: model_of(number(2, 1) * 20 * MILLION), listed),
    "long name": (lambda: model_of(field(8, bytes(70 * MILLION))), listed),
    "long keys": (lambda: model(node("Op", field(1, bytes(MILLION)) + field(10) * 9999)), listed),
    "prepacked": (
        lambda: model_of(
            tensor("t", UINT8, [1], external("w", prepacked_0="|0;0;0" * 9 * MILLION))
        ),
        onnxfs.Model.read,
    ),
    "overflowing shape": (
        lambda: model_of(tensor("t", FLOAT, [1 << 62, 4], raw(b""))),
        onnxfs.Model.read,
    ),
    "overflowing empty shape": (
        lambda: model_of(tensor("t", FLOAT, [1 << 62, 0, 4], raw(b""))),
        onnxfs.Model.read,
    ),
    "huge typed shape": (
        lambda: model_of(tensor("t", UINT8, [1 << 40], field(5, b"1"))),
        onnxfs.Model.read,
    ),
    "huge external shape": (
        lambda: model_of(tensor("t", FLOAT, [1 << 40], external("w"))),
        onnxfs.Model.to_onnx,
    ),
    "column of a huge shape": (
        lambda: model_of(tensor("t", FLOAT, [1 << 34, 1024], external("w"))),
        lambda model: model.initializers["t"][:, 0],
    ),
    "aliasing": (
        lambda: model_of(*(tensor(f"{n}", UINT8, [MILLION], external("w")) for n in range(9999))),
        onnxfs.Model.read,
    ),
}


def refusal(name):
    build, use = EXCESSES[name]
    try:
        use(onnxfs.open(build(), files={"w": bytes(MILLION)}))
    except onnxfs.Error as error:
        return f"{type(error).__name__}: {error}"
    return "accepted"


def main(names):
    import resource
    import time

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    for name in names:
        deadline = int(time.process_time()) + CPU_SECONDS
        resource.setrlimit(resource.RLIMIT_CPU, (deadline, resource.RLIM_INFINITY))
        print(refusal(name), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
