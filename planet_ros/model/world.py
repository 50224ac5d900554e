"""Every network of an agent, with the normalisation that it was trained under."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from planet_ros.config.schema import Config
from planet_ros.errors import PlanetError
from planet_ros.model.behaviour import Actor, Critic
from planet_ros.model.layers import Gaussian, head
from planet_ros.model.mess import MessFilter
from planet_ros.model.robust import PREFIX, RobustEncoder
from planet_ros.model.rssm import RSSM, State
from planet_ros.model.vision import ENCODERS, KeypointVision, resize


class WorldModel(nn.Module):
    """Sequences are `(time, batch, ...)`. Frames are uint8 `Config.frame_shape`, actions lie in
    [-1, 1], and readings and rewards are in the robot's units unless they are called scaled.
    """

    frame_mean: Tensor
    frame_scale: Tensor
    reward_offset: Tensor
    reward_scale: Tensor  # 0 until two different rewards have been seen
    reading_mean: Tensor
    reading_scale: Tensor
    action_range: Tensor  # (2, action): the least and the greatest in the data

    def __init__(self, config: Config, robust: bool = False) -> None:
        """A `robust` one can see through a `RobustEncoder`. That is trained apart from the rest."""
        super().__init__()
        self.config = sizes = config.model
        self.vision = ENCODERS[sizes.vision](sizes, len(config.cameras))
        self.rssm = RSSM(sizes, config.action_size, self.vision.embedding + config.state_size)
        self.reward = head(sizes, sizes.hidden, 1)
        self.readings = head(sizes, sizes.hidden, config.state_size) if config.state else None
        self.actor = Actor(sizes, config.action_size) if sizes.behaviour else None
        self.critic = Critic(sizes) if sizes.behaviour else None
        robust = robust and isinstance(self.vision, KeypointVision)
        self.robust = RobustEncoder(sizes, len(config.cameras)) if robust else None
        self.mess: MessFilter | None = None
        for name, value in {
            "frame_mean": torch.full(config.frame_shape, 128.0),
            "frame_scale": torch.full((), 1 / 256),
            "reward_offset": torch.zeros(()),
            "reward_scale": torch.full((), 0.0 if sizes.normalise else 1.0),
            "reading_mean": torch.zeros(config.state_size),
            "reading_scale": torch.ones(config.state_size),
            "action_range": torch.tensor([[-1.0], [1.0]]).repeat(1, config.action_size),
        }.items():
            self.register_buffer(name, value)

    @classmethod
    def from_arrays(
        cls, config: Config, arrays: Mapping[str, NDArray[Any]], robust: bool = True
    ) -> "WorldModel":
        """A frozen model on a copy of the arrays. Entries that are not the model's are ignored."""
        with torch.device("meta"):  # allocates nothing before the shapes are checked
            model = cls(config, robust and f"{PREFIX}threshold" in arrays)
            if "mess.messiness" in arrays:
                model.mess = MessFilter(config.frame_shape)
        tensors = {}
        for name, expected in model.state_dict().items():
            found = arrays[name].shape if name in arrays else "missing"
            if found != expected.shape:
                raise PlanetError(
                    f"the model's {name} has the wrong shape: {found}, not "
                    f"{tuple(expected.shape)}; copy or train it again"
                )
            tensors[name] = torch.from_numpy(arrays[name].astype("float32"))
        model.load_state_dict(tensors, assign=True)
        return model.requires_grad_(False)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def preprocess(self, frames: Tensor) -> Tensor:
        """Network inputs from uint8 frames, `(batch, height, width, 3)`."""
        if self.config.normalise:
            values = frames.to(self.frame_mean.dtype)
        else:  # five bits, and fresh uniform noise in place of the other three
            # One draw gives eight bytes of noise, and drawing is what takes the time.
            words = torch.empty(frames.numel() // 8, dtype=torch.int64, device=frames.device)
            noise = words.random_(-(2**63), None).view(torch.uint8).view_as(frames)
            values = noise.to(self.frame_mean.dtype).div_(32)
            values.add_(frames & 0b11111000)
        values.sub_(self.frame_mean)
        return (self.mess(frames, values) if self.mess else values).mul_(self.frame_scale)

    def scale_rewards(self, rewards: Tensor) -> Tensor:
        return (rewards - self.reward_offset) * self.reward_scale

    def scale_readings(self, readings: Tensor) -> Tensor:
        # Bounded, as a value that hardly moved in the first data may move a lot later.
        return ((readings - self.reading_mean) * self.reading_scale).clamp(-10, 10)

    def see(self, frames: Tensor) -> Tensor:
        """The encoding of each of a batch of uint8 frames."""
        if self.robust is None:
            return self.vision.encode(self.preprocess(frames))
        assert isinstance(self.vision, KeypointVision)
        return self.vision.mix(self.robust.keypoints(self.robust.summarise(frames)))

    def embed(self, encodings: Tensor, readings: Tensor) -> Tensor:
        """`(time, batch, embedding)`, from the flat encodings of frames and their state inputs."""
        seen = encodings.unflatten(0, readings.shape[:2])
        if self.readings is None:
            return seen
        return torch.cat([seen, self.scale_readings(readings).to(seen.dtype)], -1)

    def infer(
        self, state: State, frames: Tensor, readings: Tensor, actions: Tensor, sample: bool = False
    ) -> tuple[State, Gaussian]:
        """The state and the posterior after each row of `(time, batch, ...)`."""
        embeddings = self.embed(self.see(frames.flatten(0, 1)), readings)
        noise = torch.randn(len(actions), *state.latent.shape) if sample else None
        return self.rssm.observe(state, actions, embeddings, noise)

    def predict(self, frames: Tensor, readings: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Open loop: see the frames, then imagine the steps of the remaining actions.

        `frames` and `readings` are `(context, batch, ...)`, and `actions` `(time, batch, action)`.
        Returns uint8 frames and rewards, in the robot's units, for the last `time - context` steps.
        """
        context = len(frames)
        blank = self.rssm.initial(frames.shape[1])
        seen, _ = self.infer(blank, frames, readings, actions[:context])
        start = State(seen.belief[-1], seen.latent[-1])
        features = self.rssm.imagine(start, actions[context:])[0].features
        pictures = self.picture(features)
        if (
            self.mess
        ):  # which paints little of the light and the clutter, so those stay as they were
            rest = frames[-1].float() - self.picture(start.features[None])
            pictures = (pictures + self.mess.messiness * rest).clamp(0, 255).byte()
        return pictures, self.unscale_return(self.reward(features)[..., 0])

    def picture(self, features: Tensor) -> Tensor:
        """The uint8 frames of `(time, batch, features)`."""
        images = resize(self.vision.decode(features.flatten(0, 1)), self.frame_mean.shape[1])
        pixels = (images / self.frame_scale + self.frame_mean).round().clamp(0, 255).byte()
        return pixels.unflatten(0, features.shape[:2])

    def unscale_return(self, scaled: Tensor, steps: float = 1) -> Tensor:
        """A sum of that many scaled rewards, in the robot's units."""
        unit = torch.where(self.reward_scale > 0, 1 / self.reward_scale, 0)
        return scaled * unit + steps * self.reward_offset
