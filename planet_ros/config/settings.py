"""Between a `Config` and flat settings such as `{"planner.horizon": 8}`."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from planet_ros.config.presets import PRESETS
from planet_ros.config.schema import Config, Section
from planet_ros.errors import PlanetError, suggestion

Settings = dict[str, Any]

# What a model has learned about its robot and its own shape: a config must agree with these.
LEARNED = (
    "sim.task",
    "sim.action_repeat",
    "rate",
    "camera.crop",
    "command.fields",
    "command.low",
    "command.high",
    "model.",
)
# What a model passes on as defaults. Topics, time-outs and noise are never among them.
INHERITED = ("preset", "model.", "planner.", "training.", "gate.", "control.budget")


def fields(section: type[BaseModel] = Config, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each setting's dotted name and its entry in the schema."""
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from fields(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def flatten(tree: Config | Mapping[str, Any], prefix: str = "") -> Settings:
    """Settings by dotted name."""
    flat: Settings = {}
    for name, value in (tree.model_dump(mode="json") if isinstance(tree, Config) else tree).items():
        key = f"{prefix}{name}"
        entries = flatten(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
        if twice := flat.keys() & entries.keys():
            raise PlanetError(f"'{min(twice)}' is set twice; keep one")
        flat |= entries
    return flat


def build(settings: Mapping[str, Any]) -> Config:
    """Check settings, and fill in the rest from their preset."""
    known = dict(fields())
    tree: dict[str, Any] = {}
    for key, value in (PRESETS.get(str(settings.get("preset")), {}) | dict(settings)).items():
        if value is None and any(name.startswith(f"{key}.") for name in known):
            continue  # a section whose lines are all commented out
        if key not in known:
            raise PlanetError(f"unknown setting '{key}'; {suggestion(key, known)}")
        if isinstance(value, bool) and known[key].annotation is not bool:
            raise PlanetError(f"bad setting {key}: {value!r} is not a valid value; see its type")
        section, _, name = key.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[name] = value
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        raise PlanetError(_explain(error)) from None


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    key = ".".join(map(str, first["loc"]))
    if first["type"] == "value_error":
        return f"bad {key} settings: {first['ctx']['error']}".replace("  ", " ")
    if first["type"] == "string_pattern_mismatch":
        rule = "a ROS name has letters, digits and '_' between slashes, and no digit first"
    elif first["type"] == "tuple_type":
        rule = "it should be a list, such as [1, 2]"
    else:
        rule = first["msg"].replace("Input", "it", 1)
    return f"bad setting {key}: got {first['input']!r}, but {rule}"


def inherit(settings: Mapping[str, Any], stored: Config) -> Settings:
    """Settings for going on from a stored model: its recipe, under what the user set."""
    recipe = {key: value for key, value in flatten(stored).items() if key.startswith(INHERITED)}
    if settings.get("preset", stored.preset) != stored.preset:
        raise PlanetError(
            f"the model has preset '{stored.preset}', not '{settings['preset']}'; leave the preset "
            "out, or start with no model in a new run folder"
        )
    return recipe | dict(settings)


def check_match(config: Config, stored: Config) -> None:
    """Refuse a model that was made for another robot, or with other sizes."""
    ours, theirs = flatten(config), flatten(stored)
    # A model from the simulator may be tried on hardware with the same description.
    ignored = () if config.sim.task else ("sim.",)
    for prefix in LEARNED:
        for key in ours:
            if key.startswith(prefix) and not key.startswith(ignored) and ours[key] != theirs[key]:
                raise PlanetError(
                    f"the model was made for {key} = {theirs[key]!r}, but the config has "
                    f"{ours[key]!r}; use the config that it was trained with"
                )
