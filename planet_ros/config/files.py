"""Config files: ROS 2 parameter files, or the same keys with no wrapper."""

import os
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import CollectionNode, MappingNode

from planet_ros.config.settings import Settings, flatten
from planet_ros.errors import PlanetError, one_line, suggestion
from planet_ros.files import share_folder

MAX_BYTES = 100_000
MAX_VALUES = 10_000  # bounds what YAML aliases can expand to


def shipped_configs() -> dict[str, Path]:
    return {file.stem: file for file in (share_folder() / "config").glob("*.yaml")}


def read_settings(name: str) -> Settings:
    """The settings in a file, or in the shipped config of that name."""
    path = Path(name).expanduser()
    if not path.is_file():
        shipped = shipped_configs()
        if name.removesuffix(".yaml") not in shipped:
            raise PlanetError(
                f"no config file or shipped config '{name}'; {suggestion(name, shipped)}"
            )
        path = shipped[name.removesuffix(".yaml")]
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PlanetError(f"{path} is over {MAX_BYTES} bytes; is it a config file?")
        tree = parse(path.read_bytes(), str(path))
    except OSError as error:
        raise PlanetError(f"cannot read {path}: {error.strerror}; check its permissions") from error
    if not isinstance(tree, dict):
        raise PlanetError(f"{path} holds no `key: value` settings; start from a file in config/")
    settings = flatten(_unwrap(tree, path))
    if (function := settings.get("reward.function")) and isinstance(function, str):
        # From the config's folder, so that the two can move together.
        settings["reward.function"] = str(path.parent.absolute() / os.path.expanduser(function))
    return settings


def _unwrap(tree: dict[str, Any], path: Path) -> dict[str, Any]:
    if not any(isinstance(block, dict) and "ros__parameters" in block for block in tree.values()):
        return tree
    block = tree.get("/**")
    if len(tree) > 1 or not isinstance(block, dict) or len(block) > 1:
        raise PlanetError(f"{path}: put every setting under one `/**:` and its `ros__parameters:`")
    if not isinstance(block["ros__parameters"], dict):
        raise PlanetError(f"{path}: `ros__parameters:` is empty; indent the settings under it")
    return block["ros__parameters"]


def parse(text: str | bytes, source: str) -> Any:
    """YAML 1.2, in which `1e-3` is a number and a repeated key is an error."""
    try:
        # Counted before anything is built, as aliases and merge keys multiply.
        nodes = [YAML(typ="safe", pure=True).compose(text)]
        for node in nodes:
            if len(nodes) > MAX_VALUES:
                raise PlanetError(f"{source} has over {MAX_VALUES} values; is it a config file?")
            if isinstance(node, CollectionNode):
                nodes.extend(chain(*node.value) if isinstance(node, MappingNode) else node.value)
        return YAML(typ="safe", pure=True).load(text)
    except PlanetError:
        raise
    except Exception as error:  # a tag such as `!!bool` fails in whichever way its parser does
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or f"cannot read {one_line(error)}"
        raise PlanetError(f"{source} is not valid YAML{where}: {cause}; correct it") from None
