import json

import pytest

from planet_ros.config import build
from rig import Launch, Probe, options, until
from robots import BASE, Base
from support import TINY, untrained_weights


@pytest.fixture
def probe():
    probe = Probe()
    yield probe
    probe.close()


@pytest.fixture
def launches():
    started = []
    yield started
    for launch in started:
        launch.kill()


@pytest.fixture
def run(tmp_path, launches):
    def start(*arguments, settings=None):
        arguments += tuple(options(settings or {}))
        log = tmp_path / f"launch{len(launches)}.log"
        launches.append(Launch.planet_run([*arguments, "--run-dir", tmp_path / "run"], log))
        return launches[-1]

    return start


@pytest.fixture
def description():
    return BASE


@pytest.fixture
def config(description):
    return build(TINY | description)


@pytest.fixture
def robot(probe):
    return Base(probe)


@pytest.fixture
def start(tmp_path, launches, probe, description, config):
    """Starts the nodes beside a robot that is not the bridge, with an untrained model."""
    (model := tmp_path / "start.safetensors").write_bytes(untrained_weights(config).to_bytes())
    (path := tmp_path / "robot.yaml").write_text(
        json.dumps(description | {"run.model": str(model)})
    )

    nodes = probe.node.get_node_names_and_namespaces

    def launch(settings=None, *switches, activate=True):
        settings = settings or {}
        folder = tmp_path / f"run{settings.get('run.namespace', '')}"
        arguments = [path, *(switches or ["--no-learn"]), "--run-dir", folder]
        arguments += options(settings)
        launches.append(Launch.planet_run(arguments, tmp_path / f"launch{len(launches)}.log"))
        launches[-1].wait_for("inactive")
        if activate:
            until(lambda: "--no-record" in switches or ("recorder", "/") in nodes())
            probe.activate()
        return launches[-1]

    return launch
