"""The tokenizer of examples/page. The page itself is tested in a browser."""

import runpy
from pathlib import Path

import pytest

from tests.conftest import prepared

SEARCH = Path(__file__).parents[2] / "examples" / "page" / "search.py"


# The ids are those that Hugging Face's `tokenizers` gives.
@pytest.mark.parametrize(
    ("text", "ids"),
    [
        (
            "Crème isn't $3.50!",
            [101, 13675, 21382, 3475, 1005, 1056, 1002, 1017, 1012, 2753, 999, 102],
        ),
        ("unaffordable", [101, 14477, 4246, 8551, 3085, 102]),
        ("snake_case 🦀", [101, 7488, 1035, 2553, 100, 102]),
        ("", [101, 102]),
    ],
)
def test_the_tokenizer_agrees_with_the_original(text, ids):
    file = prepared("minilm-vocabulary", "run `make models`") / "vocab.txt"
    pieces = file.read_text(encoding="utf-8").split("\n")
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    assert runpy.run_path(str(SEARCH))["tokenize"](text, vocabulary) == ids
