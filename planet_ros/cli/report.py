"""`planet report`: a run folder as one HTML page."""

import argparse
from pathlib import Path

import torch

from planet_ros.files import write_atomically
from planet_ros.launching.settings import load_settings, with_robot
from planet_ros.report.page import page
from planet_ros.report.run import read_run
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder


def main(args: argparse.Namespace) -> int:
    torch.set_num_threads(1)  # the run may be going on
    folder = RunFolder(args.run_dir)
    settings = with_robot(load_settings(args.config, [], {})) if args.config else None
    model = ModelFile.read(args.model) if args.model else None
    target = Path(args.out).expanduser() if args.out else folder.report
    # A path need not be valid UTF-8.
    write_atomically(target, page(read_run(folder, settings, model)).encode(errors="replace"))
    print(f"Report: {target}")
    return 0
