"""Lay out under build/fixtures whichever public test files are at hand, once.

The corpus comes from the folder named by ONNXFS_CORPUS, the models from the Hugging Face cache.
Each fixture gets its `ready.json` last, so a reader never sees half of one.
"""

import argparse
import json
import os
import shutil
import tarfile
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from tests.support.public_files import FIXTURES, MINILM_VOCABULARY, READY, REAL_MODELS, describe
from tools.outputs import staged


def prepare_corpus(source: Path, stage: Path) -> None:
    with tarfile.open(source / "onnx-backend.tar.xz") as archive:
        archive.extractall(stage, filter="data")
    (stage / "mnist-external").mkdir()
    for file in (source / "mnist-external").iterdir():
        shutil.copyfile(file, stage / "mnist-external" / file.name)
    (stage / READY).write_text("{}")


def prepare_model(source: Path, stage: Path) -> None:
    """Write both layouts, and onnx's answers for the runtimes that have no onnx."""
    for layout in ("single", "external"):
        (stage / layout).mkdir()
    shutil.copyfile(source, stage / "single" / "model.onnx")
    model = onnx.load(source)
    answers = {t.name: describe(onnx.numpy_helper.to_array(t)) for t in model.graph.initializer}
    external = stage / "external" / "model.onnx"
    onnx.save(model, external, save_as_external_data=True, location="model.onnx.data")
    (stage / READY).write_text(json.dumps(answers))


def prepare_vocabulary(source: Path, stage: Path) -> None:
    shutil.copyfile(source, stage / "vocab.txt")
    (stage / READY).write_text("{}")


def prepare_fixtures(download: bool) -> None:
    corpus = os.environ.get("ONNXFS_CORPUS")
    if corpus and not (FIXTURES / "corpus" / READY).exists():
        with staged(FIXTURES / "corpus") as stage:
            prepare_corpus(Path(corpus), stage)
    locate = hf_hub_download if download else try_to_load_from_cache
    files = {name: (file, prepare_model) for name, file in REAL_MODELS.items()}
    files["minilm-vocabulary"] = MINILM_VOCABULARY, prepare_vocabulary
    for name, ((repository, filename), prepare) in files.items():
        if (FIXTURES / name / READY).exists():
            continue
        if isinstance(source := locate(repository, filename), str):
            with staged(FIXTURES / name) as stage:
                prepare(Path(source), stage)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--download", action="store_true", help="fetch models not yet cached")
    prepare_fixtures(**vars(parser.parse_args()))
