"""The real-time loop: one thread plans, and another publishes on time whatever happens."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from planet_ros.config import Config
from planet_ros.control.driver import Arrival, Decision, Driver
from planet_ros.control.phase import Phase
from planet_ros.model.hardware import plans_are_large

STOP_SECONDS = 1.0  # the stop command is repeated for this long, in case one is lost


def _ask_for_priority(level: int) -> None:
    """Without it, a thread that wakes can wait milliseconds even behind the idle learner."""
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(level))


class RealTime:
    """Runs from construction until `close`, which sends the stop command."""

    def __init__(self, config: Config, driver: Driver, between_ticks: Callable[[], None]) -> None:
        self.driver = driver
        self.between_ticks = between_ticks
        self.small_plans = not plans_are_large(config)
        self.timeout = config.control.timeout
        self.phase = Phase(1 / config.rate, config.control.budget)
        self.changed = threading.Condition()  # guards what follows, and the phase
        self.arrival: Arrival | None = None  # the newest frame, until it is taken
        self.tick: float | None = None  # the coming one; None while idle
        self.decision: Decision | None = None
        self.closing = False
        self.stops = 0  # times that the robot was stopped for want of a plan
        self.stopped = False
        self.threads = [
            threading.Thread(target=target, name=target.__name__)
            for target in (self._publish, self._plan)
        ]
        for thread in self.threads:
            thread.start()

    def put(self, arrival: Arrival) -> None:
        with self.changed:
            self.arrival = arrival
            self.phase.saw_frame(arrival.time)
            self.changed.notify_all()

    def wait_for_slack(self) -> None:
        """Return just after a tick, when the next plan is furthest away."""
        with self.changed:
            if (tick := self.tick) is not None:
                self._wait(lambda: self.tick != tick)

    @property
    def alive(self) -> bool:
        return all(thread.is_alive() for thread in self.threads)

    def close(self) -> None:
        with self.changed:
            self.closing = True
            self.changed.notify_all()
        for thread in self.threads:
            thread.join()

    def _wait(self, condition: Callable[[], object], until: float | None = None) -> bool:
        """Wait, holding the lock, for the condition or the time. False when closing."""
        timeout = None if until is None else until - time.monotonic()
        self.changed.wait_for(lambda: self.closing or condition(), timeout)
        return not self.closing

    def _publish(self) -> None:
        _ask_for_priority(2)
        moved = False
        try:
            with self.changed:
                while self._wait(lambda: self.arrival) and self.arrival:
                    moved = True
                    self._tick_until_stale(self.arrival.time + self.phase.budget)
        finally:
            if moved:
                self.driver.stop()

    def _tick_until_stale(self, tick: float) -> None:
        planned = tick
        self.tick = tick
        self.changed.notify_all()
        while tick - planned < self.timeout + STOP_SECONDS and self._wait(lambda: False, tick):
            decision, self.decision = self.decision, None
            if decision:
                self.driver.act(decision)
                planned, self.stopped = tick, False
            elif time.monotonic() - planned < self.timeout:
                self.driver.repeat()
            else:
                self.driver.stop()
                self.stops += not self.stopped
                self.stopped = True
            tick = self.tick = self.phase.after(tick, time.monotonic())
            self.changed.notify_all()
        self.tick = self.arrival = None
        self.changed.notify_all()

    def _plan(self) -> None:
        if self.small_plans:  # a large plan's threads could take every core from the system
            _ask_for_priority(1)
        while not self.closing:
            self.between_ticks()
            with self.changed:
                self._wait(lambda: self.tick, time.monotonic() + 0.1)
                if (tick := self.tick) is None:
                    continue
                arrival = self._take_frame(tick)
            decision = self.driver.think(arrival, tick) if arrival else None
            with self.changed:
                if self.tick == tick:  # else it is late, and about a past that is gone
                    self.decision = decision
                    self._wait(lambda: self.tick != tick)

    def _take_frame(self, tick: float) -> Arrival | None:
        """The newest frame one budget before the tick, or else the first to come after that."""
        oldest = self.phase.oldest_useful(tick)
        self._wait(lambda: False, tick - self.phase.budget)
        self._wait(lambda: self.tick != tick or (self.arrival and self.arrival.time > oldest))
        if self.closing or self.tick != tick:
            return None
        arrival, self.arrival = self.arrival, None
        return arrival
