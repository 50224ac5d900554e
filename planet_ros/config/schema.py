"""Every setting, with its type, range and meaning. The defaults are the `default` preset."""

from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from planet_ros.config.robot import Camera, Command, Reward, Safety, StateInput
from planet_ros.config.section import NAME, Label, Section, Topic, setting

PAPER_SIZE = 64  # pixels, each way, that the paper's networks are built for
SIDE_STEP = 8  # a frame's sides are multiples of this
MOST_ASPECT = 4.0  # a picture that is wider or taller than this is squeezed
SIM_NAMESPACE = "/planet_sim"

Precision = Literal["auto", "fp32"]
Device = Literal["auto", "cpu"]


class Control(Section):
    budget: float = setting(0.02, "Seconds from taking a frame to sending its command.", 1e-3, 10)
    timeout: float = setting(0.3, "Seconds without a new plan before the stop command.", 0.01, 60)
    noise: float = setting(0.0, "Exploration noise, in half ranges. In simulation: 0.2.", 0, 2)
    clean_every: int = setting(5, "Every n-th episode, from the first, has no noise. 0: none.", 0)

    def noise_in(self, episode: int) -> float:
        return 0.0 if self.clean_every and episode % self.clean_every == 0 else self.noise


class Record(Section):
    topics: tuple[Topic, ...] = setting((), "More topics to record.")
    raw_frames: bool = setting(False, "Also record the camera topic at full size.")
    max_seconds: float = setting(60.0, "Longest bag.", 0.5, 60)
    min_free_mb: int = setting(500, "Recording pauses below this much free disk.", 0)


