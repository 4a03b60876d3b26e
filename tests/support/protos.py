"""Builds and walks onnx's own messages."""

from onnx import TensorProto, helper, numpy_helper


def value(name, code=TensorProto.FLOAT, shape=None):
    return helper.make_tensor_value_info(name, code, shape)


def tensors_from(arrays):
    """`arrays` maps a name to an array, or to a TensorProto that is used as it is."""
    return [
        array if isinstance(array, TensorProto) else numpy_helper.from_array(array, name)
        for name, array in arrays.items()
    ]


def make_model(nodes=(), inputs=(), outputs=(), tensors=(), *, sparse=(), **options):
    """In versions that both runtimes load, and importing each domain that a node names."""
    graph = helper.make_graph(nodes, "graph", inputs, outputs, tensors, sparse_initializer=sparse)
    domains = {"": 21} | {node.domain: 1 for node in nodes if node.domain}
    opsets = [helper.make_opsetid(*pair) for pair in domains.items()]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets, **options)


def tensors_in(message, path=()):
    """Every tensor by its path, found by reflection and so independently of our schema."""
    if isinstance(message, TensorProto):
        return {path: message}
    found = {}
    for descriptor, content in message.ListFields():
        if descriptor.message_type:
            for item, child in enumerate(content) if descriptor.is_repeated else [(None, content)]:
                found |= tensors_in(child, (*path, (descriptor.name, item)))
    return found
