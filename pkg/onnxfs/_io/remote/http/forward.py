"""Reads forward through one range of a file, on as many connections as are found to help."""

from __future__ import annotations

from operator import itemgetter
from time import perf_counter

from onnxfs._base.limits import MIB
from onnxfs._base.ranges import Piece, extent
from onnxfs._io.remote.http.transfer import Transfer, Transfers, split_at
from onnxfs._io.remote.http.transport import Reply
from onnxfs._io.remote.splitting import SMALLEST_SPLIT, Plan, Speedometer
from onnxfs._io.source import TO_THE_END

_READ_AHEAD = 16 * MIB
"""A short read is made up to this, so that there is enough to split."""

_READ_AHEAD_OF_A_PASS = 48 * MIB
"""Each stretch costs a round trip, and a single pass is going to hold these bytes in any case."""

_LONG_READ = 12 * MIB


class ForwardReader:
    """Nothing runs between two reads: the parts of a split read all end before it returns.

    Without a `stop` the caller may leave at any point, so no more is read ahead than it has used.
    """

    def __init__(self, transfers: Transfers, start: int, stop: int | None) -> None:
        self._transfers = transfers
        self._link = transfers.link
        self._start = self._position = self._fetched = start
        self._stop = transfers.file.size if stop is None else min(stop, transfers.file.size)
        self._is_all_wanted = stop is not None
        self._most_ahead = _READ_AHEAD_OF_A_PASS if stop == TO_THE_END else _READ_AHEAD
        self._transfer: Transfer | None = None
        """Goes on from `_fetched` to the end of the range."""
        self._tail: bytearray | None = None
        """The bytes before `_fetched`, if a part ended there. The next must begin with them."""
        self._ahead: list[Piece] = []
        self._speedometer = Speedometer()

    @property
    def is_open(self) -> bool:
        return bool(self._transfer and self._transfer.is_open)

    def adopt(self, reply: Reply, reply_stop: int) -> None:
        """Begin with a reply that has been checked."""
        self._transfer = self._transfers.new(self._start, self._stop)
        self._transfer.adopt(reply, reply_stop)

    def will_pass(self, offset: int) -> bool:
        return self._position <= offset < self._stop

    def claim(self, pieces: list[Piece]) -> tuple[list[Piece], list[Piece]]:
        """The pieces that this reader will pass, in order, and the others."""
        taken: list[Piece] = []
        others: list[Piece] = []
        position, stop = self._position, self._stop
        for offset, target in sorted(pieces, key=itemgetter(0)):
            if not position <= offset < stop:
                others.append((offset, target))
            elif len(target):
                taken.append((offset, target[: stop - offset]))
                others.append((stop, target[stop - offset :]))
                position = offset + len(target)
        return taken, others

    async def read(self, pieces: list[Piece]) -> None:
        """Fill pieces that this reader will pass, in order. None may be empty."""
        if not pieces:
            return
        start, stop = extent(pieces)
        if not (self._transfer or self._tail):
            self._start = self._position = self._fetched = start
        if self._ahead:
            from onnxfs._io.remote.http.read_ahead import serve

            pieces = serve(self._ahead, pieces)
        while pieces:
            await self._advance(pieces, may_read_ahead=stop - start < _LONG_READ)
            pieces = split_at(pieces, self._fetched)[1]
        self._position = stop

    def close(self) -> None:
        """Hang up, and drop what was read ahead. A later read would ask again."""
        self._ahead, self._tail = [], None
        if transfer := self._transfer:
            self._transfer = None
            transfer.close()

    async def _advance(self, pieces: list[Piece], *, may_read_ahead: bool) -> None:
        """Fill some of the pieces."""
        reach = extent(pieces)[1]
        if may_read_ahead:
            most = self._most_ahead
            allowed = most if self._is_all_wanted else min(self._position - self._start, most)
            reach = max(reach, min(self._fetched + allowed, self._stop))
        is_long = self._stop - self._start >= SMALLEST_SPLIT
        if not (is_long and self._transfers.may_split):
            return await self._read_alone(pieces, reach)
        turn = self._link.splitting.turn
        if turn.acquire(blocking=False):
            try:
                if await self._try_to_split(pieces, reach):
                    return None
            finally:
                turn.release()
        return await self._read_alone(pieces, reach, step=self._speedometer.step)

    async def _try_to_split(self, pieces: list[Piece], reach: int) -> bool:
        policy, connections = self._link.splitting, self._transfers.connections
        start, others = self._fetched, connections.active
        speed, left = self._speedometer.steady, self._stop - start
        plan = policy.plan(speed, left, self._link.latency, others)
        if not (plan and (count := _count(plan, reach - start, connections.room))):
            return False
        stop = min(reach, start + count * plan.longest_part)
        started = perf_counter()
        waited = await self._read_parts(pieces, stop, count)
        policy.record(stop - start, count, others, perf_counter() - started, waited)
        self._speedometer = Speedometer()
        return True

    async def _read_parts(self, pieces: list[Piece], stop: int, count: int) -> float:
        """Read up to `stop`, and return the wait for headers."""
        from onnxfs._io.remote.http.parts import divide, fit_together, read_parts
        from onnxfs._io.remote.http.read_ahead import allocate_chunks

        ahead = allocate_chunks(extent(pieces)[1], stop)
        parts = divide([*pieces, *ahead], self._fetched, stop, count, self._tail)
        waited = await read_parts(self._transfers, parts, self._transfer if self.is_open else None)
        self._transfer = None
        if await fit_together(self._transfers, parts):
            self._fetched, self._tail, self._ahead = stop, parts[-1].tail, ahead
        else:
            await self._start_over()
        return waited

    async def _read_alone(self, pieces: list[Piece], reach: int, step: int = 0) -> None:
        if self._tail:
            return await self._rejoin(self._tail, pieces, reach)
        if step:
            pieces = split_at(pieces, pieces[0][0] + step)[0]
        transfer = self._transfer = self._transfer or self._transfers.new(self._fetched, self._stop)
        was_open, started = transfer.is_open, perf_counter()
        await transfer.read(pieces)
        stop = extent(pieces)[1]
        if was_open:
            seconds = perf_counter() - started
            self._speedometer.add(stop - self._fetched, seconds, self._link.latency)
        self._fetched = stop
        return None

    async def _rejoin(self, tail: bytearray, pieces: list[Piece], reach: int) -> None:
        """Go back to one long reply after parts, once an overlap would show it to be shifted."""
        from onnxfs._io.remote.http.overlaps import is_distinctive

        if not is_distinctive(bytes(tail)):
            await self._read_parts(pieces, min(reach, self._fetched + _READ_AHEAD), 1)
            return
        start, head = self._fetched - len(tail), bytearray(len(tail))
        self._transfer, self._tail = self._transfers.new(start, self._stop), None
        await self._transfer.read([(start, memoryview(head))])
        if head != tail:
            await self._start_over()

    async def _start_over(self) -> None:
        """The host shifts ranges, so only a reply from the first byte can be trusted."""
        self.close()
        self._transfers.is_shifted = True
        if self._start:
            raise self._transfers.shifted_error()
        self._transfer = self._transfers.new(0, self._stop)


def _count(plan: Plan, size: int, room: int) -> int:
    """How many parts to make of `size` bytes, or 0 if the plan cannot be followed."""
    count = min(size // plan.shortest_part, plan.most_parts, room)
    return count if count >= plan.fewest_parts else 0
