"""One device on a bus: reads its blocks, and holds its readings."""

import math

from softsense_agent.clock import Clock
from softsense_agent.quality import Reason
from softsense_agent.sources.base import Reading
from softsense_agent.sources.held import Held
from softsense_agent.sources.modbus.blocks import Block
from softsense_agent.sources.modbus.decoding import Decoder
from softsense_agent.sources.modbus.fields import FUNCTIONS
from softsense_agent.sources.modbus.master import (
    ILLEGAL_ADDRESS,
    ILLEGAL_VALUE,
    Garbled,
    Master,
    ReadError,
    Refused,
    Request,
)
from softsense_agent.sources.modbus.settings import ModbusSettings
from softsense_agent.sources.signal import NO_REPLY, UNDECODED

_REFUSED = Reading.bad(Reason.DEVICE_ERROR)
# Blocks that were split to get round a refusal are tried whole again after this many seconds.
_REJOIN_AFTER = 600.0
_MOST_FAILURES_SHOWN = 3


class Device:
    def __init__(self, table: ModbusSettings, clock: Clock, period: float) -> None:
        self.table = table
        self.id = 1 if table.device_id is None else table.device_id
        self.held = Held(table.signals, table.max_age or period)
        self.decoder = Decoder(table)
        self.problem: str | None = None
        self.silences = 0  # polls in a run with no answer
        self.took = 0.0  # seconds for the last poll that was answered
        self.retry_at = -math.inf
        self._clock = clock
        self.blocks = list(self.decoder.blocks)
        self._rejoin_at = math.inf
        self._numbers: list[float] = [math.nan] * len(self.decoder.fields)

    def poll(self, master: Master, timeout: float) -> bool:
        """Read every block and hold the readings. Return whether the device answered."""
        if self._clock.monotonic() >= self._rejoin_at:
            self.blocks, self._rejoin_at = list(self.decoder.blocks), math.inf
        failures: dict[Block, ReadError] = {}
        first_answer: float | None = None
        waiting = self.blocks[::-1]
        while waiting:
            block = waiting.pop()
            try:
                self._read(master, block, timeout)
            except Refused as refusal:
                if halves := self._split(block, refusal):
                    waiting += reversed(halves)
                    continue
                failures[block] = refusal
            except ReadError as error:
                failures[block] = error
                # It goes last from now on, so that a block that is never answered hides no other.
                self.blocks.remove(block)
                self.blocks.append(block)
                if first_answer is None:  # a dead device costs one timeout, not one for each block
                    self.problem = self._describe(block, error)
                    self.held.fail(_reading_for(error))
                    return False
            if first_answer is None:
                first_answer = self._clock.monotonic()
        self._hold(failures, first_answer or -math.inf)
        return True

    def _read(self, master: Master, block: Block, timeout: float) -> None:
        block.data = b""
        request = Request(self.id, FUNCTIONS[block.table], block.address, block.count)
        block.data = master.read(request, timeout)
        self._numbers[block.slots] = block.numbers(block.data)

    def _split(self, block: Block, refusal: Refused) -> list[Block]:
        """One unmapped register fails its whole block, so find it and spare its neighbours."""
        halves = block.halves() if refusal.code in (ILLEGAL_ADDRESS, ILLEGAL_VALUE) else []
        if halves:
            index = self.blocks.index(block)
            self.blocks[index : index + 1] = halves
            self._rejoin_at = self._clock.monotonic() + _REJOIN_AFTER
        return halves

    def _hold(self, failures: dict[Block, ReadError], taken_at: float) -> None:
        unread: dict[int, Reading] = {}
        problems = []
        for block, error in failures.items():
            unread |= dict.fromkeys(range(block.slots.start, block.slots.stop), _reading_for(error))
            problems.append(self._describe(block, error))
        self.held.put(self.decoder.readings(self._numbers, unread, taken_at), taken_at)
        if self.decoder.frozen:
            problems.append(f"device {self.id}: its heartbeat is not changing")
        self.problem = "; ".join(problems[:_MOST_FAILURES_SHOWN]) or None

    def _describe(self, block: Block, error: ReadError) -> str:
        problem = f"device {self.id}, {block}: {error}"
        if isinstance(error, Refused) and 30001 <= block.address <= 49999:
            problem += ". Addresses are as sent on the wire: a manual's 40001 is holding 0"
        return problem


def _reading_for(error: ReadError) -> Reading:
    if isinstance(error, Refused):
        return _REFUSED
    return UNDECODED if isinstance(error, Garbled) else NO_REPLY
