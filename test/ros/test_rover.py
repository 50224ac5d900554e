"""The commands of docs/your-robot.md, at small scale."""

import re
import shlex
import subprocess
import sys
from contextlib import closing

import pytest

from planet_ros.cli.main import main
from planet_ros.files import share_folder
from planet_sim.rover import NAMESPACE
from planet_sim.rover.world import Rover
from rig import Launch, options, until
from support import TINY

SMALLER = {
    "rover --record": ["--minutes=4"],
    "train": [*options(TINY), "--set=training.updates=100", "--updates=400"],
    "run": ["--set=safety.watchdog=2"],
}


def test_from_recording_to_driving(tmp_path, monkeypatch, launches, probe, capsys):
    monkeypatch.chdir(tmp_path)
    page = (share_folder() / "docs" / "your-robot.md").read_text()
    for line in re.findall(r"^planet (.*)", page, re.MULTILINE):
        words = shlex.split(line, comments=True)
        words += next((more for start, more in SMALLER.items() if line.startswith(start)), [])
        if words == ["rover"] or words[0] == "run":
            command = [sys.executable, "-m", "planet_ros", *words]
            launches.append(Launch(command, tmp_path / f"{words[0]}.log"))
        elif words[0] == "activate":  # which is refused until the nodes have found each other
            command = [sys.executable, "-m", "planet_ros", *words]
            until(lambda command=command: not subprocess.run(command, check=False).returncode)
        else:
            assert main(words) == 0
    output = capsys.readouterr().out
    assert "Usable steps at 5 Hz: 1176" in output
    assert "Verdict: worth a try." in output

    rover, nodes = launches
    said = probe.figures(f"{NAMESPACE}/controller")
    until(lambda: int(said.get("ticks", 0)) > 12)
    assert (nodes.interrupt(), rover.interrupt()) == (0, 0)
    assert main(["inspect", "runs/rover/bags", "--config=rover"]) == 0
    assert int(re.search(r"5 Hz: (\d+)", capsys.readouterr().out)[1]) >= 5


def test_the_rover_obeys_until_its_time_out_and_sometimes_starts_facing_away():
    with closing(Rover()) as rover:
        red = []
        for episode in range(6):
            rover.reset(0, episode)
            picture = rover.render().astype(int)
            red.append(bool((picture[..., 2] > picture[..., 1] + 100).any()))
        assert (picture.shape, red) == ((240, 320, 3), [True, True, False] * 2)
        rover.drive(0.3, 1.0)
        for expected in ((0.3, 1.0), (0, 0)):
            for _ in range(10):
                rover.advance()
            assert rover.twist == pytest.approx(expected, abs=0.06)
