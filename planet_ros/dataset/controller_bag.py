"""Rows from a bag with the controller's step records, which say exactly what it used."""

from collections.abc import Iterator

import numpy as np

from planet_ros.config import Config
from planet_ros.dataset.pairing import Row
from planet_ros.dataset.series import TopicSeries
from planet_ros.errors import PlanetError
from planet_ros.robot.frames import Frame, Framing, aspect_of, same_shape, shrink
from planet_ros.robot.images import decode
from planet_ros.robot.observation import Observation
from planet_ros.robot.records import CommandSource, Step, stamp_of

SLACK = 1.15  # by which a frame may be enlarged, as its sides are rounded


class RecordedFrames:
    """By stamp, at the config's size, whichever size they were recorded at."""

    def __init__(self, frames: TopicSeries, large: TopicSeries | None, config: Config) -> None:
        self.model, self.views, first = config.model, len(config.cameras), decode(frames[0])
        self.framing = Framing.unpack(frames[0].header.frame_id)
        aspect = aspect_of(first, self.views)
        height, width = self.model.view_shape(aspect)
        self.shape = (height * self.views, width)
        if not same_shape(aspect, width / height) or len(first) % self.views:
            raise PlanetError(
                f"its frames have the shape {first.shape}, and the config's {(*self.shape, 3)}; "
                "use the config that it was recorded with, and for square frames of a wider "
                "camera, set model.whole_picture to false"
            )
        self.series = large if large and width > first.shape[1] else frames
        if width > SLACK * (most := decode(self.series[0]).shape[1]):
            raise PlanetError(
                f"its frames are {most} pixels wide, and the model's {width}; lower "
                "model.frame_size"
            )
        self.places = {stamp_of(each): i for i, (_, each) in enumerate(self.series.items())}

    def at(self, stamp: int) -> Frame | None:
        if stamp not in self.places:
            return None
        return shrink(decode(self.series[self.places[stamp]]), self.shape)


def controller_rows(steps: TopicSeries, frames: RecordedFrames, config: Config) -> Iterator[Row]:
    """Frames are found by stamp, so the order in which things were recorded is irrelevant."""
    records = [Step.unpack(message.data.tolist()) for _, message in steps.items()]
    episode, before = 0, None
    for index in np.unique([each.stamp for each in records], return_index=True)[1]:
        step = records[index]
        _check("commands have {} values", len(step.command), config.action_size)
        episode += before is not None and before.episode != step.episode
        seen: Observation | str = "no frame"
        if step.has_frame and (frame := frames.at(step.stamp)) is not None:
            seen = Observation(frame, step.readings, frames.framing)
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
