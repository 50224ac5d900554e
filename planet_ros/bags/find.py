"""Finding bags, telling them apart, and reading them whole."""

import hashlib
import os
import re
import time
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from planet_ros.bags.lerobot import INFO, dataset_files, read_dataset
from planet_ros.bags.messages import Message
from planet_ros.bags.storage import SUFFIXES, Select, read_file
from planet_ros.errors import PlanetError, one_line

METADATA = "metadata.yaml"
SAMPLES, SAMPLE_BYTES = 128, 2**16
STILL_SECONDS = 60  # a bag with no metadata is closed once it has not changed for this long


class Bag:
    """A rosbag2 folder, or one bare storage file. Reading never changes it."""

    def __init__(self, path: Path, files: list[Path]) -> None:
        self.path = path
        self.files = files
        self.problems: list[str] = []  # damage met by the last read

    @cached_property
    def digest(self) -> str:
        """Names the content, so that a moved or copied bag is still the same bag.

        A large file is sampled. Recordings are full of times, so two differ nearly everywhere.
        """
        total = hashlib.sha256()
        for path in self.files:
            with path.open("rb") as file:
                size = path.stat().st_size
                total.update(size.to_bytes(8))
                for start in range(0, size, max(SAMPLE_BYTES, size // SAMPLES)):
                    total.update(os.pread(file.fileno(), SAMPLE_BYTES, start))
        return total.hexdigest()[:32]

    @property
    def signature(self) -> str:
        """Changes when the files do, and costs no read."""
        facts = [
            (str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in self.files
        ]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]

    @property
    def closed(self) -> bool:
        changed = max(path.stat().st_mtime for path in self.files)
        return self.complete or time.time() - changed > STILL_SECONDS

    @property
    def complete(self) -> bool:
        """It has metadata, and every file that this names: a copy may still be under way."""
        names = self.metadata.get("relative_file_paths")
        return isinstance(names, list) and len(names) <= len(self.files)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """What the bag declares. The storage files are the truth, so this may be empty."""
        try:
            tree = yaml.load((self.path / METADATA).read_bytes(), yaml.CSafeLoader)
            return dict(tree["rosbag2_bagfile_information"])
        except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
            return {}

    def read(self, select: Select) -> Iterator[Message]:
        """The selected messages. A damaged file gives what precedes the damage."""
        self.problems = []
        counts: Counter[str] = Counter()
        for path in self.files:
            count = 0
            try:
                for message in read_file(path, select):
                    count += 1
                    counts[message.topic] += 1
                    yield message
            except Exception as error:  # each format's library has its own ways to fail
                self.problems.append(
                    f"{path.name} is damaged or cut short after {count} messages "
                    f"({one_line(error)})"
                )
        with suppress(KeyError, TypeError):
            for entry in self.metadata["topics_with_message_count"]:
                topic, kind = (entry["topic_metadata"][key] for key in ("name", "type"))
                if select(topic, kind) and counts[topic] < entry["message_count"]:
                    self.problems.append(
                        f"{self.path.name} declares {entry['message_count']} messages on {topic}, "
                        f"and holds {counts[topic]}"
                    )


class LeRobotBag(Bag):
    """A LeRobot dataset, which reads as one long bag."""

    complete = True

    def read(self, select: Select) -> Iterator[Message]:
        self.problems = []
        try:
            yield from read_dataset(self.path, select)
        except PlanetError as error:
            self.problems.append(f"{self.path.name} cannot be read: {error}")
        except Exception as error:  # each format's library has its own ways to fail
            self.problems.append(f"{self.path.name} is damaged or incomplete ({one_line(error)})")


def find_bags(path: Path, skip: Container[str] = (), deep: bool = True) -> list[Bag]:
    """The bags at or under a path, in natural order. Hidden names are still being written."""
    if path.is_file():
        return [Bag(path, [path])] if path.name.endswith(SUFFIXES) else []
    names = os.listdir(path) if path.is_dir() else []
    if "meta" in names and (path / INFO).is_file():
        return [LeRobotBag(path, dataset_files(path))]
    entries = {path / name for name in names if name[0] != "." and name not in skip}
    bags = []
    recordings: dict[str, list[Path]] = {}
    for entry in sorted(entries, key=_natural):
        if entry.is_dir() or entry.suffix == ".bag":
            bags += find_bags(entry) if deep or entry.is_file() else []
        elif entry.name.endswith(SUFFIXES) and entry.with_suffix("") not in entries:
            # Splits of one recording differ only in their last number.
            name = re.sub(r"_\d+(\.\w+)(\.zstd)?$", r"\1", entry.name)
            recordings.setdefault("" if path / METADATA in entries else name, []).append(entry)
    for files in recordings.values():
        bags.append(Bag(path if len(recordings) == 1 else files[0], files))
    return bags


class BagWatcher:
    """Hands out each bag in a folder once it is closed, and again only if its files change."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.settled: set[str] = set()  # folders with metadata, which need no second look
        self.seen: set[str] = set()

    def closed_bags(self) -> list[Bag]:
        found = []
        for bag in find_bags(self.folder, self.settled):
            with suppress(FileNotFoundError):  # its recorder is compressing or moving it
                if bag.closed and bag.signature not in self.seen:
                    self.seen.add(bag.signature)
                    found.append(bag)
                if bag.path.parent == self.folder and bag.complete:
                    self.settled.add(bag.path.name)
        return found


def require_bags(path: str | Path) -> list[Bag]:
    path = Path(os.path.abspath(os.path.expanduser(path)))
    if not (bags := find_bags(path)):
        cause = (
            "holds no .mcap, .db3 or .bag file, nor a LeRobot dataset"
            if path.exists()
            else "does not exist"
        )
        raise PlanetError(f"{path} {cause}; give a bag, or a folder of bags")
    return bags


def _natural(path: Path) -> list[Any]:
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]
