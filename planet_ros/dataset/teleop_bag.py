"""Rows from a bag that someone else drove, paired by arrival time.

A Twist has no stamp, and a camera's are often zero or far off.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from planet_ros.bags.messages import Message
from planet_ros.config import Config
from planet_ros.config.robot import Camera
from planet_ros.config.schema import FRAME_SIZE
from planet_ros.dataset.frame_sampler import FrameSampler
from planet_ros.dataset.pairing import Row
from planet_ros.dataset.series import Spool, TopicSeries
from planet_ros.errors import PlanetError
from planet_ros.robot.command_history import CommandHistory
from planet_ros.robot.observation import Observation, assemble, view

EPISODE_STEPS = 200  # a long drive is cut into episodes, so that some can be held out


class TeleopBag:
    """Decodes the main camera's picked frames as the bag goes by, and no others."""

    def __init__(self, config: Config, spool: Spool) -> None:
        self.config, self.spool = config, spool
        self.sampler: FrameSampler[Message] = FrameSampler(config.rate)
        # Index, time, and each camera's view: its key in the spool, or why there is none.
        self.moments: list[tuple[int, float, list[int | str]]] = []

    def see(self, message: Message | None) -> None:
        """The main camera's next message, or None after its last."""
        sampler = self.sampler
        picked = sampler.offer(message.received / 1e9, message) if message else sampler.finish()
        for index, time, each in picked:
            self.moments.append((index, time, [self._keep(each, self.config.camera)]))

    def add_camera(self, camera: Camera, track: TopicSeries, messages: Iterable[Message]) -> None:
        """Give each moment a further camera's newest frame. `track` has only its times."""
        users = defaultdict(list)
        for _, time, views in self.moments:
            views.append(f"no fresh frame on {camera.topic}")
            if recent := track.recent(time, self.config.freshness):
                users[track.position(recent[0])].append(views)
        for position, message in enumerate(messages):
            if position in users:
                kept = self._keep(message, camera)
                for views in users[position]:
                    views[-1] = kept

    def _keep(self, message: Message, camera: Camera) -> int | str:
        try:
            return self.spool.put(view(message.parse(), camera).tobytes())
        except PlanetError as error:
            return str(error)

    def rows(
        self, commands: TopicSeries, resets: TopicSeries | None, state: Mapping[str, TopicSeries]
    ) -> Iterator[Row]:
        config, applied = self.config, CommandHistory(self.config)
        for time, message in commands.items():
            applied.add(time, message)
        # The command that was in force when recording began is not in the bag.
        began = self.moments[0][1] if self.moments else 0.0
        known = min(commands.times[0], began + applied.hold)
        episode, first, before, resets_before = -1, 0, began, -1
        for count, (index, time, views) in enumerate(self.moments):
            resets_now = int(resets.times.searchsorted(time, side="right")) if resets else 0
            if resets_now != resets_before or count - first >= EPISODE_STEPS:
                episode, first, resets_before = episode + 1, count, resets_now
            # The controller's commands will take effect one budget after their frames.
            start, end = (each + config.control.budget for each in (before, time))
            motion = applied.motion(start, end).tolist() if start >= known else "no command yet"
            seen = self._observe(time, views, state)
            yield Row(episode, index, time, round(time * 1e6), seen, motion, externally_driven=True)
            before = time

    def _observe(
        self, time: float, views: list[int | str], state: Mapping[str, TopicSeries]
    ) -> Observation | str:
        def fresh(topic: str) -> Iterator[Any]:
            track = state[topic]
            return (track[index] for index in track.recent(time, self.config.freshness))

        parts = []
        for key in views:
            if isinstance(key, str):
                return key
            parts.append(np.frombuffer(self.spool.get(key), np.uint8).reshape(-1, FRAME_SIZE, 3))
        try:
            return assemble(parts, self.config.state_inputs, fresh)
        except PlanetError as error:
            return str(error)
