"""Memory that the controller shares with its I/O process, which publishes what it finds there."""

import fcntl
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


class SharedPlanBuffer:
    """The newest plan and its picture. Neither side ever waits for the other."""

    def __init__(self, plan: list[int], picture: list[int], file: int | None = None) -> None:
        """The arrays' shapes. The controller makes the file, and its I/O process is given that."""
        self.shapes = [plan, picture]
        layout = np.dtype(
            [
                ("wants_plan", bool),  # the reader sets these two while there is a subscriber
                ("wants_picture", bool),
                ("plan_stamp", np.int64),  # of the tick, in microseconds
                ("picture_stamp", np.int64),
                ("expected_return", np.float64),
                ("plan", np.float64, tuple(plan)),
                ("picture", np.uint8, tuple(picture)),
            ],
            align=True,
        )
        self.file = os.memfd_create("planet_plan") if file is None else file
        os.ftruncate(self.file, layout.itemsize)
        self.fields = np.ndarray((), layout, mmap.mmap(self.file, layout.itemsize))

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """True with the buffer to itself, and False if the other process has it."""
        try:
            fcntl.lockf(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            yield False
            return
        try:
            yield True
        finally:
            fcntl.lockf(self.file, fcntl.LOCK_UN)

    def close(self) -> None:
        os.close(self.file)
