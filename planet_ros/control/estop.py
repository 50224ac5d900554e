"""The e-stop: what each of its buttons last said, and a latch that outlives the process."""

import json
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from planet_ros.errors import PlanetError
from planet_ros.files import write_atomically

log = logging.getLogger(__name__)

# A publisher is periodic once it has repeated itself regularly for longer than a script's burst.
INTERVALS, PERIODIC_SECONDS, SLOWEST_SECONDS = 3, 1.5, 2.5
JITTER_SECONDS = 0.1
MISSED, LEAST_SECONDS = 3, 0.5  # a periodic publisher is dead after both of these have gone by


@dataclass
class Button:
    """One publisher on the topic. Times are seconds on the wall clock."""

    first: float
    last: float
    pressed: bool = False
    sequence: int = 0
    sent: float = -math.inf  # of its newest message, on its own clock
    intervals: deque[float] = field(default_factory=lambda: deque(maxlen=INTERVALS))
    regular_since: float = math.inf
    patience: float = math.inf  # the longest silence, once it is known to be periodic

    def hear(self, now: float, pressed: bool, sent: float) -> None:
        if self.sent > -math.inf:
            self.intervals.append(sent - self.sent)
        longest = max(self.intervals, default=math.inf)
        usual = 2 * min(self.intervals, default=0) + JITTER_SECONDS
        if pressed != self.pressed or longest > min(SLOWEST_SECONDS, usual):
            self.regular_since = sent
        elif len(self.intervals) == INTERVALS and sent - self.regular_since >= PERIODIC_SECONDS:
            self.patience = max(MISSED * longest, LEAST_SECONDS)
        self.last, self.pressed, self.sent = now, pressed, sent


class EStop:
    """A press latches, and only the button that was pressed can release it. Any thread may read.

    While it is latched, each of `files` lists the buttons that are pressed. A button is named by
    the id of its publisher.
    """

    def __init__(
        self,
        topic: str,
        reset_command: str,
        files: Sequence[Path] = (),
        wall: Callable[[], float] = time.monotonic,
    ) -> None:
        self.topic, self.reset_command, self.files, self.wall = topic, reset_command, files, wall
        self.lock = threading.Lock()
        stored = [path for path in files if path.exists()]
        self.latched = bool(stored)
        now = wall()
        self.buttons = {name: Button(now, now, True) for path in stored for name in _read(path)}
        self.stored: list[str] | None = None

    def hear(self, name: str, pressed: bool, sent: float, sequence: int = 0) -> None:
        """`sequence` is 0 if the middleware does not number its messages."""
        now = self.wall()
        with self.lock:
            button = self.buttons.setdefault(name, Button(now, now))
            self.latched |= pressed
            # The topic has several subscriptions, so a message can come twice, or late.
            if (sequence, sent) > (button.sequence, button.sent):
                button.hear(now, pressed, sent)
                button.sequence = sequence

    def reset(self, present: Collection[str]) -> None:
        """A person's wish to clear the latch. `present` names the topic's publishers."""
        with self.lock:
            for name, button in list(self.buttons.items()):
                # One that has left cannot release itself, so a newer publisher stands in for it.
                if name not in present and (not button.pressed or self._replaced(button)):
                    button.pressed, button.patience = False, math.inf
            if any(button.pressed for button in self.buttons.values()):
                raise PlanetError(
                    f"a button on {self.topic} still says true; release it, or if its node has "
                    "ended, publish false from a new one"
                )
            self.buttons = {name: each for name, each in self.buttons.items() if name in present}
            for path in self.files:
                path.unlink(missing_ok=True)
            self.latched, self.stored = False, None

    def store(self) -> None:
        """Bring the files up to date. It waits for the disk, so stop the robot first."""
        pressed = [name for name, button in self.buttons.items() if button.pressed]
        if self.latched and pressed != self.stored:
            self.stored = pressed
            for path in self.files:
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.touch()  # which a full disk allows
                    write_atomically(path, json.dumps(pressed).encode())
                except (OSError, PlanetError) as error:
                    log.warning("the e-stop may not outlast a restart: %s", error)

    def problem(self) -> str:
        if not self.latched:
            return ""
        return f"e-stop on {self.topic}; release it, and run {self.reset_command}"

    def silence(self) -> str:
        now = self.wall()
        with self.lock:
            for button in self.buttons.values():
                if now - button.last > button.patience and not self._replaced(button):
                    return (
                        f"a periodic publisher on {self.topic} has fallen silent; start it again, "
                        f"or if it is gone for good, run {self.reset_command}"
                    )
        return ""

    def _replaced(self, button: Button) -> bool:
        return any(each.first > button.last and not each.pressed for each in self.buttons.values())


def _read(path: Path) -> list[str]:
    try:
        return [str(name) for name in json.loads(path.read_bytes())]
    except (OSError, ValueError, TypeError):
        return ["unknown"]  # so it takes a new false, as for a button that has left
