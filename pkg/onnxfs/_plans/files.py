"""The pinned files of one opened model, and the checks of its tensors against them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from onnxfs._format import impostors
from onnxfs._format.records import Record
from onnxfs._plans.vouch import Voucher
from onnxfs._storage import mounts
from onnxfs._storage.directory import Directory
from onnxfs._storage.finder import Finder
from onnxfs._storage.location import contain
from onnxfs._storage.opener import Opener, Place
from onnxfs._storage.platform import CONNECTIONS
from onnxfs._storage.remote import RemoteSource
from onnxfs._storage.source import Source, closed_error
from onnxfs._vocabulary.cancellation import checkpoint
from onnxfs._vocabulary.errors import (
    ContainmentError,
    Error,
    FormatError,
    LimitError,
    MissingDataError,
    SourceChangedError,
    quote,
)
from onnxfs._vocabulary.limits import ALIASING_ALLOWANCE, KIB, MAX_ALIASING
from onnxfs._vocabulary.ranges import Span
from onnxfs._vocabulary.steps import Plan, together

_LARGEST_POINTER = KIB
_ELSEWHERE = "If the data file has another name or place, give it with files= or base=."


class DataFile:
    """One file that tensors name. Until it can be used, `state` is the reason why not."""

    def __init__(self, path: str, state: Source | Error) -> None:
        self.path = path
        self.state = state
        self.needed = 0
        """How long the tensors that name it say it is."""
        self.is_inspected = False
        self.fingerprints: dict[str, bool] = {}
        """Whether it has each fingerprint that a tensor has asked for."""


class Files:
    """Gives the source that holds a tensor, and checks that the tensor lies within it.

    Local files are all opened with the model, so they stay readable whatever becomes of their
    names. A remote file is pinned when it is first used, and `vouch` then checks that it was
    published along with the model.
    """

    def __init__(self, place: Place, opener: Opener | None, table: mounts.Table) -> None:
        self.model = place.source
        self.name = place.name
        self.closed = False
        self._is_stored = bool(place.directory or place.siblings)
        self.width = 1
        """How many files are worth reading at once. A local file brings its own threads."""
        self._finder = Finder(place, opener, table) if opener else None
        self._voucher = Voucher(self.model)
        self._by_location: dict[str, DataFile] = {}

    def __getstate__(self) -> dict[str, Any]:
        # Sources pickle by reference. What finds them is not needed again.
        return {**vars(self), "_finder": None}

    def only(self, record: Record) -> Files:
        """What it takes to read one tensor, for pickling."""
        subset = Files(Place(self.model, self.name), None, {})
        if record.location is not None:
            subset._by_location[record.location] = self._file(record.location)
        return subset

    def attach(self, records: Sequence[Record], base: Directory | None) -> Plan[None]:
        """Find the file of each external tensor. What is wrong with one is kept for its readers."""
        finder = self._finder
        assert finder
        finder.begin(base, (record.location or "" for record in records))
        by_path: dict[str, DataFile] = {}
        for record in records:
            location = record.location or ""
            if (file := self._by_location.get(location)) is None:
                file = self._by_location[location] = yield from _find(finder, location, by_path)
                if isinstance(file.state, RemoteSource):
                    self.width = CONNECTIONS
            if not record.fault:
                file.needed = max(file.needed, record.offset + record.nbytes)
        finder.seal()

    @property
    def paths(self) -> list[str]:
        """Each data file once, however its location is spelled."""
        return list(dict.fromkeys(file.path for file in self._by_location.values()))

    @property
    def open_sources(self) -> list[Source]:
        """The model file, and each data file that was found."""
        states = (file.state for file in self._by_location.values())
        return [self.model, *(state for state in states if not isinstance(state, Error))]

    def is_pinned(self, record: Record) -> bool:
        state = self.model if record.location is None else self._file(record.location).state
        return isinstance(state, Error) or state.pinned

    def group(self, records: Iterable[Record]) -> list[list[Record]]:
        """Tensors by file. Raises if any of them is known to be unreadable."""
        if self.closed:
            raise closed_error()
        groups: dict[DataFile | None, list[Record]] = {}
        for record in records:
            file = None if record.location is None else self._file(record.location)
            if file and isinstance(file.state, ContainmentError):
                raise record.blame(file.state)
            if record.fault:
                raise record.blame(record.fault)
            groups.setdefault(file, []).append(record)
        return list(groups.values())

    def source(self, records: Sequence[Record], first: Span = (0, 1)) -> Plan[Source]:
        """The pinned source of tensors that share a file, with all of them checked against it.

        `first` is the range that will be read first, which saves a remote file a round trip.
        Call `settle` on the result, and `vouch` before trusting what was read.
        """
        location = records[0].location
        if location is None:
            return self.model
        try:
            source = yield from self.reach(location, first)
        except Error as error:
            raise records[0].blame(error) from None
        for record in records:
            if record.provenance and not (yield from self._is_its_version(record, source)):
                source.settle()
                raise record.blame(_another_version(source))
            if record.offset + record.nbytes > source.size:
                source.settle()
                yield from self.vouch()
                raise record.blame(_past_the_end(record, source))
        return source

    def sources(self, records: Iterable[Record]) -> Plan[dict[str | None, Source]]:
        """The pinned source for each location, once every tensor has passed every check."""
        groups = self.group(records)
        found = yield from together([self._settled(group) for group in groups], self.width)
        yield from self.vouch()
        for group, source in zip(groups, found, strict=True):
            self.check_aliasing(group, source)
        pairs = zip(groups, found, strict=True)
        return {None: self.model} | {r.location: source for group, source in pairs for r in group}

    def pin_remote(self, records: Iterable[Record]) -> Plan[None]:
        """Pin these tensors' files, so that every copy of a pickle reads the same versions."""
        yield from self.sources(record for record in records if not self.is_pinned(record))

    def vouch(self) -> Plan[None]:
        """Check that the remote files pinned so far were published along with the model."""
        return self._voucher.vouch()

    def reach(self, location: str, first: Span = (0, 1)) -> Plan[Source]:
        """The pinned source at a location, unless it is only a placeholder for the data."""
        file = self._file(location)
        try:
            source = yield from self._pinned(file, first)
        except MissingDataError as error:
            # The file may have been mounted since, in answer to this very error.
            if not (
                self._finder and (mounted := (yield from self._finder.open_mounted(file.path)))
            ):
                yield from self._voucher.confirm_model()
                if isinstance(file.state, RemoteSource):
                    raise error.reworded(f"{error} {_ELSEWHERE}") from None
                raise
            file.state = mounted
            source = yield from self._pinned(file, first)
        if not file.is_inspected and _may_be_placeholder(source, file.needed):
            head = yield from source.peek(0, min(source.size, impostors.HEAD_SIZE))
            if cause := impostors.placeholder(head):
                source.settle()
                raise FormatError(f"{quote(source.label)} is not the model's data: {cause}")
        file.is_inspected = True
        return source

    def check_aliasing(self, records: Sequence[Record], source: Source) -> None:
        """Refuse tensors that would blow a small file up by all naming the same bytes."""
        if not records or records[0].location is None:
            return
        size = sum(record.nbytes for record in records)
        if size > MAX_ALIASING * source.size + ALIASING_ALLOWANCE // len(self._by_location):
            raise LimitError(
                f"{len(records):,} tensors claim {size:,} bytes of {quote(source.label)}, which "
                f"has {source.size:,}. Read fewer at a time."
            )

    def close(self) -> None:
        self.closed = True
        for source in self.open_sources:
            source.close()
        if self._finder:
            self._finder.close()

    def _file(self, location: str) -> DataFile:
        # Only a tensor with no location at all goes unseen when the model is opened.
        return self._by_location.get(location) or DataFile(location, _refusal(location))

    def _is_its_version(self, record: Record, source: Source) -> Plan[bool]:
        from onnxfs._plans.fingerprint import fingerprint

        # Once a proto has been saved as a file, its data is whatever lies beside it.
        if not record.provenance or (self._is_stored and not record.provenance.is_model_file):
            return True
        known, wanted = (
            self._file(record.location or "").fingerprints,
            record.provenance.fingerprint,
        )
        if wanted not in known:
            known[wanted] = (yield from fingerprint(source, like=wanted)) == wanted
        return known[wanted]

    def _settled(self, records: Sequence[Record]) -> Plan[Source]:
        source = yield from self.source(records)
        source.settle()
        return source

    def _pinned(self, file: DataFile, first: Span) -> Plan[Source]:
        source = file.state
        if isinstance(source, Error):
            raise _fresh(source)
        yield from self._voucher.pin(source, file.needed, first)
        return source


