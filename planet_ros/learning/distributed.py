"""Data-parallel training under `torchrun`.

Rank 0 is the learner: it alone reads bags, judges models and writes files. At each round it sends
the others its checkpoint, and at each update their parts of the batch. So they need no shared disk,
and cannot drift apart.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cache

import torch
import torch.distributed as dist

from planet_ros.config import build, flatten
from planet_ros.errors import PlanetError, one_line
from planet_ros.learning.trainer import Trainer
from planet_ros.model.hardware import pick_device
from planet_ros.model.losses import Batch
from planet_ros.model.world import WorldModel
from planet_ros.store.model_file import ModelFile

BETWEEN_ROUNDS = timedelta(days=7)  # rank 0 may be reading bags for hours


@contextmanager
def joined(device: str) -> Iterator[int]:
    """This process's rank, which is 0 outside `torchrun`."""
    if not dist.is_available() or not dist.is_torchelastic_launched():
        yield 0
        return
    if on_gpu := pick_device(device).type == "cuda":
        if (local := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
            raise PlanetError("there are more processes than GPUs; give --nproc-per-node gpu")
        torch.cuda.set_device(local)
    try:
        dist.init_process_group("nccl" if on_gpu else "gloo")
        _patient_group()
    except RuntimeError as error:
        raise PlanetError(
            f"the ranks cannot connect ({one_line(error)}); set GLOO_SOCKET_IFNAME"
        ) from None
    leads = dist.get_rank() == 0
    try:
        try:
            yield dist.get_rank()
        except (PlanetError, OSError):  # neither occurs within a round
            if leads:
                _broadcast(b"")
            raise
        if leads:
            _broadcast(b"")
    except RuntimeError as error:
        if not isinstance(error, dist.DistError) and "gloo" not in str(error):  # it has no type
            raise
        raise PlanetError(
            "another rank has ended or cannot be reached; the same command goes on from the last "
            "checkpoint"
        ) from None
    finally:
        dist.destroy_process_group()
        _patient_group.cache_clear()


def begin_round(trainer: Trainer, identity: ModelFile, count: int, share: float) -> None:
    """Have the other ranks take part in the next `count` updates."""
    if trainer.shard.ranks > 1:
        extra = {"count": count, "share": share, "updates": trainer.updates}
        extra |= {"externally_driven": trainer.externally_driven, "spread": trainer.spread}
        _broadcast(replace(identity, tensors=trainer.to_arrays(), extra=extra).to_bytes())


def deal(trainer: Trainer, batch: Batch) -> Batch:
    """This rank's part. Rank 0 gives the whole batch, and the others one of a part's size."""
    if (shard := trainer.shard).ranks == 1:
        return batch
    columns = []
    for name, column in zip(Batch._fields, batch, strict=True):
        pieces = column.to(trainer.device).chunk(
            1 if shard.rank else shard.ranks, int(name != "start")
        )
        columns.append(pieces[0].new_empty(pieces[0].shape))
        if column.numel():
            dist.scatter(columns[-1], None if shard.rank else [x.contiguous() for x in pieces])
    return Batch(*columns)


def follow(device: str) -> None:
    """All that a rank other than 0 does."""
    while data := _broadcast(b""):
        weights = ModelFile.from_bytes(data)
        config = build(flatten(weights.config) | {"training.device": device})
        trainer = Trainer(WorldModel.from_arrays(config, weights.tensors), config)
        trainer.restore(weights.tensors, weights.extra["updates"])
        trainer.externally_driven, trainer.spread = (
            weights.extra["externally_driven"],
            weights.extra["spread"],
        )
        size = trainer.shard.whole_size(config.training.batch) // trainer.shard.ranks
        blank = Batch.blank(config, size)
        for _ in range(weights.extra["count"]):
            trainer.update(deal(trainer, blank), weights.extra["share"])


@cache
def _patient_group() -> dist.ProcessGroup:
    group: dist.ProcessGroup = dist.new_group(backend="gloo", timeout=BETWEEN_ROUNDS)
    return group


def _broadcast(data: bytes) -> bytes:
    """Rank 0's bytes. Torch's own way to send an object would unpickle it."""
    size = torch.tensor(len(data))
    dist.broadcast(size, 0, _patient_group())
    buffer = bytearray(data or int(size))
    if buffer:
        dist.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0, _patient_group())
    return bytes(buffer)
