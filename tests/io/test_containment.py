"""Nothing outside a model's directory can be reached."""

import os

import numpy as np
import pytest

import onnxfs
from onnxfs._io.disk import directory as disk
from tests.io.samples import BIAS, inline, one_tensor, stored, write
from tests.support.encoding import model_of

DATA = BIAS.tobytes()
SECRET = bytes(len(DATA))

ACCEPTED = {
    "w": "w",
    "./w": "w",
    "sub/w": "sub/w",
    "sub//w": "sub/w",
    "sub\\w": "sub/w",
    "sub/../w": "w",
    "a..b": "a..b",
    "w.": "w.",
    ".onnxfs-0123abcd-0123456789ab.0.data": ".onnxfs-0123abcd-0123456789ab.0.data",
    "two words ": "two words ",
    "100%2e%2e": "100%2e%2e",
    "重み?#.bin": "重み?#.bin",
    "onnx::MatMul_1": "onnx::MatMul_1",
    "~/w": "~/w",
}
REFUSED = [
    "/w",
    "\\w",
    "C:/w",
    "c:\\w",
    "C:w",
    "./C:/w",
    "\\\\host\\share\\w",
    "//host/w",
    "https://example.invalid/w",
    "file:///w",
    "..",
    "../w",
    "..\\w",
    "../m/w",
    "sub/../../w",
    "w\0.txt",
    "",
    ".",
    "w/",
]


def assert_reads(source, **options):
    assert np.array_equal(onnxfs.load_weights(source, **options)["w"], BIAS)


def assert_refused(source, **options):
    with onnxfs.open(source, **options) as opened:
        assert opened.initializers["w"].shape == BIAS.shape
        with pytest.raises(onnxfs.ContainmentError, match="'w'"):
            opened.read()


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))
    return path


@pytest.mark.parametrize(("location", "name"), ACCEPTED.items())
def test_a_location_inside_is_read_from_disk_mounts_and_urls(location, name, tmp_path, serve):
    path = write(tmp_path, {"model.onnx": one_tensor(location), name: DATA})
    assert_reads(path)
    assert_reads(one_tensor(location), files={name: DATA})
    assert_reads(serve(tmp_path).url("model.onnx"))


@pytest.mark.parametrize("location", REFUSED)
def test_a_location_outside_is_refused_everywhere(location, tmp_path, serve):
    write(tmp_path, {"m/model.onnx": one_tensor(location), "m/w": DATA, "w": SECRET})
    assert_refused(tmp_path / "m/model.onnx")
    assert_refused(one_tensor(location), files={"other": DATA})
    site = serve(tmp_path)
    assert_refused(site.url("m/model.onnx"))
    assert {request.path for request in site.requests} == {"/m/model.onnx"}


@pytest.mark.parametrize(
    "location", [".env", ".ssh/id_rsa", "sub\\.netrc", "sub/.git/config", "..w"]
)
def test_a_hidden_file_is_read_only_if_the_caller_supplies_it(location, tmp_path, serve):
    path = write(tmp_path, {"model.onnx": one_tensor(location), location.replace("\\", "/"): DATA})
    site = serve(tmp_path)
    for source in (path, site.url("model.onnx")):
        assert_refused(source)
        assert_reads(source, files={location: DATA})
    assert_refused(one_tensor(location), base=tmp_path)
    assert {request.path for request in site.requests} == {"/model.onnx"}


def test_a_link_to_a_hidden_file_is_refused_unless_the_model_lies_there_too(folder):
    path = write(folder, {"model.onnx": one_tensor("w"), ".store/w": DATA})
    link(folder / "w", folder / ".store/w")
    assert_refused(path)
    assert_reads(link(path, path.rename(folder / ".store/model")))


