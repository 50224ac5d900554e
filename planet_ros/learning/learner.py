"""Bags in, accepted models out. The learner node and `planet train` both drive this."""

import logging
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, fields, replace

import numpy as np
import torch

from planet_ros.bags.find import Bag
from planet_ros.config import Config, check_match
from planet_ros.dataset.dataset import Dataset
from planet_ros.dataset.replay import Replay
from planet_ros.dataset.rewards import unlearnable
from planet_ros.files import write_atomically
from planet_ros.learning import distributed, gate, metrics
from planet_ros.learning.distillation import Distiller
from planet_ros.learning.report_sample import ReportSample
from planet_ros.learning.scaling import new_model, normalise, outgrown
from planet_ros.learning.trainer import Arrays, Trainer
from planet_ros.model.world import WorldModel
from planet_ros.store.manifest import Manifest
from planet_ros.store.model_file import ModelFile
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)

PRIMED_ROWS, PRIMED_AT_ONCE = 20_000, 512  # in one round, which is a few seconds; in one pass
POLISHED_FROM, MOST_POLISH = 1000, 2000  # updates; and the most that a polish is worth


@dataclass
class Counters:
    """What a checkpoint stores beside its tensors."""

    inherited: int = 0  # steps behind the model that are in no bag of this run
    episodes: int = 0  # of the manifest's, that have earned their updates
    pending_updates: int = 0
    task: int = 0  # the manifest's, that the model is learning
    task_began: int = 0  # the update at which the reward last changed
    relearn_until: int = 0  # while no model knows the changed reward: the update by which one may


