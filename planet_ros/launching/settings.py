"""From what the user typed to one checked config, and the model to start from."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from planet_ros.config import Config, Settings, build, check_match, flatten, inherit
from planet_ros.config.files import parse, read_settings, shipped_configs
from planet_ros.errors import PlanetError
from planet_ros.host import home_folder
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder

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
    return settings


def _is_bare_task(name: str) -> bool:
    looks_like_one = re.fullmatch(r"\w+-\w+|[\w.:/-]+-v\d+", name) is not None
    return looks_like_one and name not in shipped_configs() and not Path(name).is_file()


def with_robot(settings: Settings) -> Settings:
    """Settings that describe a robot: a simulated task describes itself."""
    if settings.get("sim.task"):
        import planet_sim

        return planet_sim.describe(settings)
    config = build(settings)
    for section in ("extra_cameras", "state"):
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


def trained_model(folder: RunFolder, given: ModelFile | None) -> ModelFile | None:
    """The learner's own model in a run folder. One from elsewhere must belong to the same run."""
    own = next((path for path in (folder.model, folder.checkpoint) if path.exists()), None)
    weights = ModelFile.read(own) if own else None
    if weights and given and not weights.continues(given):
        raise PlanetError(
            f"{folder.path} holds a run that did not start from the given model; choose a new run "
            "folder"
        )
    return weights
