"""Rows from a bag with the controller's step records, which say exactly what it used."""

from collections.abc import Iterator

import numpy as np

from planet_ros.config import Config
from planet_ros.dataset.pairing import Row
from planet_ros.dataset.series import TopicSeries
from planet_ros.errors import PlanetError
from planet_ros.robot.images import decode
from planet_ros.robot.observation import Observation
from planet_ros.robot.records import CommandSource, Step, stamp_of


def controller_rows(steps: TopicSeries, frames: TopicSeries, config: Config) -> Iterator[Row]:
    """Frames are found by stamp, so the order in which things were recorded is irrelevant."""
    places = {stamp_of(frame): index for index, (_, frame) in enumerate(frames.items())}
    records = [Step.unpack(message.data.tolist()) for _, message in steps.items()]
    episode, before = 0, None
    for index in np.unique([each.stamp for each in records], return_index=True)[1]:
        step = records[index]
        _check("commands have {} values", len(step.command), config.action_size)
        episode += before is not None and before.episode != step.episode
        seen: Observation | str = "no frame"
        if step.has_frame and step.stamp in places:
            seen = Observation(decode(frames[places[step.stamp]]), step.readings)
            _check("frames have the shape {}", seen.frame.shape, config.frame_shape)
            _check("state has {} values", len(step.readings), config.state_size)
        # A stop has no frame, and ends its episode without a loss.
        if step.has_frame or not step.last:
            time = steps.times[index] - step.frame_age
            externally_driven = step.source is CommandSource.SHADOW
            yield Row(
                episode,
                step.number,
                time,
                step.stamp,
                seen,
                step.motion,
                externally_driven,
                step.camera_stamp,
            )
        before = step


def _check(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise PlanetError(
            f"its {what.format(found)}, and the config's {expected}; use the config that it was "
            "recorded with"
        )
