"""A bag's messages by topic and time. They wait on disk, so a long bag needs no more memory."""

import os
import tempfile
from array import array
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planet_ros.bags.messages import Message
from planet_ros.errors import PlanetError

SLOWEST_SECONDS = 2.0  # between the messages of a periodic topic


class Spool:
    """A file with no name, for bytes that are needed again later."""

    def __init__(self, folder: Path | None) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by `close`)
        self.ends = array("q", [0])

    def put(self, data: bytes) -> int:
        self.ends.append(self.ends[-1] + self.file.write(data))
        return len(self.ends) - 1

    def get(self, key: int) -> bytes:
        self.file.flush()
        start = self.ends[key - 1]
        return os.pread(self.file.fileno(), self.ends[key] - start, start)

    def close(self) -> None:
        self.file.close()


class TopicSeries:
    """One topic. Add every message, and then look them up."""

    def __init__(self, spool: Spool, example: Message) -> None:
        self.spool = spool
        self.example = example._replace(data=b"")
        self.by_sending = False
        self.received, self.sent, self.keys = array("q"), array("q"), array("q")

    def add(self, message: Message) -> None:
        if message.type != self.example.type:
            raise PlanetError(
                f"{message.topic} has both {self.example.type} and {message.type}; record only one"
            )
        self.received.append(message.received)
        self.sent.append(message.sent)
        self.keys.append(self.spool.put(message.data))

    @cached_property
    def _sorted(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        times, sent = np.array(self.received), np.array(self.sent)
        if self.by_sending:
            # The quickest delivery moves sending onto the recorder's clock, so neither a late
            # recorder nor a publisher's wrong clock shifts a message into another step.
            times = sent + (times - sent).min()
        order = times.argsort(kind="stable")
        return times[order] / 1e9, order

    @property
    def times(self) -> NDArray[np.float64]:
        """In seconds on the recorder's clock, and in order."""
        return self._sorted[0]

    @cached_property
    def interval(self) -> float:
        """The usual seconds between messages, or infinity if they are only occasional."""
        usual = float(np.median(np.diff(self.times))) if len(self.times) > 2 else np.inf
        return usual if usual <= SLOWEST_SECONDS else np.inf

    def position(self, index: int) -> int:
        """Where the message with that place in time stood in the bag, among this topic's."""
        return int(self._sorted[1][index])

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> Any:
        return self.example._replace(data=self.spool.get(self.keys[self.position(index)])).parse()

    def items(self) -> Iterator[tuple[float, Any]]:
        return ((float(time), self[index]) for index, time in enumerate(self.times))

    def recent(self, time: float, seconds: float) -> range:
        """The indices of the messages of the seconds up to a time, newest first."""
        first, end = self.times.searchsorted([time - seconds, time], side="right")
        return range(end - 1, first - 1, -1)
