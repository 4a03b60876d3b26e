"""Only a signature is left out of the name by which a file is found again."""

import pytest

from onnxfs._io.remote.http.address import Address
from tests.io.remote.hosts import load
from tests.io.remote.models import publish, random_weights

AMAZON_4 = (
    "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=1&X-Amz-Date=1&X-Amz-Expires=1"
    "&X-Amz-SignedHeaders=host&X-Amz-Security-Token=1&X-Amz-Signature=1"
)
CLOUDFRONT = "Expires=1&Policy=1&Signature=1&Key-Pair-Id=1"
AZURE = "sp=r&st=1&se=1&spr=https&sv=1&sr=b&sig=1"
SIGNATURES = {
    "S3, version 4": AMAZON_4,
    "S3, version 2": "AWSAccessKeyId=1&Signature=1&x-amz-security-token=1&Expires=1",
    "Google, version 4": AMAZON_4.replace("Amz", "Goog"),
    "gsutil": AMAZON_4.replace("Amz", "Goog").lower(),
    "Google, version 2": "GoogleAccessId=1&Expires=1&Signature=1",
    "CloudFront": CLOUDFRONT,
    "Azure": AZURE,
    "GitHub": f"{AZURE}&skoid=1&sktid=1&skt=1&ske=1&sks=b&skv=1&jwt=1",
    "Hugging Face, through S3": f"{AMAZON_4}&X-Xet-Cas-Uid=1&{CLOUDFRONT}",
    "Hugging Face": f"xip=1&X-Xet-Cas-Uid=1&user_id=1&{CLOUDFRONT}&Hash-Algorithm=SHA256",
}
LOOKALIKES = ["policy", "Policy", "se", "st", "sig", "expires", "Expires", "signature", "x-amz-tag"]


def unsigned(query):
    return Address("https://host.invalid", "/model.onnx", query).unsigned_query


@pytest.mark.parametrize("signature", SIGNATURES.values(), ids=SIGNATURES)
def test_a_signature_is_left_out_and_nothing_else(signature):
    assert unsigned(signature) == ""
    assert unsigned(f"versionId=7&{signature}&policy=a") == "policy=a&versionId=7"


@pytest.mark.parametrize("name", LOOKALIKES)
def test_part_of_a_scheme_is_no_signature(name):
    assert unsigned(f"z=1&{name}=a") == f"z=1&{name}=a"


def test_a_signature_does_not_take_the_names_of_another_scheme():
    assert unsigned(f"Policy=a&se=b&user_id=c&{AMAZON_4}") == "Policy=a&se=b&user_id=c"


def test_a_repeated_parameter_keeps_its_order():
    assert unsigned(f"part=2&{AZURE}&part=1") == "part=2&part=1"


@pytest.mark.parametrize("name", ["policy", "se", "x-amz-tag"])
def test_the_cache_tells_files_apart_by_a_lookalike(serve, tmp_path, name):
    site = serve(tmp_path, etag=None, headers={"ETag": '"same"'}, last_modified=False)
    for version in range(2):
        expected = publish(tmp_path, random_weights({"w": (900,)}, version))
        load(site.url(f"model.onnx?{name}={version}"), expected, cache=tmp_path / "cache")
