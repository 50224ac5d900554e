"""One process of a launch. Standard library only: `ros2 launch` may run on another Python."""

import signal
from typing import NamedTuple


class Process(NamedTuple):
    role: str
    namespace: str
    ros_arguments: list[str]  # what follows --ros-args
    environment: dict[str, str]
    restart: bool  # if a signal kills it
    expendable: bool  # the run goes on if it fails; any other end is the end of the run

    def restarts_after(self, status: int) -> bool:
        return self.restart and status < 0

    def explain(self, status: int) -> str:
        if status < 0:
            return f"the {self.role} was killed by {signal.Signals(-status).name}"
        return f"the {self.role} ended with status {status}"
