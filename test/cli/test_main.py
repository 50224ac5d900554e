import json
import os
import subprocess
import sys

import pytest

from planet_ros.cli.main import main
from planet_ros.config.presets import PRESETS
from planet_ros.learning import benchmark
from planet_ros.store.model_file import ModelFile
from support import SHIPPED, TINY, random_bags

SMALL = [f"--set={key}={value}" for key, value in (TINY | {"sim.steps": 80}).items()]


def planet(*arguments, **environment):
    command = [sys.executable, "-m", "planet_ros", *map(str, arguments)]
    environment.setdefault("PYOPENGL_PLATFORM", "")  # dm_control has set it in this process
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["eval", "absent.safetensors"], {}, "No such file"),
        (["run", "--model", __file__], {}, "truncated or not safetensors"),
        (["run", "walker-walk", "--model", SHIPPED], {}, "made for sim.task = 'cartpole-swingup'"),
        (["run", "--set", "planner.horizn=3"], {}, "did you mean 'planner.horizon'"),
        (["run", "absent.yaml"], {}, "no config file"),
        (["run", "cartpole-swing"], {}, "unknown task"),
        (["run"], {"MUJOCO_GL": "off"}, "no OpenGL"),
        (["run"], {"MUJOCO_GL": "egl", "__EGL_VENDOR_LIBRARY_FILENAMES": "/none"}, "no OpenGL"),
        (["inspect", "absent"], {}, "does not exist"),
    ],
)
def test_bad_input_gets_one_line_with_a_cause_and_a_fix(arguments, environment, words):
    result = planet(*arguments, **environment)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert words in line
    assert "; " in line


def test_train_resume_train_from_its_bags_and_eval(tmp_path, capsys):
    def train(folder, *more):
        assert (
            main(["train", "cartpole-swingup", f"--run-dir={tmp_path / folder}", *SMALL, *more])
            == 0
        )
        return ModelFile.read(tmp_path / folder / "learner" / "checkpoint.safetensors").extra

    assert train("a", "--episodes=5")["updates"] == 4
    assert train("a", "--episodes=7")["updates"] == 12
    assert len(list((tmp_path / "a" / "bags").iterdir())) == 7
    offline = train("b", "--bags", str(tmp_path / "a" / "bags"))
    assert (offline["episodes"], offline["updates"]) == (7, 12)

    capsys.readouterr()
    for _ in range(2):
        assert (
            main(["eval", str(tmp_path / "b" / "model.safetensors"), "--episodes=3", "--json"]) == 0
        )
    assert main(["inspect", str(tmp_path / "a" / "bags"), "--json"]) == 0
    first, again, topics = map(json.loads, capsys.readouterr().out.splitlines())
    assert first == again
    assert len(set(first["returns"])) == 3
    assert topics["topics"]["/planet_sim/reward"] == {"type": "std_msgs/msg/Float64", "count": 70}


def test_help_and_inspect_do_not_import_torch(config, tmp_path):
    (bag,) = random_bags(config, tmp_path, [0])
    for arguments in (["--help"], ["inspect", bag]):
        result = planet(*arguments, PYTHONPROFILEIMPORTTIME="1")
        modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
        assert (result.returncode, "argparse" in modules, "torch" in modules) == (0, True, False)


def test_bench_reports_every_figure(monkeypatch, capsys):
    small = {key: value for key, value in TINY.items() if "overshoot" not in key}
    monkeypatch.setitem(PRESETS, "paper", PRESETS["paper"] | small)
    timer = benchmark.milliseconds
    monkeypatch.setattr(benchmark, "milliseconds", lambda work, seconds=0: timer(work, 0))
    assert main(["bench"]) == 0
    lines = capsys.readouterr().out.splitlines()
    rows = [line.split() for line in lines[1:5]]
    assert [row[1] for row in rows] == ["plan", "plan", "update", "update"]
    assert all(float(figure) > 0 for row in rows for figure in row[3:7])
    assert lines[-1].startswith("Highest control rate: ")
