"""`planet inspect`: what a bag holds, how much of it can be learned from, and a draft config."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from planet_ros.bags.draft import draft
from planet_ros.bags.find import Bag, require_bags
from planet_ros.bags.messages import IMAGES
from planet_ros.bags.topic_stats import TopicStats, topic_stats
from planet_ros.config import Config, build
from planet_ros.config.interfaces import STEP, is_named
from planet_ros.dataset.cache import Cache
from planet_ros.dataset.evidence import rival_publishers
from planet_ros.errors import PlanetError, printable
from planet_ros.launching.settings import load_settings, with_robot
from planet_ros.robot.frames import Frame
from planet_ros.store.manifest import Manifest

PICTURES, ZOOM = 8, 3


def main(args: argparse.Namespace) -> int:
    bags = list({bag.digest: bag for bag in reversed(require_bags(args.bag))}.values())[::-1]
    config = build(with_robot(load_settings(args.config, [], {}))) if args.config else None
    topics = topic_stats(bags)
    problems = [problem for bag in bags for problem in bag.problems]
    if problems and not topics:
        raise PlanetError(f"{problems[0]}; is it a bag?")
    report: dict[str, Any] = {"topics": {name: _counted(each) for name, each in topics.items()}}
    report["details"] = {name: _details(name, each) for name, each in topics.items()}
    frames: list[Frame] = []
    drafted = draft(topics) if args.draft or not config else None
    if drafted and not config:
        report["draft"] = drafted.as_text()
    try:
        if counted := config or (drafted and build(drafted.for_counting())):
            report["steps"] = _steps(bags, counted, frames, problems)
    except PlanetError as error:
        problems.append(str(error))
    for problem in problems:
        print(f"planet: {problem}", file=sys.stderr)
    print(json.dumps(report) if args.json else _text(report))
    if args.picture:
        _save_picture(frames, Path(args.picture).expanduser())
    if args.draft:
        _save_draft(drafted.as_text() if drafted else "", Path(args.draft).expanduser())
    return 0


def _counted(topic: TopicStats) -> dict[str, Any]:
    return {"type": topic.type, "count": topic.count}


def _details(name: str, topic: TopicStats) -> dict[str, Any]:
    return {
        "rate": round(topic.rate, 2),
        "gaps": len(topic.gaps),
        "longest_gap": round(max(topic.gaps, default=0), 3),
        "image": topic.picture,
        "ranges": topic.ranges,
        "problem": topic.problem or rival_publishers(name, topic.joint_states),
    }


def _steps(
    bags: list[Bag], config: Config, frames: list[Frame], problems: list[str]
) -> dict[str, Any]:
    """Also fills `frames` with an even sample, and `problems` with the bags that cannot be used."""
    manifest, seen = Manifest(config.gate), 0
    dropped: Counter[str] = Counter()
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        cache = Cache(config, Path(scratch))
        for bag in bags:
            try:
                decoded = cache.load(bag, bag.digest)
            except PlanetError as error:
                problems.append(f"{bag.path.name} cannot be learned from: {error}")
                continue
            rows = decoded.rows()
            usable = ~np.isnan(rows["reward"])
            for number, marks in decoded.header["episodes"]:
                manifest.place(marks, int(usable[rows["episode"] == number].sum()), False)
            dropped += decoded.dropped
            for row in np.flatnonzero(usable):
                if (seen := seen + 1) <= PICTURES:
                    frames.append(decoded.frames(int(row), 1)[0])
                elif (place := random.integers(seen)) < PICTURES:
                    frames[place] = decoded.frames(int(row), 1)[0]
            cache.keep_only(())
    steps = sum(episode.steps for episode in manifest.episodes)
    return {"rate": config.rate, "usable": steps, "dropped": dict(dropped.most_common())}


def _text(report: dict[str, Any]) -> str:
    lines, width = [], max(map(len, report["topics"]), default=0)
    for name, topic in sorted(report["topics"].items()):
        details = report["details"][name]
        rate = f"{details['rate']:7.1f} Hz" if details["rate"] else " " * 10
        lines.append(f"{name:{width}} {topic['count']:8} {rate}  {topic['type']}")
        notes = [details["image"], details["problem"]]
        notes += [f"{k} {a:.4g} to {b:.4g}" for k, (a, b) in details["ranges"].items() if a or b]
        if details["gaps"]:
            notes.append(f"{details['gaps']} gaps, the longest {details['longest_gap']:g} s")
        if any(notes):
            lines.append(f"    {'; '.join(filter(None, notes[:16]))}")
    if steps := report.get("steps"):
        lines.append(f"\nUsable steps at {steps['rate']:g} Hz: {steps['usable']}")
        lines += [f"    {count} dropped: {cause}" for cause, count in steps["dropped"].items()]
    if "draft" in report:
        lines += ["", *report["draft"].splitlines()]
    elif not steps and any(is_named(name, STEP) for name in report["topics"]):
        lines.append("\nThe controller's steps are here. To count them, give its --config.")
    elif not steps:
        cameras = any(each["type"] in IMAGES for each in report["topics"].values())
        lacking = "no topic that looks like commands" if cameras else "no camera"
        lines.append(f"\nThere is {lacking} to draft a config from.")
    return printable("\n".join(lines))


def _save_picture(frames: list[Frame], path: Path) -> None:
    if not frames:
        raise PlanetError("no step is usable, so there is no picture; give a --config that fits")
    Image.fromarray(np.hstack(frames).repeat(ZOOM, 0).repeat(ZOOM, 1)).save(path, "PNG")


def _save_draft(text: str, path: Path) -> None:
    if not text:
        raise PlanetError("there is no draft; record a camera and the robot's commands")
    if path.exists():
        raise PlanetError(f"{path} exists, and may hold your edits; choose a new name")
    path.write_text(text)
