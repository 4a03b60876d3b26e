"""The one way from a tensor to the source that holds it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Self, TypeAlias

from onnxfs._base.limits import ALIASING_ALLOWANCE, KIB, MAX_ALIASING
from onnxfs._base.messages import quote
from onnxfs._base.ranges import Span
from onnxfs._base.waiting import together
from onnxfs._format import wrong_file
from onnxfs._format.records import Record
from onnxfs._io.source import Source
from onnxfs._read.files import DataFile, Files
from onnxfs.errors import Error, FormatError, LimitError, MissingDataError, SourceChangedError

Sources: TypeAlias = dict[str | None, Source]
"""By location. None is the model file."""

_LARGEST_POINTER = KIB
_ELSEWHERE = "If the data file has another name or place, give it with files= or base=."


class Reader:
    """A scope for reading tensors: `async with Reader(files) as reader`.

    `source` pins a file and holds the tensors against it. The end of the scope closes the
    responses that are still open, and raises unless each remote file belongs to the model's
    version. So bytes that were read inside it get out only once they are confirmed.
    """

    def __init__(self, files: Files) -> None:
        self._files = files
        self._streaming: set[Source] = set()
        self._unusable: dict[DataFile, Error] = {}
        """So that a caller that goes on after an error does not ask the host again."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        self._close_streams()
        if not failure:
            await self._check_versions()

    async def source(self, records: Sequence[Record], first: Span | None = None) -> Source:
        """The pinned source of one of the groups that `Files.group` gives.

        `first` is the range that will be read first, which saves a remote file a round trip.
        """
        if (location := records[0].location) is None:
            return self._files.model
        file = self._files.at(location)
        if file not in self._unusable:
            try:
                source = await self._pin(file, first)
                await _refuse_placeholder(file, source)
            except Error as error:
                self._unusable[file] = error.reworded()
        if file in self._unusable:
            raise records[0].blame(self._unusable[file])
        for record in records:
            if record.provenance and not await self._is_its_version(record, file, source):
                raise record.blame(_another_version(source))
            if record.offset + record.nbytes > source.size:
                self._close_streams()
                await self._check_versions()  # A new version is the likelier cause.
                raise record.blame(_past_the_end(record, source))
        return source

    def check_aliasing(self, records: Sequence[Record], source: Source) -> None:
        """Refuse to copy out tensors that would blow a small file up by naming the same bytes."""
        # `source` has seen that each lies within the file, so it takes many to be too much.
        if len(records) <= MAX_ALIASING or records[0].location is None:
            return
        size = sum(record.nbytes for record in records)
        if size > MAX_ALIASING * source.size + ALIASING_ALLOWANCE // len(self._files.by_location):
            raise LimitError(
                f"{len(records):,} tensors claim {size:,} bytes of {quote(source.label)}, which "
                f"has {source.size:,}. Read fewer at a time."
            )

    async def _pin(self, file: DataFile, first: Span | None) -> Source:
        files, source = self._files, file.state
        try:
            if isinstance(source, Error):
                raise source.reworded()
            if files.versions and (remote := source.remote) and not remote.pinned:
                self._streaming.add(source)
                await files.versions.pin(remote, file.needed, first or (0, 1))
                if first is None:
                    source.close_stream()
        except MissingDataError as error:
            if await files.find_mounted(file):
                return await self._pin(file, first)
            if files.model.remote:
                await files.model.confirm()  # A new version of the model would explain it.
            remedy = error.remedy if isinstance(source, Error) else _ELSEWHERE
            details = error.details | {"file": file.path}
            raise error.reworded(remedy=remedy, cause="missing-data", details=details) from None
        return source

    async def _is_its_version(self, record: Record, file: DataFile, source: Source) -> bool:
        from onnxfs._read.fingerprint import fingerprint

        assert record.provenance
        wanted, is_model_file = record.provenance
        # Once a proto has been saved as a file, its data is whatever lies beside it.
        if self._files.is_stored and not is_model_file:
            return True
        if wanted not in file.fingerprints:
            file.fingerprints[wanted] = await fingerprint(source, like=wanted) == wanted
        return file.fingerprints[wanted]

    def _close_streams(self) -> None:
        while self._streaming:
            self._streaming.pop().close_stream()

    async def _check_versions(self) -> None:
        if self._files.versions:
            await self._files.versions.check()


async def confirmed_sources(files: Files, records: Iterable[Record]) -> Sources:
    """For a job that writes as it reads: every file pinned and checked before it begins."""
    groups = files.group(records)
    async with Reader(files) as reader:
        found = await together([reader.source(group) for group in groups], files.concurrency)
    sources: Sources = {None: files.model}
    for group, source in zip(groups, found, strict=True):
        reader.check_aliasing(group, source)
        sources |= {record.location: source for record in group}
    return sources


async def pin_for_pickling(files: Files, records: Iterable[Record]) -> None:
    """Pin these tensors' remote files, so that every copy reads the same versions."""
    await confirmed_sources(files, (record for record in records if not files.is_pinned(record)))


async def _refuse_placeholder(file: DataFile, source: Source) -> None:
    # True data mostly ends with its last tensor, and then looking would waste a request.
    is_odd = source.size != file.needed or source.size < _LARGEST_POINTER
    if not file.is_inspected and (is_odd or (source.remote and source.remote.may_be_a_page)):
        head = await source.peek(0, min(source.size, wrong_file.HEAD_SIZE))
        if cause := wrong_file.placeholder(head):
            raise FormatError(f"{quote(source.label)} is not the model's data: {cause}")
    file.is_inspected = True


def _another_version(source: Source) -> SourceChangedError:
    return SourceChangedError(
        f"{quote(source.label)} is not the file that to_onnx(weights=False) referred to, or has "
        "changed since. Give that model's folder as base=, or call to_onnx again."
    )


def _past_the_end(record: Record, source: Source) -> FormatError:
    return FormatError(
        f"it ends at byte {record.offset + record.nbytes:,}, but {quote(source.label)} has only "
        f"{source.size:,}. The file is truncated, or belongs to another version of the model.",
        cause="short-data",
        details={"file": source.label},
    )
