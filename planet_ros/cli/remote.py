"""`planet status`, `planet activate` and the other commands for nodes that are running."""

import argparse
import json
import os
from typing import Any

from planet_ros.config import build
from planet_ros.errors import printable
from planet_ros.launching.supervisor import require_ros
from planet_ros.middleware import dds_profile


def main(args: argparse.Namespace) -> int:
    require_ros()
    namespace = build({"run.namespace": args.namespace or ""}).namespace
    # Sending to a process that comes and goes through shared memory could stall the controller.
    os.environ.update(dds_profile("-udp"))
    from planet_ros.nodes.remote import connect

    with connect() as remote:
        if args.service:
            print(remote.call(namespace, args.service))
        else:
            statuses = remote.statuses(None if args.namespace is None else namespace)
            print(json.dumps(statuses) if args.json else _text(statuses))
    return 0


def _text(statuses: dict[str, dict[str, Any]]) -> str:
    lines = []
    for name, status in statuses.items():
        figures = {key: value for key, value in status["figures"].items() if key != "launch"}
        state = f"{figures.pop('state')}, " if "state" in figures else ""
        cause = "" if status["level"] == "ok" else f": {status['message']}"
        lines.append(f"{name}: {state}{status['level']}{cause}")
        lines.append(
            "    " + ", ".join(f"{key} {value}" for key, value in figures.items() if value)
        )
    return printable("\n".join(filter(str.strip, lines)))
