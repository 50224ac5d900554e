"""The learner's figures: JSON lines for the report and for scripts, and events for TensorBoard."""

import io
import json
import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)

LOSSES = ("image", "reward", "state", "kl", "far_kl", "far_reward", "value", "replay_value")
HELD_OUT = ("image_error", "reward_error", "error_ratio", "plan_quality")


def record_round(folder: RunFolder, figures: Mapping[str, Any]) -> None:
    _append(folder.metrics, f"{json.dumps({'time': time.time(), **figures})}\n".encode())
    scalars = []
    for name, value in figures.items():
        group = "loss" if name in LOSSES else "held_out" if name in HELD_OUT else "learner"
        if name not in ("refusal", "updates"):
            scalars.append((f"{group}/{name}", figures["updates"], value))
    _record_events(folder, scalars)


def record_returns(folder: RunFolder, returns: Mapping[int, float]) -> None:
    """By episode, from 1."""
    if returns:
        _record_events(folder, (("episode/return", *each) for each in returns.items()))


def read_rounds(folder: RunFolder) -> list[dict[str, Any]]:
    """A line that a crash cut short is left out."""
    rounds = []
    for line in folder.metrics.read_bytes().splitlines() if folder.metrics.exists() else []:
        with suppress(ValueError):
            rounds.append(json.loads(line))
    return rounds


def _record_events(folder: RunFolder, scalars: Iterable[tuple[str, int, float]]) -> None:
    # TensorBoard's own writer has a thread, which a full disk ends for good.
    writer = RecordWriter(records := io.BytesIO())
    writer.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())
    for tag, step, value in scalars:
        summary = {"value": [{"tag": tag, "simple_value": value}]}
        writer.write(Event(wall_time=time.time(), step=step, summary=summary).SerializeToString())
    _append(folder.events, records.getvalue())


def _append(path: Path, data: bytes) -> None:
    """All of it or none, as a part would spoil what follows. Training goes on without figures."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=0) as file:
            size = file.tell()
            if file.write(data) < len(data):
                file.truncate(size)
                log.warning("cannot write %s; free some space", path)
    except OSError as error:
        log.warning("cannot write %s: %s", path, error.strerror)
