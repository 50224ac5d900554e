"""What a robot's own reports in a bag say about its config: whether they are sound, and `hold`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from planet_ros.bags.messages import ODOMETRY
from planet_ros.dataset.series import TopicSeries
from planet_ros.robot.command_history import CommandHistory

APART, FASTEST = 0.05, 20.0  # rad or m, and the same per second
COASTING_SECONDS, SILENCES = 0.5, 20


def rival_publishers(topic: str, joint_states: Iterable[tuple[float, Any]]) -> str:
    """The cause, if a run of timed messages flicks between two sources."""
    heard: dict[str, list[tuple[float, float]]] = {}
    for time, message in joint_states:
        for name, position in zip(message.name, message.position, strict=False):
            heard.setdefault(name, []).append((time, position))
    for name, samples in heard.items():
        times, values = np.array(samples).T
        with np.errstate(all="ignore"):
            leap, back = abs(values[1:-1] - values[:-2]), abs(values[2:] - values[:-2])
            gap = times[2:] - times[:-2]
            zero = (values[1:-1] == 0) | (values[:-2] == 0)
            impossible = (gap < 0.06) & (leap > FASTEST * gap)
        if ((leap > APART) & (back < leap / 4) & (zero | impossible)).sum() >= 3:
            return f"two publishers on {topic} disagree on {name}; stop one"
    return ""


def keeps_moving(
    reports: Iterable[TopicSeries], history: CommandHistory, hold: float
) -> bool | None:
    """Whether the robot moves on when commands cease for longer than `hold`. None: no telling."""
    times = np.array(history.times)
    gaps = np.flatnonzero(np.diff(times) > hold + COASTING_SECONDS)
    silences = [each for each in gaps if history.target(times[each]).any()][:SILENCES]
    for series in reports:
        ratios = []
        for index in silences:
            began, end = times[index : index + 2]
            during = _speed(series, began + hold)
            after = _speed(series, min(end, began + hold + 2 * COASTING_SECONDS))
            if during > 1e-3 and after >= 0:
                ratios.append(after / during)
        if ratios and not 0.2 < (ratio := np.median(ratios)) < 0.5:
            return bool(ratio >= 0.5)
    return None


def _speed(series: TopicSeries, time: float) -> float:
    """In any unit, over the last fifth of a second. NaN if it is not known."""
    if not (recent := series.recent(time, 0.2)):
        return np.nan
    new: Any = series[recent[0]]
    if series.example.type == ODOMETRY:
        twist = new.twist.twist
        return float(np.linalg.norm([(v.x, v.y, v.z) for v in (twist.linear, twist.angular)]))
    if any(new.velocity):
        return float(np.linalg.norm(new.velocity))
    old = next(each for each in map(series.__getitem__, recent[::-1]) if each.name == new.name)
    return float(np.linalg.norm(new.position - old.position)) / 0.2 if len(recent) > 1 else np.nan
