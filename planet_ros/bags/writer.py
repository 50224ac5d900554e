"""Writes one rosbag2 MCAP bag. It has a hidden name until it is closed."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import yaml
from mcap.writer import Writer

from planet_ros.bags.find import METADATA, find_bags
from planet_ros.bags.messages import Message, typestore
from planet_ros.files import write_atomically
from planet_ros.store.run_folder import unique_time

ROBOT_KEY = "planet_ros.robot"


class BagWriter:
    """Uses `mcap` directly, because `rosbags` cannot flush and would lose seconds in a crash."""

    def __init__(self, folder: Path, robot: dict[str, object], name: str = "") -> None:
        """`robot` says what the frames and commands mean, so no other robot learns from them."""
        self.path = folder / (name or unique_time())
        self.open_path = folder / f".{self.path.name}.open"
        self.open_path.mkdir(parents=True)
        self.robot = robot
        self.file = (self.open_path / f"{self.path.name}_0.mcap").open("wb")
        self.writer = Writer(self.file)
        self.writer.start(profile="ros2", library="planet_ros")
        self.channels: dict[tuple[str, str], int] = {}
        self.counts: Counter[tuple[str, str]] = Counter()
        self.first, self.last = 2**63 - 1, 0

    def write(self, message: Message) -> None:
        key = (message.topic, message.type)
        if key not in self.channels:
            schema = self.writer.register_schema(message.type, *_schema(message))
            self.channels[key] = self.writer.register_channel(
                message.topic, "cdr", schema, {"offered_qos_profiles": ""}
            )
        self.writer.add_message(self.channels[key], message.received, message.data, message.sent)
        self.counts[key] += 1
        self.first, self.last = min(self.first, message.received), max(self.last, message.received)

    def flush(self) -> None:
        """Make what was written survive the end of this process."""
        self.writer.flush()

    def close(self) -> Path:
        metadata = self._metadata()
        self.writer.add_metadata("rosbag2", {"serialized_metadata": _dump(metadata)})
        self.writer.finish()
        self.file.flush()
        os.fsync(self.file.fileno())
        self.file.close()
        text = _dump({"rosbag2_bagfile_information": metadata})
        write_atomically(self.open_path / METADATA, text.encode())
        return self.open_path.rename(self.path)

    def _metadata(self) -> dict[str, object]:
        name = Path(self.file.name).name

        def span() -> dict[str, object]:
            return {
                "starting_time": {"nanoseconds_since_epoch": self.first},
                "duration": {"nanoseconds": max(0, self.last - self.first)},
                "message_count": self.counts.total(),
            }

        topics = [
            {
                "message_count": count,
                "topic_metadata": {
                    "name": topic,
                    "type": kind,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": "",
                    "type_description_hash": "",
                },
            }
            for (topic, kind), count in self.counts.items()
        ]
        return span() | {
            "version": 8,
            "storage_identifier": "mcap",
            "relative_file_paths": [name],
            "files": [span() | {"path": name}],
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "custom_data": {ROBOT_KEY: json.dumps(self.robot)},
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }


def _dump(tree: dict[str, object]) -> str:
    return yaml.dump(tree, Dumper=yaml.CSafeDumper)


def _schema(message: Message) -> tuple[str, bytes]:
    if message.type in typestore().types:
        return "ros2msg", typestore().generate_msgdef(message.type, ros_version=2)[0].encode()
    # The second is how rosbag2 writes a type whose definition it cannot find.
    return "ros2msg" if message.definition else "unknown", message.definition


def recover(folder: Path, robot: dict[str, object]) -> list[Path]:
    """Close the bags that a crash left open, keeping every intact chunk."""
    # A crash during recovery leaves both the original and a part of its copy.
    for copy in folder.glob(".*-recovered.open"):
        shutil.rmtree(copy)
    recovered = []
    for leftover in sorted(folder.glob(".*.open")):
        name = f"{leftover.stem[1:]}-recovered"
        if not (folder / name).exists():
            size = sum(file.stat().st_size for file in leftover.iterdir())
            if shutil.disk_usage(folder).free < 1.2 * size + 2**20:
                continue  # until a start that has room for the copy
            writer = None
            for bag in find_bags(leftover):
                for message in bag.read(lambda *_: True):
                    writer = writer or BagWriter(folder, robot, name)
                    writer.write(message)
            if writer:
                recovered.append(writer.close())
        shutil.rmtree(leftover)
    return recovered
