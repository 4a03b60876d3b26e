"""Ranks sentences by how near they are in meaning to a query, with MiniLM."""

import asyncio
import json
import re
import unicodedata
from collections.abc import Callable
from functools import partial

import numpy as np

import onnxfs

REPOSITORY = "hf://Xenova/all-MiniLM-L6-v2"
MODEL = f"{REPOSITORY}/onnx/model_quantized.onnx"
MAX_TOKENS = 256

ShowProgress = Callable[[str, float | None], None]


def word_pieces(word: str, vocabulary: dict[str, int]) -> list[int]:
    """WordPiece: take the longest known start of what is left, until nothing is."""
    ids: list[int] = []
    while word:
        prefix = "##" if ids else ""
        end = next((n for n in range(len(word), 0, -1) if prefix + word[:n] in vocabulary), 0)
        if not end:
            return [vocabulary["[UNK]"]]
        ids.append(vocabulary[prefix + word[:end]])
        word = word[end:]
    return ids


def tokenize(text: str, vocabulary: dict[str, int]) -> list[int]:
    """For English: in lower case, without accents, and with each symbol as a word."""
    letters = unicodedata.normalize("NFD", text.lower())
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    words = re.findall(r"[^\W_]{1,100}|\S", plain)
    ids = [piece for word in words for piece in word_pieces(word, vocabulary)]
    return [vocabulary["[CLS]"], *ids[: MAX_TOKENS - 2], vocabulary["[SEP]"]]


def report(show: ShowProgress, reading: str, progress: onnxfs.Progress) -> None:
    if progress.phase == "reading":
        fraction = progress.done / progress.total if progress.total else None
        show(f"{reading}: {progress.done / 1e6:.1f} MB", fraction)
    elif progress.phase != "done":
        show("Starting the model", None)


class Searcher:
    def __init__(
        self, session: onnxfs.Session, vocabulary: dict[str, int], show: ShowProgress
    ) -> None:
        self.session, self.vocabulary, self.show = session, vocabulary, show
        self.vectors: dict[str, np.ndarray] = {}

    async def embed(self, texts: list[str]) -> np.ndarray:
        """A vector of length 1 for each text: the direction of the mean of its tokens' vectors."""
        rows = [tokenize(text, self.vocabulary) for text in texts]
        width = max(map(len, rows))
        ids = np.array([row + [0] * (width - len(row)) for row in rows], np.int64)
        mask = (ids != 0).astype(np.int64)
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (tokens,) = await self.session.run_async(["last_hidden_state"], feeds)
        sums = (tokens * mask[..., None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    async def search(self, query: str, lines: str) -> str:
        """Pairs of a score and a sentence, best first, as JSON."""
        sentences = [line for line in lines.splitlines() if line.strip()]
        if new := [text for text in (query, *sentences) if text not in self.vectors]:
            self.vectors.update(zip(new, await self.embed(new), strict=True))
        scores = [float(self.vectors[text] @ self.vectors[query]) for text in sentences]
        return json.dumps(sorted(zip(scores, sentences, strict=True), reverse=True))

    async def save_for_offline(self) -> None:
        """The cache has only the rows of the words seen so far. This adds the others."""
        await onnxfs.prefetch_async(MODEL, progress=partial(report, self.show, "Saving"))


async def load(show: ShowProgress) -> Searcher:
    def report_loading(progress: onnxfs.Progress) -> None:
        # The session goes on to report the rows that each run fetches.
        if not loading.done():
            report(show, "Loading", progress)

    loading = asyncio.gather(
        onnxfs.load_session_async(MODEL, lazy=True, cache=True, progress=report_loading),
        onnxfs.read_bytes_async(f"{REPOSITORY}/vocab.txt", cache=True),
    )
    session, text = await loading
    vocabulary = {piece: number for number, piece in enumerate(text.decode().split("\n"))}
    return Searcher(session, vocabulary, show)
