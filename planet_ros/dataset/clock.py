"""Puts a bag's messages on the clock that control would tick by, and makes it go only forwards."""

from collections.abc import Iterable, Iterator

import numpy as np

from planet_ros.bags.messages import Message

# All in nanoseconds. A clock that steps back is moved on by a fixed gap, whichever topics are read.
GAP = 10**15
TOLERANCE = 20 * 10**6
HELD = 500  # messages that may wait to learn on which side of a step they are


def steady(messages: Iterable[Message]) -> Iterator[Message]:
    """The messages, with a clock that steps back turned into one that leaves a gap.

    Only a topic that goes back on itself proves a step, as a bag may store one topic after another.
    """
    shift = previous = 0
    last: dict[str, int] = {}
    held: list[Message] = []  # since the time went back from one message to the next
    resumes = 0  # the time that it went back from

    def released() -> Iterator[Message]:
        for each in held:
            yield each._replace(received=each.received + shift, sent=each.sent + shift)
        held.clear()

    for message in messages:
        time = message.received
        if time < previous - TOLERANCE:
            yield from released()
            resumes = previous
        held.append(message)
        if time < last.get(message.topic, 0) - TOLERANCE:
            shift, resumes = shift + GAP, 0
            last = {each.topic: each.received for each in held}
        if time >= resumes or len(held) > HELD:
            resumes = 0
            yield from released()
        last[message.topic] = previous = time
    yield from released()


class SimClock:
    """Simulated time against the recorder's, from a bag's `/clock`."""

    def __init__(self, ticks: Iterable[Message]) -> None:
        pairs = [(each.received, each.parse().clock) for each in steady(ticks)]
        self.origin = pairs[0][0] if pairs else 0
        self.received = np.array([time - self.origin for time, _ in pairs], np.float64)
        simulated = np.array([clock.sec * 10**9 + clock.nanosec for _, clock in pairs], np.int64)
        resets = np.cumsum(np.diff(simulated, prepend=simulated[:1]) < 0)
        self.start = int(simulated[0]) if pairs else 0
        self.simulated = (simulated - self.start + GAP * resets).astype(np.float64)

    @property
    def runs(self) -> bool:
        return bool(self.simulated.any())

    def retime(self, message: Message) -> Message:
        """Before its first tick and after its last, it is taken to run at real time."""
        since = message.received - self.origin
        inside = min(max(since, 0), self.received[-1])
        time = self.start + round(np.interp(inside, self.received, self.simulated) + since - inside)
        return message._replace(received=time, sent=time)