class Sim(Section):
    task: str = setting("", "A dm_control `domain-task`, or a Gymnasium id. Empty: a real robot.")
    module: str = setting("", "A Python module that registers that id.")
    action_repeat: int = setting(4, "Simulator steps per command. For Gymnasium: 1.", 1, 100)
    steps: int = setting(1000, "Simulator steps per episode. For Gymnasium: its own.", 2, 1_000_000)
    random_share: float = setting(0.2, "Share of a noisy episode spent in random bursts.", 0, 1)
    messy: bool = setting(
        False, "Moving lights, shadows, textures, a distractor and a shaking camera (dm_control)."
    )
    clock: Literal["realtime", "lockstep"] = setting("realtime", "How simulated time advances.")
    episodes: int = setting(0, "End the run after this many episodes. 0: never.", 0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if ":" in self.task:  # Gymnasium would import what precedes it, and a model file names it
            raise ValueError("task must be a plain id, with its module in sim.module")
        return self


class Run(Section):
    dir: str = setting("", "Run folder. Empty: `~/.ros/planet/` and the config's name.")
    model: str = setting("", "Model file to start from.")
    namespace: Annotated[str, Field(pattern=rf"^/?({NAME})?$")] = setting(
        "", "Namespace of the nodes. In simulation it is placed under `/planet_sim`."
    )
    cache_gb: float = setting(32.0, "Most disk space for decoded bags.", 1e-6)
    nodes: tuple[str, ...] = setting((), "Set by the launcher: the nodes that it started.")
    token: str = setting("", "Set by the launcher: marks the frames of its own bridge.")


class Model(Section):
    vision: Literal["keypoints", "convolutional"] = setting("keypoints", "Encoder and decoder.")
    frame_size: int = setting(
        64, "Pixels on the shorter side of what the model sees of a camera.", 32, 256
    )
    frame_aspect: float = setting(
        0.0, "Its width over its height. 0: the main camera's, from the first bag.", 0, MOST_ASPECT
    )
    whole_picture: bool = setting(
        True, "Off: a camera with no `crop` is cut to its largest centred square."
    )
    normalise: bool = setting(
        True, "Scale frames and reward errors by the data. Off: 5-bit frames."
    )
    keypoints: int = setting(16, "Keypoints that the encoder finds.", 1, 256)
    blobs: int = setting(32, "Blobs that its decoder paints, per camera.", 1, 256)
    transition: Literal["both", "deterministic", "stochastic"] = setting(
        "both", "The paths of the RSSM. Either alone is one of the paper's comparisons."
    )
    belief: int = setting(128, "Size of the GRU's state.", 1, 4096)
    latent: int = setting(16, "Size of the Gaussian state.", 1, 1024)
    hidden: int = setting(128, "Width of the dense layers.", 1, 4096)
    layer: Literal["norm_silu", "relu"] = setting("norm_silu", "What follows a dense layer.")
    min_std: float = setting(0.05, "Floor of the Gaussian state's deviation.", 1e-4, 1)
    behaviour: bool = setting(True, "Also learn an actor and a critic, to guide the planner.")
    discount: float = setting(0.98, "Per step, in plans and values.", 0.5, 1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.behaviour and self.discount == 1:
            raise ValueError("a critic needs a discount below 1")
        if self.frame_size % SIDE_STEP:
            raise ValueError(f"frame_size must be a multiple of {SIDE_STEP}, such as 64 or 96")
        if 0 < self.frame_aspect < 1 / MOST_ASPECT:
            raise ValueError(f"frame_aspect must be 0, or at least {1 / MOST_ASPECT}")
        square = (self.frame_size, self.frame_aspect) == (PAPER_SIZE, 1)
        if self.vision == "convolutional" and not square:
            raise ValueError(f"convolutional vision needs frame_size {PAPER_SIZE}, frame_aspect 1")
        return self

    @model_validator(mode="before")
    @classmethod
    def _imply_aspect(cls, given: dict[str, Any]) -> dict[str, Any]:
        square = given.get("vision") == "convolutional" or given.get("whole_picture") is False
        return {"frame_aspect": 1.0} | given if square else given

    def view_shape(self, aspect: float = 1.0) -> tuple[int, int]:
        """The height and width of one camera's view. `aspect` counts until the model has one."""
        aspect = min(max(self.frame_aspect or aspect, 1 / MOST_ASPECT), MOST_ASPECT)
        longer = SIDE_STEP * round(self.frame_size * max(aspect, 1 / aspect) / SIDE_STEP)
        return (self.frame_size, longer) if aspect >= 1 else (longer, self.frame_size)


class Planner(Section):
    horizon: int = setting(6, "Steps planned ahead.", 1, 100)
    iterations: int = setting(2, "CEM iterations. 1 is random shooting.", 1, 100)
    candidates: int = setting(64, "Action sequences tried per iteration.", 4, 10_000)
    elites: int = setting(8, "Best sequences that the next iteration is fitted to.", 1, 10_000)
    min_std: float = setting(0.05, "Floor of the fitted deviation.", 0, 1)
    sample_latents: bool = setting(False, "Sample the Gaussian state. Off: take its mean.")
    warm_start: bool = setting(True, "Start from the last plan, moved on one step.")
    correlation: float = setting(0.6, "Correlation of the noise from step to step.", 0, 0.99)
    proposals: float = setting(0.25, "Share of the first candidates drawn from the actor.", 0, 0.9)
    terminal_value: bool = setting(True, "Add the critic's value of the last state.")
    widen: float = setting(
        0.0, "0 plans within the commands seen in data, 1 up to the limits.", 0, 1
    )
    precision: Precision = setting("auto", "`auto` is bf16 where the processor has it.")
    device: Device = setting("auto", "`auto` is a CUDA GPU, if there is one and plans are large.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.elites > self.candidates:
            raise ValueError("elites must not outnumber candidates")
        return self


class Training(Section):
    seed_episodes: int = setting(5, "Episodes needed before the first update.", 2)
    updates: int = setting(100, "Updates per new episode.", 1)
    updates_per_step: float = setting(1.0, "Cap on updates per new step.", 1e-3)
    batch: int = setting(20, "Chunks per update.", 1, 4096)
    chunk: int = setting(16, "Steps per chunk.", 2, 1000)
    stored_states: float = setting(
        0.85, "Share of chunks that start from the state last inferred there, not from zero.", 0, 1
    )
    muon: bool = setting(True, "Train the hidden layers' matrices with Muon, not Adam.")
    muon_kernels: bool = setting(True, "With `muon`, the convolutions' kernels too.")
    learning_rate: float = setting(2e-3, "Of the world model.", 0, 1)
    adam_beta2: float = setting(0.99, "Adam's decay of the second moment.", 0, 0.99999)
    adam_epsilon: float = setting(1e-6, "Adam's epsilon.", 1e-12, 1)
    weight_decay: float = setting(0.05, "Decoupled weight decay.", 0, 10)
    gradient_norm: float = setting(100.0, "Gradients are clipped to this norm.", 1e-3)
    average: float = setting(0.04, "Rate of the moving average that acts. 1: none.", 1e-4, 1)
    image_weight: float = setting(0.02, "Weight of half the squared pixel error, summed.", 0)
    reward_weight: float = setting(10.0, "Weight of half the squared reward error.", 0)
    state_weight: float = setting(1.0, "Weight of half the state inputs' squared error.", 0)
    kl_weight: float = setting(6.0, "Weight of the KL, averaged over distances.", 0)
    kl_balance: float = setting(0.8, "Share of the KL that trains the prior. 0: plain KL.", 0, 1)
    free_nats: float = setting(1.0, "KL below this is free.", 0)
    overshoot: int = setting(6, "Furthest distance of latent overshooting. 1: off.", 1, 1000)
    overshoot_stride: int = setting(5, "Overshoot from every n-th step of a chunk.", 1)
    overshoot_sample: bool = setting(False, "Sample latents when overshooting. Off: means.")
    overshoot_kl: float = setting(0.02, "Weight of a further distance's KL against the first.", 0)
    overshoot_reward: float = setting(10.0, "Weight of the reward error when overshooting.", 0)
    behaviour_rate: float = setting(1e-3, "Learning rate of the actor and critic.", 0, 1)
    replay_value: float = setting(3.0, "Weight of real returns in the critic, on teleop data.", 0)
    imagined_starts: int = setting(96, "Imagined rollouts per update.", 1)
    imagined_steps: int = setting(8, "Steps of each.", 1, 100)
    precision: Precision = setting("auto", "`auto` is bf16 where the processor has it.")
    device: Device = setting("auto", "`auto` is a CUDA GPU, if there is one.")


class Gate(Section):
    hold_every: int = setting(4, "Episodes n, 4n, 9n and so on are held out for good.", 2)
    held: int = setting(3, "The gate judges on this many of the newest held-out episodes.", 1)
    held_share: float = setting(
        0.0, "Least share held out, all of it judged on. From `--bags`: 0.1.", 0, 0.5
    )
    error_ratio: float = setting(1.3, "Most held-out error, over the best model's.", 1)
    plan_quality: float = setting(0.3, "Least plan quality: 0 is random, 1 the best model.", -9, 1)
    plans_from: int = setting(2000, "Updates of a new model before its plans are judged.", 0)


class Channel(NamedTuple):
    """One of the robot's command topics."""

    section: str  # of the config, for messages to name
    command: Command
    columns: slice  # its fields, among those of all commands


class Config(Section):
    preset: Literal["default", "paper"] = setting("default", "Sizes and training recipe.")
    seed: int = setting(0, "Seed of all randomness. A launch draws one if unset.", 0, 2**32 - 1)
    rate: float = setting(10.0, "Commands per second. A simulation fills this in.", 0.1, 1000)
    use_sim_time: bool = setting(False, "Pace control by `/clock`, for another simulator.")
    camera: Camera = Field(default_factory=Camera)
    extra_cameras: dict[Label, Camera] = Field(default_factory=dict, max_length=7)
    state: dict[Label, StateInput] = Field(default_factory=dict)
    command: Command = Field(default_factory=Command)
    extra_commands: dict[Label, Command] = Field(default_factory=dict, max_length=7)
    reward: Reward = Field(default_factory=Reward)
    safety: Safety = Field(default_factory=Safety)
    control: Control = Field(default_factory=Control)
    record: Record = Field(default_factory=Record)
    sim: Sim = Field(default_factory=Sim)
    run: Run = Field(default_factory=Run)
    model: Model = Field(default_factory=Model)
    planner: Planner = Field(default_factory=Planner)
    training: Training = Field(default_factory=Training)
    gate: Gate = Field(default_factory=Gate)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.model.behaviour and (self.planner.proposals or self.planner.terminal_value):
            raise ValueError("planner.proposals and planner.terminal_value need model.behaviour")
        if self.training.overshoot >= self.training.chunk:
            raise ValueError("training.overshoot must be less than training.chunk")
        if self.training.overshoot_stride >= self.training.chunk:
            raise ValueError("training.overshoot_stride must be less than training.chunk")
        if self.control.budget >= 1 / self.rate:
            raise ValueError(f"control.budget must be less than the period, {1 / self.rate:g} s")
        if self.sim.task and (
            self.extra_cameras or self.extra_commands or self.state or self.safety.shadow
        ):
            raise ValueError(
                "a simulated task has one camera, one command, no state inputs and no shadow mode"
            )
        if self.sim.task and not self.reward.topic:
            raise ValueError("a simulated task publishes a reward, so it needs reward.topic")
        for name, command in self.extra_commands.items():
            if not command.fields:
                raise ValueError(f"extra_commands.{name} needs fields, low and high")
        topics = [self.topic(each.topic) for each in self.commands]
        if twice := next((each for each in topics if topics.count(each) > 1), None):
            raise ValueError(f"two commands are on {twice}; put their fields in one")
        self.safety.check(self.commands)
        return self

    @property
    def namespace(self) -> str:
        """Of every node, with no slash at its end: the root is empty."""
        given = self.run.namespace.strip("/")
        return self._confined(f"/{given}" if given else "")

    def topic(self, name: str) -> str:
        """A topic's full name. A simulation has none outside its own namespace."""
        if not name.startswith("/") or self.sim.task:
            return f"{self.namespace}/{name.lstrip('/')}"
        return name

    def _confined(self, name: str) -> str:
        inside = f"{name}/".startswith(f"{SIM_NAMESPACE}/")
        return SIM_NAMESPACE + name if self.sim.task and not inside else name

    @property
    def lockstep(self) -> bool:
        return bool(self.sim.task) and self.sim.clock == "lockstep"

    @property
    def action_size(self) -> int:
        return sum(len(each.fields) for each in self.commands)

    # Named inputs go in the order of their names, as ROS parameters keep no other.
    @property
    def cameras(self) -> list[Camera]:
        return [self.camera, *(each for _, each in sorted(self.extra_cameras.items()))]

    @property
    def commands(self) -> list[Command]:
        return [channel.command for channel in self.channels]

    @property
    def channels(self) -> list["Channel"]:
        named = [("command", self.command)]
        named += [(f"extra_commands.{n}", each) for n, each in sorted(self.extra_commands.items())]
        ends = [0, *accumulate(len(command.fields) for _, command in named)]
        return [
            Channel(*each, slice(*span)) for each, span in zip(named, pairwise(ends), strict=True)
        ]

    @property
    def state_inputs(self) -> list[StateInput]:
        return [each for _, each in sorted(self.state.items())]

    @property
    def state_size(self) -> int:
        return sum(len(each.fields) for each in self.state.values())

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        """A frame is the cameras' views, one below the other."""
        height, width = self.model.view_shape()
        return height * len(self.cameras), width, 3

    def framed(self, aspect: float, whole_picture: bool) -> "Config":
        """With the frame that the first bag shows, unless it has one already."""
        if self.model.frame_aspect:
            return self
        frame = {"frame_aspect": aspect, "whole_picture": whole_picture}
        return self.model_copy(update={"model": self.model.model_copy(update=frame)})

    def framed_like(self, other: "Config") -> "Config":
        """With the frame of a model's config. A model that was given none is square."""
        return self.framed(other.model.frame_aspect or 1.0, other.model.whole_picture)

    @property
    def freshness(self) -> float:
        """Seconds for which a message of an input other than the main camera can be used."""
        return max(self.control.timeout, 1 / self.rate)

    @property
    def watched(self) -> bool:
        """Whether a watchdog guards the controller."""
        return bool(self.safety.watchdog and not self.sim.task and not self.safety.shadow)

    def expendable(self, role: str) -> bool:
        """Whether this launch controls the robot, and can go on without that node."""
        controls = "controller" in self.run.nodes and not self.lockstep
        # The bridge would wait for its recorder for ever.
        return controls and (role == "learner" or (role == "recorder" and not self.sim.task))
