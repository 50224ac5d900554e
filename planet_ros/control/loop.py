"""The control loop's threads: one plans, one publishes on time, and one watches the cameras."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from planet_ros.control.cameras import LOOK_SECONDS, CameraMonitor
from planet_ros.control.checks import Reports
from planet_ros.control.pipeline import Arrival, ControlPipeline, Decision
from planet_ros.control.scheduler import ClockMonitor, TickScheduler
from planet_ros.errors import PlanetError
from planet_ros.host import ask_for_priority
from planet_ros.model.hardware import plans_are_large
from planet_ros.robot.records import BEAT_SECONDS, CommandSource, SimTag

SIM_TIME_POLL = 0.002  # seconds; a thread cannot sleep on another process's clock
IDLE_SECONDS = 0.1
PLAN_PATIENCE = 10.0  # seconds that `close` waits for a plan to end
OVERDUE = (
    "no new plan for control.timeout; check the camera's rate, raise control.budget or lower "
    "planner.candidates"
)


class Hooks(NamedTuple):
    """What the loop calls. None of them may block."""

    between_ticks: Callable[[], object] = lambda: None  # on the thread that plans
    in_spare_time: Callable[[float], object] = lambda _: None  # the same, with the seconds it has
    beat: Callable[[int], object] = lambda _: None  # with the activation to guard, or 0
    state_changed: Callable[[], object] = lambda: None


class ControlLoop:
    """Runs from construction until `close`, which stops the robot.

    `changed` guards the state machine and the tick. The model belongs to the thread that plans,
    which never holds the lock while it runs torch.
    """

    def __init__(self, pipeline: ControlPipeline, reports: Reports, hooks: Hooks) -> None:
        self.pipeline, self.reports, self.hooks = pipeline, reports, hooks
        self.machine, self.sensors = pipeline.machine, pipeline.sensors
        config, self.clock = self.sensors.config, self.sensors.clock
        self.lockstep, self.paced = config.lockstep, self.clock is not time.monotonic
        self.scheduler = TickScheduler(1 / config.rate, config.control.budget)
        self.clock_monitor = ClockMonitor()
        self.changed = threading.Condition()
        self.arrival: Arrival | None = None  # the newest frame, until it is taken
        self.tick: float | None = None  # the coming one; None while idle
        self.planned = 0.0  # the last tick that had a decision
        self.decision: Decision | None = None
        self.refusal = ""  # why the last frame was not used
        self.refused_frames = self.episode = 0
        self.seen = (self.machine.state, self.machine.stops)
        self.watched_at = self.beaten_at = time.monotonic()
        self.beaten = 0
        self.closing = threading.Event()
        jobs = {"publish": self._publish, "plan": self._plan, "cameras": self._watch_cameras}
        if config.sim.task:  # whose camera cannot fail
            del jobs["cameras"]
        self.threads = [
            threading.Thread(target=self._run, args=job, name=job[0], daemon=True)
            for job in jobs.items()
        ]
        for thread in self.threads:
            thread.start()

    def activate(self) -> str:
        """Returns why not, or nothing."""
        with self.changed:
            self._watch()
            refusal = self.machine.activate()
            self._follow_state()
            return refusal

    def deactivate(self) -> None:
        with self.changed:
            self.machine.deactivate()
            self._follow_state()

    def check_now(self) -> None:
        """Act on a new finding at once, and not at the next look."""
        with self.changed:
            self._watch()

    def wake(self) -> None:
        """Have `between_ticks` called soon."""
        with self.changed:
            self.changed.notify_all()

    def begin_episode(self) -> None:
        with self.changed:
            self.episode += 1

    def put(self, message: Any, tag: SimTag | None = None) -> None:
        """A frame of the main camera. The bridge's own come with their place in an episode."""
        with self.changed:
            if self.machine.active:
                place = (tag.episode, tag.last) if tag else (self.episode, False)
                now = self.clock()
                self.arrival = Arrival(
                    message, self.sensors.snapshot(), now, time.monotonic(), *place
                )
                self.scheduler.saw_frame(now)
                self.changed.notify_all()

    def wait_for_slack(self) -> None:
        """Return just after a tick, when the next plan is furthest away."""
        with self.changed:
            if (tick := self.tick) is not None:
                self._wait(lambda: self.tick != tick)

    def close(self) -> None:
        self.closing.set()
        self.deactivate()
        self.wake()
        for thread in self.threads:
            thread.join(PLAN_PATIENCE)
            if thread.is_alive():
                raise PlanetError(f"the {thread.name} thread hangs; start the controller again")

    def _run(self, name: str, job: Callable[[], None]) -> None:
        try:
            job()
        except BaseException:
            self.reports.crash = f"the {name} thread died; see the error above, and start again"
            if name == "publish":  # so nothing else would act on that report
                self.deactivate()
            raise

    def _wait(self, condition: Callable[[], object], until: float = math.inf) -> None:
        """Wait, holding the lock, for the condition, that time on the clock, or the end."""
        while not self.closing.is_set() and not condition() and (left := until - self.clock()) > 0:
            self.changed.wait(min(left, SIM_TIME_POLL if self.paced else IDLE_SECONDS))

    def _publish(self) -> None:
        if not self.lockstep:
            ask_for_priority(2)
        with self.changed:
            while not self.closing.is_set() or self.machine.guarded:
                if time.monotonic() - self.watched_at >= BEAT_SECONDS / 4:
                    self._watch()
                if self.tick is None and self.arrival and not self.lockstep:
                    self.planned = self.tick = self.arrival.time + self.scheduler.budget
                    self.changed.notify_all()
                elif self.tick is not None and self.clock() >= self.tick:
                    self._tick(self.tick)
                left = math.inf if self.tick is None else self.tick - self.clock()
                polled = self.paced and self.tick is not None
                self.changed.wait(min(left, SIM_TIME_POLL if polled else BEAT_SECONDS / 2))

    def _watch(self) -> None:
        """What must happen many times a second, whatever the control rate."""
        config, wall = self.sensors.config, time.monotonic()
        # By then the watchdog has taken over, and may not yet have been heard.
        limit = config.safety.watchdog if config.watched else self.machine.patience
        stalled = self.machine.guarded and wall - self.watched_at > limit
        self.reports.stall = "the controller stalled; check its machine" if stalled else ""
        self.watched_at = wall
        if self.paced:
            self.reports.clock = self.clock_monitor.problem(
                self.clock(), wall, config.control.timeout
            )
        self.machine.update()
        self._follow_state()

    def _follow_state(self) -> None:
        """Bring the episode, the tick and the watchdog into line with the state machine."""
        machine, wall = self.machine, time.monotonic()
        (before, stops), self.seen = self.seen, (machine.state, machine.stops)
        if machine.stops != stops or not machine.active:
            self._go_idle()
        if not machine.active:
            self.reports.plan = ""
        beat = machine.activation if machine.guarded else 0
        if beat != self.beaten or (beat and wall - self.beaten_at >= BEAT_SECONDS / 2):
            self.beaten, self.beaten_at = beat, wall
            self.hooks.beat(beat)
        if machine.state is not before:
            self.hooks.state_changed()

    def _go_idle(self) -> None:
        self.episode += self.pipeline.in_episode
        self.pipeline.end_episode()
        if self.tick is not None:
            self.changed.notify_all()
        self.tick = self.arrival = self.decision = None

    def _tick(self, tick: float) -> None:
        decision, self.decision = self.decision, None
        age = self.clock() - (tick if decision else self.planned)
        if age >= self.sensors.config.control.timeout:
            self._give_up(self.refusal or OVERDUE)
        elif decision and decision.source is CommandSource.STOP:
            self._give_up("the plan is NaN; load another model")
        else:
            if decision:
                self.planned, self.reports.plan = tick, ""
            self.pipeline.act(decision)
            self.tick = self.scheduler.after(tick, self.clock())
            self.pipeline.skip(int((self.tick - tick) / self.scheduler.period - 0.6))
            self._follow_state()
            self.changed.notify_all()

    def _give_up(self, cause: str) -> None:
        self.reports.plan = cause
        self._watch()
        self._go_idle()

    def _plan(self) -> None:
        # The threads of a large plan could take every core from the system.
        if not self.lockstep and not plans_are_large(self.sensors.config):
            ask_for_priority(1)
        while not self.closing.is_set():
            self.hooks.between_ticks()
            if self.lockstep:
                self._answer_frame()
            else:
                self._plan_for_tick()

    def _answer_frame(self) -> None:
        """In lockstep there is no timer: each frame gets one full plan."""
        with self.changed:
            if not (arrival := self.arrival):
                self.changed.wait(IDLE_SECONDS)
                return
            self.arrival = None
        decision = self._think(arrival, math.inf)
        with self.changed:
            self.pipeline.act(decision)
            self._follow_state()
        self.hooks.in_spare_time(math.inf)

    def _plan_for_tick(self) -> None:
        if (tick := self.tick) is not None:
            self.hooks.in_spare_time(tick - self.scheduler.budget - self.clock())
        with self.changed:
            if (tick := self.tick) is None:
                self.changed.wait(IDLE_SECONDS)
                return
            arrival = self._take_frame(tick)
        decision = arrival and self._think(arrival, time.monotonic() + tick - self.clock())
        with self.changed:
            if self.tick == tick:  # else it is late, and about a past that is gone
                self.decision = decision
                self._wait(lambda: self.tick != tick)

    def _take_frame(self, tick: float) -> Arrival | None:
        """The newest frame one budget before the tick, or else the first to come after that."""
        oldest = self.scheduler.oldest_useful(tick)
        self._wait(lambda: self.tick != tick, tick - self.scheduler.budget)
        self._wait(lambda: self.tick != tick or (self.arrival and self.arrival.time > oldest))
        if self.closing.is_set() or self.tick != tick:
            return None
        arrival, self.arrival = self.arrival, None
        return arrival

    def _think(self, arrival: Arrival, deadline: float) -> Decision | None:
        with self.changed:
            limits = self.machine.limits()
        try:
            decision, self.refusal = self.pipeline.think(arrival, limits, deadline), ""
        except PlanetError as error:
            self.refused_frames += 1
            decision, self.refusal = None, f"refused a frame: {error}"
        return decision

    def _watch_cameras(self) -> None:
        monitors = [CameraMonitor(n, self.sensors) for n in range(len(self.sensors.config.cameras))]
        while True:
            for monitor in monitors:
                monitor.look(self.machine.active, self.pipeline.policy.agent)
            self.reports.unfamiliar = max(each.unfamiliar for each in monitors)
            self.reports.picture = max(each.problem for each in monitors)
            self.reports.picture_size = max(each.resized for each in monitors)
            if self.closing.wait(LOOK_SECONDS):
                return
