"""A run's models: versions that never change, and named pointers to them.

It alone decides which model is current. The controller, the learner and `planet models` may all
use one store at once.
"""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from planet_ros.errors import PlanetError
from planet_ros.files import write_atomically
from planet_ros.store.migrations import upgrade_pointers
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)

KEPT = 20  # of the newest versions, of every tenth, and of every hundredth
STRIDES = (1, 10, 100)
DROVE = 10  # models that a plain rollback can step back through


class Pointers(BaseModel):
    """Each names files, from the run folder. The latest model is `RunFolder.model` itself."""

    driving: str = ""
    rollbacks: int = 0  # how many preceded the driving model
    paused: bool = False  # it stays, whatever the learner publishes
    drove: list[str] = []  # before it, oldest first
    best: str = ""  # the one that the gate compares candidates with
    start: list[str] = []  # every model that a launch began with, or `planet train` ended with
    pinned: list[str] = []

    def labels(self, name: str) -> list[str]:
        lists = {"driving": [self.driving], "best": [self.best]}
        lists |= {"start": self.start, "pinned": self.pinned}
        return [label for label, names in lists.items() if name in names]


class Stored(NamedTuple):
    path: Path
    model: ModelFile

    @classmethod
    def read(cls, path: str | Path) -> "Stored":
        return cls(Path(path), ModelFile.read(path))


class Version(NamedTuple):
    path: Path
    header: ModelFile  # without its tensors
    labels: list[str]  # what it is kept as


