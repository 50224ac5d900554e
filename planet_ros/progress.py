"""Progress of long jobs: a bar in a terminal, and a line now and then in a redirected log."""

import logging
import time
from typing import Any

from tqdm import tqdm

log = logging.getLogger(__name__)
log.setLevel(logging.INFO)

QUIET_SECONDS, LINE_SECONDS = 1.0, 10.0


class Progress:
    """A job that takes under a second shows nothing."""

    def __init__(self, job: str, total: int, unit: str, done: int = 0) -> None:
        self.job, self.total, self.unit, self.done, self.note = job, total, unit, done, ""
        self.due = time.monotonic() + QUIET_SECONDS
        self.bar: Any = tqdm(
            desc=job,
            total=total,
            unit=unit,
            initial=done,
            delay=QUIET_SECONDS,
            disable=None,  # unless it is in a terminal
        )

    def advance(self) -> None:
        self.done += 1
        if not self.bar.disable:
            self.bar.set_postfix_str(self.note, refresh=False)
            self.bar.update()
        elif time.monotonic() >= self.due:
            self.due = time.monotonic() + LINE_SECONDS
            note = f", {self.note}" if self.note else ""
            log.info("%s: %d of %d %ss%s", self.job, self.done, self.total, self.unit, note)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()
