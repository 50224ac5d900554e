"""Bags in, accepted models out. The learner node and `planet train` both drive this."""

import logging
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from planet_ros.bags.find import Bag
from planet_ros.config import Config, check_match
from planet_ros.dataset.dataset import Dataset
from planet_ros.files import write_atomically
from planet_ros.learning import distributed, gate, metrics
from planet_ros.learning.report_sample import ReportSample
from planet_ros.learning.scaling import normalise, outgrown
from planet_ros.learning.trainer import Trainer
from planet_ros.model.world import WorldModel
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)


class Learner:
    """Goes on from the run folder's checkpoint, else from `start`, else from nothing.

    The caller holds the folder's learner lock.
    """

    def __init__(self, config: Config, folder: RunFolder, start: ModelFile | None = None) -> None:
        self.config = config
        self.folder = folder
        self.dataset = Dataset(config, folder)
        self.accepted = ModelFile.read(folder.model) if folder.model.exists() else None
        checkpoint = ModelFile.read(folder.checkpoint) if folder.checkpoint.exists() else None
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
        self.best = self._build(ModelFile.read(folder.best)) if folder.best.exists() else None
        self.identity = ModelFile(
            config,
            {},
            run=own.run if own else uuid.uuid4().hex,
            parent=own.parent if own else start.run if start else "",
            # A crash between two writes can leave the model one version past the checkpoint.
            version=max((each.version for each in (checkpoint, start) if each), default=0),
            steps=source.steps if source else 0,
            rollbacks=source.rollbacks if source else 0,
            rewarded=config.reward.given,
        )
        self.inherited = start.steps if start else 0  # steps behind the model that no bag here has
        self.pending_updates = 0
        self.unsaved: set[Path] = set()  # files that lag behind `accepted`
        self.relearned = 0  # the update by which a changed reward has been learned
        self.primed = 0  # spans whose states have been inferred
        if checkpoint:
            self.inherited, self.pending_updates = (
                checkpoint.extra["inherited"],
                checkpoint.extra["owed"],
            )
            self.trainer.restore(checkpoint.tensors, checkpoint.extra["updates"])
            if self.dataset.restore(checkpoint.extra["bags"], checkpoint.extra["episodes"]):
                self._change_task()
        self.random = np.random.default_rng([config.seed, self.trainer.updates])
        torch.manual_seed(int(self.random.integers(2**63)))

    def _build(self, weights: ModelFile) -> WorldModel:
        return WorldModel.from_arrays(self.config, weights.tensors)

    def take(self, bags: Iterable[Bag]) -> None:
        """Each new episode earns updates, from the last of the seed episodes on."""
        first, known = self.dataset.episodes + 1, len(self.dataset.lengths)
        self.dataset.take(bags)
        self._earn(self.dataset.lengths[known:], first)
        metrics.record_returns(self.folder, first, self.dataset.returns[known:])

    def _earn(self, lengths: list[int], first: int) -> None:
        recipe = self.config.training
        for count, steps in enumerate(lengths, first):
            if count >= recipe.seed_episodes:
                self.pending_updates += min(
                    recipe.updates, max(1, int(recipe.updates_per_step * steps))
                )

    def _change_task(self) -> None:
        """The world model still holds, but the reward and all that followed from it do not."""
        log.warning("the reward has changed, so every bag is labelled and trained on anew")
        self.trainer.normalise("reward_scale", float(not self.config.model.normalise))
        self.best, self.inherited, self.pending_updates = None, 0, 0
        self.folder.best.unlink(missing_ok=True)
        self._earn(self.dataset.lengths, 1)
        self.relearned = self.trainer.updates + self.pending_updates

    def return_to(self, weights: ModelFile) -> bool:
        """Follow a controller's rollback, unless that is done. The caller then saves."""
        if weights.rollbacks <= self.identity.rollbacks or not self.identity.continues(weights):
            return False
        check_match(self.config, weights.config)
        updates, self.best = self.trainer.updates, self._build(weights)
        self.trainer = Trainer(self._build(weights), self.config)
        self.trainer.updates, self.pending_updates, self.primed = updates, 0, 0
        self.identity = replace(self.identity, rollbacks=weights.rollbacks)
        self.accepted = replace(self.identity, tensors=weights.tensors, version=weights.version)
        self.unsaved |= {self.folder.model, self.folder.best}
        return True

    @property
    def ready(self) -> bool:
        return bool(self.pending_updates and self.dataset.training and self.dataset.held)

    def train(self, after_update: Callable[[], object] = lambda: None) -> gate.Verdict:
        """One round: updates, then the gate, then a checkpoint. An accepted model is `accepted`."""
        began = time.monotonic()
        recipe, data = self.config.training, self.dataset
        if outgrown(self.trainer, data, self.config):
            self._change_task()
        normalise(self.trainer, data, self.config, first=not self.trainer.updates and not self.best)
        self._prime()
        share = data.steps / (data.steps + self.inherited)
        self.trainer.externally_driven = data.externally_driven / data.steps
        count = min(self.pending_updates, recipe.updates)
        totals: Counter[str] = Counter()
        size = self.trainer.shard.whole_size(recipe.batch)
        distributed.begin_round(self.trainer, self.identity, count, share)
        for _ in range(count):
            batch, index = data.replay.sample(data.training, size, recipe.chunk, self.random)
            terms, states = self.trainer.update(distributed.deal(self.trainer, batch), share)
            if recipe.stored_states:
                real = batch.valid.bool() & states.isfinite().all(-1)
                data.replay.rows["state"][index[real.numpy()]] = states[real].numpy()
            totals.update(terms)
            self.pending_updates -= 1
            after_update()

        held, _ = data.replay.sample(
            data.held_spans, gate.WINDOWS, gate.CONTEXT + gate.AHEAD, self.random
        )
        young = not self.inherited and self.trainer.updates < self.config.gate.plans_from
        verdict = gate.judge(self.trainer.acting_model(), self.best, held, self.config, young)
        if self.pending_updates and self.trainer.updates < self.relearned:
            verdict = verdict._replace(refusal="it is still learning the changed reward")
        if not verdict.refusal:
            self._accept(is_best=verdict.error_ratio <= 1)
        self.save()
        losses = {name: total / count for name, total in totals.items()}
        counters = {
            "episodes": data.episodes,
            "updates": self.trainer.updates,
            "version": self.identity.version,
            "seconds": time.monotonic() - began,
        }
        metrics.record_round(self.folder, counters | losses | verdict._asdict())
        return verdict

    @torch.inference_mode()
    def _prime(self) -> None:
        """Infer the states of new episodes, so that their first chunks do not start blind."""
        model, data = self.trainer.acting_model(), self.dataset
        if self.config.training.stored_states and self.best:
            for span in data.training[self.primed :]:
                rows = data.replay.rows[span.rows]
                state = model.rssm.initial(1)
                for part in np.array_split(rows, 1 + len(rows) // 512):
                    names = ("frame", "readings", "action")
                    frames, readings, actions = (torch.tensor(part[n])[:, None] for n in names)
                    features = model.infer(state, frames, readings, actions)[0].features
                    part["state"], state = features[:, 0].numpy(), model.rssm.split(features[-1])
        self.primed = len(data.training)

    def _accept(self, is_best: bool) -> None:
        self.identity = replace(
            self.identity,
            version=self.identity.version + 1,
            steps=self.inherited + self.dataset.steps,
        )
        self.accepted = replace(self.identity, tensors=self.trainer.average.to_arrays())
        self.unsaved |= {self.folder.model}
        if is_best:
            self.best = self._build(self.accepted)
            self.unsaved |= {self.folder.best}

    def save(self) -> None:
        """Store a new model. Then commit the weights, optimiser and bag list, as one file."""
        if self.unsaved and self.accepted:
            data = self.accepted.to_bytes()
            for path in sorted(self.unsaved):
                write_atomically(path, data)
            self.unsaved.clear()
        extra = {
            "updates": self.trainer.updates,
            "owed": self.pending_updates,
            "inherited": self.inherited,
            "episodes": self.dataset.episodes,
            "bags": self.dataset.taken,
        }
        tensors = self.trainer.to_arrays() | ReportSample.of(self.dataset).to_arrays()
        checkpoint = replace(self.identity, tensors=tensors, extra=extra)
        write_atomically(self.folder.checkpoint, checkpoint.to_bytes())

    def close(self) -> None:
        self.dataset.replay.close()
