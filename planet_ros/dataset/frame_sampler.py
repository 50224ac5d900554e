"""Picks frames at the control rate from a camera's stream, as it goes by."""

from typing import Generic, TypeVar

PULL = 0.1  # of the schedule towards each picked frame, which keeps it clear of the jitter
SLACK = 0.55  # periods by which a frame may miss its time

Item = TypeVar("Item")


class FrameSampler(Generic[Item]):
    """Picks the frame nearest to each period. Their indices skip one at a gap."""

    def __init__(self, rate: float) -> None:
        self.period = 1 / rate
        self.index = -1
        self.due: float | None = None
        self.early: tuple[float, Item] | None = None  # the last frame before `due`

    def offer(self, time: float, item: Item) -> list[tuple[int, float, Item]]:
        """The frames that are now known to be picked."""
        picked = []
        if self.due is not None and time >= self.due:
            late = time - self.due
            # The last frame before a gap would only make a short step.
            limit = self.period * (PULL if late > self.period else SLACK)
            if self.early and self.due - self.early[0] < min(late, limit):
                picked.append(self._pick(*self.early))
            self.early = None
        if self.due is None or time - self.due > SLACK * self.period:
            self.index, self.due = self.index + 1, time
        if time >= self.due:
            picked.append(self._pick(time, item))
        else:
            self.early = (time, item)
        return picked

    def finish(self) -> list[tuple[int, float, Item]]:
        """The stream's last frame, if it is only just early."""
        if self.early and self.due is not None and self.due - self.early[0] < PULL * self.period:
            return [self._pick(*self.early)]
        return []

    def _pick(self, time: float, item: Item) -> tuple[int, float, Item]:
        assert self.due is not None
        self.due += self.period + PULL * (time - self.due)
        self.index += 1
        return self.index, time, item
