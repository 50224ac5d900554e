"""Decoded bags on disk. They last between starts, and can be deleted at any time."""

import hashlib
import json
import os
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planet_ros.bags.find import Bag
from planet_ros.config import Config, flatten
from planet_ros.dataset import rewards
from planet_ros.dataset.bag_contents import BagContents
from planet_ros.dataset.pairing import Row, label, link
from planet_ros.dataset.series import Spool
from planet_ros.files import write_atomically
from planet_ros.robot.frames import Framing, aspect_of
from planet_ros.robot.observation import Observation

RULES = 2  # raise it when the same bag and settings would give other rows
PAIRING_SETTINGS = (
    "rate",
    "camera.",
    "extra_cameras.",
    "state.",
    "command.",
    "extra_commands.",
    "control.budget",
    "model.frame_size",
)


@dataclass
class DecodedBag:
    """A bag's rows, in two files: the frames, and a line of JSON followed by all else."""

    frames_file: Path
    rows_file: Path
    dtype: np.dtype[Any]
    header: dict[str, Any]
    offset: int  # of the first row

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return tuple(self.header["shape"])

    @property
    def framing(self) -> Framing:
        return Framing.unpack(self.header["framing"])

    @property
    def size(self) -> int:
        """In bytes."""
        return int(self.header["rows"] * (np.prod(self.frame_shape) + self.dtype.itemsize))

    @property
    def dropped(self) -> Counter[str]:
        return Counter(self.header["unpaired"]) + Counter(self.header["unlabelled"])

    def rows(self, first: int = 0, count: int | None = None) -> NDArray[Any]:
        count = self.header["rows"] if count is None else count
        start = self.offset + first * self.dtype.itemsize
        return _read(self.rows_file, start, np.empty(count, self.dtype))

    def frames(self, first: int, count: int) -> NDArray[np.uint8]:
        frames = np.empty((count, *self.frame_shape), np.uint8)
        return _read(self.frames_file, first * frames[:1].nbytes, frames)


class Episode(NamedTuple):
    """An unbroken stretch of steps. Row 0 has no known motion or reward, and holds zeros."""

    frames: NDArray[np.uint8]  # (time, cameras x height, width, 3)
    readings: NDArray[np.float64]  # (time, state)
    motions: NDArray[np.float64]  # (time, command), in the robot's units
    rewards: NDArray[np.float64]  # (time,)
    number: int
    end: int  # stamp of its last step, in microseconds

    @property
    def steps(self) -> int:
        return len(self.frames) - 1

    @classmethod
    def read(cls, bag: DecodedBag, first: int, length: int) -> "Episode":
        rows = bag.rows(first, length)
        rows["motion"][0] = rows["reward"][0] = 0
        columns = (rows[name] for name in ("readings", "motion", "reward"))
        readings, motions, labels = columns
        ends = int(rows["episode"][0]), int(rows["stamp"][-1])
        return cls(bag.frames(first, length), readings, motions, labels, *ends)


