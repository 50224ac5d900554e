"""Finds a bag's command topics, and what they mean, by how the robot's measurements follow them."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from planet_ros.bags.messages import JOINT_STATE, ODOMETRY
from planet_ros.bags.topic_stats import JOY, TopicStats
from planet_ros.bags.traces import BAG_SECONDS, Trace, fit
from planet_ros.config.message_types import short_type
from planet_ros.config.robot import IMPLIED_MODES, QUANTITIES, is_array
from planet_ros.config.settings import CHOOSE

COMMANDING = r"cmd|command|setpoint|trajectory$|/action$"
SUGGESTING = r"target|goal|leader|drive|desired|reference|gripper"
REPORTING = r"state|status|feedback|odom|measured|current|reward|goal_pose|initialpose"
GRIPPING = r"grip|finger|claw|jaw|suction|vacuum|magnet"
FOLLOWS, CORRELATED = 0.4, 0.8  # the most error of a joint that follows; a blocked gripper's least
SILENCE = 1.0  # seconds without a command, in which a time-out would show
GUESSED_SPEED = 0.25  # of a joint's range, per second


@dataclass
class DraftedCommand:
    topic: str
    settings: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # by setting
    drives: set[tuple[str, str]] = field(default_factory=set)  # topics and their fields


def find_commands(
    topics: Mapping[str, TopicStats], rate: float
) -> tuple[list[DraftedCommand], list[str]]:
    """The commands, the main one first, and the other topics that might be some."""
    movers = {
        name: each
        for name, each in topics.items()
        if each.type not in (ODOMETRY, JOY) and _fields(each)
    }
    followers = _Followers(topics)
    drafted = [_Drafter(name, each, followers, rate).draft() for name, each in movers.items()]

    def rank(command: DraftedCommand) -> tuple[int, ...]:
        name, kind = command.topic, movers[command.topic].type
        standard = short_type(kind) in IMPLIED_MODES or "Ackermann" in kind
        reports = re.search(REPORTING, name.rpartition("/")[2]) and kind != JOINT_STATE
        switch = kind.endswith("/Bool") and not re.search(GRIPPING, name)
        if (reports and not re.search(COMMANDING, name)) or switch:
            return (0,)
        named = 2 * bool(re.search(COMMANDING, name)) or bool(re.search(SUGGESTING, name))
        if named or command.drives:
            return 2, named, name.endswith("cmd_vel"), standard, movers[name].count
        return (
            int(kind != JOINT_STATE and not kind.startswith("geometry_msgs/msg/Pose")),
            standard,
        )

    chosen, others = list[DraftedCommand](), []
    taken: set[tuple[str, str]] = set()
    for command in sorted(drafted, key=rank, reverse=True):
        # The inputs and the output of a mux are one command.
        drives = command.drives | ({("cmd_vel", "")} if "cmd_vel" in command.topic else set())
        certainty = rank(command)[0]
        if (certainty == 2 or (certainty and not chosen)) and not drives & taken:
            chosen.append(command)
            taken |= drives
        elif certainty:
            others.append(command.topic)
    chosen.sort(
        key=lambda each: (each.settings.get("mode") == "gripper", -len(each.settings["fields"]))
    )
    return chosen, others


def _fields(topic: TopicStats) -> dict[str, Trace]:
    """Those that a command would set: all of a controller's joints, and else all that move."""
    traces = {name: each for name, each in topic.traces.items() if each.levels}
    if topic.type == JOINT_STATE:
        moving = [name.partition(".")[0] for name, each in traces.items() if each.varies]
        return {n: each for n, each in traces.items() if n.partition(".")[0] in moving[:1]}
    if is_array(topic.type) or topic.type.endswith("/JointTrajectory"):
        return traces
    if "Twist" in topic.type:
        return {name: each for name, each in traces.items() if each.low or each.high}
    return {name: each for name, each in traces.items() if each.varies}


