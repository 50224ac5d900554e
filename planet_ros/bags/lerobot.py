"""A LeRobot dataset (format v3.0) as the messages that a robot would have sent.

Each feature is a topic: `observation.images.top` is `/observation/images/top`. Vectors are
JointStates, `next.reward` is on `/reward`, and `next.success` on `/success`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from planet_ros.bags.messages import JOINT_STATE, Message, build_header, build_image, build_message
from planet_ros.bags.storage import Select
from planet_ros.config.interfaces import COMPRESSED, COUNT, EPISODE, FLOAT, IMAGE
from planet_ros.config.schema import Control
from planet_ros.errors import PlanetError

INFO = "meta/info.json"
EPISODE_GAP = 10**10  # nanoseconds between episodes
OUTCOMES = {"next.reward": ("/reward", FLOAT), "next.success": ("/success", "std_msgs/msg/Bool")}


def dataset_files(folder: Path) -> list[Path]:
    """The description first."""
    parts = ("meta/episodes/*/*.parquet", "data/*/*.parquet", "videos/*/*/*.mp4")
    return [folder / INFO, *(path for part in parts for path in sorted(folder.glob(part)))]


def read_dataset(folder: Path, select: Select) -> Iterator[Message]:
    info = json.loads((folder / INFO).read_bytes())
    if not (version := str(info.get("codebase_version"))).startswith("v3."):
        raise PlanetError(
            f"it is a LeRobot dataset of format {version}; convert it to v3.0 with lerobot"
        )
    try:
        from pyarrow import parquet
    except ImportError:
        raise PlanetError("a LeRobot dataset needs pyarrow; run `pip install pyarrow`") from None
    features = {key: each for key, each in info["features"].items() if _topic(key, each)}
    wanted = {key: each for key, each in features.items() if select(*_topic(key, each))}
    marks = select(f"/{EPISODE}", COUNT)
    columns = [key for key, each in wanted.items() if each["dtype"] != "video"]
    period = round(1e9 / info["fps"])
    # An action answers its own frame, so it follows that as the controller's command would.
    delay = min(round(1e9 * Control().budget) + 1000, period * 9 // 10)
    table: Any = None
    loaded, time = None, 10**18
    for listing in sorted(folder.glob("meta/episodes/*/*.parquet")):
        for episode in parquet.read_table(listing).to_pylist():
            number = episode["episode_index"]
            if loaded != (path := _file(folder, info["data_path"], episode, "data")):
                table, loaded = parquet.read_table(path, columns=[*columns, "episode_index"]), path
            rows = table.filter(np.asarray(table["episode_index"]) == number).to_pylist()
            began = time + EPISODE_GAP
            if marks:
                yield Message.of(f"/{EPISODE}", began - 1, build_message(COUNT, number))
            with ExitStack() as videos:
                clips = {
                    key: videos.enter_context(closing(_clip(folder, info, episode, key)))
                    for key in wanted.keys() - columns
                }
                for index, row in enumerate(rows):
                    row |= {key: next(clip) for key, clip in clips.items()}
                    time = began + index * period
                    messages = [
                        _message(key, wanted[key], row.pop(key), time, delay) for key in wanted
                    ]
                    yield from sorted(messages, key=lambda message: message.received)


def _topic(key: str, feature: dict[str, Any]) -> Any:
    """With its type. Empty for bookkeeping, such as indices."""
    topic = "/" + re.sub(r"(^|/)(?=\d)", r"\1_", re.sub(r"[^\w/]", "_", key.replace(".", "/")))
    if feature["dtype"] in ("video", "image"):
        return topic, IMAGE if feature["dtype"] == "video" else COMPRESSED
    vector = key.startswith(("action", "observation")) and len(feature["shape"]) == 1
    return (
        (topic, JOINT_STATE) if vector and feature["dtype"] != "string" else OUTCOMES.get(key, ())
    )


def _file(folder: Path, pattern: str, episode: dict[str, Any], prefix: str, key: str = "") -> Path:
    places = {name: episode[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
    path = folder / pattern.format(video_key=key, **places)
    if ".." in path.parts[len(folder.parts) :] or not path.is_relative_to(folder):
        raise PlanetError(f"it names {path}, outside its own folder")
    return path


def _clip(folder: Path, info: dict[str, Any], episode: dict[str, Any], key: str) -> Any:
    """One episode's pictures, from a file that may hold many."""
    import av

    path = _file(folder, info["video_path"], episode, f"videos/{key}", key)
    start = episode[f"videos/{key}/from_timestamp"] - 0.5 / info["fps"]
    with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
        container.seek(max(0, round(start * av.time_base)))
        for frame in container.decode(video=0):
            if frame.time >= start:
                yield frame.to_ndarray(format="rgb24")
    raise PlanetError(f"{path.name} of {key} ends within episode {episode['episode_index']}")


def _message(key: str, feature: dict[str, Any], value: Any, time: int, delay: int) -> Message:
    (topic, kind), header = _topic(key, feature), build_header(time // 1000)
    if kind == IMAGE:
        return Message.of(topic, time, build_image(value, time // 1000))
    if kind == COMPRESSED:
        data = np.frombuffer(value["bytes"], np.uint8)
        return Message.of(topic, time, build_message(kind, header, "png", data))
    values = np.array(value, float).ravel()
    if kind != JOINT_STATE:  # the outcome of this frame's action
        outcome = float(values[0]) if kind == FLOAT else bool(values[0])
        return Message.of(topic, time + delay, build_message(kind, outcome))
    names = feature.get("names") or []
    names = (
        [name for each in names.values() for name in np.ravel(each)]
        if isinstance(names, dict)
        else names
    )
    names = (
        list(map(str, names))
        if len(names) == len(values)
        else [f"value{n}" for n in range(len(values))]
    )
    # Nothing says whether an action is a position, so it is there for either mode to read.
    acts, none = key.startswith("action"), np.zeros(0)
    state = build_message(kind, header, names, values, values if acts else none, none)
    return Message.of(topic, time + delay if acts else time, state)
