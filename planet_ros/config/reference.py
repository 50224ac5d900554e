"""Prints docs/settings.md: `python -m planet_ros.config.reference > docs/settings.md`."""

import json
from itertools import groupby
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from planet_ros.config.presets import PRESETS
from planet_ros.config.settings import fields

INTRODUCTION = """\
# Settings

Each setting is a key in a [config file](configuration.md), a `--set KEY=VALUE` option and a
read-only ROS parameter. The `paper` column has that preset's value where it differs.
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
            cells = (f"`{name}`", _code(field.default), other, _range(field), field.description)
            lines.append(f"| {' | '.join(map(str, cells))} |")
        lines.append("")
    return "\n".join(lines)


def _code(value: Any) -> str:
    return f"`{json.dumps(value)}`"


def _range(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(get_args(field.annotation))
    bounds = {
        end: getattr(x, end) for x in field.metadata for end in ("ge", "le") if hasattr(x, end)
    }
    if "le" in bounds:
        return f"{bounds['ge']} to {bounds['le']}"
    return f"{bounds['ge']} or more" if bounds else ""


if __name__ == "__main__":
    print(page(), end="")