class _Followers:
    """The measurements that might follow a command, by mode."""

    def __init__(self, topics: Mapping[str, TopicStats]) -> None:
        self.topics, self.of_mode = topics, cache(self._of_mode)

    def _of_mode(self, mode: str, name: str) -> dict[str, Trace]:
        topic = self.topics[name]
        traces = {key: each for key, each in topic.traces.items() if each.stored}
        if topic.type == ODOMETRY:
            return traces if mode == "velocity" else {}
        if topic.type != JOINT_STATE:
            return traces
        positions = {key: each for key, each in traces.items() if key.startswith("position.")}
        if mode != "velocity":
            return positions
        speeds = {key: each.speeds(0.1) for key, each in positions.items()}
        return speeds | {key: each for key, each in traces.items() if key.startswith("velocity.")}

    def candidates(self, command: str, mode: str) -> Iterator[tuple[str, dict[str, Trace]]]:
        kind = self.topics[command].type
        for name, each in self.topics.items():
            pose = each.type == kind and mode == "position" and "Twist" not in kind
            measures = each.type in (JOINT_STATE, ODOMETRY) or (pose and not is_array(kind))
            if name != command and measures and not re.search(COMMANDING, name):
                yield name, self.of_mode(mode, name)


class _Drafter:
    def __init__(self, name: str, topic: TopicStats, followers: _Followers, rate: float) -> None:
        self.name, self.topic, self.followers, self.rate = name, topic, followers, rate
        self.kind, self.fields = short_type(topic.type), _fields(topic)
        self.result = DraftedCommand(name)
        self.source, self.matches = "", dict[str, tuple[str, Trace]]()  # what follows each field

    def draft(self) -> DraftedCommand:
        settings, notes, mode = self.result.settings, self.result.notes, self._mode()
        settings |= {"topic": "/" + self.name.lstrip("/"), "type": self.kind}
        if IMPLIED_MODES.get(self.kind) != mode:
            settings["mode"] = mode
        if mode == CHOOSE:
            notes["mode"] = (
                "velocity with zero in range, position with joint names and a speed, or gripper"
            )
        self._name_fields(mode)
        lows, highs = np.array([(each.low, each.high) for each in self.fields.values()]).T
        if mode == "velocity":
            lows, highs = np.minimum(lows, 0), np.maximum(highs, 0)
        settings |= {"low": _rounded(lows), "high": _rounded(np.maximum(highs, lows + 1e-3))}
        with_zero = ", with zero" if mode == "velocity" else ""
        notes["high"] = f"as recorded{with_zero}; these are also the limits on what is sent"
        if mode == "position":
            self._find_speed(highs - lows)
        elif mode == "velocity":
            self._find_hold()
        if self.source and mode != "velocity":
            settings["joints_topic"] = "/" + self.source.lstrip("/")
        elif mode == "position":
            settings["joints_topic"] = CHOOSE
            notes["joints_topic"] = (
                "no topic in the bag follows these commands; where are they measured?"
            )
        self._find_constants(mode)
        self.result.drives = {(self.source, _joint(name)) for name, _ in self.matches.values()}
        return self.result

    def _mode(self) -> str:
        implied = "velocity" if "Ackermann" in self.kind else IMPLIED_MODES.get(self.kind, "")
        if implied != "velocity" and all(len(each.levels) == 2 for each in self.fields.values()):
            self._match("gripper")
            if re.search(
                GRIPPING,
                " ".join([self.name, *self.fields, *(n for n, _ in self.matches.values())]),
            ):
                return "gripper"
        if found := next(
            (
                mode
                for mode in ([implied] if implied else ["position", "velocity"])
                if self._match(mode)
            ),
            implied,
        ):
            return found
        if self.kind == "JointState":  # which names its quantity, unless it has filled in both
            moving = {n.partition(".")[0] for n, each in self.topic.traces.items() if each.varies}
            return CHOOSE if len(moving) > 1 else "position" if "position" in moving else "velocity"
        return "position" if self.kind.startswith("Pose") else CHOOSE

    def _match(self, mode: str) -> bool:
        """Look for one topic in which a measurement follows every field."""
        self.source, self.matches = "", {}
        for source, traces in self.followers.candidates(self.name, mode):
            pairs = []
            for name, command in self.fields.items():
                for measured, trace in traces.items():
                    error, lag, correlation = fit(command, trace)
                    close = error < FOLLOWS or (mode == "gripper" and correlation > CORRELATED)
                    # The other way round, it is this topic that does the following.
                    if close and (
                        mode == "gripper" or not command.varies or lag > fit(trace, command).lag
                    ):
                        pairs.append(
                            (not command.varies, not measured.endswith(name), error, name, measured)
                        )
            found: dict[str, str] = {}
            for *_, name, measured in sorted(pairs):
                if name not in found and _joint(measured) not in map(_joint, found.values()):
                    found[name] = measured
            if len(found) == len(self.fields) and any(each.varies for each in self.fields.values()):
                self.source = source
                self.matches = {name: (found[name], traces[found[name]]) for name in self.fields}
                return True
        return False

    def _name_fields(self, mode: str) -> None:
        settings, names = self.result.settings, list(self.fields)
        by_joint = self.source and self.followers.topics[self.source].type == JOINT_STATE
        joints = [_joint(measured) for measured, _ in self.matches.values()] if by_joint else []
        if is_array(self.kind):
            names = joints or names
        elif self.kind == "JointState":
            names = [name if name.startswith("effort.") else _joint(name) for name in names]
        settings["fields"] = names
        if joints and joints != names and mode != "velocity":
            settings["joints"] = joints

    def _find_speed(self, spans: Any) -> None:
        """That of the joints if they are known, as a command may jump."""
        traces = [trace for _, trace in self.matches.values()] or list(self.fields.values())
        speeds = [abs(each.speeds(1 / self.rate).values) for each in traces]
        fastest = [np.percentile(each, 99.5) if len(each) else 0 for each in speeds]
        found = np.where(np.array(fastest) > 0, fastest, GUESSED_SPEED * spans)
        self.result.settings["speed"] = _rounded(np.maximum(found, 1e-3))
        self.result.notes["speed"] = "per second: about the fastest that was recorded"

    def _find_hold(self) -> None:
        """From when the robot stopped, in the silences after a command that moved it."""
        name = max(self.fields, key=lambda name: np.count_nonzero(self.fields[name].values))
        times, values = self.fields[name].times, self.fields[name].values
        gaps = np.diff(times)
        silences = np.flatnonzero((gaps > SILENCE) & (gaps < BAG_SECONDS / 2) & (values[:-1] != 0))
        if not len(silences):
            return
        holds = []
        for speed in self._speeds(name):
            for index in silences:
                since = np.arange(0, gaps[index], 0.02)
                moving = abs(speed.held(times[index] + since))
                if (early := np.fmax.reduce(moving[since <= 0.3], initial=0)) > 1e-3:
                    still = (moving < 0.5 * early) & (
                        since > since[np.nanargmax(moving[since <= 0.3])]
                    )
                    holds.append(since[still.argmax()] if still[-5:].all() else np.inf)
            if holds:
                hold = float(np.median(holds))
                self.result.settings["hold"] = 0 if hold == np.inf else max(0.1, round(hold, 1))
                self.result.notes["hold"] = (
                    "seconds that a command stands, as the robot shows; 0: for ever"
                )
                return
        self.result.settings["hold"] = CHOOSE
        self.result.notes["hold"] = (
            "the robot's time-out in seconds, or 0 if it keeps its last command"
        )

    def _speeds(self, name: str) -> Iterator[Trace]:
        """Measurements that may show that field's motion, the likeliest first."""
        if name in self.matches:
            yield self.matches[name][1]
        for _, traces in self.followers.candidates(self.name, "velocity"):
            yield from [traces[name]] if name in traces else traces.values()

    def _find_constants(self, mode: str) -> None:
        topic, settings = self.topic, self.result.settings
        if self.kind in (*IMPLIED_MODES, "JointState") or is_array(self.kind):
            return
        # A position has no harmless default, so its zeros are stated too.
        fixed = {n: e.low for n, e in topic.traces.items() if n not in self.fields and e.levels}
        constants = [f"{n}={v:.6g}" for n, v in fixed.items() if v or mode in ("position", CHOOSE)]
        constants += [f"{name}={json.dumps(text)}" for name, text in topic.texts.items() if text]
        settings |= {"constants": constants} if constants else {}
        settings |= {"frame_id": topic.frame_id} if topic.frame_id else {}
        if any("orientation." in name for name in self.fields):
            settings["mode"] = CHOOSE
            self.result.notes["mode"] = (
                "position, with the orientation in constants; it turns in this bag, and must not"
            )


def _joint(name: str) -> str:
    return name.partition(".")[2] if name.partition(".")[0] in QUANTITIES else name


def _rounded(values: Any) -> list[float]:
    return [round(float(value), 4) + 0.0 for value in values]
