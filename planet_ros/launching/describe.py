"""Which nodes start, with which parameters. The launch files and `planet run` both read this."""

import argparse
import json
import secrets

from planet_ros import host
from planet_ros.config import Config, Settings, build, flatten
from planet_ros.dataset.rewards import load_function
from planet_ros.errors import PlanetError
from planet_ros.launching.process import Process
from planet_ros.launching.settings import (
    DEFAULT_CONFIG,
    load_settings,
    with_model,
    with_robot,
)
from planet_ros.middleware import dds_profile
from planet_ros.store.run_folder import RunFolder


def prepare(args: argparse.Namespace, launch: str) -> Config:
    """Check all that can be checked before a node starts, and apply `--fresh`."""
    settings = _settings(args, launch)
    simulated = bool(settings.get("sim.task"))
    wanted = {
        "controller": launch == "control",
        "watchdog": launch == "control" and build(settings).watched,
        "recorder": launch == "record"
        or (launch == "control" if args.record is None else args.record),
        "learner": launch == "train" or (launch == "control" and args.learn),
        "bridge": launch == "sim" or (launch == "control" and simulated),
    }
    roles = [role for role, chosen in wanted.items() if chosen]
    settings |= {"run.nodes": roles, "run.token": secrets.token_hex(8)}
    settings.setdefault("seed", secrets.randbits(31))
    config = build(settings)
    if launch == "sim":
        return config

    if config.lockstep and wanted["controller"] and wanted["learner"] and not wanted["recorder"]:
        raise PlanetError("in lockstep the learner needs the recorder; leave both in, or both out")
    if wanted["learner"] and config.reward.function:
        load_function(config.reward)  # so that a mistake in it ends no running launch
    if wanted["controller"]:
        host.claim_controller(config.namespace).close()
    if wanted["recorder"] and config.record.raw_frames and not config.sim.task:
        _check_room_for_frames(config)
    folder = RunFolder(config.run.dir)
    with folder.locked(*(role for role in roles if role not in ("bridge", "watchdog"))):
        if launch == "record":
            return config
        if not args.fresh:
            return with_model(settings, folder)
        if config.run.model:
            raise PlanetError("a fresh run starts with no model; leave out one of the two")
        with folder.locked(*{"controller", "learner"} - set(roles)):
            folder.retire_models()
        return config


def _check_room_for_frames(config: Config) -> None:
    if any(each.type == "Image" for each in config.cameras) and host.udp_buffer_limit() < 2**22:
        raise PlanetError(
            f"this machine's UDP buffers would lose most of record.raw_frames; {host.UDP_FIX}"
        )


def _settings(args: argparse.Namespace, launch: str) -> Settings:
    options = {
        "run.dir": args.run_dir,
        "run.model": args.model,
        "run.namespace": args.namespace,
        "sim.clock": args.clock,
        "sim.episodes": args.episodes,
        "preset": args.preset,
        "seed": args.seed,
        "safety.shadow": args.shadow or None,
        "use_sim_time": args.use_sim_time or None,
    }
    suffix = "-hardware" if args.sim is False else ""  # keeps simulated and real bags apart
    pushed = args.under.strip("/")
    suffix += f"-{pushed.replace('/', '-')}" if pushed else ""  # and those of two robots
    given = load_settings(args.config or DEFAULT_CONFIG, args.set, options, suffix)
    # As in ROS, an absolute name stays. A parent may both push a namespace and pass it on.
    if pushed and not (own := str(given.get("run.namespace", ""))).startswith("/"):
        repeated = f"/{pushed}".endswith(f"/{own}") or not own
        given["run.namespace"] = f"/{pushed}" if repeated else f"/{pushed}/{own}"
    if (args.sim or launch == "sim") and not given.get("sim.task"):
        raise PlanetError("the config has no task to simulate; set sim.task")
    settings = with_robot(given)
    if args.sim is False:
        settings |= {"sim.task": "", "control.noise": given.get("control.noise", 0.0)}
    if not settings.get("sim.task") and (given.get("sim.clock") == "lockstep" or args.episodes):
        raise PlanetError("lockstep and a number of episodes need a simulation; leave them out")
    return settings


def describe(config: Config) -> list[Process]:
    defaults = flatten(build({"preset": config.preset})) | {"preset": None, "command.mode": None}
    # A hold is passed on if it was stated, and only then.
    for section, command, _ in config.channels:
        defaults[f"{section}.hold"] = None if command.hold_stated else command.hold
    arguments = []
    for key, value in flatten(config).items():
        if value != defaults.get(key, []):
            arguments += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
    if config.sim.task:
        for topic in ("/rosout", "/parameter_events", "/clock"):
            arguments += ["-r", f"{topic}:={config.topic(topic)}"]
    processes = []
    for role in config.run.nodes:
        restart = role in ("recorder", "learner", "watchdog") and not config.lockstep
        # Sending to a dead process's shared memory can block the controller, or the camera.
        profile = dds_profile("-udp" if restart else "")
        namespace, expendable = config.namespace or "/", config.expendable(role)
        processes.append(Process(role, namespace, arguments, profile, restart, expendable))
    return processes
