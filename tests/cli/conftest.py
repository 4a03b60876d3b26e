import pytest

from onnxfs._cli import main


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """`cli(*arguments, code=0)` runs in `tmp_path`, and gives what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert status == code, printed
        if code > 1:
            assert printed.err.startswith("onnxfs: ")
            assert printed.err.count("\n") == 1
        return printed

    return run
