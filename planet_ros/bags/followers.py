"""Finds the measurements in a bag that follow a topic's fields, as joints follow their command."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from planet_ros.bags.messages import JOINT_STATE, ODOMETRY
from planet_ros.bags.topic_stats import TopicStats
from planet_ros.bags.traces import Trace, fit
from planet_ros.config.robot import QUANTITIES, is_array

COMMANDING = r"cmd|command|setpoint|trajectory$|/action$"
GRIPPING = r"grip|finger|claw|jaw|suction|vacuum|magnet"
FOLLOWS = 0.4  # the most error of a joint that follows
CORRELATED = 0.6  # the least of a gripper, which an object may keep from its command
QUIET = 0.03  # of the widest field's range, under which a field counts as still


class Match(NamedTuple):
    topic: str = ""
    fields: tuple[str, ...] = ()  # the one that follows each of the command's
    traces: tuple[Trace, ...] = ()


def joint_of(name: str) -> str:
    return name.partition(".")[2] if name.partition(".")[0] in QUANTITIES else name


class Followers:
    def __init__(self, topics: Mapping[str, TopicStats]) -> None:
        self.topics, self._traces = topics, cache(self._find_traces)

    def _find_traces(self, name: str, speeds: bool) -> dict[str, Trace]:
        topic = self.topics[name]
        traces = {key: each for key, each in topic.traces.items() if each.stored}
        if topic.type != JOINT_STATE:
            return traces if speeds == (topic.type == ODOMETRY) else {}
        positions = {key: each for key, each in traces.items() if key.startswith("position.")}
        if not speeds:
            return positions
        derived = {key: each.speeds(0.1) for key, each in positions.items()}
        return derived | {key: each for key, each in traces.items() if key.startswith("velocity.")}

    def candidates(self, command: str, mode: str) -> Iterator[tuple[str, dict[str, Trace]]]:
        """Joint states, odometry, and for a pose the other topics of its type."""
        kind = self.topics[command].type
        for name, each in self.topics.items():
            alike = each.type == kind and mode == "position" and not is_array(kind)
            measures = each.type in (JOINT_STATE, ODOMETRY) or (alike and "Traj" not in kind)
            if name != command and measures and not re.search(COMMANDING, name):
                yield name, self._traces(name, mode == "velocity")

    def match(self, command: str, fields: Mapping[str, Trace], mode: str) -> Match:
        """A topic in which every field has a follower, and which is behind, not ahead."""
        quiet = QUIET * max(each.high - each.low for each in fields.values())
        few_commands = (
            mode == "gripper" and self.topics[command].type != JOINT_STATE
        )  # to time it by
        for topic, traces in self.candidates(command, mode) if quiet else ():
            pairs = []
            for name, wanted in fields.items():
                still = wanted.high - wanted.low < quiet
                for measured, trace in traces.items():
                    error, lag, correlation = fit(wanted, trace, quiet)
                    grips = mode == "gripper" or (
                        mode == "position" and re.search(GRIPPING, measured)
                    )
                    if error < FOLLOWS or (grips and correlation > CORRELATED):
                        ahead = 0 if still else lag - fit(trace, wanted, quiet).lag
                        pairs.append(
                            (still, not measured.endswith(name), error, name, measured, ahead)
                        )
            found, lead = dict[str, str](), 0.0
            for *_, name, measured, ahead in sorted(pairs):
                if name not in found and joint_of(measured) not in map(joint_of, found.values()):
                    found[name], lead = measured, lead + ahead
            if len(found) == len(fields) and (lead > 0 or few_commands):
                names = tuple(found[name] for name in fields)
                return Match(topic, names, tuple(traces[name] for name in names))
        return Match()

    def by_name(self, command: str, joints: list[str]) -> Match:
        """The joint states that have all of these joints."""
        names = tuple(f"position.{joint_of(joint)}" for joint in joints)
        for topic, traces in self.candidates(command, "position"):
            if set(names) <= traces.keys():
                return Match(topic, names, tuple(traces[name] for name in names))
        return Match()
