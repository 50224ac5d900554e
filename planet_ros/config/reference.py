"""Prints docs/settings.md: `python -m planet_ros.config.reference > docs/settings.md`."""

import json
from itertools import groupby
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from planet_ros.config.presets import PRESETS
from planet_ros.config.section import bounds
from planet_ros.config.settings import LIVE, fields

INTRODUCTION = """\
# Settings

Each setting is a key in a [config file](configuration.md), a `--set KEY=VALUE` option and a ROS
parameter. Those marked *live* can be set while a node runs, and the rest are read-only. `NAME` is a
name of your choice. The `paper` column has that preset's value where it differs.
`python -m planet_ros.config.reference` writes this page from the schema.
"""


def page() -> str:
    lines = [INTRODUCTION]
    for section, entries in groupby(fields(), lambda entry: entry[0].rpartition(".")[0]):
        lines += [
            f"## {section or 'General'}\n",
            "| Setting | Default | `paper` | Range | Meaning |",
        ]
        lines.append("|---|---|---|---|---|")
        for name, field in entries:
            paper = PRESETS["paper"].get(name, field.default)
            other = "" if paper == field.default else _code(paper)
            meaning = f"{field.description}{' *Live.*' * (name in LIVE)}"
            cells = (f"`{name}`", _code(field.default), other, _range(field), meaning)
            lines.append(f"| {' | '.join(map(str, cells))} |")
        lines.append("")
    return "\n".join(lines)


def _code(value: Any) -> str:
    return f"`{json.dumps(value)}`"


def _range(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(get_args(field.annotation))
    low, high = bounds(field)
    return "" if low is None else f"{low} or more" if high is None else f"{low} to {high}"


if __name__ == "__main__":
    print(page(), end="")
