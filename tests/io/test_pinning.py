"""An opened model keeps reading the files that it opened, or says that they changed."""

import errno
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pytest

import onnxfs
from onnxfs._base.limits import MAX_OPEN_FILES
from onnxfs._read.files import Files
from tests.io.contract import assert_weights
from tests.io.samples import SOUND, TABLE, stored, write
from tests.support.encoding import model_of
from tests.support.resources import open_descriptors

each_file = pytest.mark.parametrize("name", ["model.onnx", "w.bin"])


def replace(path):
    path.with_name("new").write_bytes(bytes(path.stat().st_size))
    path.with_name("new").replace(path)


def truncate(path):
    os.truncate(path, 100)


def rewrite(path):
    status = path.stat()
    with path.open("r+b") as file:
        file.write(bytes(status.st_size))
    # File systems stamp times coarsely, and a test is quicker than any real writer.
    os.utime(path, (status.st_atime, status.st_mtime + 1))


def numbered(folder, count, *, files):
    """A model of `count` scalars, each equal to its number, spread over `files` files."""
    values = np.arange(count, dtype=np.float32)
    tensors = (stored(f"{n}", f"{n % files}", (), n // files * 4) for n in range(count))
    data = {f"{n}": values[n::files].tobytes() for n in range(files)}
    return write(folder, {"model.onnx": model_of(*tensors), **data})


def assert_numbered(arrays, count):
    assert np.array_equal(list(arrays.values()), np.arange(count))


@pytest.fixture
def few_descriptors():
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_reads_survive_chdir_and_a_renamed_directory(folder, monkeypatch):
    write(folder / "m", SOUND)
    monkeypatch.chdir(folder / "m")
    with onnxfs.open("model.onnx") as opened:
        os.chdir(folder)
        (folder / "m").rename(folder / "moved")
        write(folder / "m", {name: bytes(len(content)) for name, content in SOUND.items()})
        assert_weights(opened.read())


@each_file
@pytest.mark.parametrize("change", [os.unlink, replace])
@pytest.mark.parametrize("copy", [True, False])
def test_reads_survive_the_loss_of_a_name(name, change, copy, folder):
    with onnxfs.open(write(folder, SOUND)) as opened:
        change(folder / name)
        assert_weights(opened.read(copy=copy))


@each_file
@pytest.mark.parametrize("change", [truncate, rewrite])
@pytest.mark.parametrize("copy", [True, False])
def test_a_change_in_place_is_an_error(name, change, copy, folder, call):
    with onnxfs.open(write(folder, SOUND)) as opened:
        change(folder / name)
        with pytest.raises(onnxfs.SourceChangedError, match=name):
            call(opened.read, copy=copy)


def test_a_model_saved_anew_while_it_is_opened_is_not_mixed_with_new_data(folder, monkeypatch):
    attach = Files.attach

    def save_and_attach(*arguments):
        replace(folder / "w.bin")
        replace(folder / "model.onnx")
        return attach(*arguments)

    monkeypatch.setattr(Files, "attach", save_and_attach)
    before = open_descriptors()
    with pytest.raises(onnxfs.SourceChangedError):
        onnxfs.open(write(folder, SOUND))
    assert open_descriptors() <= before


def test_the_callers_file_keeps_its_position_and_may_be_closed(folder):
    with write(folder, SOUND).open("rb", buffering=0) as file:
        file.seek(5)
        opened = onnxfs.open(file)
        opened.read()
        assert file.tell() == 5
    with opened:
        assert_weights(opened.read())


@pytest.mark.native
@pytest.mark.parametrize(("count", "files"), [(20_000, 1), (200, 200), (5_000, 5_000)])
@pytest.mark.usefixtures("few_descriptors")
def test_descriptors_are_bounded(count, files, tmp_path):
    path = numbered(tmp_path, count, files=files)
    with onnxfs.open(path) as opened:
        assert_numbered(opened.read(), count)
        assert_numbered(opened.read(copy=False), count)


@pytest.mark.native
@pytest.mark.usefixtures("few_descriptors")
@pytest.mark.parametrize("copy", [True, False])
def test_many_models_share_the_bound_and_leave_descriptors_to_the_program(copy, tmp_path):
    path = numbered(tmp_path, 30, files=30)
    with ExitStack() as stack:
        for opened in [stack.enter_context(onnxfs.open(path)) for _ in range(100)]:
            assert_numbered(opened.read(copy=copy), 30)
        for _ in range(16):
            stack.enter_context(path.open("rb"))


@pytest.mark.native
@pytest.mark.usefixtures("few_descriptors")
@pytest.mark.parametrize("spare", [0, 1])
def test_a_lack_of_descriptors_is_not_called_a_missing_file(spare, tmp_path):
    path = numbered(tmp_path / "m", 2, files=2)
    onnxfs.load_weights(path)
    with ExitStack() as stack:
        files = []
        with suppress(OSError):
            while True:
                files.append(stack.enter_context(path.open("rb")))
        for file in files[:spare]:
            file.close()
        with pytest.raises(onnxfs.Error, match="ulimit -n") as caught:
            onnxfs.load_weights(path)
    assert caught.value.errno == errno.EMFILE
    assert not isinstance(caught.value, FileNotFoundError)


@each_file
def test_a_lack_of_permission_is_not_called_a_missing_file(name, folder, monkeypatch):
    path, real_open = write(folder, SOUND), os.open

    def refusing_open(file, *arguments, **options):
        # Tests may run as root, whom no mode keeps out.
        if str(file).endswith(name):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_open(file, *arguments, **options)

    monkeypatch.setattr(os, "open", refusing_open)
    with pytest.raises(PermissionError, match=f"{name}.*Permission denied") as caught:
        onnxfs.load_weights(path)
    assert isinstance(caught.value, onnxfs.Error)
    assert not isinstance(caught.value, (FileNotFoundError, onnxfs.ContainmentError))


@each_file
def test_a_missing_file_is_named_as_python_names_one(name, folder):
    path = write(folder, SOUND)
    (folder / name).unlink()
    with pytest.raises(onnxfs.MissingDataError) as caught:
        onnxfs.load_weights(path)
    assert (caught.value.errno, caught.value.filename) == (errno.ENOENT, str(folder / name))


def test_descriptors_are_bounded_for_named_files(folder):
    count = 2 * MAX_OPEN_FILES
    content = numbered(folder, count, files=count).read_bytes()
    before = open_descriptors()
    with onnxfs.open(content, files={path.name: path for path in folder.iterdir()}) as opened:
        assert open_descriptors() <= before + MAX_OPEN_FILES
        assert_numbered(opened.read(), count)


def link_out(path):
    path.rename(path.parent.with_name("outside"))
    path.symlink_to("../outside")


@pytest.mark.parametrize("change", [os.unlink, replace, rewrite, link_out])
def test_a_file_past_the_bound_is_checked_when_reopened(change, folder):
    count = MAX_OPEN_FILES + 2
    with onnxfs.open(numbered(folder / "m", count, files=count)) as opened:
        change(folder / "m" / f"{count - 1}")
        assert opened.initializers[f"{count - 2}"].numpy() == count - 2
        with pytest.raises(onnxfs.SourceChangedError):
            opened.initializers[f"{count - 1}"].numpy()


@pytest.mark.native
@pytest.mark.skipif(os.open not in os.supports_dir_fd, reason="needs to open beneath a directory")
def test_files_past_the_bound_survive_a_renamed_directory(tmp_path):
    count = MAX_OPEN_FILES + 2
    with onnxfs.open(numbered(tmp_path / "m", count, files=count)) as opened:
        (tmp_path / "m").rename(tmp_path / "moved")
        assert_numbered(opened.read(), count)


def test_a_pickle_reads_the_same_version_or_none(folder):
    with onnxfs.open(write(folder, SOUND)) as opened:
        pickled = pickle.dumps(opened)
    assert_weights(pickle.loads(pickled).read())
    replace(folder / "w.bin")
    with pytest.raises(onnxfs.SourceChangedError):
        pickle.loads(pickled).read()


@pytest.mark.native
def test_threads_read_at_once(tmp_path):
    with onnxfs.open(write(tmp_path, SOUND)) as opened, ThreadPoolExecutor(8) as pool:
        rows = list(pool.map(opened.initializers["table"].numpy, [*range(len(TABLE))] * 4))
    assert np.array_equal(rows, np.tile(TABLE, (4, 1)))


@pytest.mark.native
def test_closing_during_a_read_gives_no_other_files_bytes(tmp_path):
    decoy = tmp_path / "decoy"
    decoy.write_bytes(bytes(len(SOUND["w.bin"])))
    opened = onnxfs.open(write(tmp_path, SOUND))

    def read_until_closed():
        while True:
            assert_weights(opened.read())

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read_until_closed) for _ in range(4)]
        opened.read()
        opened.close()
        with decoy.open("rb"), decoy.open("rb"):
            assert all("closed" in str(reader.exception()) for reader in readers)
