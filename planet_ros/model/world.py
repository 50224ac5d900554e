"""Every network of an agent, with the normalisation that it was trained under."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from planet_ros.config.schema import FRAME_SIZE, Config
from planet_ros.errors import PlanetError
from planet_ros.model.behaviour import Actor, Critic
from planet_ros.model.layers import head
from planet_ros.model.rssm import RSSM, State
from planet_ros.model.vision import ConvolutionalVision, KeypointVision, resize


class WorldModel(nn.Module):
    frame_mean: Tensor
    frame_scale: Tensor
    reward_scale: Tensor  # 0 until a reward other than zero has been seen

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = sizes = config.model
        keypoints = sizes.vision == "keypoints"
        self.vision = KeypointVision(sizes) if keypoints else ConvolutionalVision(sizes)
        self.rssm = RSSM(sizes, config.action_size, self.vision.embedding)
        self.reward = head(sizes, sizes.hidden, 1)
        self.actor = Actor(sizes, config.action_size) if sizes.behaviour else None
        self.critic = Critic(sizes) if sizes.behaviour else None
        self.register_buffer("frame_mean", torch.full((FRAME_SIZE, FRAME_SIZE, 3), 128.0))
        self.register_buffer("frame_scale", torch.full((), 1 / 256))
        self.register_buffer("reward_scale", torch.full((), 0.0 if sizes.normalise else 1.0))

    @classmethod
    def from_arrays(cls, config: Config, arrays: Mapping[str, NDArray[Any]]) -> "WorldModel":
        """A frozen model on a copy of the arrays. Entries that are not the model's are ignored."""
        with torch.device("meta"):  # allocates nothing before the shapes are checked
            model = cls(config)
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
        """Network inputs from uint8 frames, `(batch, 64, 64, 3)`."""
        if self.config.normalise:
            values = frames.to(self.frame_mean.dtype)
        else:  # five bits, and fresh uniform noise in place of the other three
            # One draw gives eight bytes of noise, and drawing is what takes the time.
            words = torch.empty(frames.numel() // 8, dtype=torch.int64, device=frames.device)
            noise = words.random_(-(2**63), None).view(torch.uint8).view_as(frames)
            values = noise.to(self.frame_mean.dtype).div_(32)
            values.add_(frames & 0b11111000)
        return values.sub_(self.frame_mean).mul_(self.frame_scale)

    def infer(self, state: State, frames: Tensor, actions: Tensor, sample: bool = False) -> State:
        """The state after each of the `(time, batch, ...)` frames."""
        embeddings = self.vision.encode(self.preprocess(frames.flatten(0, 1)))
        return self.rssm.observe(state, actions, embeddings.unflatten(0, frames.shape[:2]), sample)[
            0
        ]

    def predict(self, frames: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Open loop: see the frames, then imagine the steps of the remaining actions.

        `frames` is `(context, batch, 64, 64, 3)` and `actions` is `(time, batch, action)`.
        Returns uint8 frames and rewards, in the robot's units, for the last `time - context` steps.
        """
        context = len(frames)
        seen = self.infer(self.rssm.initial(frames.shape[1]), frames, actions[:context])
        start = State(seen.belief[-1], seen.latent[-1])
        features = self.rssm.imagine(start, actions[context:], sample=False)[0].features
        images = resize(self.vision.decode(features.flatten(0, 1)))
        pixels = (images / self.frame_scale + self.frame_mean).round().clamp(0, 255).byte()
        unit = torch.where(self.reward_scale > 0, 1 / self.reward_scale, 0)
        return pixels.unflatten(0, features.shape[:2]), self.reward(features)[..., 0] * unit
