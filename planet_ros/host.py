"""What a launch asks of its machine, and shares with the other launches on it."""

import hashlib
import os
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from planet_ros.errors import PlanetError

UDP_FIX = "run `sudo sysctl net.core.rmem_max=4194304`"


def home_folder() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "planet"


def estop_file(topic: str) -> Path:
    """It exists while the e-stop on that topic is latched."""
    return home_folder() / ".estop" / quote(_in_domain(topic), safe="")


def claim_controller(namespace: str) -> socket.socket:
    """Reserve the controller's name until the result is closed, or this process dies.

    The name is that of an abstract socket, which carries nothing. As with DDS, those of another
    network namespace are separate.
    """
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0planet_ros/{hashlib.sha256(_in_domain(namespace).encode()).hexdigest()}")
    except OSError:
        claim.close()
        raise name_taken(namespace) from None
    return claim


def name_taken(namespace: str) -> PlanetError:
    return PlanetError(
        f"another {namespace}/controller is running; end that launch, or give this one its own "
        "namespace"
    )


def udp_buffer_limit() -> int:
    """Bytes. Most of a best-effort stream is lost if its messages are larger."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:  # as a container cannot read the sysctl
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**30)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2  # Linux doubles it


def _in_domain(name: str) -> str:
    return f"{os.environ.get('ROS_DOMAIN_ID') or 0}{name}"


def ask_for_priority(level: int) -> None:
    """Real-time priority, if the user may have it.

    Without it, a thread that wakes can wait milliseconds even behind the idle learner. Threads
    that this one starts do not inherit it.
    """
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(level))
