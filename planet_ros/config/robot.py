"""The settings that describe a robot: its inputs, its commands, its task and its limits."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from planet_ros.config.message_types import MessageType, full_type
from planet_ros.config.section import NAME, OptionalTopic, Section, Topic, setting
from planet_ros.errors import suggestion

DEPTH_RANGE = (0.0, 10.0)
CAMERA_TYPES = ("Image", "CompressedImage", "CompressedVideo", "FFMPEGPacket")
PATH = r"[a-zA-Z]\w*(\.[a-zA-Z]\w*|\.\d+|\[\d+\])*"  # to a field, such as `targets[0].x`
QUANTITIES = ("position", "velocity", "effort")  # of a JointState
IMPLIED_MODES = {"Twist": "velocity", "TwistStamped": "velocity", "JointTrajectory": "position"}


def _axes(*vectors: str, axes: str = "xyz") -> tuple[str, ...]:
    return tuple(f"{vector}.{axis}" for vector in vectors for axis in axes)


TWIST_FIELDS = _axes("linear", "angular")
STATE_FIELDS = {
    "Odometry": _axes("twist.twist.linear", "twist.twist.angular", "pose.pose.position")
    + _axes("pose.pose.orientation", axes="xyzw"),
    "Imu": _axes("angular_velocity", "linear_acceleration") + _axes("orientation", axes="xyzw"),
}


def is_array(kind: str) -> bool:
    return kind.endswith("MultiArray")


def _check_path(name: str) -> None:
    if not re.fullmatch(PATH, name, re.ASCII):
        raise ValueError(f"'{name}' must be a path to a field, such as position.x or values[0]")


class Camera(Section):
    topic: Topic = setting("image", "Topic of the camera.")
    type: MessageType = setting("Image", f"Its message type: {', '.join(CAMERA_TYPES)}.")
    encoding: str = setting("", "The true encoding of a raw image, if its driver names another.")
    crop: tuple[int, ...] = setting(
        (), "Left, top, width and height in pixels. Unset: the whole picture."
    )
    depth_range: tuple[float, ...] = setting(
        DEPTH_RANGE, "For a depth camera: the nearest and farthest metres to tell apart."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.type not in CAMERA_TYPES:
            raise ValueError(
                f"{self.type} is no camera's type; {suggestion(self.type, CAMERA_TYPES)}"
            )
        if self.crop and (len(self.crop) != 4 or min(self.crop) < 0 or min(self.crop[2:]) < 1):
            raise ValueError("crop must be [left, top, width, height], in pixels")
        if len(self.depth_range) != 2 or not 0 <= self.depth_range[0] < self.depth_range[1]:
            raise ValueError("depth_range must be [nearest, farthest], in metres")
        return self


class StateInput(Section):
    topic: Topic = setting("joint_states", "Topic of an input that the model gets with each frame.")
    type: MessageType = setting("JointState", "Its message type. Any will do.")
    fields: tuple[str, ...] = setting(
        (), "Its values: `position.JOINT`, a path such as `twist.twist.linear.x`, or an index."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.fields:
            raise ValueError("fields must name at least one value")
        for name in self.fields:
            if (known := STATE_FIELDS.get(self.type)) and name not in known:
                raise ValueError(f"an {self.type} has no '{name}'; {suggestion(name, known)}")
            if self.type == "JointState" and not re.match(r"(position|velocity|effort)\..", name):
                raise ValueError(f"'{name}' must be position.JOINT, velocity.JOINT or effort.JOINT")
            if is_array(self.type) and not name.isdecimal():
                raise ValueError(f"'{name}' must be an index into the array, from 0")
            if not is_array(self.type) and self.type != "JointState":
                _check_path(name)
        return self


class Command(Section):
    topic: Topic = setting("action", "Topic that the robot takes commands on.")
    type: MessageType = setting("Float64MultiArray", "Its message type. Any will do, or an action.")
    mode: Literal["velocity", "position", "gripper"] = setting(
        "velocity",
        "At a stop, velocities and efforts are zero, positions hold, and a gripper keeps its grip.",
    )
    fields: tuple[str, ...] = setting(
        (),
        "One name per value: a path such as `linear.x`, or a joint. A simulation fills these in.",
    )
    constants: tuple[str, ...] = setting((), "Its other fields, each as `PATH=VALUE`.")
    low: tuple[float, ...] = setting((), "Smallest command, per field, in the robot's units.")
    high: tuple[float, ...] = setting((), "Largest command, per field.")
    speed: tuple[float, ...] = setting((), "For positions: the most change per second, per field.")
    joints_topic: Topic = setting("joint_states", "For positions: where they are measured.")
    joints: tuple[str, ...] = setting(
        (), "Each field's joint in that JointState. Unset, for positions: as in `fields`."
    )
    gripping: tuple[str, ...] = setting(
        (), "For positions: the fields that grip, and so keep their last command at a stop."
    )
    applied_topic: OptionalTopic = setting(
        "", "What the robot really gets, such as a mux's output. Unset: `command.topic`."
    )
    frame_id: str = setting(
        "", "Gives the header this frame and our time, as MoveIt Servo needs. Unset: no stamp."
    )
    hold: float = setting(
        0.5,
        "Seconds that a velocity stands. 0: for ever. Unset: [checked](bags.md#pairing).",
        0,
        60,
    )

    @model_validator(mode="before")
    @classmethod
    def _imply_mode(cls, given: dict[str, Any]) -> dict[str, Any]:
        trajectory = str(given.get("type")).rpartition("/")[2] == "JointTrajectory"
        return {"mode": "position"} | given if trajectory else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not len(self.fields) == len(self.low) == len(self.high):
            raise ValueError("fields, low and high must have one entry each per command value")
        if len(set(self.fields)) != len(self.fields):
            raise ValueError("fields must not repeat a name")
        if self.frame_id and (self.type == "Twist" or is_array(self.type)):
            raise ValueError(f"a {self.type} has no header; leave frame_id out")
        implied = IMPLIED_MODES.get(self.type, self.mode)
        if (implied == "velocity") != (self.mode == "velocity"):
            raise ValueError(f"a {self.type} cannot have mode {self.mode}; leave the mode out")
        if self.fields and self.type not in IMPLIED_MODES and "mode" not in self.model_fields_set:
            raise ValueError(
                f"{'an array' if is_array(self.type) else 'this type'} needs command.mode, or a "
                "stop could send a position arm to zero; set it to velocity (also for efforts), "
                "position or gripper"
            )
        if self.is_action and not self.grips:
            raise ValueError("an action is too slow for anything but mode gripper")
        if len(self.speed) != len(self.fields) * self.positions or min(self.speed, default=1) <= 0:
            raise ValueError("mode position needs a speed above 0 per field, and others have none")
        if len(self.joints) not in (0, len(self.fields)):
            raise ValueError("joints must have one entry per field")
        if not set(self.gripping) <= set(self.fields * self.positions):
            raise ValueError("gripping must name some of the fields of a position command")
        for constant in self.constants:
            if self.type.startswith("Twist") or (
                re.match(r"(drive\.)?speed\b", constant) and "Ackermann" in self.type
            ):
                raise ValueError(f"a stop would not zero '{constant}'; put it in fields")
            if not re.fullmatch(rf"{PATH} *=.+", constant, re.ASCII):
                raise ValueError(
                    f"the constant '{constant}' must be PATH=VALUE, as in position.z=0.2"
                )
        for name, low, high in zip(self.fields, self.low, self.high, strict=True):
            if not low < high:
                raise ValueError(f"the low of {name} must be below its high")
            if self.mode == "velocity" and not low <= 0 <= high:
                raise ValueError(f"the range of {name} must include zero, the stop command")
            if self.type.startswith("Twist") and name not in TWIST_FIELDS:
                raise ValueError(f"a Twist has no '{name}'; choose from {', '.join(TWIST_FIELDS)}")
            if not self.names_joints:
                _check_path(name)
        return self

    @property
    def positions(self) -> bool:
        return self.mode == "position"

    @property
    def grips(self) -> bool:
        return self.mode == "gripper"

    @property
    def is_action(self) -> bool:
        return "/action/" in full_type(self.type)

    @property
    def names_joints(self) -> bool:
        """Whether `fields` are the names of joints, and not paths."""
        return is_array(self.type) or self.type in ("JointTrajectory", "JointState")

    @property
    def measured(self) -> tuple[str, tuple[str, ...]]:
        """The type on `joints_topic`, and where it has each field. A pose is measured as a pose."""
        if not self.joints and not self.names_joints:
            return self.type, self.fields
        joints = (name.removeprefix("position.") for name in self.joints or self.fields)
        return "JointState", tuple(f"position.{joint}" for joint in joints)

    @property
    def hold_stated(self) -> bool:
        return "hold" in self.model_fields_set


class Reward(Section):
    topic: OptionalTopic = setting(
        "reward", "Float64 or Float32 rewards, summed between frames. Empty: learn no task."
    )
    function: str = setting("", "In place of the topic: `FILE.py:NAME`, from the config's folder.")
    button: Annotated[str, Field(pattern=rf"^(/?{NAME}(:\d+)?)?$")] = setting(
        "", "In place of the topic: each press earns 1. A Bool or Empty topic, or `/joy:NUMBER`."
    )
    inputs: tuple[Topic, ...] = setting((), "Topics that the function reads. They are recorded.")
    peak: float = setting(0.0, "Largest reward of one step. 0: take the range from the data.", 0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.function and not re.fullmatch(r".+\.py:\w+", self.function):
            raise ValueError("function must be FILE.py:NAME, such as reward.py:reward")
        if self.function and self.button:
            raise ValueError("give a function or a button, and not both")
        return self

    @property
    def given(self) -> bool:
        return bool(self.topic or self.function or self.button)

    @property
    def topics(self) -> tuple[str, ...]:
        """What must be recorded to know the reward."""
        if self.button:
            return (self.button.partition(":")[0], *self.inputs)
        if self.function or not self.topic:
            return self.inputs
        return (self.topic, *self.inputs)


class Safety(Section):
    low: tuple[float, ...] = setting((), "A tighter `command.low`, which needs no new model.")
    high: tuple[float, ...] = setting((), "A tighter `command.high`.")
    max_change: tuple[float, ...] = setting(
        (), "Most change of a command per second. Unset: `command.speed`, or its range in 0.2 s."
    )
    estop_topic: OptionalTopic = setting(
        "",
        "The e-stop's std_msgs/Bool, which must have a publisher. Unset: `estop`, which need not.",
    )
    stop_seconds: float = setting(0.5, "For how long the stop command is repeated.", 0.05, 5)
    watchdog: float = setting(0.2, "Seconds of silence that trip the watchdog. 0: none.", 0, 10)
    shadow: bool = setting(False, "Publish commands on `shadow` only, while someone else drives.")

    def check(self, commands: Sequence[Command]) -> None:
        columns = [
            (each.mode, *column)
            for each in commands
            for column in zip(each.fields, each.low, each.high, strict=True)
        ]
        for name in ("low", "high", "max_change"):
            if len(getattr(self, name)) not in (0, len(columns)):
                raise ValueError(f"safety.{name} must have one entry per command field")
        if min(self.max_change, default=1) <= 0:
            raise ValueError("safety.max_change must be above 0")
        if 0 < self.watchdog < 0.1:
            raise ValueError("safety.watchdog must be 0, or at least 0.1")
        for index, (mode, name, low, high) in enumerate(columns):
            least = self.low[index] if self.low else low
            most = self.high[index] if self.high else high
            if not low <= least <= most <= high:
                raise ValueError(f"the safety range of {name} must lie within its command range")
            if mode == "velocity" and not least <= 0 <= most:
                raise ValueError(f"the safety range of {name} must include zero, the stop command")
