"""Decoded episodes, and chunks sampled from them."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from planet_ros.config.schema import Config
from planet_ros.dataset.pairing import Episode
from planet_ros.model.losses import Batch
from planet_ros.robot.commands import MotionScale


class Span(NamedTuple):
    """An episode's rows."""

    first: int
    length: int

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + self.length)


class Replay:
    """Rows live in a memory-mapped file with no name, which cannot outlive the bags."""

    def __init__(self, config: Config, folder: Path) -> None:
        self.scale = MotionScale(config.command)
        self.rewarded = config.reward.given
        self.stored_states = config.training.stored_states
        self.row = np.dtype(
            [
                ("frame", np.uint8, config.frame_shape),
                ("readings", np.float32, (config.state_size,)),
                ("action", np.float32, (config.action_size,)),
                ("reward", np.float32),
                # The state last inferred after this row, from which a chunk can start.
                ("state", np.float32, (config.model.belief + config.model.latent,)),
            ]
        )
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by `close`)
        self.rows: NDArray[Any] = np.zeros(0, self.row)

    def add(self, episode: Episode) -> Span:
        rows = np.zeros(len(episode.frames), self.row)
        rows["frame"], rows["reward"] = episode.frames, episode.rewards
        rows["readings"], rows["action"][1:] = (
            episode.readings,
            self.scale.to_action(episode.motions[1:]),
        )
        span = Span(len(self.rows), len(rows))
        self.file.seek(self.rows.nbytes)
        self.file.write(rows.data)
        self.file.flush()
        self.rows = np.asarray(np.memmap(self.file, self.row, "r+", shape=span.rows.stop))
        return span

    def sample(
        self, spans: list[Span], size: int, length: int, random: np.random.Generator
    ) -> tuple[Batch, NDArray[np.int64]]:
        """Chunks that each lie in one episode, and their `(time, batch)` row numbers."""
        table = np.array(spans)
        first, count = table[random.choice(len(table), size, p=table[:, 1] / table[:, 1].sum())].T
        # Overhanging draws are moved inside, or an episode's two ends would rarely be seen.
        room = np.maximum(count - length, 0)
        offset = random.integers(-(length // 4), room + 1 + length // 4).clip(0, room)
        steps = offset + np.arange(length)[:, None]
        index = first + np.minimum(steps, count - 1)
        # Some start from zero, as the belief must when a swap replays only the last frames.
        stored = (offset > 0) & (random.random(size) < self.stored_states)
        start = self.rows["state"][index[0] - 1] * stored[:, None]
        valid = steps < count
        columns = [self.rows[name][index] for name in ("frame", "readings", "action", "reward")]
        masks = [mask.astype(np.float32) for mask in (valid, valid & (steps > 0) & self.rewarded)]
        batch = Batch(*map(torch.from_numpy, (*columns, *masks, start)))
        return batch, index

    def close(self) -> None:
        self.file.close()
