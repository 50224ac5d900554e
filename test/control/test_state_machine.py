"""The state machine, the checks and the limiter, under random events and wrong readings.

PLANET_TEST_STEPS sets the steps of each case, for a longer run.
"""

import math
import os
import random
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from planet_ros.config import build
from planet_ros.control.checks import Reports, safety_checks
from planet_ros.control.estop import EStop
from planet_ros.control.sensors import SensorCache
from planet_ros.control.state_machine import RESUME_SECONDS, State, StateMachine
from planet_ros.errors import PlanetError
from planet_ros.robot.limiter import Limiter

STEPS = int(os.environ.get("PLANET_TEST_STEPS", 12_000))
STEP_SECONDS, STEPS_PER_TICK = 0.025, 4
ROBOT = {"command.fields": ["a", "b"], "command.low": [-3, -3], "command.high": [3, 3]}
ROBOTS = {
    "velocity": {"safety.low": [-1, -0.5], "safety.high": [2, 0.5], "safety.max_change": [2, 1]},
    "position": {"safety.low": [0.9, -2], "safety.high": [1.5, -1.6], "command.speed": [0.5, 0.3]},
}
WRONG_READINGS = [
    np.zeros_like,
    lambda true: true + math.tau,
    lambda true: true * 0 + 3e38,
    lambda true: true * np.nan,
    lambda true: -true,
    lambda true: true * [1, 0],
    lambda true: true * random.getrandbits(1),  # as from a second publisher of zeros
]
# By how many seconds each fault must have stopped the robot.
DELAYS = {"blind": 0.35, "readings": 0.3, "other": 0, "silent": 0.55}
DELAYS |= dict.fromkeys(("links", "picture", "clock", "plan", "crash", "watchdog_trip"), 0)
LATCHING = ("other", "crash", "watchdog_trip")


