"""The layout of a run folder, and the locks that keep two writers out of it."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from planet_ros.errors import PlanetError


class RunFolder:
    """Paths of one run. Each role (controller, recorder, learner) has a lock."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.bags = self.path / "bags"
        self.model = self.path / "model.safetensors"
        self.learner = self.path / "learner"
        self.checkpoint = self.learner / "checkpoint.safetensors"
        self.manifest = self.learner / "manifest.json"
        self.metrics = self.learner / "metrics.jsonl"
        self.events = self.learner / "events.out.tfevents"  # a name that TensorBoard looks for
        self.report = self.path / "report.html"
        self.estop = self.path / "estop"  # exists while the e-stop is latched
        self.models = self.path / "models"
        self.cache = self.path / "cache"

    @contextmanager
    def locked(self, *roles: str) -> Iterator[None]:
        """Hold the roles' locks. The kernel frees them if the process dies."""
        with ExitStack() as stack:
            for role in roles:
                try:
                    self.path.mkdir(parents=True, exist_ok=True)
                    file = stack.enter_context((self.path / f".{role}.lock").open("a"))
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise PlanetError(
                        f"{self.path} is in use by another {role}; stop it or choose another "
                        "run folder"
                    ) from None
                except OSError as error:
                    raise PlanetError(
                        f"cannot use {self.path} as a run folder: {error.strerror}; choose another"
                    ) from error
            yield

    def retire_models(self) -> None:
        """Move every model aside, so that the run starts with none. Bags stay."""
        found = [
            path
            for path in (self.model, self.models, self.learner, self.path / "controller")
            if path.exists()
        ]
        target = self.path / "retired" / unique_time()
        for path in found:
            target.mkdir(parents=True, exist_ok=True)
            path.rename(target / path.name)


def unique_time() -> str:
    """The time now (UTC) as a file name. Text order is time order."""
    seconds, micros = divmod(time.time_ns() // 1000, 1_000_000)
    return time.strftime("%Y%m%d-%H%M%S", time.gmtime(seconds)) + f"-{micros:06d}"
