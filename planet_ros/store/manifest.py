"""Every bag that a run has taken, present or not, and each episode's side of the hold-out."""

import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from planet_ros.config.schema import Gate
from planet_ros.errors import PlanetError
from planet_ros.files import write_atomically
from planet_ros.store.migrations import upgrade_manifest
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder


@dataclass(slots=True)
class EpisodeEntry:
    marks: list[int]  # checksums of its first 1, 2, 4, ... rows, by which it is known in any bag
    steps: int
    held: bool  # out of training, for good


@dataclass(slots=True)
class BagEntry:
    path: str  # where it was last seen
    episodes: list[int]  # places in the manifest's list
    returns: list[tuple[int, float]]  # each one's steps (-1: not known), and their sum of rewards
    reward: str = ""  # a fingerprint of those rewards' source
    task: int = 0  # that those were for
    numbers: list[int] = field(default_factory=list)  # of its episodes, within the bag
    relative: str = ""  # the same path from the run folder, for when the two move together
    cache_bytes: int = 0
    externally_driven: bool = False

    def has_other_rewards(self, other: "BagEntry") -> bool:
        """Other settings can drop other steps, and that is no change of the task."""
        if self.reward and self.reward != other.reward:
            return self.returns != other.returns
        pairs = [
            (a, b) for a, b in zip(self.returns, other.returns, strict=False) if a[0] in (-1, b[0])
        ]
        changed = sum(not math.isclose(a[1], b[1], rel_tol=1e-6) for a, b in pairs)
        return changed > (0 if self.reward else len(pairs) / 2)


@dataclass
class Contents:
    episodes: list[EpisodeEntry] = field(default_factory=list)
    bags: dict[str, BagEntry] = field(default_factory=dict)  # by digest, oldest first
    digests: dict[str, str] = field(default_factory=dict)  # by the files' names, sizes and times
    task: int = 0  # counts the changes of the reward


class Manifest:
    """Entries are never removed. It must be saved before any of its episodes is trained on."""

    def __init__(self, gate: Gate, file: Path | None = None, default: Any = None) -> None:
        """With no `file` it is kept in memory. `default` is its content if that does not exist."""
        self.gate, self.file, self.adapter = gate, file, TypeAdapter(Contents)
        try:
            if file and file.exists():
                self.contents = self.adapter.validate_json(file.read_bytes())
            else:
                self.contents = self.adapter.validate_python(default or {})
        except ValidationError:
            raise PlanetError(f"{file} is damaged; restore it, or use a new run folder") from None
        self.episodes, self.bags = self.contents.episodes, self.contents.bags
        self.by_first_row: dict[int, list[int]] = defaultdict(list)
        for index, episode in enumerate(self.episodes):
            self.by_first_row[episode.marks[0] if episode.marks else -1].append(index)
        self.held = sum(each.held for each in self.episodes)
        self.saved = b""

    @classmethod
    def of_run(cls, gate: Gate, folder: RunFolder, checkpoint: ModelFile | None) -> "Manifest":
        old = checkpoint and upgrade_manifest(
            checkpoint.extra, checkpoint.tensors, checkpoint.steps, checkpoint.config.gate
        )
        return cls(gate, folder.manifest, old)

    def place(self, marks: list[int], steps: int, wants_held: bool, known: int = -1) -> int:
        """An episode's index, which is a new one unless another bag has it, whole or in part.

        `wants_held` asks for a held-out one out of turn. `known` is the index that it has had in
        this bag, as other settings can drop some of its rows, and so change its marks.
        """
        twins = (i for i in self.by_first_row[marks[0]] if _agree(marks, self.episodes[i].marks))
        index = next(twins, known)
        if index < 0:
            index = self._append(wants_held)
        elif known not in (-1, index):  # it was taken twice, and either may have been trained on
            self.episodes[index].held &= self.episodes[known].held
            self.episodes[known].steps = 0
        episode = self.episodes[index]
        if not _agree(marks, episode.marks):
            episode.marks, episode.steps = marks, steps
            self.by_first_row[marks[0]].append(index)
        episode.marks, episode.steps = max(episode.marks, marks, key=len), max(episode.steps, steps)
        return index

    def _append(self, wants_held: bool) -> int:
        """Episodes n, 4n, 9n, ... are held out: always a fairly new one, and ever fewer of them."""
        number, gate = len(self.episodes) + 1, self.gate
        turn, late = divmod(number, gate.hold_every)
        due = math.isqrt(turn) ** 2 == turn or self.held < gate.held_share * number or wants_held
        self.episodes.append(EpisodeEntry([], 0, held=due and not late))
        self.held += self.episodes[-1].held
        return number - 1

    def known_indices(self, digest: str, numbers: list[int]) -> Sequence[int]:
        """Those that a bag's episodes had when it was last read, or else -1."""
        entry, count = self.bags.get(digest), len(numbers)
        if not entry or entry.numbers or not entry.episodes:
            known = dict(zip(entry.numbers, entry.episodes, strict=True)) if entry else {}
            return [known.get(number, -1) for number in numbers]
        indices = entry.episodes  # with no numbers, they are known only by their order
        if len(indices) != count:  # so any of them may have been trained on
            for index in indices:
                self.episodes[index].held, self.episodes[index].steps = False, 0
            extra = range(len(self.episodes), len(self.episodes) + count - len(indices))
            self.episodes += [EpisodeEntry([], 0, held=False) for _ in extra]
            return [*indices, *extra][:count]
        return indices

    def places(self, run_folder: Path) -> list[Path]:
        """Where the bags may be now."""
        paths = [(each.path, run_folder / each.relative) for each in self.bags.values()]
        return [*dict.fromkeys(Path(os.path.normpath(path)) for pair in paths for path in pair)]

    def save(self) -> None:
        data = self.adapter.dump_json(self.contents)
        if self.file and (digest := hashlib.sha256(data).digest()) != self.saved:
            write_atomically(self.file, data)
            self.saved = digest


def _agree(marks: list[int], others: list[int]) -> bool:
    """Whether one episode is the other, or its beginning."""
    return bool(others) and all(a == b for a, b in zip(marks, others, strict=False))
