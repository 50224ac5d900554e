"""A dataset in LeRobot's v3.0 layout."""

import json

import av
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from drives import episodes_in
from planet_ros import Agent
from planet_ros.cli.main import main
from planet_ros.config import build
from planet_ros.config.files import read_settings
from support import TINY
from videos import number_of, numbered

CAMERA, EPISODES, LENGTH = "observation.images.top", 6, 7
PLACE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
JOINTS = {"dtype": "float32", "shape": [2], "names": ["pan.pos", "lift.pos"]}


def write_table(path, rows):
    path.parent.mkdir(parents=True)
    parquet.write_table(pa.Table.from_pylist(rows), path)


@pytest.fixture
def dataset(tmp_path):
    """Frame n shows n, and its action takes the arm to where frame n + 1 has it."""
    folder, first = tmp_path / "dataset", PLACE.format(chunk_index=0, file_index=0)
    path = np.random.default_rng(0).uniform(-1, 1, (EPISODES * LENGTH + 1, 2)).cumsum(0).tolist()
    reset = (
        0.7 * (np.arange(EPISODES * LENGTH) // LENGTH)[:, None]
    )  # moves the arm between episodes
    states, actions = path[:-1] + reset, path[1:] + reset
    rows = [
        {
            "observation.state": states[n].tolist(),
            "action": actions[n].tolist(),
            "next.reward": n,
            "episode_index": n // LENGTH,
        }
        for n in range(EPISODES * LENGTH)
    ]
    write_table(folder / f"data/{first}.parquet", rows)
    places = {f"{a}/{b}_index": 0 for a in ("data", f"videos/{CAMERA}") for b in ("chunk", "file")}
    episodes = [
        places | {"episode_index": n, f"videos/{CAMERA}/from_timestamp": n * LENGTH / 10}
        for n in range(EPISODES)
    ]
    write_table(folder / f"meta/episodes/{first}.parquet", episodes)
    (video := folder / f"videos/{CAMERA}/{first}.mp4").parent.mkdir(parents=True)
    with av.open(video, "w") as container:
        stream = container.add_stream("libx264", 10, {"g": "5"}, width=64, height=48)
        for picture in numbered(EPISODES * LENGTH):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    features = {CAMERA: {"dtype": "video", "shape": [48, 64, 3]}, "action": JOINTS}
    features |= {"observation.state": JOINTS, "next.reward": {"dtype": "float32", "shape": [1]}}
    info = {"codebase_version": "v3.0", "fps": 10, "features": features}
    info |= {
        "data_path": f"data/{PLACE}.parquet",
        "video_path": f"videos/{{video_key}}/{PLACE}.mp4",
    }
    (folder / "meta/info.json").write_text(json.dumps(info))
    return folder, states


def test_a_dataset_is_drafted_paired_and_trained_on(dataset, tmp_path):
    (folder, path), draft = dataset, tmp_path / "robot.yaml"
    assert main(["inspect", str(folder), f"--draft={draft}"]) == 0
    config = build(read_settings(str(draft)))
    assert (config.command.mode, config.command.fields) == ("position", ("pan.pos", "lift.pos"))
    episodes, _ = episodes_in(folder, config)
    assert len(episodes) == EPISODES
    for episode in episodes:
        shown = np.array(list(map(number_of, episode.frames)))
        assert episode.steps >= LENGTH - 2
        np.testing.assert_allclose(episode.motions[1:], 10 * np.diff(path[shown], axis=0))
        np.testing.assert_allclose(episode.readings, path[shown])
        assert episode.rewards[1:].tolist() == shown[:-1].tolist()
    options = [f"--set={key}={value}" for key, value in (TINY | {"gate.error_ratio": 99}).items()]
    assert (
        main(["train", str(draft), f"--bags={folder}", f"--run-dir={tmp_path}/run", *options]) == 0
    )
    agent = Agent.load(tmp_path / "run/model.safetensors")
    assert agent.act(np.zeros((48, 64, 3), np.uint8), state=[0, 0]).shape == (2,)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"codebase_version": "v2.1"}, "convert it to v3.0"),
        ({"data_path": "../other.parquet"}, "outside its own folder"),
        ({"video_path": "absent.mp4"}, "damaged or incomplete"),
    ],
)
def test_a_dataset_that_cannot_be_read_says_why(dataset, capsys, change, words):
    info = dataset[0] / "meta/info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | change))
    main(["inspect", str(dataset[0])])
    assert words in capsys.readouterr().err
