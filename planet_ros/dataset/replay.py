"""Batches of chunks from the dataset, and the states that the model last inferred in them."""

import os
import tempfile
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from planet_ros.dataset.dataset import Dataset, Spans
from planet_ros.model.losses import Batch
from planet_ros.robot.commands import MotionScale

Floats = NDArray[np.float32]
Columns = tuple[NDArray[np.uint8], Floats, Floats, Floats]  # frames, readings, actions, rewards


class Replay:
    """The states live in a sparse file with no name. One that was never stored is zero."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.config = dataset, dataset.config
        self.scale = MotionScale(self.config)
        self.width = self.config.model.belief + self.config.model.latent
        dataset.folder.path.mkdir(parents=True, exist_ok=True)
        self.states = tempfile.TemporaryFile(dir=dataset.folder.path)  # noqa: SIM115 (see `close`)
        self.starts = [0]  # each bag's first row in that file

    def read(self, span: NDArray[np.int64], continues: bool = False) -> Columns:
        """Row 0 has no action and no reward, unless the span `continues` from the row before it."""
        lead = int(continues)
        episode = self.dataset.read(span + np.array([0, -lead, lead]))
        actions = self.scale.to_action(episode.motions)
        actions[0] = 0
        with np.errstate(over="ignore"):
            readings, rewards = (x.astype(np.float32) for x in (episode.readings, episode.rewards))
        return episode.frames[lead:], readings[lead:], actions[lead:], rewards[lead:]

    def sample(
        self, spans: Spans, size: int, length: int, random: np.random.Generator
    ) -> tuple[Batch, Spans]:
        """`(length, size)` chunks that each lie in one span, and where those chunks are."""
        picked = spans[random.choice(len(spans), size, p=spans[:, 2] / spans[:, 2].sum())]
        bags, first, count = picked.T
        # Overhanging draws are moved inside, or an episode's two ends would rarely be seen.
        room = np.maximum(count - length, 0)
        offset = random.integers(-(length // 4), room + 1 + length // 4).clip(0, room)
        steps = offset + np.arange(length)[:, None]
        # Some start from zero, as the belief must when a swap replays only the last frames.
        stored = (offset > 0) & (random.random(size) < self.config.training.stored_states)
        chunks = np.stack([bags, first + offset, np.minimum(count, length)], 1)

        batch = Batch.blank(self.dataset.config, size, length)
        columns = [each.numpy() for each in batch[:4]]
        for column, (bag, row, rows) in enumerate(chunks):
            parts: Any = self.read(chunks[column], continues=offset[column] > 0)
            for target, part in zip(columns, parts, strict=True):
                target[:rows, column], target[rows:, column] = part, part[-1]
            if stored[column]:
                os.preadv(
                    self.states.fileno(), [batch.start[column].numpy().data], self._at(bag, row - 1)
                )
        valid = steps < count
        batch.valid.copy_(torch.from_numpy(valid))
        batch.rewarded.copy_(torch.from_numpy(valid & (steps > 0) & self.config.reward.given))
        return batch, chunks

    def store_states(self, chunks: Spans, states: NDArray[np.float32]) -> None:
        """`states` is `(time, chunk, features)`."""
        for column, (bag, row, rows) in enumerate(chunks):
            if np.isfinite(part := states[:rows, column]).all():
                with suppress(OSError):  # on a full disk, those chunks start from older states
                    os.pwrite(self.states.fileno(), part.tobytes(), self._at(bag, row))

    def _at(self, bag: int, row: int) -> int:
        for each in self.dataset.decoded[len(self.starts) - 1 : bag]:
            self.starts.append(self.starts[-1] + each.header["rows"])
        return int(4 * self.width * (self.starts[bag] + row))

    def close(self) -> None:
        self.states.close()