def _find(finder: Finder, location: str, by_path: dict[str, DataFile]) -> Plan[DataFile]:
    checkpoint()
    try:
        path = finder.path_of(location)
    except ContainmentError as error:
        return DataFile(location, _fresh(error))
    if path not in by_path:
        try:
            by_path[path] = DataFile(path, (yield from finder.open(path)))
        except Error as error:
            by_path[path] = DataFile(path, _fresh(error))
    return by_path[path]


def _fresh(error: Error) -> Error:
    """A copy with no traceback or context, whose frames would keep every file open."""
    return error.reworded(str(error))


def _may_be_placeholder(source: Source, needed: int) -> bool:
    """A true data file mostly ends with its last tensor, and then looking would waste a request."""
    return source.size < _LARGEST_POINTER or source.size != needed


def _refusal(location: str) -> Error:
    try:
        contain(location)
    except ContainmentError as error:
        return error
    return MissingDataError("the data file is not among the model's files.")


def _another_version(source: Source) -> SourceChangedError:
    return SourceChangedError(
        f"{quote(source.label)} is not the file that to_onnx(weights=False) referred to, or has "
        "changed since. Give that model's folder as base=, or call to_onnx again."
    )


def _past_the_end(record: Record, source: Source) -> FormatError:
    return FormatError(
        f"it ends at byte {record.offset + record.nbytes:,}, but {quote(source.label)} has only "
        f"{source.size:,}. The file is truncated, or belongs to another version of the model."
    )
