"""Any fsspec URL is a source."""

import pickle
import zipfile

import boto3
import fsspec
import pytest
from moto.server import ThreadedMotoServer

import onnxfs
from onnxfs._io.remote.pickling import pickle_secrets
from tests.io.remote.hosts import load, open_and_read
from tests.io.remote.models import assert_same, publish, random_weights, weights

URL = "s3://models/small/model.onnx"


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        client = boto3.client("s3", endpoint_url=endpoint)
        client.create_bucket(Bucket="models")
        yield client
    server.stop()


@pytest.fixture
def upload(s3, tmp_path):
    def upload():
        for file in tmp_path.glob("model.*"):
            s3.put_object(Bucket="models", Key=f"small/{file.name}", Body=file.read_bytes())

    return upload


def test_s3(upload, expected, tmp_path):
    upload()
    load(URL, expected)
    with onnxfs.open(URL) as model:
        assert_same(pickle.loads(pickle.dumps(model)).read(), expected)
    open_and_read(URL, expected, cache=tmp_path / "cache")
    with onnxfs.open(URL, cache=tmp_path / "cache") as model:
        assert_same(model.read(), expected)
        assert model.stats == (1 + len(model.files), 0)


@pytest.mark.parametrize("touched", [False, True])
def test_a_change_in_s3(upload, tmp_path, touched):
    publish(tmp_path, weights(), "model.data")
    upload()
    with onnxfs.open(URL) as model:
        if touched:
            model.read(["bias"])
            publish(tmp_path, weights(1), "model.data")
        else:
            publish(tmp_path, dict(reversed(weights(1).items())), "model.data")
        upload()
        with pytest.raises(onnxfs.SourceChangedError):
            model.read(["first"])


def test_what_is_not_a_file_in_s3(upload, single):
    upload()
    with pytest.raises(onnxfs.MissingDataError, match="was not found"):
        onnxfs.open("s3://models/other.onnx")
    with pytest.raises(onnxfs.MissingDataError, match="is a directory"):
        onnxfs.open("s3://models/small")


@pytest.mark.parametrize("url", ["zip://{inside}::{zip}", "simplecache::zip://{inside}::{zip}"])
@pytest.mark.parametrize("folder", ["", "onnx/"])
def test_a_chained_url(tmp_path, external, url, folder):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in tmp_path.glob("model.*"):
            archive.write(file, folder + file.name)
    open_and_read(url.format(inside=f"{folder}model.onnx", zip=tmp_path / "all.zip"), external)


def test_an_archive_that_is_not_there(tmp_path):
    with pytest.raises(onnxfs.MissingDataError):
        onnxfs.open(f"zip://model.onnx::{tmp_path}/absent.zip")


@pytest.mark.parametrize("location", ["x::memory://other", "%2e%2e/x", "x?versionId=1"])
def test_a_location_is_only_a_path(tmp_path, location):
    publish(tmp_path, random_weights({"w": (9,)}), location)
    fsspec.filesystem("memory").pipe("/folder/model.onnx", (tmp_path / "model.onnx").read_bytes())
    with pytest.raises(onnxfs.ContainmentError):
        onnxfs.load_weights("memory://folder/model.onnx")


@pytest.mark.parametrize("name", ["me:hunter2@host/model.onnx", "host/model.onnx?sig=hunter2"])
def test_a_secret_in_a_stores_url_is_pickled_only_on_request(tmp_path, single, name):
    fsspec.filesystem("memory").pipe(f"/{name}", (tmp_path / "model.onnx").read_bytes())
    with onnxfs.open(f"memory://{name}") as model:
        with pytest.raises(TypeError, match="pickle_secrets"):
            pickle.dumps(model)
        with pickle_secrets():
            assert_same(pickle.loads(pickle.dumps(model)).read(), single)


def test_an_unknown_scheme():
    with pytest.raises(onnxfs.UnsupportedError, match="htps"):
        onnxfs.open("htps://models/model.onnx")
