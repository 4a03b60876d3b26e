"""Editors, `help` and tracebacks show the API as users call it."""

import inspect
import pydoc
from pathlib import Path

import pytest

import onnxfs

PUBLIC = {name: getattr(onnxfs, name) for name in onnxfs.__all__}
OWNERS = [onnxfs, *(value for value in PUBLIC.values() if inspect.isclass(value))]
PAIRS = [
    (getattr(owner, name.removesuffix("_async")), getattr(owner, name))
    for owner in OWNERS
    for name in dir(owner)
    if name.endswith("_async")
]


@pytest.mark.parametrize(("blocking", "awaited"), PAIRS, ids=[f.__qualname__ for f, _ in PAIRS])
def test_both_forms_have_one_true_signature(blocking, awaited):
    signature = inspect.signature(blocking, follow_wrapped=False)
    twin = inspect.signature(awaited, follow_wrapped=False)
    assert str(signature) == str(twin).replace("AsyncIterator", "Iterator")
    assert inspect.iscoroutinefunction(awaited) or inspect.isasyncgenfunction(awaited)
    assert all(p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in twin.parameters.values())
    assert blocking.__doc__
    assert awaited.__doc__


def test_help_gives_arguments_and_errors():
    text = pydoc.render_doc(onnxfs.open, renderer=pydoc.plaintext)
    assert "-> Model" in text.replace("'", "")
    assert "source: ModelSource" in text.replace("'", "")
    assert all(
        f" {name}: " in onnxfs.open.__doc__ for name in inspect.signature(onnxfs.open).parameters
    )
    assert "Raises:" in text


def test_errors_have_public_names():
    errors = {name: kind for name, kind in vars(onnxfs.errors).items() if name.endswith("Error")}
    assert errors.items() <= PUBLIC.items()
    assert {kind.__module__ for kind in errors.values()} == {"onnxfs.errors"}


@pytest.mark.native
@pytest.mark.parametrize(
    ("expression", "member"),
    [
        ("onnxfs.open('m')", "initializers"),
        ("(await onnxfs.open_async('m'))", "initializers"),
        ("(await onnxfs.open_async('m')).initializers['w']", "numpy_async"),
        ("(await (await onnxfs.open_async('m')).session_async())", "run_async"),
        ("(await onnxfs.open('m').tensors['w'].summary_async())", "histogram"),
        ("(await onnxfs.save_async('m', 'n'))", "append"),
    ],
)
def test_jedi_completes(expression, member):
    import jedi

    project = jedi.Project(Path(onnxfs.__file__).parents[1])
    code = f"import onnxfs\nasync def f():\n    value = {expression}\n    value."
    script = jedi.Script(code, project=project, environment=jedi.InterpreterEnvironment())
    assert member in [completion.name for completion in script.complete()]
