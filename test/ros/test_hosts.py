import subprocess
import sys
from pathlib import Path

from rig import needs_namespaces


@needs_namespaces
def test_two_hosts(tmp_path):
    """In a new process, as Fast DDS names its host after the first interfaces that it sees."""
    script = 'ip link set lo up && exec "$0" -m pytest "$@"'
    arguments = [sys.executable, Path(__file__).with_name("two_hosts.py"), f"--basetemp={tmp_path}"]
    assert subprocess.run(["unshare", "--net", "sh", "-c", script, *arguments]).returncode == 0
