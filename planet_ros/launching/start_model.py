"""The model that a launch starts from."""

import logging
from pathlib import Path

from planet_ros.config import Config, Settings
from planet_ros.errors import PlanetError
from planet_ros.files import share_folder
from planet_ros.launching.settings import configure, trained_model
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)


def with_model(settings: Settings, folder: RunFolder) -> Config:
    """With the model given, else the folder's newest, else the one shipped for the task."""
    given, roles = settings.get("run.model"), settings["run.nodes"]
    found = (Path(given), ModelFile.read(given)) if given else _newest(folder)
    if not found:
        return _with_shipped(settings, trained_model(folder, None))
    path, weights = found
    config = configure(settings | {"run.model": str(path)}, weights)
    if "controller" in roles:
        weights.require_task()
    if "learner" in roles or not given:
        trained_model(folder, weights)
    return config


def _newest(folder: RunFolder) -> tuple[Path, ModelFile] | None:
    """The learner's, unless the controller has a later one or has paused its swaps."""
    stored = [
        (path, ModelFile.read(path)) for path in (folder.current, folder.model) if path.exists()
    ]
    if not stored:
        return None
    return (
        stored[0] if folder.paused.exists() or stored[0][1].succeeds(stored[-1][1]) else stored[-1]
    )


def _with_shipped(settings: Settings, checkpoint: ModelFile | None) -> Config:
    path = share_folder() / "resource" / f"{settings.get('sim.task')}.safetensors"
    if path.is_file() and (checkpoint is None or checkpoint.parent):
        shipped = ModelFile.read(path)
        try:
            if checkpoint is None or checkpoint.continues(shipped):
                return configure(settings | {"run.model": str(path)}, shipped)
        except PlanetError:
            log.warning(
                "the shipped model does not fit these settings, so the run starts with none"
            )
    return configure(settings, checkpoint)
