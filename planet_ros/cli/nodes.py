"""`planet nodes`: check a launch, and print its processes for the launch files."""

import argparse
import json

from planet_ros.launching.describe import describe, prepare


def main(args: argparse.Namespace) -> int:
    print(json.dumps([process._asdict() for process in describe(prepare(args, args.launch))]))
    return 0
