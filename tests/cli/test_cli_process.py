"""What only a real process shows: pipes, signals, terminals and imports."""

import io
import os
import signal
import subprocess
import sys
import time
from select import select

import numpy as np
import pytest

from tests.support.models import write_model

pytestmark = pytest.mark.native

COMMAND = [sys.executable, "-m", "onnxfs"]
WEIGHT = np.arange(1 << 19, dtype=np.float32)


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path, {"wé": WEIGHT}, external=True)


def test_ls_imports_little_and_prints_in_any_locale(model):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "ls", model]
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=ascii_only)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "onnxfs._model" in imported
    assert not imported & {"numpy", "onnx", "ml_dtypes", "urllib3", "tqdm", "asyncio"}
    assert r"w\xe9" in done.stdout


def test_get_to_a_pipe(model):
    piped = subprocess.check_output([*COMMAND, "get", model, "-o", "-"])
    np.testing.assert_array_equal(np.load(io.BytesIO(piped)), WEIGHT)


@pytest.mark.parametrize("arguments", [["ls"], ["get", "-o", "-"]])
def test_closed_pipe_is_quiet(model, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, *arguments, model]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_leaves_the_old_file(model, serve, tmp_path, number):
    site = serve(tmp_path, stall={"path": "model.data", "after": 100_000})
    output = tmp_path / "out" / "w.npy"
    output.parent.mkdir()
    output.write_text("precious")
    with subprocess.Popen(
        [*COMMAND, "get", site.url(model.name), "-o", output],
        stderr=subprocess.PIPE,
        # A test run in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        while process.poll() is None and not any("data" in r.path for r in site.requests):
            time.sleep(0.02)
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + number)
    assert [file.read_text() for file in output.parent.iterdir()] == ["precious"]


def test_progress_shows_on_a_terminal(model, serve, tmp_path):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    # Slow enough that the bar, which waits before it shows, does so however late it starts.
    command = [*COMMAND, "get", serve(tmp_path, mbit=2).url(model.name), "-o", tmp_path / "w.npy"]
    with subprocess.Popen(command, stderr=terminal) as process:
        shown = b""
        while b"/2.10M" not in shown and process.poll() is None:
            if select([screen], [], [], 0.05)[0]:
                shown += os.read(screen, 1 << 16)
        process.terminate()
    os.close(screen)
    os.close(terminal)
    assert b"/2.10M" in shown
