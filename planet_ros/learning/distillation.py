"""Trains the robust encoder to see, in changed frames, what the world model sees in its own."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from planet_ros.config import Config
from planet_ros.dataset.dataset import Dataset, Spans
from planet_ros.learning.augmentation import Augmenter
from planet_ros.learning.optimiser import Optimiser
from planet_ros.model.hardware import compute_dtype, pick_device
from planet_ros.model.mess import STEADY, steadiness
from planet_ros.model.robust import PREFIX, RobustEncoder
from planet_ros.model.vision import KeypointVision
from planet_ros.model.world import WorldModel
from planet_ros.robot.frames import Frame

STEPS_PER_UPDATE = 0.6  # of the world model; that adds a quarter to a round's time
HEAD_START, MOST_STEPS = 2, 4000  # a new encoder's extra rounds' worth, and its cap on catching up
STEPS_AT_ONCE, FRAMES_PER_STEP = 200, 16  # so many frames are read, and each is changed 4 ways
BATCH, STRANGE = 64, 6  # views in a step that are changed, and that are made unfamiliar
RECIPE = {"learning_rate": 4e-3, "weight_decay": 0.02, "gradient_norm": 1.0, "adam_epsilon": 1e-8}
KEYPOINT_WEIGHT, NOVELTY_WEIGHT = 0.1, 0.02
CALIBRATION_FRAMES, AT_ONCE = 512, 256
FAMILIAR_SHARE, MARGIN, LEAST_THRESHOLD = 0.995, 0.5, 1.0  # the last two in log odds


class Distiller:
    """Goes on from the robust encoder in `arrays`, if there is one."""

    def __init__(self, config: Config, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.views, self.shape = len(config.cameras), config.model.view_shape()
        self.device = pick_device(config.training.device)
        self.dtype = compute_dtype(config.training.precision, self.device)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(config.seed)
            self.encoder = RobustEncoder(config.model, self.views)
        stored = {k.removeprefix(PREFIX): v for k, v in arrays.items() if k.startswith(PREFIX)}
        if stored:
            self.encoder.load_state_dict({k: torch.tensor(v) for k, v in stored.items()})
        self.trained = bool(stored)
        self.encoder.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        recipe = config.training.model_copy(update=RECIPE | {"muon": True, "muon_kernels": True})
        self.optimiser = Optimiser(self.encoder, recipe, self.dtype)

    def follow(
        self,
        teacher: WorldModel,
        data: Dataset,
        updates: int,
        earlier: int,
        random: np.random.Generator,
        after_step: Callable[[], object] = lambda: None,
    ) -> dict[str, float]:
        """Catch up with a teacher that has just had `updates`, after `earlier` ones.

        The rate falls to zero, so that the encoder has settled on this teacher by the end.
        """
        if not isinstance(teacher.vision, KeypointVision):
            return {}
        owed = updates if self.trained else updates * (1 + HEAD_START) + earlier
        steps, total = int(np.clip(STEPS_PER_UPDATE * owed, 1, MOST_STEPS)), 0.0
        for step in range(steps):
            if step % STEPS_AT_ONCE == 0:
                count = FRAMES_PER_STEP * max(4, min(STEPS_AT_ONCE, steps - step))
                frames = _draw(data, data.training, count, random)
                lesson = _Lesson(self, teacher, frames, data.depth_views, random)
            loss = lesson.loss()
            if self.optimiser.take(list(torch.autograd.grad(loss, [*self.encoder.parameters()]))):
                pace = min(1, (step + 1) / 4, (steps - step) / (0.7 * steps))
                self.optimiser.step(torch.tensor(pace, device=self.device))
                total += loss.item()
            after_step()
        self._calibrate(_draw(data, data.held, CALIBRATION_FRAMES, random))
        self.trained = True
        return {"distillation": total / steps}

    def summarise(self, views: Frame) -> Tensor:
        return self.encoder.summarise(torch.from_numpy(views).to(self.device), self.dtype)

    @torch.no_grad()
    def _calibrate(self, held: Frame) -> None:
        """Put each camera's threshold above nearly all of the frames that it never trained on."""
        parts = np.array_split(held, CALIBRATION_FRAMES // AT_ONCE)
        novelty = self.encoder.own_novelty(torch.cat([self.summarise(part) for part in parts]))
        threshold = novelty.quantile(FAMILIAR_SHARE, 0) + MARGIN
        self.encoder.threshold.copy_(threshold.clamp(min=LEAST_THRESHOLD))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        weights = self.encoder.state_dict().items() if self.trained else ()
        return {PREFIX + name: value.cpu().numpy().copy() for name, value in weights}


class _Lesson:
    """Some frames, with what the teacher sees in them. The cameras in `depth` measure depth."""

    def __init__(
        self,
        distiller: Distiller,
        teacher: WorldModel,
        frames: Frame,
        depth: Collection[int],
        random: np.random.Generator,
    ) -> None:
        assert isinstance(teacher.vision, KeypointVision)
        self.distiller, self.depth, self.random = distiller, depth, random
        self.views = frames.reshape(len(frames), distiller.views, *distiller.shape, 3)
        self.augmenter = Augmenter(distiller.shape, int(random.integers(2**63)))
        sample = torch.from_numpy(self.views[:AT_ONCE]).unbind(1)
        self.moves = [steadiness(each, 1) < STEADY for each in sample]
        self.mix = teacher.vision.mix
        self.weight = teacher.rssm.evidence.weight[:, : teacher.vision.embedding]
        parts = (x.to(distiller.device) for x in torch.from_numpy(frames).split(AT_ONCE))
        self.points = torch.cat([teacher.vision.locate(teacher.preprocess(x)) for x in parts])
        self.wanted = self._evidence(self.points)
        self.unit = self.wanted.var(0).mean().sqrt() + 1e-3
        distiller.encoder.keypoint_mean.copy_(self.points.mean(0))
        distiller.encoder.keypoint_spread.copy_(self.points.std(0) + 1e-4)

    def _evidence(self, points: Tensor) -> Tensor:
        """What the belief gets of the keypoints, so that an error counts as much as it matters."""
        return F.linear(self.mix(points), self.weight)

    def loss(self) -> Tensor:
        encoder, views, depth = self.distiller.encoder, self.views, self.depth
        rows = self.random.integers(len(views), size=max(STRANGE, BATCH // encoder.views))
        cameras = self.random.integers(encoder.views, size=STRANGE)
        change = self.augmenter.change
        batch = [change(view, n in depth) for row in rows for n, view in enumerate(views[row])]
        # A camera that moves may come up to any wall, so close-ups are strange to a fixed one only.
        signs = [-1.0] * STRANGE
        for slot, (row, n) in enumerate(zip(rows, cameras, strict=False)):
            close = slot < (STRANGE // 2 if self.moves[n] else 1)
            signs[slot] = 1.0 if close and self.moves[n] else -1.0
            make = self.augmenter.close_up if close else self.augmenter.estrange
            batch.append(make(views[row, n], n in depth))
        summaries = self.distiller.summarise(np.stack(batch))
        known, made_up = summaries[:-STRANGE], encoder.novelty(summaries[-STRANGE:])
        found = encoder.keypoints(known)
        wrong = made_up[range(STRANGE), cameras] * made_up.new_tensor(signs)
        misjudged = F.softplus(encoder.own_novelty(known)).mean() + F.softplus(wrong).mean()
        return (
            _error((self._evidence(found) - self.wanted[rows]) / self.unit)
            + KEYPOINT_WEIGHT * _error((found - self.points[rows]) / encoder.keypoint_spread)
            + NOVELTY_WEIGHT * misjudged
        )


def _draw(data: Dataset, spans: Spans, count: int, random: np.random.Generator) -> Frame:
    return data.frames_at(spans, random.integers(spans[:, 2].sum(), size=count))


def _error(difference: Tensor) -> Tensor:
    """Nearly the absolute one, as a frame whose subject is hidden should count for little."""
    return F.smooth_l1_loss(difference, torch.zeros_like(difference), beta=0.05)