def test_a_hidden_model_may_have_data_that_is_named_after_it(tmp_path):
    write(tmp_path, {".m.onnx": one_tensor(".m.onnx.data"), ".m.onnx.data": DATA})
    assert_reads(tmp_path / ".m.onnx")
    assert_refused(write(tmp_path, {"model.onnx": one_tensor(".m.onnx.data")}))


def test_the_directory_itself_may_be_hidden(tmp_path):
    assert_reads(write(tmp_path / ".cache", {"model.onnx": one_tensor("w"), "w": DATA}))


@pytest.mark.parametrize(
    ("location", "name"),
    [
        ("/home/ada/export/w.bin", "/home/ada/export/w.bin"),
        ("/home/ada/export/w.bin", "w.bin"),
        ("C:\\export\\w.bin", "C:\\export\\w.bin"),
        ("C:\\export\\w.bin", "w.bin"),
        ("../weights/w.bin", "../weights/w.bin"),
    ],
)
def test_files_repairs_a_location_from_another_machine(location, name, tmp_path):
    with onnxfs.open(one_tensor(location), files={name: DATA}) as opened:
        assert opened.verify() == []
        onnxfs.save(opened, tmp_path / "model.onnx")
    assert_reads(tmp_path / "model.onnx")


def test_one_name_does_not_repair_two_locations():
    content = model_of(stored("v", "/a/w.bin"), stored("w", "/b/w.bin"))
    with onnxfs.open(content, files={"w.bin": DATA}) as opened:
        assert [type(problem) for problem in opened.verify()] == [onnxfs.ContainmentError] * 2


def test_an_absolute_location_is_refused_even_inside(folder):
    assert_refused(write(folder, {"model.onnx": one_tensor(str(folder / "w")), "w": DATA}))


@pytest.mark.parametrize(
    "use",
    [
        lambda opened, _: opened.initializers["w"][:1],
        lambda opened, _: opened.initializers["w"].tobytes(),
        lambda opened, _: opened.read(copy=False),
        lambda opened, out: onnxfs.save(opened, out / "copy.onnx"),
        pytest.param(lambda opened, _: opened.to_onnx(), marks=pytest.mark.needs_onnx),
        pytest.param(lambda opened, _: opened.to_onnx(weights=False), marks=pytest.mark.needs_onnx),
        pytest.param(lambda opened, _: opened.session(), marks=pytest.mark.native),
    ],
    ids=["index", "tobytes", "map", "save", "to_onnx", "to_onnx-without-weights", "session"],
)
@pytest.mark.parametrize("location", ["../w", "link"])
def test_every_use_names_the_tensor_and_location(use, location, tmp_path):
    content = model_of(inline("good", BIAS), stored("w", location, (1024,)))
    write(tmp_path, {"m/model.onnx": content, "w": bytes(4096)})
    link(tmp_path / "m/link", tmp_path / "w")
    with onnxfs.open(tmp_path / "m/model.onnx") as opened:
        with pytest.raises(onnxfs.ContainmentError, match=f"'w'.*'{location}'"):
            use(opened, tmp_path)
        assert np.array_equal(opened.initializers["good"].numpy(), BIAS)


@pytest.mark.native
def test_a_hard_link_is_read(tmp_path):
    write(tmp_path, {"m/model.onnx": one_tensor("w"), "w": DATA})
    os.link(tmp_path / "w", tmp_path / "m/w")
    assert_reads(tmp_path / "m/model.onnx")


@pytest.mark.parametrize("location", ["file", "folder/w"])
@pytest.mark.parametrize("target", ["m/sub", "outside", "m-sibling"])
def test_a_link_must_end_inside(location, target, folder):
    write(folder, {"m/model.onnx": one_tensor(location), f"{target}/w": DATA})
    link(folder / "m/file", folder / target / "w")
    link(folder / "m/folder", folder / target)
    (assert_reads if target == "m/sub" else assert_refused)(folder / "m/model.onnx")


