"""Finds a bag's command topics, and drafts the settings of each."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from planet_ros.bags.followers import COMMANDING, GRIPPING, Followers, Match, joint_of
from planet_ros.bags.messages import JOINT_STATE, ODOMETRY
from planet_ros.bags.topic_stats import JOY, TopicStats
from planet_ros.bags.traces import BAG_SECONDS, Trace
from planet_ros.config.message_types import short_type
from planet_ros.config.robot import IMPLIED_MODES, is_array
from planet_ros.config.settings import CHOOSE

SUGGESTING = r"leader|(target|goal|drive|desired|reference)[^/]*$"
REPORTING = r"(state|status|feedback|odom|measured|current|reward|goal_pose|initialpose)[^/]*$"
NO, PERHAPS, YES = range(3)  # whether a topic is a command
SILENCE = 1.0  # seconds without a command, in which a time-out would show
SPEEDING_UP = 0.3  # seconds after a command, by which the robot moves
GUESSED_SPEED = 0.25  # of a joint's range, per second
STEADY = 0.02  # the most that a part of a fixed orientation wavers


def find_commands(
    topics: Mapping[str, TopicStats], rate: float
) -> tuple[list["DraftedCommand"], list[str]]:
    """The commands, the main one first, and the other topics that might be some."""
    followers = Followers(topics)
    drafted = [
        DraftedCommand(name, followers, rate)
        for name, each in topics.items()
        if each.type not in (ODOMETRY, JOY) and _fields(each)
    ]
    chosen, others = list[DraftedCommand](), []
    taken: set[tuple[str, str]] = set()
    for command in sorted(drafted, key=DraftedCommand.rank, reverse=True):
        # The inputs and the output of a mux are one command.
        drives = command.drives | ({("cmd_vel", "")} if "cmd_vel" in command.name else set())
        certainty, first = command.rank()[0], all(each.mode == "gripper" for each in chosen)
        if (certainty == YES or (certainty and first)) and not drives & taken:
            chosen.append(command)
            taken |= drives
        elif certainty:
            others.append(command.name)
    return sorted(chosen, key=lambda each: (each.mode == "gripper", -len(each.fields))), others


def _fields(topic: TopicStats) -> dict[str, Trace]:
    """Those that a command would set: all of a controller's joints, and else all that move."""
    traces = {name: each for name, each in topic.traces.items() if each.levels}
    if topic.type == JOINT_STATE:
        moving = [name.partition(".")[0] for name, each in traces.items() if each.varies]
        return {n: each for n, each in traces.items() if n.partition(".")[0] in moving[:1]}
    if is_array(topic.type) or topic.type.endswith("/JointTrajectory"):
        return traces

    def moves(name: str, trace: Trace) -> bool:
        if "Twist" in topic.type or name in ("speed", "steering_angle"):  # a stop must zero these
            return bool(trace.low or trace.high)
        return trace.high - trace.low > (STEADY if "orientation." in name else 1e-4)

    return {name: each for name, each in traces.items() if moves(name, each)}


