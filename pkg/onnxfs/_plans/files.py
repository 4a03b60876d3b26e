"""The files of one opened model."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from onnxfs._format import impostors
from onnxfs._format.records import Record
from onnxfs._storage import mounts
from onnxfs._storage.directory import Directory
from onnxfs._storage.file import FileSource
from onnxfs._storage.location import contain, missing, tidy
from onnxfs._storage.opener import Opener, Place
from onnxfs._storage.platform import CONNECTIONS
from onnxfs._storage.remote import RemoteSource
from onnxfs._storage.source import Source, closed_error
from onnxfs._vocabulary.errors import (
    ContainmentError,
    Error,
    FormatError,
    LimitError,
    MissingDataError,
    quote,
)
from onnxfs._vocabulary.limits import ALIASING_ALLOWANCE, KIB, MAX_ALIASING, MAX_OPEN_FILES, MIB
from onnxfs._vocabulary.ranges import Span
from onnxfs._vocabulary.steps import Plan, together

_LARGEST_POINTER = KIB
_UNEXPLAINED_DOWNLOAD = 256 * MIB


class DataFile:
    """One file that tensors name. Until it can be used, `state` is the reason why not."""

    def __init__(self, path: str, state: Source | Error) -> None:
        self.path = path
        self.state = state
        self.needed = 0
        """How long the tensors that name it say it is."""
        self.is_inspected = False


class Files:
    """Finds the source that holds a tensor, and checks that the tensor lies within it.

    Local files are all opened with the model, so they stay readable whatever becomes of their
    names. A remote file is pinned when it is first used, and `vouch` then checks that it was
    published along with the model.
    """

    def __init__(self, place: Place, opener: Opener | None, table: mounts.Table) -> None:
        self.model = place.source
        self.name = place.name
        self.closed = False
        self._place = place
        self._opener = opener
        self._table = table
        self._directory: Directory | None = place.directory
        self._by_location: dict[str, DataFile] = {}
        self._named_files_open = 0
        self._unvouched: list[RemoteSource] = []
        self._last_vouched: RemoteSource | None = None

    def __getstate__(self) -> dict[str, Any]:
        # Sources pickle by reference. What finds them is not needed again.
        detached = {"_place": Place(self.model, self.name), "_table": {}}
        return {**vars(self), **detached, "_opener": None, "_directory": None}

    def only(self, record: Record) -> Files:
        """What it takes to read one tensor, for pickling."""
        subset = Files(self._place, None, {})
        if record.location is not None:
            subset._by_location[record.location] = self._by_location[record.location]
        return subset

    def attach(self, records: Iterable[Record], base: Directory | None) -> Plan[None]:
        """Find the file of each external tensor. What is wrong with one is kept for its readers."""
        self._directory = base or self._directory
        by_path: dict[str, DataFile] = {}
        for record in records:
            location = record.location or ""
            if (file := self._by_location.get(location)) is None:
                file = self._by_location[location] = yield from self._find(location, by_path)
            if not record.fault:
                file.needed = max(file.needed, record.offset + record.nbytes)
        if self._directory:
            self._directory.seal()

    @property
    def paths(self) -> list[str]:
        """Each data file once, however its location is spelled."""
        return list(dict.fromkeys(file.path for file in self._by_location.values()))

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
            check_aliasing(group, source)
        pairs = zip(groups, found, strict=True)
        return {None: self.model} | {r.location: source for group, source in pairs for r in group}

    def pin_remote(self, records: Iterable[Record]) -> Plan[None]:
        """Pin these tensors' files, so that every copy of a pickle reads the same versions."""
        yield from self.sources(record for record in records if not self.is_pinned(record))

    def vouch(self) -> Plan[None]:
        """Check that the model was not published anew before its data files were pinned.

        New weights can come with a model file that is the same to the byte, so the data file
        that was vouched for last is a witness too.
        """
        newcomers = list(self._unvouched)
        if not newcomers:
            return
        witnesses = [w for w in (self.model, self._last_vouched) if isinstance(w, RemoteSource)]
        if len(newcomers) > 1:
            witnesses.append(newcomers[0])
        yield from together([_confirm(w, newcomers) for w in witnesses], CONNECTIONS)
        self._unvouched = [source for source in self._unvouched if source not in newcomers]
        self._last_vouched = newcomers[-1]

    @property
    def width(self) -> int:
        """How many files are worth reading at once. A local file brings its own threads."""
        files = (file.state for file in self._by_location.values())
        return CONNECTIONS if isinstance(next(files, None), RemoteSource) else 1

    def close(self) -> None:
        self.closed = True
        states = (file.state for file in self._by_location.values())
        for resource in (self.model, *states, self._directory, self._opener):
            if resource and not isinstance(resource, Error):
                resource.close()

    def _file(self, location: str) -> DataFile:
        # Only a tensor with no location at all goes unseen when the model is opened.
        return self._by_location.get(location) or DataFile(location, _refusal(location))

    def _find(self, location: str, by_path: dict[str, DataFile]) -> Plan[DataFile]:
        try:
            path = contain(location)
        except ContainmentError as error:
            return DataFile(location, error.with_traceback(None))
        if path not in by_path:
            try:
                by_path[path] = DataFile(path, (yield from self._open(path)))
            except Error as error:
                by_path[path] = DataFile(path, error.with_traceback(None))
        return by_path[path]

    def _open(self, path: str) -> Plan[Source]:
        if source := (yield from self._open_named(path, self._table)):
            return source
        # A mounted model's siblings come before any directory. Other mounts only fill a gap.
        if self._place.is_mounted and (source := (yield from self._open_mounted(path))):
            return source
        if self._directory:
            try:
                return (yield from self._directory.open(path))
            except MissingDataError:
                if source := (yield from self._open_mounted(path)):
                    return source
                raise
        if source := (yield from self._open_mounted(path)):
            return source
        if names := [*self._table, *mounts.mounted()]:
            raise missing(path, "files= or the mounted files", names)
        raise MissingDataError(
            "a model given as bytes, a descriptor or a Blob has no directory. "
            "Say where its data is with base= or files=."
        )

    def _open_mounted(self, path: str) -> Plan[Source | None]:
        return self._open_named(path, mounts.mounted())

    def _open_named(self, path: str, table: mounts.Table) -> Plan[Source | None]:
        names = tidy(posixpath.join(self._place.prefix, path)), path
        name = next((name for name in names if name in table), None)
        if name is None or self._opener is None:
            return None
        source = (yield from self._opener.file(table[name], name)).source
        self._named_files_open += 1
        if self._named_files_open > MAX_OPEN_FILES and isinstance(source, FileSource):
            source.let_go()
        return source

    def _settled(self, records: Sequence[Record]) -> Plan[Source]:
        source = yield from self.source(records)
        source.settle()
        return source

    def reach(self, location: str, first: Span = (0, 1)) -> Plan[Source]:
        """The pinned source at a location, unless it is only a placeholder for the data."""
        file = self._file(location)
        try:
            source = yield from self._pinned(file, first)
        except MissingDataError:
            # The file may have been mounted since, in answer to this very error.
            if not (mounted := (yield from self._open_mounted(file.path))):
                yield from self._confirm_model()
                raise
            file.state = mounted
            source = yield from self._pinned(file, first)
        if not file.is_inspected and source.size < max(file.needed, _LARGEST_POINTER):
            head = yield from source.peek(0, min(source.size, impostors.HEAD_SIZE))
            if cause := impostors.placeholder(head):
                source.settle()
                raise FormatError(f"{quote(source.label)} is not the model's data: {cause}")
        file.is_inspected = True
        return source

    def _pinned(self, file: DataFile, first: Span) -> Plan[Source]:
        source = file.state
        if isinstance(source, Error):
            raise type(source)(*source.args)
        if isinstance(source, RemoteSource) and not source.pinned:
            source.origin.guard = partial(_guard_download, file.needed)
            try:
                yield from source.expect(*first)
            finally:
                if source.pinned and source not in self._unvouched:
                    self._unvouched.append(source)
        return source

    def _confirm_model(self) -> Plan[None]:
        if isinstance(self.model, RemoteSource):
            yield from self.model.confirm()


