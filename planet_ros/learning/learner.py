"""Bags in, accepted models out. The learner node and `planet train` both drive this."""

import json
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from planet_ros.config import Config, check_match
from planet_ros.data.bags import Bag
from planet_ros.files import write_atomically
from planet_ros.learning import gate
from planet_ros.learning.experience import Experience
from planet_ros.learning.trainer import Trainer
from planet_ros.model.world import WorldModel
from planet_ros.run_folder import RunFolder
from planet_ros.weights import Weights


class Learner:
    """Goes on from the run folder's checkpoint, else from `start`, else from nothing.

    The caller holds the folder's learner lock.
    """

    def __init__(self, config: Config, folder: RunFolder, start: Weights | None = None) -> None:
        self.config = config
        self.folder = folder
        self.experience = Experience(config, folder)
        self.accepted = Weights.read(folder.model) if folder.model.exists() else None
        checkpoint = Weights.read(folder.checkpoint) if folder.checkpoint.exists() else None
        start = self.accepted or start
        source = checkpoint or start
        torch.manual_seed(config.seed)
        if source:
            check_match(config, source.config)
        self.trainer = Trainer(self._build(source) if source else WorldModel(config), config)
        own = checkpoint or self.accepted
        if not own:  # all that an earlier start can have left here is a copy of its own model
            folder.best.unlink(missing_ok=True)
        if start and not folder.best.exists():
            write_atomically(folder.best, start.to_bytes())
        self.best = self._build(Weights.read(folder.best)) if folder.best.exists() else None
        self.identity = Weights(
            config,
            {},
            run=own.run if own else uuid.uuid4().hex,
            parent=own.parent if own else start.run if start else "",
            # A crash between two writes can leave the model one version past the checkpoint.
            version=max((each.version for each in (checkpoint, start) if each), default=0),
            steps=source.steps if source else 0,
        )
        self.inherited = start.steps if start else 0  # steps behind the model that no bag here has
        self.owed = 0
        self.primed = 0  # spans whose states have been inferred
        if checkpoint:
            self.inherited, self.owed = checkpoint.extra["inherited"], checkpoint.extra["owed"]
            self.trainer.restore(checkpoint.tensors, checkpoint.extra["updates"])
            self.experience.restore(checkpoint.extra["bags"], checkpoint.extra["episodes"])
        self.random = np.random.default_rng([config.seed, self.trainer.updates])
        torch.manual_seed(int(self.random.integers(2**63)))

    def _build(self, weights: Weights) -> WorldModel:
        return WorldModel.from_arrays(self.config, weights.tensors)

    def take(self, bags: Iterable[Bag]) -> None:
        """Each new episode earns updates, from the last of the seed episodes on."""
        recipe = self.config.training
        first = self.experience.episodes + 1
        for count, steps in enumerate(self.experience.take(bags), first):
            if count >= recipe.seed_episodes:
                self.owed += min(recipe.updates, max(1, int(recipe.updates_per_step * steps)))

    @property
    def ready(self) -> bool:
        return bool(self.owed and self.experience.training and self.experience.held)

    def train(self, after_update: Callable[[], object] = lambda: None) -> gate.Verdict:
        """One round: updates, then the gate, then a checkpoint. An accepted model is `accepted`."""
        began = time.monotonic()
        recipe, data = self.config.training, self.experience
        self._normalise()
        self._prime()
        share = data.steps / (data.steps + self.inherited)
        count = min(self.owed, recipe.updates)
        totals: Counter[str] = Counter()
        for _ in range(count):
            batch, index = data.replay.sample(
                data.training, recipe.batch, recipe.chunk, self.random
            )
            terms, states = self.trainer.update(batch, share)
            if recipe.stored_states:
                real = batch.valid.bool() & states.isfinite().all(-1)
                data.replay.rows["state"][index[real.numpy()]] = states[real].numpy()
            totals.update(terms)
            self.owed -= 1
            after_update()

        held, _ = data.replay.sample(
            data.held_spans, gate.WINDOWS, gate.CONTEXT + gate.AHEAD, self.random
        )
        verdict = gate.judge(self.trainer.acting_model(), self.best, held, self.config)
        if not verdict.refusal:
            self._accept(is_best=verdict.error_ratio <= 1)
        self.save()
        losses = {name: total / count for name, total in totals.items()}
        self._record(losses | verdict._asdict() | {"seconds": time.monotonic() - began})
        return verdict

    def _normalise(self) -> None:
        """Fixed from the first data, and kept for the life of the model."""
        model, rows = self.trainer.model, self.experience.replay.rows
        if self.config.model.normalise and not self.trainer.updates and not self.best:
            frames = rows["frame"][:: 1 + len(rows) // 1000].astype(np.float32)
            mean = frames.mean(0).round()
            self.trainer.normalise("frame_mean", mean)
            self.trainer.normalise("frame_scale", 1 / max(float((frames - mean).std()), 1.0))
        if not model.reward_scale:
            peak = self.config.reward.peak or float(np.abs(rows["reward"]).max())
            self.trainer.normalise("reward_scale", 1 / peak if peak else 0.0)

    @torch.inference_mode()
    def _prime(self) -> None:
        """Infer the states of new episodes, so that their first chunks do not start blind."""
        model, data = self.trainer.acting_model(), self.experience
        if self.config.training.stored_states and self.best:
            for span in data.training[self.primed :]:
                rows = data.replay.rows[span.rows]
                state = model.rssm.initial(1)
                for part in np.array_split(rows, 1 + len(rows) // 512):
                    frames, actions = (torch.tensor(part[name]) for name in ("frame", "action"))
                    features = model.infer(state, frames[:, None], actions[:, None]).features
                    part["state"], state = features[:, 0].numpy(), model.rssm.split(features[-1])
        self.primed = len(data.training)

    def _accept(self, is_best: bool) -> None:
        self.identity = replace(
            self.identity,
            version=self.identity.version + 1,
            steps=self.inherited + self.experience.steps,
        )
        self.accepted = replace(self.identity, tensors=self.trainer.average.to_arrays())
        data = self.accepted.to_bytes()
        if is_best:
            write_atomically(self.folder.best, data)
            self.best = self._build(self.accepted)
        write_atomically(self.folder.model, data)

    def save(self) -> None:
        """Commit the weights, the optimiser and the list of bags, in one file."""
        extra = {
            "updates": self.trainer.updates,
            "owed": self.owed,
            "inherited": self.inherited,
            "episodes": self.experience.episodes,
            "bags": self.experience.taken,
        }
        checkpoint = replace(self.identity, tensors=self.trainer.to_arrays(), extra=extra)
        write_atomically(self.folder.checkpoint, checkpoint.to_bytes())

    def _record(self, figures: dict[str, Any]) -> None:
        counters = {
            "time": time.time(),
            "episodes": self.experience.episodes,
            "updates": self.trainer.updates,
            "version": self.identity.version,
        }
        with self.folder.metrics.open("a") as file:
            print(json.dumps(counters | figures), file=file)

    def close(self) -> None:
        self.experience.replay.close()
