"""Rows from a bag that someone else drove, paired by arrival time.

A Twist has no stamp, and a camera's are often zero or far off.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from planet_ros.bags.messages import Message
from planet_ros.bags.pictures import Pending, PictureStream
from planet_ros.config import Config
from planet_ros.config.robot import Camera
from planet_ros.dataset.clock import GAP
from planet_ros.dataset.evidence import rival_publishers
from planet_ros.dataset.frame_sampler import FrameSampler
from planet_ros.dataset.pairing import Row
from planet_ros.dataset.recorded_commands import RecordedCommands
from planet_ros.dataset.series import Spool, TopicSeries
from planet_ros.errors import PlanetError
from planet_ros.robot.frames import Framing, aspect_of, cut, to_view
from planet_ros.robot.images import read_picture
from planet_ros.robot.observation import Observation, read_inputs

EPISODE_STEPS = 200  # a long drive is cut into episodes, so that some can be held out
PAUSE_SECONDS = 5.0  # without frames before a new episode, in which nothing may have been recorded
RIVAL_WINDOW = 40  # joint states that are looked at, once a second


class TeleopBag:
    """Decodes the main camera's picked frames as the bag goes by, and no others."""

    def __init__(self, config: Config, spool: Spool) -> None:
        self.config, self.spool = config, spool
        self.sampler: FrameSampler[Pending] = FrameSampler(config.rate)
        self.stream = PictureStream()
        # Index, time, and each camera's view: its key in the spool, or why there is none.
        self.moments: list[tuple[int, float, list[int | str]]] = []
        self.shape: tuple[int, int] | None = None  # of a view, as the first picture has it
        self.depth: set[int] = set()  # the cameras that are

    def see(self, message: Message | None) -> None:
        """The main camera's next message, or None after its last."""
        if message is None:
            picked = self.sampler.finish()
        else:
            picture = self.stream.add(message)
            picked = self.sampler.offer(message.received / 1e9, picture) if picture else []
        for index, time, each in picked:
            self.moments.append((index, time, [self._keep(each, self.config.camera)]))

    def add_camera(self, camera: Camera, series: TopicSeries, messages: Iterable[Message]) -> None:
        """Give each moment a further camera's newest frame. `series` has only its times."""
        users = defaultdict(list)
        for _, time, views in self.moments:
            views.append(f"no fresh frame on {camera.topic}")
            if recent := series.recent(time, self.config.freshness):
                users[series.position(recent[0])].append(views)
        stream, picture = PictureStream(), None
        for position, message in enumerate(messages):
            picture = stream.add(message) or picture
            if picture and position in users:
                kept = self._keep(picture, camera)
                for views in users[position]:
                    views[-1] = kept

    def _keep(self, pending: Pending, camera: Camera) -> int | str:
        try:
            picture = read_picture(pending(), camera)
            part = cut(picture.pixels, self.config, index := self.config.cameras.index(camera))
        except PlanetError as error:
            return str(error)
        self.shape = self.shape or self.config.model.view_shape(aspect_of(part))
        if picture.depth:
            self.depth.add(index)
        return self.spool.put(to_view(part, self.shape)[0].tobytes())

    def rows(
        self,
        commands: Sequence[RecordedCommands],
        resets: TopicSeries | None,
        state: Mapping[str, TopicSeries],
        joints: Collection[TopicSeries],
    ) -> Iterator[Row]:
        """`joints` are the joint states that it relies on."""
        episode, first, before, resets_before = -1, 0, -math.inf, -1
        checked = -math.inf
        rival = ""
        for count, (index, time, views) in enumerate(self.moments):
            resets_now = int(resets.times.searchsorted(time, side="right")) if resets else 0
            paused = time - before > (PAUSE_SECONDS if resets_now != resets_before else GAP / 2e9)
            if resets_now != resets_before or count - first >= EPISODE_STEPS:
                episode, first, resets_before = episode + 1, count, resets_now
            if paused:  # the command that was in force then is not in the bag
                for each in commands:
                    each.begin(time, min(time - before, GAP / 1e9))
                before = time
            if time - checked >= 1:
                checked = time
                rival = max((_rivalry(each, time + 1) for each in joints), default="")
            # The controller's commands will take effect one budget after their frames.
            start, end = (each + self.config.control.budget for each in (before, time))
            parts = [each.motion(start, end) for each in commands]
            motion = (
                next((each for each in parts if isinstance(each, str)), None)
                or np.concatenate(parts).tolist()
            )
            seen = rival or self._observe(time, views, state)
            stamp, last = (
                round(time * 1e6),
                [x for each in commands for x in each.history.last_sent(time)],
            )
            yield Row(episode, index, time, stamp, seen, motion, True, last_command=last)
            before = time

    def _observe(
        self, time: float, views: list[int | str], state: Mapping[str, TopicSeries]
    ) -> Observation | str:
        def fresh(topic: str) -> Iterator[Any]:
            series = state[topic]
            return (series[index] for index in series.recent(time, self.config.freshness))

        pixels = bytearray()
        for key in views:
            if isinstance(key, str):
                return key
            pixels += self.spool.get(key)
        assert self.shape
        frame = np.frombuffer(pixels, np.uint8).reshape(-1, self.shape[1], 3)
        framing = Framing(self.config.model.whole_picture, tuple(sorted(self.depth)))
        try:
            return Observation(frame, read_inputs(self.config.state_inputs, fresh), framing)
        except PlanetError as error:
            return str(error)


def _rivalry(series: TopicSeries, time: float) -> str:
    indices = reversed(series.recent(time, 2.0)[:RIVAL_WINDOW])
    return rival_publishers(series.example.topic, ((series.times[i], series[i]) for i in indices))
