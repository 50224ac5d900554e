"""Turns the recorder's stream of messages into bags, one per episode."""

import math
import shutil
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from planet_ros.bags.messages import Message
from planet_ros.bags.writer import BagWriter, recover
from planet_ros.config import Config, describe_robot
from planet_ros.config.interfaces import STEP
from planet_ros.errors import PlanetError
from planet_ros.robot.records import Step

HOLD_SECONDS = 0.15  # topics are delivered out of order; this long is left to sort them
FLUSH_SECONDS = 0.04
STANDING = 6  # messages of each reward input, that a new bag begins with
LEAST_FREE_MB = 2  # room to close a bag in, whatever the config says


class EpisodeWriter:
    """A bag opens with a step record, so nothing is kept while the controller is inactive."""

    def __init__(self, config: Config, folder: Path, closed: Callable[[Path], None]) -> None:
        self.config = config.record
        self.folder = folder
        self.closed = closed
        self.robot = describe_robot(config)
        self.step_topic = config.topic(STEP)
        self.pending: list[tuple[float, Message]] = []
        self.lead: list[Message] = []  # since the last step, so they belong with the next
        self.lead_ns = int(1e9 * max(2.0, 2 / config.rate))
        self.writer: BagWriter | None = None
        self.episode = -1
        self.opened = self.flushed = 0.0
        self.problem = ""
        folder.mkdir(parents=True, exist_ok=True)
        self.leftovers = True  # a crash or a full disk may have left a bag open
        # A reward's input may be published only once, and each bag must be whole by itself.
        self.standing: dict[str, deque[Message]] = {
            config.topic(name): deque(maxlen=STANDING) for name in config.reward.inputs
        }

    def add(self, message: Message, now: float) -> None:
        self.pending.append((now, message))

    def drain(self, now: float, hold: float = HOLD_SECONDS) -> None:
        """Write, in order of sending, what has waited long enough."""
        ripe = max((each.sent for at, each in self.pending if now - at >= hold), default=-1)
        ready = sorted((m for _, m in self.pending if m.sent <= ripe), key=lambda m: m.sent)
        self.pending = [entry for entry in self.pending if entry[1].sent > ripe]
        try:
            if self.leftovers and self._has_room():
                for path in recover(self.folder, self.robot):
                    self.closed(path)
                self.leftovers = False
            for message in ready:
                self._take(message, now)
            if self.writer and now - self.opened >= self.config.max_seconds - HOLD_SECONDS:
                self._close()
            elif self.writer and now - self.flushed >= FLUSH_SECONDS:
                self.writer.flush()
                self.flushed = now
                if not self._has_room():
                    self._close()
        except (OSError, PlanetError) as error:
            # The open bag stays as it is, and is recovered once there is room.
            self.problem = f"recording to {self.folder} failed: {error}"
            self.leftovers = True
            if self.writer:
                with suppress(OSError):
                    self.writer.file.close()
            self.writer = None

    def finish(self, now: float) -> None:
        self.drain(now, hold=-math.inf)
        self._close()

    def _take(self, message: Message, now: float) -> None:
        self.lead.append(message)
        if message.topic != self.step_topic:
            while message.received - self.lead[0].received > self.lead_ns:
                self._write(self.lead.pop(0))
            return
        step = Step.unpack(message.parse().data.tolist())
        if step.episode != self.episode:
            self._close()
        if not self.writer and not self.leftovers and self._has_room():
            self.writer = BagWriter(self.folder, self.robot)
            self.episode, self.opened = step.episode, now
            for earlier in self.standing.values():
                # Several show that it is periodic, so that a reader can tell if it has died.
                for each in earlier if len(earlier) == STANDING else list(earlier)[-1:]:
                    self.writer.write(each)
        lead, self.lead = self.lead, []
        for each in lead:
            self._write(each)
        if step.last:
            self._close()

    def _write(self, message: Message) -> None:
        if message.topic in self.standing:
            self.standing[message.topic].append(message)
        if self.writer:
            self.writer.write(message)

    def _has_room(self) -> bool:
        floor = max(self.config.min_free_mb, LEAST_FREE_MB)
        low = shutil.disk_usage(self.folder).free < floor * 2**20
        self.problem = ""
        if low:
            self.problem = (
                f"recording is paused: under {floor} MB free in {self.folder}; free some space or "
                "lower record.min_free_mb"
            )
        return not low

    def _close(self) -> None:
        if self.writer:
            path, self.writer = self.writer.close(), None
            self.closed(path)
