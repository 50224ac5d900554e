"""Writes the reference pages: `python -m planet_ros.config.reference docs`."""

import json
import sys
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from planet_ros.config.interfaces import CONFIGURED, SERVICES, TOPICS
from planet_ros.config.presets import PRESETS
from planet_ros.config.section import bounds
from planet_ros.config.settings import LIVE, fields

SETTINGS = """\
# Settings

Each setting is a key in a [config file](configuration.md), a `--set KEY=VALUE` option and a ROS
parameter. Those marked *live* can be set while a node runs, and the rest are read-only. `NAME` is a
name of your choice. The `paper` column has that preset's value where it differs.
`make docs` writes this page from the schema.
"""
INTERFACES = """\
# Topics and services

`make docs` writes this page from the schema. The parameters are the [settings](settings.md).

A name with no leading slash is relative to the nodes' namespace. In simulation every topic,
`/rosout` included, is forced under `/planet_sim`, whatever the config says.

## The robot's topics

| Setting | Default | Type | From | Content |
|---|---|---|---|---|
{configured}

## The nodes' topics

| Topic | Type | From | Content |
|---|---|---|---|
{topics}

## Services

The controller is a lifecycle node, with the standard services. Its own are `std_srvs/Trigger`.

| Service | Effect |
|---|---|
{services}
"""


def pages() -> dict[str, str]:
    return {"settings.md": _settings(), "interfaces.md": _interfaces()}


def _interfaces() -> str:
    defaults = {name: field.default for name, field in fields()}
    configured = [
        _row(f"`{name}`", "" if "NAME" in name else _code(defaults[name]), kind, source, content)
        for name, kind, source, content, _ in CONFIGURED
    ]
    topics = [
        _row(f"`{name}`", f"{kind}, latched" if latched else kind, source, content)
        for name, kind, source, content, latched in TOPICS
    ]
    services = [_row(f"`controller/{name}`", effect) for name, effect in SERVICES.items()]
    tables = {"configured": configured, "topics": topics, "services": services}
    return INTERFACES.format(**{name: "\n".join(rows) for name, rows in tables.items()})


def _settings() -> str:
    lines = [SETTINGS]
    for section, entries in groupby(fields(), lambda entry: entry[0].rpartition(".")[0]):
        lines += [
            f"## {section or 'General'}\n",
            "| Setting | Default | `paper` | Range | Meaning |",
        ]
        lines.append("|---|---|---|---|---|")
        for name, field in entries:
            paper = PRESETS["paper"].get(name, field.default)
            other = "" if paper == field.default else _code(paper)
            meaning = f"{field.description} *Live.*" if name in LIVE else str(field.description)
            lines.append(_row(f"`{name}`", _code(field.default), other, _range(field), meaning))
        lines.append("")
    return "\n".join(lines)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _code(value: Any) -> str:
    return f"`{json.dumps(value)}`"


def _range(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(get_args(field.annotation))
    low, high = bounds(field)
    return "" if low is None else f"{low} or more" if high is None else f"{low} to {high}"


if __name__ == "__main__":
    for name, text in pages().items():
        Path(sys.argv[1], name).write_text(text)