class World:
    """A robot, a person, and an account of what is allowed that does not ask the machine."""

    def __init__(self, mode):
        self.config = config = build(ROBOT | ROBOTS[mode] | {"command.mode": mode})
        self.positions, self.now = mode == "position", 100.0
        self.sensors, self.reports = SensorCache(config, self.clock), Reports()
        self.estop, limiter = EStop("/estop", "reset", wall=self.clock), Limiter(config)
        checks = safety_checks(self.sensors, self.estop, limiter, self.reports)
        self.machine = StateMachine(
            config, self.sensors, limiter, checks, self.obey, wall=self.clock
        )
        self.low, self.high = np.array(config.safety.low), np.array(config.safety.high)
        self.change = np.array(config.safety.max_change or config.command.speed) / config.rate
        self.joints = (self.low + self.high) / 2
        self.command = self.joints if self.positions else np.zeros(2)
        self.faults = {}  # by name: when it began, and when it ends
        self.pressed = {"periodic": False, "latched": False}
        self.estopped = self.allowed = self.ours = self.ticking = self.fresh_start = False
        self.moved_at, self.seen = self.now, Counter()

    def clock(self):
        return self.now

    def obey(self, command):
        assert np.isfinite(command).all()
        assert ((self.low <= command) & (command <= self.high)).all()
        moves = self.ticking and self.machine.state is State.DRIVING
        if moves:
            assert self.allowed
            assert not self.overdue()
            self.moved_at = self.now
        if self.positions:
            start = self.joints if self.fresh_start and moves else self.command
            near = np.minimum(abs(command - start), abs(command - self.command))
            assert (near <= self.change + 1e-9).all()
            # A stop only ever gives way.
            assert moves or (abs(command - self.joints) <= self.lead + 1e-9).all()
        elif moves:
            start = self.command if self.ours else 0
            assert (abs(command - start) <= self.change + 1e-9).all()
        else:
            assert not command.any()
        self.fresh_start &= not moves
        self.command, self.ours = command, True
        self.seen["moves" if moves else "stops"] += 1

    @property
    def lead(self):
        return 0.25 * np.array(self.config.command.speed)

    def overdue(self):
        late = (name for name, (began, _) in self.faults.items() if name in DELAYS)
        return self.estopped or any(
            self.now - self.faults[name][0] >= DELAYS[name]
            for name in late
            if name != "readings" or (self.positions and self.wrong is not WRONG_READINGS[-1])
        )

    def person(self):
        match random.choices(["activate", "deactivate", "press", "release"], [12, 1, 1, 6])[0]:
            case "activate":
                if not self.machine.activate():
                    self.allowed, self.fresh_start, self.moved_at = True, True, self.now
            case "deactivate":
                self.machine.deactivate()
                self.allowed = False
            case "press":
                self.push(random.choice(list(self.pressed)), True)
            case "release":
                self.push(random.choice(list(self.pressed)), False)
                try:
                    self.estop.reset(self.pressed)
                except PlanetError:
                    assert any(self.pressed.values())
                else:
                    assert not any(self.pressed.values())
                    self.estopped = False

    def push(self, button, pressed):
        if button == "latched" or "silent" not in self.faults:
            self.pressed[button] = pressed
            self.seen["messages"] += 1
            self.estop.hear(button, pressed, self.now, self.seen["messages"])
            self.estopped |= pressed
            self.allowed &= not pressed

    def fail(self):
        name = random.choice([*DELAYS, "readings", "readings", "readings", "blocked", "other"])
        seconds = random.choice([0.03, 0.25, 0.9, 2, 5])
        if name not in self.faults and (name != "silent" or self.known_periodic):
            if name == "readings":
                self.wrong = random.choice(WRONG_READINGS)
                # Nothing can show that a plausible reading of a free arm is wrong for good.
                if self.wrong is WRONG_READINGS[4] and self.machine.state is not State.DRIVING:
                    seconds = min(seconds, 0.9)
            self.faults[name] = (self.now, self.now + seconds)

    @property
    def known_periodic(self):
        return self.estop.buttons["periodic"].patience < 1

    def sense(self, count):
        faults = self.faults
        if "blocked" not in faults:
            self.joints = self.joints + 0.5 * (self.command - self.joints)
        if self.positions:
            reading = self.wrong(self.joints) if "readings" in faults else self.joints
            header = SimpleNamespace(stamp=SimpleNamespace(sec=0, nanosec=0))
            message = SimpleNamespace(header=header, name=["a", "b"], position=reading, effort=())
            self.sensors.add_joints(self.sensors.channels[0], message)
        if "blind" not in faults:
            self.sensors.add(self.config.camera.topic, object())
        if count % STEPS_PER_TICK == 0:
            self.push("periodic", self.pressed["periodic"])
        if "other" in faults:
            theirs = self.joints + 0.02 * np.random.uniform(-1, 1, 2) if self.positions else [1, 1]
            self.command, self.ours = np.clip(theirs, self.low, self.high), False
            self.sensors.add_other(self.sensors.channels[0], SimpleNamespace(data=self.command))
        for name in vars(self.reports).keys() & DELAYS.keys():
            setattr(self.reports, name, name if name in faults else "")

    def step(self, count):
        self.now += STEP_SECONDS
        self.faults = {name: span for name, span in self.faults.items() if self.now < span[1]}
        if count and random.random() < 0.006:
            self.fail()
        self.sense(count)
        if random.random() < 0.03:
            self.person()
        waited = self.now - self.moved_at > RESUME_SECONDS + 0.2
        self.allowed &= not waited and not self.faults.keys() & LATCHING
        self.machine.update()
        if count % STEPS_PER_TICK == 0:
            wanted = np.random.normal(0, random.choice([0.3, 3, 1e9]), 2)
            wanted = random.choices([wanted, None, wanted * np.inf], [50, 5, 1])[0]
            self.ticking = True
            self.machine.drive(wanted)
            self.ticking = False
        if self.overdue() or not self.allowed:
            assert self.machine.state is not State.DRIVING
            assert self.positions or not self.ours or not self.command.any()
        self.seen[self.machine.state] += 1


@pytest.mark.parametrize("mode", ROBOTS)
@pytest.mark.parametrize("seed", range(2))
def test_no_jump_no_motion_without_a_person_and_a_stop_for_every_fault(mode, seed):
    random.seed(seed)
    np.random.seed(seed)
    world = World(mode)
    for count in range(STEPS):
        world.step(count)
    assert world.seen.keys() >= {*State, "stops"}
    assert world.seen["moves"] > STEPS / STEPS_PER_TICK / 10
