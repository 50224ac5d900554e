"""The settings that describe a robot: its inputs, its commands, its task and its limits."""

import re
from typing import Any, Literal, Self

from pydantic import model_validator

from planet_ros.config.section import OptionalTopic, Section, Topic, setting
from planet_ros.errors import suggestion

DEPTH_RANGE = (0.0, 10.0)


def _axes(*vectors: str, axes: str = "xyz") -> tuple[str, ...]:
    return tuple(f"{vector}.{axis}" for vector in vectors for axis in axes)


TWIST_FIELDS = _axes("linear", "angular")
STATE_FIELDS = {
    "Odometry": _axes("twist.twist.linear", "twist.twist.angular", "pose.pose.position")
    + _axes("pose.pose.orientation", axes="xyzw"),
    "Imu": _axes("angular_velocity", "linear_acceleration") + _axes("orientation", axes="xyzw"),
}


class Camera(Section):
    topic: Topic = setting("image", "Topic of the camera.")
    type: Literal["Image", "CompressedImage"] = setting("Image", "Its message type.")
    crop: tuple[int, ...] = setting(
        (), "Left, top, width and height in pixels. Unset: the whole picture."
    )
    depth_range: tuple[float, ...] = setting(
        DEPTH_RANGE, "For a depth camera: the nearest and farthest metres to tell apart."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.crop and (len(self.crop) != 4 or min(self.crop) < 0 or min(self.crop[2:]) < 1):
            raise ValueError("crop must be [left, top, width, height], in pixels")
        if len(self.depth_range) != 2 or not 0 <= self.depth_range[0] < self.depth_range[1]:
            raise ValueError("depth_range must be [nearest, farthest], in metres")
        return self


class StateInput(Section):
    topic: Topic = setting("joint_states", "Topic of an input that the model gets with each frame.")
    type: Literal["JointState", "Odometry", "Imu", "Float64MultiArray", "Float32MultiArray"] = (
        setting("JointState", "Its message type.")
    )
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
            if self.type.endswith("Array") and not name.isdecimal():
                raise ValueError(f"'{name}' must be an index into the array, from 0")
        return self


class Command(Section):
    topic: Topic = setting("action", "Topic that the robot takes commands on.")
    type: Literal[
        "Float64MultiArray", "Float32MultiArray", "Twist", "TwistStamped", "JointTrajectory"
    ] = setting("Float64MultiArray", "Its message type.")
    mode: Literal["velocity", "position"] = setting(
        "velocity", "Velocities and efforts stop at zero, and positions hold. An array must say."
    )
    fields: tuple[str, ...] = setting(
        (), "One name per value: `linear.x` for a Twist, or a joint. A simulation fills these in."
    )
    low: tuple[float, ...] = setting((), "Smallest command, per field, in the robot's units.")
    high: tuple[float, ...] = setting((), "Largest command, per field.")
    speed: tuple[float, ...] = setting((), "For positions: the most change per second, per field.")
    joints_topic: Topic = setting("joint_states", "For positions: the measured JointState.")
    applied_topic: OptionalTopic = setting(
        "", "What the robot really gets, such as a mux's output. Unset: `command.topic`."
    )
    frame_id: str = setting(
        "", "Gives a TwistStamped this frame and our time, as MoveIt Servo needs. Unset: no stamp."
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
        return {"mode": "position"} | given if given.get("type") == "JointTrajectory" else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not len(self.fields) == len(self.low) == len(self.high):
            raise ValueError("fields, low and high must have one entry each per command value")
        if len(set(self.fields)) != len(self.fields):
            raise ValueError("fields must not repeat a name")
        if self.frame_id and self.type != "TwistStamped":
            raise ValueError("frame_id is for a TwistStamped; leave it out")
        if not self.type.endswith("Array") and self.positions == self.type.startswith("Twist"):
            raise ValueError(f"a {self.type} cannot have mode {self.mode}; leave the mode out")
        if self.fields and self.type.endswith("Array") and "mode" not in self.model_fields_set:
            raise ValueError(
                "an array needs command.mode, or a stop could send a position arm to zero; set it "
                "to velocity (also for efforts) or position"
            )
        if len(self.speed) != len(self.fields) * self.positions or min(self.speed, default=1) <= 0:
            raise ValueError("mode position needs a speed above 0 per field, and velocity has none")
        for name, low, high in zip(self.fields, self.low, self.high, strict=True):
            if not low < high:
                raise ValueError(f"the low of {name} must be below its high")
            if not self.positions and not low <= 0 <= high:
                raise ValueError(f"the range of {name} must include zero, the stop command")
            if self.type.startswith("Twist") and name not in TWIST_FIELDS:
                raise ValueError(f"a Twist has no '{name}'; choose from {', '.join(TWIST_FIELDS)}")
        return self

    @property
    def positions(self) -> bool:
        return self.mode == "position"

    @property
    def hold_stated(self) -> bool:
        return "hold" in self.model_fields_set


class Reward(Section):
    topic: OptionalTopic = setting(
        "reward", "Float64 or Float32 rewards, summed between frames. Empty: learn no task."
    )
    function: str = setting("", "In place of the topic: `FILE.py:NAME`, from the config's folder.")
    inputs: tuple[Topic, ...] = setting((), "Topics that the function reads. They are recorded.")
    peak: float = setting(0.0, "Largest reward of one step. 0: take the range from the data.", 0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.function and not re.fullmatch(r".+\.py:\w+", self.function):
            raise ValueError("function must be FILE.py:NAME, such as reward.py:reward")
        return self

    @property
    def given(self) -> bool:
        return bool(self.topic or self.function)

    @property
    def topics(self) -> tuple[str, ...]:
        """What must be recorded to know the reward."""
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

    def check(self, command: Command) -> None:
        for name in ("low", "high", "max_change"):
            if len(getattr(self, name)) not in (0, len(command.fields)):
                raise ValueError(f"safety.{name} must have one entry per command field")
        if min(self.max_change, default=1) <= 0:
            raise ValueError("safety.max_change must be above 0")
        if 0 < self.watchdog < 0.1:
            raise ValueError("safety.watchdog must be 0, or at least 0.1")
        ranges = (command.low, self.low or command.low, self.high or command.high, command.high)
        for name, *ends in zip(command.fields, *ranges, strict=True):
            if ends != sorted(ends):
                raise ValueError(f"the safety range of {name} must lie within its command range")
            if not command.positions and not ends[1] <= 0 <= ends[2]:
                raise ValueError(f"the safety range of {name} must include zero, the stop command")