class DraftedCommand:
    """One topic, as if it were a command. `notes` are by the names of the `settings`."""

    def __init__(self, name: str, followers: Followers, rate: float) -> None:
        self.name, self.followers, self.topic = name, followers, followers.topics[name]
        self.kind, self.fields = short_type(self.topic.type), _fields(self.topic)
        self.settings: dict[str, Any] = {"topic": "/" + name.lstrip("/"), "type": self.kind}
        self.notes: dict[str, str] = {}
        self.mode, self.match = self._find_mode()
        if self.mode == CHOOSE:
            self._set(
                "mode",
                CHOOSE,
                "velocity with zero in range, position with joint names and a speed, or gripper",
            )
        elif IMPLIED_MODES.get(self.kind) != self.mode:
            self._set("mode", self.mode)
        self._name_fields()
        self._find_limits(rate)
        if self.mode == "velocity":
            self._find_hold()
        elif self.match.topic:
            self._set("joints_topic", "/" + self.match.topic.lstrip("/"))
        elif self.mode == "position":
            self._set(
                "joints_topic", CHOOSE, "where these are measured; nothing in the bag follows them"
            )
        self._find_constants()

    @property
    def drives(self) -> set[tuple[str, str]]:
        """Topics, and the joints in them."""
        return {(self.match.topic, joint_of(name)) for name in self.match.fields}

    def rank(self) -> tuple[int, ...]:
        """Whether it is a command, and then what tells the better of two."""
        name, kind = self.name, self.kind
        named, suggested = (bool(re.search(each, name)) for each in (COMMANDING, SUGGESTING))
        standard = kind in IMPLIED_MODES or "Ackermann" in kind
        followed = bool(self.match.topic) and (
            kind == "JointState" or not re.search(REPORTING, name)
        )
        if kind == "Bool" and self.mode != "gripper":
            certainty = NO
        elif named or followed or (suggested and standard):
            certainty = YES
        elif kind == "JointState" or kind.startswith("Pose"):
            certainty = PERHAPS if suggested and "goal_pose" not in name else NO
        else:
            certainty = (
                NO if re.search(REPORTING, name) else YES if self.mode == "gripper" else PERHAPS
            )
        return certainty, named, name.endswith("cmd_vel"), standard, suggested, self.topic.count

    def _set(self, key: str, value: Any, note: str = "") -> None:
        self.settings[key] = value
        self.notes |= {key: note} if note else {}

    def _find_mode(self) -> tuple[str, Match]:
        name, kind, fields, followers = self.name, self.kind, self.fields, self.followers
        implied = "velocity" if "Ackermann" in kind else IMPLIED_MODES.get(kind, "")
        if implied != "velocity" and all(len(each.levels) == 2 for each in fields.values()):
            match = followers.match(name, fields, "gripper")
            if re.search(GRIPPING, " ".join([name, *fields, *match.fields])):
                return "gripper", match
        for mode in [implied] if implied else ["position", "velocity"]:
            if (match := followers.match(name, fields, mode)).topic:
                return mode, match
        if kind == "JointState":  # which names its quantity, unless it has filled in several
            moving = {n.partition(".")[0] for n, each in self.topic.traces.items() if each.varies}
            implied = "" if len(moving) > 1 else "position" if "position" in moving else "velocity"
        trusted = kind == "JointTrajectory" or re.search(f"{COMMANDING}|leader", name)
        if implied == "position" and trusted:
            return implied, followers.by_name(name, list(fields))
        return implied or ("position" if kind.startswith("Pose") else CHOOSE), Match()

    def _name_fields(self) -> None:
        names, match = list(self.fields), self.match
        by_joint = match.topic and self.followers.topics[match.topic].type == JOINT_STATE
        joints = list(map(joint_of, match.fields)) if by_joint else []
        if is_array(self.kind):
            names = joints or names
        elif self.kind == "JointState":
            names = [name if name.startswith("effort.") else joint_of(name) for name in names]
        self._set("fields", names)
        if self.mode == "gripper" and joints:
            pairs = zip(self.fields.values(), match.traces, strict=True)
            if all(_same_units(*each) for each in pairs):
                self._set("joints", joints, "shows the grip before a bag's first command")
        elif self.mode == "position":
            if joints and joints != names:
                self._set("joints", joints)
            both = zip(names, joints or names, strict=True)
            if grips := [name for name, joint in both if re.search(GRIPPING, name + joint)]:
                self._set("gripping", grips)

    def _find_limits(self, rate: float) -> None:
        lows, highs = np.array([(each.low, each.high) for each in self.fields.values()]).T
        with_zero = ", with zero" if self.mode == "velocity" else ""
        if with_zero:
            lows, highs = np.minimum(lows, 0), np.maximum(highs, 0)
        self._set("low", _rounded(lows))
        note = f"as recorded{with_zero}; these are also the limits on what is sent"
        self._set("high", _rounded(np.maximum(highs, lows + 1e-3)), note)
        if self.mode == "position":  # by the joints if they are known, as a command may jump
            speeds = [
                abs(each.speeds(1 / rate).values)
                for each in self.match.traces or self.fields.values()
            ]
            fastest = np.array([np.percentile(each, 99.5) if len(each) else 0 for each in speeds])
            found = np.where(fastest > 0, fastest, GUESSED_SPEED * (highs - lows)).clip(min=1e-3)
            self._set("speed", _rounded(found), "per second: about the fastest that was recorded")

    def _find_hold(self) -> None:
        """From when the robot stopped, in the silences after a command that moved it."""
        name = max(self.fields, key=lambda name: np.count_nonzero(self.fields[name].values))
        times, values = self.fields[name].times, self.fields[name].values
        gaps = np.diff(times)
        silent = (gaps > SILENCE) & (gaps < BAG_SECONDS / 2) & (values[:-1] != 0)
        if not silent.any():
            return
        for speed in self._speeds(name):
            found = (
                _stood(speed, *each) for each in zip(times[:-1][silent], gaps[silent], strict=True)
            )
            if holds := [each for each in found if each]:
                hold = float(np.median(holds))
                note = "seconds that a command stands, as the robot shows; 0: for ever"
                return self._set("hold", 0 if hold == np.inf else max(0.1, round(hold, 1)), note)
        self._set(
            "hold", CHOOSE, "the robot's time-out in seconds, or 0 if it keeps its last command"
        )

    def _speeds(self, name: str) -> Iterator[Trace]:
        """Measurements that may show that field's motion, the likeliest first."""
        if self.match.topic:
            yield self.match.traces[list(self.fields).index(name)]
        for _, traces in self.followers.candidates(self.name, "velocity"):
            yield from [traces[name]] if name in traces else traces.values()

    def _find_constants(self) -> None:
        topic = self.topic
        if self.kind in (*IMPLIED_MODES, "JointState") or is_array(self.kind):
            return
        fixed = {
            n: e.values[0] for n, e in topic.traces.items() if n not in self.fields and e.stored
        }
        # A position has no harmless default, so its zeros are stated too.
        constants = [
            f"{n}={v:.6g}" for n, v in fixed.items() if v or self.mode in ("position", CHOOSE)
        ]
        constants += [f"{name}={json.dumps(text)}" for name, text in topic.texts.items() if text]
        if constants:
            self._set("constants", constants, "sent with every command, a stop too")
        if topic.frame_id:
            self._set("frame_id", topic.frame_id)
        if any("orientation." in name for name in self.fields):
            note = "position, with the orientation in constants; it turns in this bag, and must not"
            self._set("mode", CHOOSE, note)


def _stood(speed: Trace, start: float, seconds: float) -> float:
    """For how long the robot kept moving in a silence. 0 if it did not move."""
    since = np.arange(0, seconds, 0.02)
    moving = np.nan_to_num(abs(speed.held(start + since)))
    early = moving[since <= SPEEDING_UP]
    if early.max() < 1e-3:
        return 0
    still = (moving < early.max() / 2) & (since > since[early.argmax()])
    return float(since[still.argmax()]) if still[-5:].all() else np.inf


def _same_units(command: Trace, joint: Trace) -> bool:
    span = command.high - command.low
    within = command.low - 0.1 * span <= joint.low and joint.high <= command.high + 0.1 * span
    return within and joint.high - joint.low > 0.3 * span


def _rounded(values: Any) -> list[float]:
    return [round(float(value), 4) + 0.0 for value in values]
