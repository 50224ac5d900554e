"""`planet models`: list a run's models, pin one, or roll back to one."""

import argparse
import json
import os
import time
from typing import Any

from planet_ros.errors import PlanetError, printable
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder

FIGURES = {"updates": "Updates", "image_error": "Frame error", "reward_error": "Reward error"}
HEADINGS = {"version": "Version", "stored": "Stored", "steps": "Steps"} | FIGURES
HEADINGS |= {"labels": "Kept as", "file": "File"}


def main(args: argparse.Namespace) -> int:
    store = ModelStore(RunFolder(args.run_dir))
    if not (current := store.current()):
        raise PlanetError(f"{store.folder.path} holds no model; give a run folder")
    if args.pin:
        store.keep(store.find(args.pin), "pinned")
    if args.unpin:
        store.unpin(store.find(args.unpin))
    if args.roll_back:
        store.roll_back(store.find(args.roll_back), current.model)
    rows, paused = _rows(store), store.pointers().paused
    if args.json:
        print(json.dumps({"models": rows, "swaps_paused": paused}))
    else:
        print(_table(rows))
        if paused:
            print("Swaps are paused, until `planet resume-swaps`.")
    return 0


def _rows(store: ModelStore) -> list[dict[str, Any]]:
    rows = []
    for path, model, labels in store.versions():
        stored = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(path.stat().st_mtime))
        row = {"version": model.version, "stored": stored, "steps": model.steps, "labels": labels}
        row["file"] = os.path.relpath(path, store.folder.path)
        rows.append(row | {key: model.extra.get(key) for key in FIGURES})
    return rows


def _table(rows: list[dict[str, Any]]) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(value)
        return f"{value:.3g}" if isinstance(value, float) else "" if value is None else str(value)

    table = [list(HEADINGS.values()), *([cell(row[key]) for key in HEADINGS] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)
    return printable("\n".join(lines))