class ModelStore:
    """Reading changes nothing, and needs no lock."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.file = folder.models / "pointers.json"

    def pointers(self) -> Pointers:
        try:
            return Pointers.model_validate_json(self.file.read_bytes())
        except FileNotFoundError:
            return Pointers(**upgrade_pointers(self.folder.path))
        except ValidationError:
            raise PlanetError(f"{self.file} is damaged; remove it, and give `model:=`") from None

    def latest(self) -> Stored | None:
        """The last model that the gate accepted."""
        return self._read(self.folder.model.name)

    def best(self) -> Stored | None:
        return self._read(self.pointers().best)

    def driving(self) -> Stored | None:
        pointers = self.pointers()
        stored = self._read(pointers.driving)
        return stored and Stored(stored.path, stored.model.after_rollbacks(pointers.rollbacks))

    def current(self, given: Stored | None = None) -> Stored | None:
        """The model to drive with: the one given, or else the newest.

        But neither undoes a pause or a rollback. Only an earlier model, or another run's, does.
        """
        try:
            driving = self.driving()
        except PlanetError:
            if not given:
                raise
            return given
        offered = given or self.latest()
        if not driving or not offered:
            return driving or offered
        ours, theirs, paused = driving.model, offered.model, self.pointers().paused
        if not theirs.related(ours):
            return driving if paused and not given else offered
        held_back = paused or ours.rollbacks > theirs.rollbacks
        if given and not (held_back and theirs.version > ours.version):
            return Stored(given.path, theirs.after_rollbacks(ours.rollbacks))
        if given:
            log.warning(
                "version %d is not used, as swaps are paused or it was rolled back", theirs.version
            )
        return driving if held_back or ours.succeeds(theirs) else offered

    def versions(self) -> list[Version]:
        """Each model that can be read, oldest first."""
        pointers, found = self.pointers(), dict[str, Version]()
        latest = self.folder.model.name
        for name in dict.fromkeys([*self._names(), *pointers.pinned, pointers.driving, latest]):
            try:
                if stored := self._read(name):
                    version = Version(stored.path, replace(stored.model, tensors={}), [])
                    labels = ["latest"] if name == latest else pointers.labels(name)
                    known = found.setdefault(stored.model.key, version).labels
                    known += [each for each in labels if each not in known]
            except PlanetError as error:
                log.warning("%s", error)
        return sorted(found.values(), key=lambda each: each.header.version)

    def find(self, word: str) -> ModelFile:
        """By its number, or by its file's name where two runs share a number."""
        versions = self.versions()
        paths = [
            e.path for e in versions if word in (str(e.header.version), e.path.name, e.path.stem)
        ]
        if len(paths) != 1:
            choices = [path.stem for path in paths] or [str(e.header.version) for e in versions]
            raise PlanetError(
                f"'{word}' names {len(paths)} models of {self.folder.path}; choose from "
                f"{', '.join(choices)}"
            )
        return ModelFile.read(paths[0])

    def previous(self, model: ModelFile) -> ModelFile:
        """The last model that drove, of those that are older than this one."""
        pointers = self.pointers()
        for stored in map(self._read, reversed([*pointers.drove, pointers.driving])):
            if stored and stored.model.version < model.version and model.continues(stored.model):
                return stored.model
        raise PlanetError("no earlier model of this run has driven; see `planet models`")

    def publish(self, model: ModelFile, best: bool) -> None:
        """Store a model that the gate has accepted, and prune."""
        with self._editing() as pointers:
            name = self._add(model)
            pointers.best = name if best else pointers.best
            write_atomically(self.folder.model, model.to_bytes())
        self._prune()

    def keep(self, model: ModelFile, label: str = "") -> None:
        """Store a model, for good if the label is `start` or `pinned`."""
        with self._editing() as pointers:
            name = self._add(model)
            if label and name not in getattr(pointers, label):
                getattr(pointers, label).append(name)

    def unpin(self, model: ModelFile) -> None:
        with self._editing() as pointers:
            pointers.pinned = [each for each in pointers.pinned if each != self._name(model)]

    def set_best(self, model: ModelFile | None) -> None:
        with self._editing() as pointers:
            pointers.best = self._add(model) if model else ""

    def clear_driving(self) -> None:
        with self._editing() as pointers:
            pointers.driving = ""

    def set_paused(self, paused: bool) -> None:
        with self._editing() as pointers:
            pointers.paused = paused

    def set_driving(self, model: ModelFile, start: bool = False) -> None:
        """A swap never undoes a rollback that `planet models` has made meanwhile."""
        with self._editing() as pointers:
            name = self._add(model)
            if start and name not in pointers.start:
                pointers.start.append(name)
            if start or model.rollbacks >= pointers.rollbacks:
                if pointers.driving not in ("", name):
                    pointers.drove = [*pointers.drove, pointers.driving][-DROVE:]
                pointers.driving, pointers.rollbacks = name, model.rollbacks
        self._prune()

    def roll_back(self, model: ModelFile, current: ModelFile) -> None:
        """Drive with `model` in place of `current`, and pause swaps."""
        if not model.related(current):
            raise PlanetError(f"version {model.version} is of another run; start with `model:=`")
        with self._editing() as pointers:
            pointers.rollbacks = 1 + max(pointers.rollbacks, current.rollbacks)
            pointers.driving, pointers.paused = self._add(model), True

    def _read(self, name: str) -> Stored | None:
        path = self.folder.path / name
        return Stored.read(path) if path.is_file() else None

    def _name(self, model: ModelFile) -> str:
        return f"{self.folder.models.name}/{model.key}.safetensors"

    def _names(self) -> list[str]:
        files = sorted(self.folder.models.glob("[0-9]*-*.safetensors"))
        return [f"{self.folder.models.name}/{path.name}" for path in files]

    def _add(self, model: ModelFile) -> str:
        if not (path := self.folder.path / self._name(model)).exists():
            write_atomically(path, model.to_bytes())
        return self._name(model)

    def _prune(self) -> None:
        with self._editing() as pointers:
            names = self._names()
            kept = {*pointers.drove, *(name for name in names if pointers.labels(name))}
            for stride in STRIDES:
                chosen = [n for n in names if int(Path(n).name.partition("-")[0]) % stride == 0]
                kept.update(chosen[-KEPT:])
            for name in set(names) - kept:
                (self.folder.path / name).unlink()

    @contextmanager
    def _editing(self) -> Iterator[Pointers]:
        self.folder.models.mkdir(parents=True, exist_ok=True)
        with (self.folder.models / ".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            before = self.pointers()
            yield (pointers := before.model_copy(deep=True))
            if pointers != before:
                self._save(pointers.model_dump_json(indent=1).encode())

    def _save(self, data: bytes) -> None:
        """Into a spare file's blocks, so that a full disk cannot undo a pause or a rollback."""
        spare = self.folder.models / ".pointers.spare"
        spare.touch()
        with spare.open("r+b") as file:
            file.write(data)
            file.truncate()
            file.flush()
            os.fsync(file.fileno())
        spare.replace(self.file)
        with suppress(OSError):
            spare.write_bytes(data + bytes(256))