def check_aliasing(records: Sequence[Record], source: Source) -> None:
    """Refuse tensors that would blow a small file up by all naming the same bytes."""
    if records[0].location is None:
        return
    size = sum(record.nbytes for record in records)
    if size > MAX_ALIASING * source.size + ALIASING_ALLOWANCE:
        raise LimitError(
            f"{len(records):,} tensors claim {size:,} bytes of {quote(source.label)}, which has "
            f"{source.size:,}. Read fewer at a time."
        )


def _refusal(location: str) -> Error:
    try:
        contain(location)
    except ContainmentError as error:
        return error
    return missing(location, "the model's files")


def _confirm(witness: RemoteSource, newcomers: list[RemoteSource]) -> Plan[None]:
    others = [source for source in newcomers if source is not witness]
    if not all(map(witness.has_vouched_for, others)):
        yield from witness.confirm()
        for other in others:
            yield from witness.vouch_for(other)


def _past_the_end(record: Record, source: Source) -> FormatError:
    return FormatError(
        f"it ends at byte {record.offset + record.nbytes:,}, but {quote(source.label)} has only "
        f"{source.size:,}. The file is truncated, or belongs to another version of the model."
    )


def _guard_download(needed: int, so_far: Source, has_length: bool) -> Plan[None]:
    yield from ()
    if not has_length and so_far.size > 2 * needed + _UNEXPLAINED_DOWNLOAD:
        raise LimitError(f"{quote(so_far.label)} goes on far past the {needed:,} bytes it needs.")
