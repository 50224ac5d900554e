"""The real-time loop: one thread plans, and another publishes on time whatever happens."""

import math
import threading
import time
from collections.abc import Callable

from planet_ros.config import Config
from planet_ros.control.driver import Arrival, Decision, Driver
from planet_ros.control.phase import Phase
from planet_ros.control.priority import ask_for_priority
from planet_ros.errors import PlanetError
from planet_ros.model.hardware import plans_are_large
from planet_ros.robot.records import BEAT_SECONDS, Kind

SIM_TIME_POLL = 0.002  # seconds; a thread cannot sleep on another process's clock
PLAN_PATIENCE = 10.0  # seconds that `close` waits for a plan to end


class RealTime:
    """Runs from construction until `close` or a fault. Either way, it ends by stopping the robot.

    `beat` is called by the thread that publishes, so that it shows that very thread to be alive.
    The thread that plans calls `between_ticks`, and then `in_spare_time` with the seconds it has.
    """

    def __init__(
        self,
        config: Config,
        driver: Driver,
        between_ticks: Callable[[], None],
        in_spare_time: Callable[[float], None],
        beat: Callable[[], None],
    ) -> None:
        self.config, self.driver = config, driver
        self.between_ticks, self.in_spare_time, self.beat = between_ticks, in_spare_time, beat
        self.clock = driver.inputs.clock
        self.poll = SIM_TIME_POLL if self.clock is not time.monotonic else BEAT_SECONDS
        self.phase = Phase(1 / config.rate, config.control.budget)
        self.changed = threading.Condition()  # guards what follows, and the phase
        self.arrival: Arrival | None = None  # the newest frame, until it is taken
        self.tick: float | None = None  # the coming one; None while idle
        self.decision: Decision | None = None
        self.closing = False
        self.fault = ""  # why it ended by itself
        self.moving = False  # a command has gone out since the last stop
        self.stops = 0
        self.stop_until = 0.0  # on time.monotonic, while the stop command is being repeated
        self.beaten = time.monotonic()
        self.clock_seen = (self.clock(), self.beaten)  # its last new value, and when
        self.clock_upset = False  # it went back, or stands still
        self.planner = threading.Thread(target=self._plan, name="plan", daemon=True)
        self.publisher = threading.Thread(target=self._publish, name="publish")
        self.planner.start()
        self.publisher.start()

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

    def close(self) -> None:
        self._end()
        self.publisher.join()
        self.planner.join(PLAN_PATIENCE)
        if self.planner.is_alive():
            raise PlanetError("the planning thread hangs; start the controller again")

    def _end(self, fault: str = "") -> None:
        with self.changed:
            self.closing, self.fault = True, self.fault or fault
            self.changed.notify_all()

    def _wait(
        self,
        condition: Callable[[], object],
        until: float = math.inf,
        meanwhile: Callable[[], None] | None = None,
    ) -> bool:
        """Wait, holding the lock, for the condition or that time. False when closing."""
        while True:
            if meanwhile:
                meanwhile()
            if self.closing or condition() or (left := until - self.clock()) <= 0:
                return not self.closing
            self.changed.wait(min(left, self.poll))

    def _publish(self) -> None:
        ask_for_priority(2)
        with self.changed:
            try:
                self.beat()
                while self._wait(lambda: self.arrival, meanwhile=self._keep_watch) and self.arrival:
                    self._tick_until_stale(self.arrival.time + self.phase.budget)
            except PlanetError as error:
                self._end(str(error))
            finally:
                self._end("" if self.closing else "the publishing thread died; see the error above")
                self._halt()
                while self.stop_until:
                    self.changed.wait(BEAT_SECONDS)
                    self._keep_watch()

    def _keep_watch(self) -> None:
        """What must happen many times a second, whatever the control rate."""
        wall, now = time.monotonic(), self.clock()
        if self.config.watched and wall - self.beaten > self.config.safety.watchdog:
            # The watchdog has taken over by now, and may not yet have been heard.
            self._end("the controller stalled for longer than safety.watchdog; check its machine")
        if not self.closing and not self.planner.is_alive():
            self._end("the planning thread died; see the error above")
        seen, since = self.clock_seen
        self.clock_upset |= now < seen or (
            now == seen and wall - since > self.config.control.timeout
        )
        self.clock_seen = (now, since if now == seen else wall)
        if wall - self.beaten >= BEAT_SECONDS / 2:
            self.beaten = wall
            self.beat()
            if wall < self.stop_until:  # again, in case one is lost
                self.driver.stop()
            elif self.stop_until:  # and then no more, so that a mux lets teleop through
                self.stop_until = 0.0
                self.driver.limiter.release()

    def _halt(self) -> None:
        if self.moving:
            self.moving, self.stops = False, self.stops + 1
            self.stop_until = time.monotonic() + self.config.safety.stop_seconds
            self.driver.stop()

    def _tick_until_stale(self, tick: float) -> None:
        planned = self.tick = tick
        self.clock_upset = False
        self.changed.notify_all()
        while self._wait(lambda: self.clock_upset, tick, self._keep_watch) and not self.clock_upset:
            decision, self.decision = self.decision, None
            if self.clock() - (tick if decision else planned) >= self.config.control.timeout:
                break
            if not decision:
                self.driver.repeat()
            elif decision.kind is not Kind.STOP and self.driver.act(decision):
                planned, self.moving, self.stop_until = tick, True, 0.0
            else:
                break
            self.tick = self.phase.after(tick, self.clock())
            self.driver.skip(int((self.tick - tick) / self.phase.period - 0.6))
            tick = self.tick
            self.changed.notify_all()
        self._halt()
        self.tick = self.arrival = self.decision = None
        self.changed.notify_all()

    def _plan(self) -> None:
        if not plans_are_large(self.config):  # whose threads could take every core from the system
            ask_for_priority(1)
        while not self.closing:
            self.between_ticks()
            if (tick := self.tick) is not None:
                self.in_spare_time(tick - self.phase.budget - self.clock())
            with self.changed:
                if (tick := self.tick) is None:
                    self.changed.wait(0.1)
                    continue
                arrival = self._take_frame(tick)
            deadline = time.monotonic() + tick - self.clock()
            decision = self.driver.think(arrival, deadline) if arrival else None
            with self.changed:
                if self.tick == tick:  # else it is late, and about a past that is gone
                    self.decision = decision
                    self._wait(lambda: self.tick != tick)

    def _take_frame(self, tick: float) -> Arrival | None:
        """The newest frame one budget before the tick, or else the first to come after that."""
        oldest = self.phase.oldest_useful(tick)
        self._wait(lambda: self.tick != tick, tick - self.phase.budget)
        self._wait(lambda: self.tick != tick or (self.arrival and self.arrival.time > oldest))
        if self.closing or self.tick != tick:
            return None
        arrival, self.arrival = self.arrival, None
        return arrival
