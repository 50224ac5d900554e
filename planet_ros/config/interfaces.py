"""Every topic and service of the nodes. Names are relative to the nodes' namespace."""

from typing import NamedTuple

ARRAY, BYTES = "std_msgs/msg/Float64MultiArray", "std_msgs/msg/UInt8MultiArray"
IMAGE, COUNT = "sensor_msgs/msg/Image", "std_msgs/msg/UInt32"
FLOAT, COMPRESSED = "std_msgs/msg/Float64", "sensor_msgs/msg/CompressedImage"


class Entry(NamedTuple):
    name: str
    type: str
    source: str
    content: str
    latched: bool = False


# These take their names from the setting that `name` holds.
CONFIGURED = [
    Entry("camera.topic", "by `camera.type`", "robot", "The main camera."),
    Entry("command.topic", "by `command.type`", "controller, watchdog", "Commands."),
    Entry("reward.topic", "std_msgs/msg/Float64 or Float32", "robot", "Summed between frames."),
    Entry("reward.button", "std_msgs/msg/Bool or Empty, or a Joy", "robot", "A press earns 1."),
    Entry(
        "safety.estop_topic", "std_msgs/msg/Bool", "robot", "True stops the robot until a reset."
    ),
    Entry("command.applied_topic", "any that has its fields", "robot", "What it really gets."),
    Entry(
        "command.joints_topic",
        "sensor_msgs/msg/JointState, or as the command",
        "robot",
        "For positions.",
    ),
    Entry("extra_cameras.NAME.topic", "by its `type`", "robot", "A further camera."),
    Entry(
        "extra_commands.NAME.topic", "by its `type`", "controller, watchdog", "Further commands."
    ),
    Entry("extra_commands.NAME.applied_topic", "as for `command`", "robot", "What it really gets."),
    Entry("extra_commands.NAME.joints_topic", "as for `command`", "robot", "For positions."),
    Entry("state.NAME.topic", "by its `type`", "robot", "A state input."),
]
NODES = ("controller", "watchdog", "recorder", "learner", "bridge")
ESTOP = "estop"  # heard if `safety.estop_topic` is unset
HELPER = "_controller_helper"  # the node that has its weights and views, and that ROS tools hide
TOPICS: list[Entry] = []
SERVICES: dict[str, str] = {}


def is_named(topic: str, name: str) -> bool:
    """In any namespace."""
    return f"/{topic}".endswith(f"/{name}")


def _topic(name: str, kind: str, source: str, content: str, latched: bool = False) -> str:
    TOPICS.append(Entry(name, kind, source, content, latched))
    return name


def _service(name: str, effect: str) -> str:
    SERVICES[name] = effect
    return f"~/{name}"


IMAGINATION = _topic(
    "controller/imagination",
    IMAGE,
    "controller",
    "The frame, its reconstruction, and the future that the plan should bring.",
)
PLAN = _topic("controller/plan", ARRAY, "controller", "The planned commands, steps by fields.")
EXPECTED_RETURN = _topic(
    "controller/expected_return", FLOAT, "controller", "The plan's discounted return."
)
DIAGNOSTICS = _topic(
    "/diagnostics",
    "diagnostic_msgs/msg/DiagnosticArray",
    "all",
    "At 1 Hz: counters, and the cause of any trouble.",
)
EPISODE = _topic("episode", COUNT, "robot", "A new episode begins. The bridge latches it.")
FRAME = _topic(
    "frame", IMAGE, "controller", "What a tick saw, at the model's size, with its stamp."
)
LARGE_FRAME = _topic(
    "large_frame", COMPRESSED, "controller", "The same at twice the size, if the camera has more."
)
STEP = _topic("step", ARRAY, "controller", "One [step record](bags.md#step-records) per tick.")
SHADOW = _topic("shadow", "by `command.type`", "controller", "Its commands in shadow mode.")
WEIGHTS = _topic("weights", BYTES, "learner", "The bytes of a model file.", latched=True)
ROLLBACK = _topic("rollback", BYTES, "controller", "The model that it went back to.", latched=True)
HEARTBEAT = _topic("heartbeat", COUNT, "controller", "The activation to guard, or 0 for none.")
TRIPPED = _topic("tripped", COUNT, "watchdog", "The activation that it stopped.", latched=True)
DRIVING = _topic("driving", ARRAY, "controller", "The version of its model.", latched=True)
TRAINED = _topic(
    "trained",
    ARRAY,
    "learner",
    "The version of its model, and the stamp of the newest step that it has taken.",
    latched=True,
)
SCORE = _topic(
    "score", ARRAY, "bridge", "An image's stamp in µs, its index, and the return so far."
)
CLOCK = _topic("/clock", "rosgraph_msgs/msg/Clock", "bridge", "Simulated time, at each frame.")

ACTIVATE = _service("activate", "The lifecycle transition, with the reason if it is refused.")
DEACTIVATE = _service("deactivate", "Stops the robot, and leaves the controller inactive.")
RESET_ESTOP = _service("reset_estop", "Clears the e-stop's latch, once every button says false.")
PAUSE_SWAPS = _service("pause_swaps", "New weights wait. This survives a restart.")
RESUME_SWAPS = _service("resume_swaps", "The newest waiting weights swap in.")
ROLL_BACK = _service("rollback", "Returns to the model before the current one, and pauses swaps.")
