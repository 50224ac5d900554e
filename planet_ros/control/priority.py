"""Real-time scheduling, for users who may have it."""

import os
from contextlib import suppress


def ask_for_priority(level: int) -> None:
    """Without it, a thread that wakes can wait milliseconds even behind the idle learner.

    Threads that this one starts do not inherit it.
    """
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(level))