class Cache:
    """Loads the reward's code once, so that every bag of a run is labelled alike.

    A `config` with no frame yet takes that of the first bag that has one.
    """

    def __init__(self, config: Config, root: Path) -> None:
        self.config, self.root = config, root
        self.function = rewards.load_function(config.reward)
        self.generation_file = root / "generation"  # of the labels, beyond what the source shows
        generation = self.generation_file.read_bytes() if self.generation_file.exists() else b""
        self.reward_source = rewards.fingerprint(config.reward)
        self.reward_key = self.reward_source + generation.hex()
        settings = {k: v for k, v in flatten(config).items() if k.startswith(PAIRING_SETTINGS)}
        freshness = config.freshness if config.extra_cameras or config.state else 0
        holds = [each.hold_stated for each in config.commands]
        facts = [RULES, settings, freshness, config.namespace, holds]
        self.folder = root / hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]
        self.dtype = np.dtype(
            [
                *((name, "<i8") for name in ("episode", "index", "stamp", "camera_stamp")),
                *((name, "<f8") for name in ("time", "reward")),
                ("motion", "<f8", (config.action_size,)),
                ("readings", "<f8", (config.state_size,)),
                *((name, bool) for name in ("linked", "externally_driven")),
            ],
            align=True,
        )

    def labelled(self, digest: str) -> DecodedBag | None:
        """The bag, if it is here with the rewards of today's source."""
        decoded = self._open(digest)
        return decoded if decoded and decoded.header["reward"] == self.reward_key else None

    def load(self, bag: Bag, digest: str, relabel: bool = False) -> DecodedBag:
        """Images are decoded once. Rewards are worked out again if their source has changed."""
        decoded = (not relabel and self.labelled(digest)) or self._read(bag, digest)
        if decoded.header["episodes"]:
            self.config = self.config.framed(*decoded.header["fits"][-1])
        return decoded

    def _read(self, bag: Bag, digest: str) -> DecodedBag:
        decoded = self._open(digest)
        self.folder.mkdir(parents=True, exist_ok=True)
        with closing(Spool(self.folder)) as spool:
            contents = BagContents(bag, self.config, spool, decode=not decoded)
            if decoded:
                header, rows = decoded.header, decoded.rows()
            else:
                header, rows = self._decode(contents, digest)
            try:
                dropped: Counter[str] = Counter()
                reward = contents.reward(self.function)
                rows["reward"] = label(
                    self._as_rows(digest, header["shape"], rows), reward, dropped
                )
                header |= {"reward": self.reward_key, "unlabelled": dropped}
                line = json.dumps(header).encode() + b"\n"
                write_atomically(self.folder / f"{digest}.rows", line + rows.tobytes())
            finally:
                if not self._open(digest):
                    (self.folder / f"{digest}.frames").unlink(missing_ok=True)
        return self._describe(digest, line)

    def forget_labels(self) -> None:
        write_atomically(self.generation_file, generation := os.urandom(8))
        self.reward_key = self.reward_source + generation.hex()

    def keep_only(self, digests: Collection[str]) -> None:
        """Delete the other bags, and all that was decoded for other settings."""
        for folder in self.root.glob("[0-9a-f]" * len(self.folder.name)):
            if folder != self.folder:
                shutil.rmtree(folder)
        for name in os.listdir(self.folder) if self.folder.exists() else ():
            if name.partition(".")[0] not in digests:
                (self.folder / name).unlink()

    def _open(self, digest: str) -> DecodedBag | None:
        """None unless it is whole."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            with (self.folder / f"{digest}.rows").open("rb") as file:
                bag = self._describe(digest, file.readline())
            sizes = (path.stat().st_size for path in (bag.frames_file, bag.rows_file))
            if sum(sizes) == bag.size + bag.offset and self._frame() in bag.header["fits"]:
                return bag
        return None

    def _frame(self, config: Config | None = None) -> list[float]:
        """The settings that the first bag may fill in, so that they cannot name the folder."""
        model = (config or self.config).model
        return [model.frame_aspect, model.whole_picture]

    def _describe(self, digest: str, line: bytes) -> DecodedBag:
        files = self.folder / f"{digest}.frames", self.folder / f"{digest}.rows"
        return DecodedBag(*files, self.dtype, json.loads(line), len(line))

    def _decode(self, contents: BagContents, digest: str) -> tuple[dict[str, Any], NDArray[Any]]:
        dropped: Counter[str] = Counter()
        marks: dict[int, _Marks] = {}
        table, source = bytearray(), contents.rows()
        seen = Observation(np.empty(self.config.frame_shape, np.uint8))
        (self.folder / f"{digest}.rows").unlink(missing_ok=True)
        with (self.folder / f"{digest}.frames").open("wb") as file:
            for row, linked in link(source, self.config, dropped):
                assert isinstance(row.seen, Observation)
                file.write(frame := (seen := row.seen).frame.tobytes())
                motion = row.motion if linked else 0
                head = (row.episode, row.index, row.stamp, row.camera_stamp, row.time, 0)
                values = (*head, motion, row.seen.readings, linked, row.externally_driven)
                record = np.zeros(1, self.dtype)
                record[0] = values
                table += record.tobytes()
                content = np.array([row.stamp, *row.last_command], "<f8").tobytes()
                marks.setdefault(row.episode, _Marks()).add(frame + content, linked)
            file.flush()
            os.fsync(file.fileno())
        header = {"rows": len(table) // self.dtype.itemsize, "unpaired": dropped}
        header |= {"shape": seen.frame.shape, "framing": seen.framing.pack()}
        aspect = aspect_of(seen.frame, len(self.config.cameras))
        header["fits"] = [
            self._frame(),
            self._frame(self.config.framed(aspect, seen.framing.whole)),
        ]
        header["episodes"] = [[n, each.marks] for n, each in marks.items() if each.has_steps]
        return header, np.frombuffer(table, self.dtype)

    def _as_rows(
        self, digest: str, shape: list[int], rows: NDArray[Any]
    ) -> Iterator[tuple[Row, bool]]:
        with (self.folder / f"{digest}.frames").open("rb") as file:
            for record in rows:
                episode, index, stamp, camera, time, _, motion, _, linked, external = record.item()
                frame = np.empty(shape, np.uint8)
                if self.function:  # as nothing else looks at it
                    file.readinto(frame.data)
                seen = Observation(frame)
                yield Row(episode, index, time, stamp, seen, motion, external, camera), linked


class _Marks:
    """Checksums of an episode's first 1, 2, 4, ... rows. A bag cut short has the first few.

    They cover nothing that a setting could change. The last row is in none, as a bag that ends
    early may end on another frame.
    """

    def __init__(self) -> None:
        self.marks: list[int] = []
        self.count = self.checksum = 0
        self.has_steps = False

    def add(self, content: bytes, linked: bool) -> None:
        if self.count.bit_count() == 1:
            self.marks.append(self.checksum)
        self.count, self.checksum = self.count + 1, zlib.crc32(content, self.checksum)
        self.has_steps |= linked


def stretches(rewards: NDArray[np.float64]) -> NDArray[np.int64]:
    """The first row and the length of each unbroken run of steps. A row that is no step is NaN."""
    edges = np.flatnonzero(np.diff(~np.isnan(rewards), prepend=False, append=False))
    return np.stack([edges[::2] - 1, edges[1::2] - edges[::2] + 1], 1)


def read_episodes(bag: Bag, config: Config) -> tuple[list[Episode], Counter[str]]:
    """All episodes of a short bag, and the steps dropped for each cause."""
    with tempfile.TemporaryDirectory() as folder:
        decoded = Cache(config, Path(folder)).load(bag, "bag")
        spans = stretches(decoded.rows()["reward"])
        return [Episode.read(decoded, *span) for span in spans], decoded.dropped


def _read(path: Path, offset: int, array: NDArray[Any]) -> NDArray[Any]:
    with path.open("rb", buffering=0) as file:
        if (
            array.nbytes
            and os.preadv(file.fileno(), [array.view(np.uint8).data], offset) < array.nbytes
        ):
            raise FileNotFoundError(f"{path} was cut short")
    return array
