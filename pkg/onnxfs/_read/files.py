"""The files of one opened model. `reader.py` is the way to their bytes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from onnxfs._base.cancellation import checkpoint
from onnxfs._base.lifetime import LiveSet
from onnxfs._format.records import Record
from onnxfs._io.directory import Directory
from onnxfs._io.location import contain
from onnxfs._io.opener import Opener
from onnxfs._io.place import Place
from onnxfs._io.source import Source, closed_error
from onnxfs._io.tables import Table
from onnxfs.errors import ContainmentError, Error, MissingDataError

if TYPE_CHECKING:
    from onnxfs._io.finder import Finder
    from onnxfs._io.remote.version_check import VersionCheck


class DataFile:
    """One file that tensors name. Until it can be used, `state` is the reason why not."""

    def __init__(self, path: str, state: Source | Error) -> None:
        self.path = path
        self.state = state
        self.needed = 0
        """How long the tensors that name it say it is."""
        self.is_inspected = False
        """Whether it is known not to be a placeholder, such as a Git LFS pointer."""
        self.fingerprints: dict[str, bool] = {}
        """Whether it has each fingerprint that a tensor has asked for."""


class Files:
    """The model file, and the data file behind each location.

    Local files are all opened with the model, so they stay readable whatever becomes of their
    names. A remote data file is pinned when it is first read.
    """

    def __init__(self, place: Place, opener: Opener | None, table: Table) -> None:
        self.model = place.source
        self.name = place.name
        self.is_stored = bool(place.directory or place.siblings)
        """Whether the model is a file among others, and not a proto or bytes."""
        self.cache = opener.options.cache if opener else False
        """The setting that the model was opened with."""
        self.concurrency = 1
        self.versions: VersionCheck | None = None
        """There once a data file is remote."""
        self.by_location: dict[str, DataFile] = {}
        self._opener = opener
        self._where_to_look: tuple[Place, Table] | None = place, table
        """Kept only until `attach`, since it may hold every file that the caller gave."""
        self._finder: Finder | None = None
        self._closed = False
        self._users: LiveSet[Files] = LiveSet()
        self._users.add(self)

    def __getstate__(self) -> dict[str, Any]:
        # Sources pickle by reference. What finds them is not needed again.
        return vars(self) | dict.fromkeys(("_opener", "_where_to_look", "_finder", "_users"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _users=LiveSet())
        self._users.add(self)

    def share(self) -> Files:
        """The same files for something that outlives its model. They close when all have."""
        other = object.__new__(Files)
        vars(other).update(vars(self))
        self._users.add(other)
        return other

    def only(self, record: Record) -> Files:
        """What it takes to read one tensor, for pickling."""
        subset = Files(Place(self.model, self.name), None, {})
        subset.is_stored = self.is_stored
        if record.location is not None:
            subset.by_location[record.location] = self.at(record.location)
        return subset

    async def attach(self, records: Sequence[Record], base: Directory | None) -> None:
        """Find the file of each external tensor. What is wrong with one is kept for its readers."""
        assert self._opener
        assert self._where_to_look
        (place, table), self._where_to_look = self._where_to_look, None
        if not records:
            return
        from onnxfs._io.finder import Finder

        finder = self._finder = Finder(place, self._opener, table)
        finder.begin(base, (record.location or "" for record in records))
        by_path: dict[str, DataFile] = {}
        for record in records:
            location = record.location or ""
            if (file := self.by_location.get(location)) is None:
                file = self.by_location[location] = await _find(finder, location, by_path)
                self._prepare_for(file.state)
            if not record.fault:
                file.needed = max(file.needed, record.offset + record.nbytes)
        finder.finish()

    async def find_mounted(self, file: DataFile) -> bool:
        """Use what has been mounted for a missing file since the model was opened, if anything."""
        if source := self._finder and await self._finder.open_mounted(file.path):
            file.state = source
            self._prepare_for(source)
        return bool(source)

    @property
    def paths(self) -> list[str]:
        """Each data file once, however its location is spelled."""
        return list(dict.fromkeys(file.path for file in self.by_location.values()))

    @property
    def external_size(self) -> int:
        """How many bytes the tensors say that the data files have."""
        return sum(file.needed for file in set(self.by_location.values()))

    @property
    def open_sources(self) -> list[Source]:
        """The model file, and each data file that was found."""
        states = (file.state for file in self.by_location.values())
        return [self.model, *(state for state in states if not isinstance(state, Error))]

    def at(self, location: str) -> DataFile:
        # Only a tensor with no location at all goes unseen when the model is opened.
        return self.by_location.get(location) or DataFile(location, _why_absent(location))

    def block_size_of(self, record: Record) -> int:
        state = self._state_of(record)
        return (self.model if isinstance(state, Error) else state).block_size

    def is_pinned(self, record: Record) -> bool:
        return isinstance(state := self._state_of(record), Error) or state.pinned

    def check_open(self) -> None:
        if self._closed:
            raise closed_error()

    def group(self, records: Iterable[Record]) -> list[list[Record]]:
        """Tensors by file. Raises if any of them is known to be unreadable."""
        self.check_open()
        groups: dict[DataFile | None, list[Record]] = {}
        for record in records:
            file = None if record.location is None else self.at(record.location)
            if file and isinstance(file.state, ContainmentError):
                raise record.blame(file.state)
            if record.fault:
                raise record.blame(record.fault)
            groups.setdefault(file, []).append(record)
        return list(groups.values())

    def close(self) -> None:
        self._closed = True
        if not all(user._closed for user in self._users):
            return
        for source in self.open_sources:
            source.close()
        if self._finder:
            self._finder.close()
        if self._opener:
            self._opener.close()

    def _state_of(self, record: Record) -> Source | Error:
        """The source that holds a tensor, not yet checked, or why there is none."""
        return self.model if record.location is None else self.at(record.location).state

    def _prepare_for(self, state: Source | Error) -> None:
        if not (self.versions or isinstance(state, Error)) and state.remote:
            from onnxfs._io.remote.version_check import VersionCheck

            self.versions, self.concurrency = VersionCheck(self.model.remote), state.concurrency


async def _find(finder: Finder, location: str, by_path: dict[str, DataFile]) -> DataFile:
    checkpoint()
    path = location
    try:
        path = finder.path_of(location)
        if path not in by_path:
            by_path[path] = DataFile(path, await finder.open(path))
    except Error as error:
        # A copy has no traceback, whose frames would keep every file open.
        return by_path.setdefault(path, DataFile(path, error.reworded()))
    return by_path[path]


def _why_absent(location: str) -> Error:
    try:
        contain(location)
    except ContainmentError as error:
        return error
    return MissingDataError(
        "the data file is not among the model's files.",
        cause="missing-data",
        details={"file": location},
    )