class Learner:
    """Goes on from the run folder's checkpoint, else from `start`, else from nothing.

    The caller holds the folder's learner lock.
    """

    def __init__(self, config: Config, folder: RunFolder, start: ModelFile | None = None) -> None:
        self.folder, self.store = folder, ModelStore(folder)
        self.accepted = latest.model if (latest := self.store.latest()) else None
        checkpoint = ModelFile.read(folder.checkpoint) if folder.checkpoint.exists() else None
        own, start = checkpoint or self.accepted, self.accepted or start
        source = checkpoint or start
        torch.manual_seed(config.seed)
        if source:
            check_match(config, source.config)
            config = config.framed_like(source.config)
        self.dataset = Dataset(config, folder, Manifest.of_run(config.gate, folder, checkpoint))
        self._train_from(source.tensors if source else WorldModel(config).to_arrays())
        if start:  # before `model.safetensors` is written again
            self.store.keep(start, "" if own else "start")
        if not own or not self.store.best():
            self.store.set_best(start)
        self.best = self._build(best.model) if (best := self.store.best()) else None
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
        self.knows_task = bool(start and start.rewarded)
        self.counters = Counters(inherited=start.steps if start else 0)
        self.unpublished: bool | None = None  # if `accepted` is not stored yet: whether it is best
        self.primed: set[tuple[int, ...]] = set()  # spans whose states have been inferred
        if checkpoint:
            self.counters = Counters(**{f.name: checkpoint.extra[f.name] for f in fields(Counters)})
            self.trainer.restore(checkpoint.tensors, checkpoint.extra["updates"])
        self.replay = Replay(self.dataset)
        if (driving := self.store.driving()) and self.return_to(driving.model):
            self.save()
        self.dataset.restore()
        self.random = np.random.default_rng([config.seed, self.trainer.updates])
        torch.manual_seed(int(self.random.integers(2**63)))
        self.started = False  # the first `take` also looks over what was restored

    @property
    def config(self) -> Config:
        return self.dataset.config

    def _build(self, model: ModelFile) -> WorldModel:
        return WorldModel.from_arrays(self.config, model.tensors)

    def _train_from(self, tensors: Arrays) -> None:
        config = self.config
        self.trainer = Trainer(WorldModel.from_arrays(config, tensors, robust=False), config)
        self.distiller = Distiller(config, tensors)

    def take(self, bags: Iterable[Bag]) -> None:
        """Add bags, also none. Each new episode earns updates, from the last seed episode on."""
        data, counters = self.dataset, self.counters
        changed = data.take(bags)
        if not self.started and (absent := data.absent):
            log.warning(
                "%d bags of this run are absent, such as %s, so it learns slowly and forgets "
                "little; put them back, or give them with --bags",
                len(absent),
                absent[0],
            )
        if not changed and self.started:
            return
        self.started = True
        new = [index for index in data.episodes if index >= counters.episodes]
        self._earn(new)
        metrics.record_returns(self.folder, {i + 1: data.episodes[i].total_reward for i in new})
        counters.episodes = len(data.manifest.episodes)
        if counters.task != data.manifest.contents.task:
            self._change_task("the reward has changed")
        elif data.episodes and outgrown(self.trainer, data, self.config, counters.inherited):
            self._change_task("the rewards have left the range that the model was scaled for")

    def _earn(self, indices: Iterable[int]) -> None:
        recipe = self.config.training
        for index in indices:
            if index + 1 >= recipe.seed_episodes:
                by_steps = int(recipe.updates_per_step * self.dataset.episodes[index].steps)
                self.counters.pending_updates += min(recipe.updates, max(1, by_steps))

    def _change_task(self, cause: str) -> None:
        """The world model still holds, but the reward and all that followed from it do not."""
        log.warning("%s, so every bag is trained on anew", cause)
        self.trainer.normalise("reward_scale", float(not self.config.model.normalise))
        task, updates = self.dataset.manifest.contents.task, self.trainer.updates
        self.counters = Counters(episodes=self.counters.episodes, task=task, task_began=updates)
        self._earn(self.dataset.episodes)
        self.counters.relearn_until = updates + max(1, self.counters.pending_updates)

    def return_to(self, model: ModelFile) -> bool:
        """Follow a rollback, unless that is done. The caller then saves."""
        if model.rollbacks <= self.identity.rollbacks or not self.identity.continues(model):
            return False
        check_match(self.config, model.config)
        updates, self.best = self.trainer.updates, self._build(model)
        self._train_from(model.tensors)
        self.trainer.updates, self.counters.pending_updates, self.primed = updates, 0, set()
        self.identity = replace(self.identity, rollbacks=model.rollbacks)
        self.accepted = replace(self.identity, tensors=model.tensors, version=model.version)
        self.unpublished = True
        return True

    def refusal(self, explores: bool) -> str:
        """Why these rewards cannot be learned, if so. A run that `explores` may find more."""
        data = self.dataset
        if not data.episodes or not self.config.reward.given:
            return ""
        low, high = float(data.rewards.low), float(data.rewards.high)
        has_task = self.knows_task and not self.counters.relearn_until
        if (explores and (low == high or self.config.reward.peak)) or (has_task and low == high):
            return ""
        return unlearnable(low, high)

    @property
    def ready(self) -> bool:
        if not self.counters.pending_updates:
            return False
        self.dataset.reopen()
        return bool(len(self.dataset.training) and len(self.dataset.held))

    def train(
        self,
        after_update: Callable[[], object] = lambda: None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> gate.Verdict:
        """One round: updates, then the gate, then a checkpoint. An accepted model is `accepted`.

        `meanwhile` is called often while the robust encoder catches up with the updates.
        """
        began = time.monotonic()
        recipe, data, counters = self.config.training, self.dataset, self.counters
        data.manifest.save()
        first = not self.trainer.updates and not self.best
        if first:
            self.identity = replace(self.identity, config=self.config)  # which now has its frame
            self._train_from(new_model(data).to_arrays())
        normalise(self.trainer, self.replay, self.config, first)
        self._prime()
        share = data.steps / (data.steps + data.missing_steps + counters.inherited)
        self.trainer.externally_driven = data.external_steps / data.steps
        count = min(counters.pending_updates, recipe.updates)
        totals: Counter[str] = Counter()
        size = self.trainer.shard.whole_size(recipe.batch)
        distributed.begin_round(self.trainer, self.identity, count, share)
        for _ in range(count):
            batch, chunks = self.replay.sample(data.training, size, recipe.chunk, self.random)
            terms, states = self.trainer.update(distributed.deal(self.trainer, batch), share)
            if recipe.stored_states:
                self.replay.store_states(chunks, states.numpy())
            totals.update(terms)
            counters.pending_updates -= 1
            after_update()
        losses = {name: total / count for name, total in totals.items()}
        earlier = max(self.trainer.updates - count, counters.inherited)
        losses |= self.distiller.follow(
            self.trainer.average, data, count, earlier, self.random, meanwhile
        )

        candidate = self.trainer.average.to_arrays() | self.distiller.to_arrays()
        verdict = self._judge(WorldModel.from_arrays(self.config, candidate))
        if not verdict.refusal:
            self._accept(candidate, verdict)
        self.save()
        figures = {
            "episodes": counters.episodes,
            "updates": self.trainer.updates,
            "version": self.identity.version,
            "seconds": time.monotonic() - began,
        }
        metrics.record_round(self.folder, figures | losses | verdict._asdict())
        return verdict

    def polish(self) -> None:
        """Let the accepted model's robust encoder settle on a teacher that no longer changes."""
        model, updates = self.accepted, self.trainer.updates
        if not model or model.extra.get("polished") or updates < POLISHED_FROM:
            return
        self.dataset.reopen()
        if not len(self.dataset.training) or not len(self.dataset.held):
            return
        teacher = WorldModel.from_arrays(self.config, model.tensors, robust=False)
        distiller, worth = Distiller(self.config, model.tensors), min(updates // 4, MOST_POLISH)
        teacher.to(distiller.device)
        if distiller.follow(teacher, self.dataset, worth, updates, self.random):
            candidate = model.tensors | distiller.to_arrays()
            if not (verdict := self._judge(WorldModel.from_arrays(self.config, candidate))).refusal:
                self._accept(candidate, verdict, polished=True)
                self.save()

    def _judge(self, candidate: WorldModel) -> gate.Verdict:
        counters, updates = self.counters, self.trainer.updates
        length = gate.CONTEXT + gate.AHEAD
        held, _ = self.replay.sample(self.dataset.held, gate.WINDOWS, length, self.random)
        young = not counters.inherited and updates < self.config.gate.plans_from
        skip_plan_check = young or not self.knows_task
        verdict = gate.judge(candidate, self.best, held, self.config, skip_plan_check)
        if counters.pending_updates and updates < counters.relearn_until:
            return verdict._replace(refusal="it is still learning the changed reward")
        # Or a few old episodes could keep out every model that has learned something new.
        self.dataset.wants_held |= bool(verdict.refusal)
        return verdict

    @torch.inference_mode()
    def _prime(self) -> None:
        """Infer the states of new episodes, so that their first chunks do not start blind."""
        model, budget = self.trainer.acting_model(), PRIMED_ROWS
        for span in map(tuple, self.dataset.training[::-1].tolist()):
            if span in self.primed or budget <= 0:
                continue
            self.primed.add(span)
            if not self.config.training.stored_states or not self.best:
                continue
            (bag, first, length), state = span, model.rssm.initial(1)
            for start in range(0, length, PRIMED_AT_ONCE):
                chunk = np.array([bag, first + start, min(PRIMED_AT_ONCE, length - start)])
                columns = self.replay.read(chunk, continues=start > 0)[:3]
                frames, readings, actions = (torch.from_numpy(x)[:, None] for x in columns)
                features = model.infer(state, frames, readings, actions)[0].features
                self.replay.store_states(chunk[None], features.numpy())
                state = model.rssm.split(features[-1])
            budget -= length

    def _accept(self, tensors: Arrays, verdict: gate.Verdict, **notes: bool) -> None:
        data, counters = self.dataset, self.counters
        self.identity = replace(
            self.identity,
            version=self.identity.version + 1,
            steps=counters.inherited + data.steps + data.missing_steps,
        )
        figures = {"image_error": verdict.image_error, "reward_error": verdict.reward_error}
        self.accepted = replace(
            self.identity,
            tensors=tensors,
            extra=figures | {"updates": self.trainer.updates} | notes,
        )
        is_best = verdict.error_ratio <= 1 or not self.best or bool(counters.relearn_until)
        self.unpublished, self.knows_task = is_best, self.identity.rewarded
        counters.relearn_until = 0
        if is_best:
            self.best = self._build(self.accepted)

    def save(self) -> None:
        """Store a new model. Then commit the weights, optimiser and counters, as one file."""
        self.dataset.reopen()
        self.dataset.manifest.save()
        if not self.identity.config.model.frame_aspect:  # no bag has given the model its shape yet
            return
        if self.accepted and self.unpublished is not None:
            self.store.publish(self.accepted, best=self.unpublished)
            self.unpublished = None
        extra = asdict(self.counters) | {"updates": self.trainer.updates}
        tensors = self.trainer.to_arrays() | self.distiller.to_arrays()
        tensors |= ReportSample.of(self.replay).to_arrays()
        checkpoint = replace(self.identity, tensors=tensors, extra=extra)
        write_atomically(self.folder.checkpoint, checkpoint.to_bytes())

    def close(self) -> None:
        self.replay.close()