def test_links_that_loop_are_refused(folder):
    link(folder / "w", folder / "w2")
    link(folder / "w2", folder / "w")
    with pytest.raises(onnxfs.ContainmentError, match="loop"):
        onnxfs.load_weights(write(folder, {"model.onnx": one_tensor("w")}))


def test_the_directory_may_be_a_link(folder):
    write(folder / "real", {"model.onnx": one_tensor("w"), "w": DATA})
    assert_reads(link(folder / "alias", folder / "real") / "model.onnx")


def test_a_linked_model_may_link_to_data_beside_its_target(folder):
    write(folder / "store", {"model.onnx": one_tensor("w"), "w": DATA})
    path = link(folder / "view/model.onnx", folder / "store/model.onnx")
    with pytest.raises(onnxfs.MissingDataError):
        onnxfs.load_weights(path)
    link(folder / "view/w", folder / "store/w")
    assert_reads(path)
    assert_refused(path, base=folder / "view")


def hugging_face_snapshot(cache, data_blob, repository="models--a--b"):
    """The model's path. Its data ends at `data_blob`, by way of the repository's own blobs."""
    blobs = cache / repository / "blobs"
    write(cache, {f"{repository}/blobs/1": one_tensor("w"), data_blob: DATA})
    if not (blobs / "2").exists():
        link(blobs / "2", cache / data_blob)
    snapshot = cache / repository / "snapshots/revision/onnx"
    link(snapshot / "w", blobs / "2")
    return link(snapshot / "model.onnx", blobs / "1")


@pytest.mark.parametrize("blob", ["models--a--b/blobs/2", "blobs/ab/abcd"])
def test_both_hugging_face_layouts_are_read(blob, folder):
    path = hugging_face_snapshot(folder, blob)
    assert_reads(path)
    assert_refused(path, base=path.parent)


def test_the_hugging_face_allowance_goes_no_further(folder):
    assert_refused(hugging_face_snapshot(folder / "1", "models--c--d/blobs/2"))
    assert_refused(hugging_face_snapshot(folder / "2", "token"))
    assert_refused(hugging_face_snapshot(folder / "3", "blobs/ab/abcd", repository="generic"))
    path = hugging_face_snapshot(folder / "4", "blobs/ab/abcd")
    path.unlink()
    path.write_bytes(one_tensor("w"))
    assert_refused(path)


def test_a_directory_is_refused(folder):
    assert_refused(write(folder, {"model.onnx": one_tensor("w"), "w/inner": DATA}))


def test_a_device_is_refused():
    assert_refused(one_tensor("null"), base="/dev")


@pytest.mark.native
def test_a_pipe_is_refused_without_hanging(tmp_path):
    os.mkfifo(tmp_path / "w")
    assert_refused(write(tmp_path, {"model.onnx": one_tensor("w")}))
    with pytest.raises(onnxfs.FormatError, match="pipe"):
        onnxfs.open(tmp_path / "w")


def test_bytes_never_look_in_the_working_directory(folder, monkeypatch):
    write(folder, {"w": DATA})
    monkeypatch.chdir(folder)
    with pytest.raises(onnxfs.MissingDataError, match="base= or files="):
        onnxfs.load_weights(one_tensor("w"))
    assert_reads(one_tensor("w"), base=".")


@pytest.mark.parametrize("swapped", ["sub", "sub/w"])
def test_a_link_swapped_in_after_the_check_gains_nothing(swapped, folder, monkeypatch):
    write(folder, {"m/model.onnx": one_tensor("sub/w"), "m/sub/w": DATA, "out/sub/w": SECRET})
    walk = disk.DiskDirectory._walk

    def swap_and_walk(*arguments):
        (folder / "m" / swapped).rename(folder / "old")
        link(folder / "m" / swapped, folder / "out" / swapped)
        return walk(*arguments)

    monkeypatch.setattr(disk.DiskDirectory, "_walk", swap_and_walk)
    assert_refused(folder / "m/model.onnx")
