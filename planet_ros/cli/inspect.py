"""`planet inspect`: the topics of a bag, counted by reading every message."""

import argparse
import json
import sys
from typing import Any

from planet_ros.data.bags import require_bags
from planet_ros.errors import PlanetError


def main(args: argparse.Namespace) -> int:
    topics: dict[str, dict[str, Any]] = {}
    problems = []

    def note(topic: str, kind: str) -> bool:
        topics.setdefault(topic, {"type": kind, "count": 0})
        return True

    for bag in require_bags(args.bag):
        count = 0
        for message in bag.read(note):
            topics[message.topic]["count"] += 1
            count += 1
        problems += bag.problems
        declared = bag.metadata.get("message_count")
        if isinstance(declared, int) and declared > count:
            problems.append(f"{bag.path.name} declares {declared} messages, and holds {count}")
    if problems and not topics:
        raise PlanetError(f"{problems[0]}; is it a bag?")
    for problem in problems:
        print(f"planet: {problem}", file=sys.stderr)
    if args.json:
        print(json.dumps({"topics": topics}))
        return 0
    width = max(map(len, topics), default=0)
    for topic, entry in sorted(topics.items()):
        print(f"{topic:{width}}  {entry['count']:8}  {entry['type']}")
    return 0
