"""From what the user typed to one checked config, and the model to start from."""

import logging
import math
import os
import re
import resource
from collections.abc import Iterable
from pathlib import Path

from planet_ros.config import Config, Settings, build, check_match, flatten, inherit
from planet_ros.config.files import parse, read_settings, shipped_configs
from planet_ros.errors import PlanetError
from planet_ros.files import share_folder
from planet_ros.host import home_folder
from planet_ros.store.model_file import ModelFile
from planet_ros.store.models import ModelStore, Stored
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)

DEFAULT_CONFIG = "cartpole-swingup"


def load_settings(
    name: str, overrides: Iterable[str], options: Settings, suffix: str = ""
) -> Settings:
    """A config file's or task's settings, then `--set KEY=VALUE`, then options.

    The default run folder is named after the config, with `suffix`.
    """
    if _is_bare_task(name):
        settings: Settings = {"sim.task": name}
        label = re.sub(r"[:/]", "-", name)
    else:
        settings, label = read_settings(name), Path(name).stem
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise PlanetError(f"--set {override} has no value; write --set KEY=VALUE")
        settings |= flatten({key: parse(text, f"--set {key}")})
    settings |= {key: value for key, value in options.items() if value not in (None, "")}
    if not settings.get("run.dir"):
        settings["run.dir"] = home_folder() / (label + suffix)
    for key in ("run.dir", "run.model"):
        if settings.get(key):
            settings[key] = os.path.abspath(os.path.expanduser(str(settings[key])))
    _check_memory(settings)
    return settings


def _check_memory(settings: Settings) -> None:
    """Refuse sizes that could never fit, and do so at once. The costs are low guesses."""
    sizes = ("preset", "training.", "planner.", "model.")
    try:
        config = build({key: value for key, value in settings.items() if key.startswith(sizes)})
    except PlanetError:
        return  # a model may supply what is lacking, and the whole is checked later
    recipe, planner, state = config.training, config.planner, 16 * config.model.belief
    rows = recipe.batch * recipe.chunk
    needs = {
        "training.batch and training.chunk": rows * 8 * math.prod(config.frame_shape),
        "training.overshoot": rows // recipe.overshoot_stride * recipe.overshoot * state,
        "training.imagined_starts": recipe.imagined_starts * recipe.imagined_steps * state,
        "planner.candidates and planner.horizon": planner.candidates * planner.horizon * state // 8,
    }
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
        memory = min(memory, cap)
    for names, size in needs.items():
        if size > memory:
            raise PlanetError(
                f"{names} would need more than the {memory / 1e9:.0f} GB of memory here; use less"
            )


def _is_bare_task(name: str) -> bool:
    looks_like_one = re.fullmatch(r"\w+-\w+|[\w.:/-]+-v\d+", name) is not None
    return looks_like_one and name not in shipped_configs() and not Path(name).is_file()


def with_robot(settings: Settings) -> Settings:
    """Settings that describe a robot: a simulated task describes itself."""
    if settings.get("sim.task"):
        import planet_sim

        return planet_sim.describe(settings)
    config = build(settings)
    for section in ("extra_cameras", "extra_commands", "state"):
        for name in getattr(config, section):
            if f"{section}.{name}.topic" not in settings:
                raise PlanetError(f"{section}.{name} has no topic; set {section}.{name}.topic")
    if not config.action_size:
        raise PlanetError(
            "the config describes no robot; set command.fields, command.low and command.high, or "
            "sim.task for a simulation"
        )
    return settings


def configure(settings: Settings, model: ModelFile | None) -> Config:
    """The config for going on from a model, which must have been made for the same robot."""
    if model is None:
        return build(settings)
    config = build(inherit(settings, model.config))
    check_match(config, model.config)
    return config


def own_model(folder: RunFolder, given: ModelFile | None) -> ModelFile | None:
    """The learner's own model in a run folder. One from elsewhere must belong to the same run."""
    own = next((path for path in (folder.model, folder.checkpoint) if path.exists()), None)
    model = ModelFile.read(own) if own else None
    if model and given and not model.continues(given):
        raise PlanetError(
            f"{folder.path} holds a run that did not start from the given model; choose a new run "
            "folder"
        )
    return model


def with_model(settings: Settings, folder: RunFolder) -> Config:
    """With the model that the store chooses, or else the one shipped for the task."""
    path, roles = settings.get("run.model"), settings["run.nodes"]
    found = ModelStore(folder).current(given := Stored.read(path) if path else None)
    shipped_path = share_folder() / "resource" / f"{settings.get('sim.task')}.safetensors"
    if not given and not folder.model.exists() and shipped_path.is_file():
        shipped, own = ModelFile.read(shipped_path), own_model(folder, None)
        if (not found or found.model.run == shipped.run) and (not own or own.continues(shipped)):
            try:
                return configure(settings | {"run.model": str(shipped_path)}, shipped)
            except PlanetError:
                log.warning("the shipped model does not fit these settings, so none is used")
                ModelStore(folder).clear_driving()
                found = None
    if not found:
        return configure(settings, own_model(folder, None))
    config = configure(settings | {"run.model": str(found.path)}, found.model)
    if "controller" in roles:
        found.model.require_task()
    if "learner" in roles or not given:
        own_model(folder, found.model)
    return config
