import pytest

from rig import Launch, Probe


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
        arguments += tuple(f"--set={key}={value}" for key, value in (settings or {}).items())
        log = tmp_path / f"launch{len(launches)}.log"
        launches.append(Launch.planet_run([*arguments, "--run-dir", tmp_path / "run"], log))
        return launches[-1]

    return start
