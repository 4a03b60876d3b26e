"""What the demo page asks of onnxfs."""

import json

import numpy as np

import onnxfs


async def open_model(url: str) -> onnxfs.Model:
    return await onnxfs.open_async(url)


def list_tensors(model: onnxfs.Model) -> str:
    return json.dumps(
        [
            {"name": name, "dtype": tensor.dtype, "shape": tensor.shape, "nbytes": tensor.nbytes}
            for name, tensor in model.initializers.items()
        ]
    )


async def read_tensor(model: onnxfs.Model, name: str) -> str:
    values = await model.initializers[name].numpy_async()
    return f"{name} =\n{np.array2string(values, precision=4, threshold=200, suppress_small=True)}"
