"""When to tick: at a fixed rate, and in phase with a camera that runs at that rate."""

import math
import statistics
from collections import deque

GAIN = 0.2
MAX_SLEW = 0.02  # of the period, per tick
FAR = 0.15  # of the period
SLOWEST_CLOCK = 0.1  # of real time; under it, a command would stand for too long


class TickScheduler:
    """All times are seconds on the control clock."""

    def __init__(self, period: float, budget: float) -> None:
        self.period = period
        self.budget = budget
        self.intervals: deque[float] = deque(maxlen=50)
        self.errors: deque[float] = deque(maxlen=3)
        self.latest: float | None = None

    def saw_frame(self, time: float) -> None:
        if self.latest is not None:
            self.intervals.append(time - self.latest)
        self.latest = time

    @property
    def locked(self) -> bool:
        """Whether the camera is so close to the control rate that slewing can follow it."""
        if not self.intervals:
            return False
        typical = statistics.median_low(self.intervals)
        usual = [each for each in self.intervals if abs(each - typical) <= typical / 2]
        return abs(statistics.fmean(usual) / self.period - 1) < MAX_SLEW

    def after(self, tick: float, now: float) -> float:
        """The next tick, nudged towards one budget after the camera's frames."""
        if self.locked and self.latest is not None:
            error = (self.latest + self.budget - tick + self.period / 2) % self.period
            tick += self._correction(error - self.period / 2)
        # After a stall, skip ticks and keep the phase.
        return tick + self.period * (1 + max(0, now - tick) // self.period)

    def _correction(self, error: float) -> float:
        self.errors.append(error)
        steady = len(self.errors) == 3 and max(self.errors) - min(self.errors) < FAR * self.period
        if steady and min(map(abs, self.errors)) > FAR * self.period:
            # The camera's phase has moved. One odd interval beats a long run of missed ticks.
            self.errors.clear()
            return error
        limit = MAX_SLEW * self.period
        return min(max(GAIN * error, -limit), limit)

    def oldest_useful(self, tick: float) -> float:
        """The earliest arrival worth planning from.

        A frame from before the last command cannot show its effect. And when the tick is locked,
        a fresher frame than an old one is about to come.
        """
        return tick - min(self.period, self.budget + self.period / 2 if self.locked else math.inf)


class ClockMonitor:
    """Whether `/clock` runs well enough to tick by."""

    def __init__(self) -> None:
        self.mark = (0.0, -math.inf)  # a reading of the clock, and of the wall clock then
        self.running = False

    def problem(self, now: float, wall: float, timeout: float) -> str:
        """It must gain a tenth of `timeout` within each `timeout` of the wall clock."""
        gained, waited = now - self.mark[0], wall - self.mark[1]
        if gained < 0 or gained >= SLOWEST_CLOCK * timeout:
            self.mark, self.running = (now, wall), gained > 0 and waited <= timeout
        elif waited > timeout:
            self.running = False
        if self.running:
            return ""
        return "/clock stands still, crawls or went back; check the simulator, and use_sim_time"
