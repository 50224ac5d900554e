import os

import pytest
import torch

from planet_ros.middleware import NEW_PROFILE, OLD_PROFILE, TRANSPORTS
from support import tiny_config, untrained_weights

# Also when pytest is run by hand: no test may reach a robot.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = "77"
os.environ["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"  # as Zenoh ignores that range
for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", TRANSPORTS, OLD_PROFILE, NEW_PROFILE):
    os.environ.pop(name, None)
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _repeatable(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))


@pytest.fixture
def config():
    return tiny_config()


@pytest.fixture
def weights(config):
    return untrained_weights(config)
