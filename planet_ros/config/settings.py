"""Between a `Config` and flat settings such as `{"planner.horizon": 8}`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from planet_ros.config.presets import PRESETS
from planet_ros.config.schema import Config
from planet_ros.config.section import Section
from planet_ros.errors import PlanetError, suggestion

Settings = dict[str, Any]
CHOOSE = "CHOOSE"  # stands in a draft for what its bag could not tell

# What a model has learned about its robot: a config must agree with these, and with `model.*`.
DESCRIPTION = (
    "sim.task",
    "sim.action_repeat",
    "rate",
    "camera.crop",
    "camera.depth_range",
    "extra_cameras.NAME.crop",
    "extra_cameras.NAME.depth_range",
    "state.NAME.fields",
    "command.fields",
    "command.mode",
    "extra_commands.NAME.fields",
    "extra_commands.NAME.mode",
)
RANGES = (f"{a}.{b}" for a in ("command", "extra_commands.NAME") for b in ("low", "high", "speed"))
LEARNED = (*DESCRIPTION, *RANGES, "model.")
# What a model passes on as defaults. Topics, time-outs and noise are never among them.
INHERITED = ("preset", "model.", "planner.", "training.", "gate.", "control.budget")
# What may change while the nodes run.
LIVE = (
    "control.timeout",
    "control.noise",
    "control.clean_every",
    "safety.low",
    "safety.high",
    "safety.max_change",
    "record.min_free_mb",
)


def fields(section: type[BaseModel] = Config, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each setting's dotted name and its entry in the schema. NAME stands for the user's own."""
    for name, field in section.model_fields.items():
        if get_origin(field.annotation) is dict:
            yield from fields(get_args(field.annotation)[1], f"{prefix}{name}.NAME.")
        elif isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from fields(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def generic(key: str) -> str:
    """A setting's name as `fields` has it."""
    return re.sub(r"^(extra_cameras|extra_commands|state)\.[^.]*\.", r"\1.NAME.", key)


def is_local(key: str) -> bool:
    """Names, paths, code and safety belong to a machine. No model file carries them."""
    sections = ("run.", "record.", "safety.", "reward.", "sim.clock", "sim.episodes", "use_sim")
    names = (
        "topic",
        ".frame_id",
        ".constants",
        ".joints",
        ".gripping",
        ".encoding",
        ".device",
        ".module",
    )
    return key.startswith(sections) or key.endswith(names)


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
        if (field := known.get(generic(key))) is None:
            raise PlanetError(f"unknown setting '{key}'; {suggestion(generic(key), known)}")
        if value == CHOOSE:
            raise PlanetError(f"{key} is still {CHOOSE}; the comment beside it has the choices")
        if isinstance(value, bool) and field.annotation is not bool:
            raise PlanetError(f"bad setting {key}: {value!r} is not a valid value; see its type")
        if isinstance(value, int | float) and field.annotation is int and abs(value) >= 2**63:
            raise PlanetError(f"bad setting {key}: it is too large; see its range")
        *path, name = key.split(".")
        section = tree
        for part in path:
            section = section.setdefault(part, {})
        section[name] = value
    for name, command in tree.get("extra_commands", {}).items():
        command.setdefault("topic", name)  # as a model file has no topics, and no two may be alike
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
    ours, theirs = flatten(config.framed_like(stored)), flatten(stored.framed_like(stored))
    # A model from the simulator may be tried on hardware with the same description.
    ignored = () if config.sim.task else ("sim.",)
    for prefix in LEARNED:
        for key in ours | theirs:
            learned = generic(key).startswith(prefix) and not key.startswith(ignored)
            if learned and ours.get(key) != theirs.get(key):
                raise PlanetError(
                    f"the model was made for {key} = {theirs.get(key)!r}, but the config has "
                    f"{ours.get(key)!r}; use the config that it was trained with"
                )


def describe_robot(config: Config) -> Settings:
    """The settings that give recorded frames and commands their meaning."""
    return {key: value for key, value in flatten(config).items() if generic(key) in DESCRIPTION}
