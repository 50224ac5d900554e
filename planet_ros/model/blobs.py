"""A decoder that paints soft blobs on a fixed background.

A dense decoder learns each place of an object apart, and so learns its training episodes by heart.
Here a place is two numbers, so the state has to hold it as such, and new places need no new data.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from planet_ros.config.schema import Model
from planet_ros.model.layers import head

# Gains that let each part move at a useful pace under one learning rate.
PLACE_GAIN, TINT_GAIN, COLOUR_GAIN, BACKGROUND_GAIN = 0.5, 0.2, 5.0, 10.0


class BlobDecoder(nn.Module):
    def __init__(self, config: Model, views: int) -> None:
        super().__init__()
        shape = (views, config.blobs)
        self.height, self.width = (side // 2 for side in config.view_shape())
        # Places are in halves of the shorter side, so a blob begins round at any aspect.
        self.reach = [side / min(self.height, self.width) for side in (self.height, self.width)]
        self.net = head(config, config.hidden, 5 * views * config.blobs, zero=True)
        self.place = nn.Parameter((torch.rand(*shape, 2) * 1.2 - 0.6) * torch.tensor(self.reach))
        self.sharpness = nn.Parameter(
            torch.linspace(1.5, 3, config.blobs)[:, None].repeat(views, 1, 2)
        )
        self.colour = nn.Parameter(torch.randn(*shape, 3) * 0.3)
        self.background = nn.Parameter(torch.zeros(views * self.height, self.width, 3))

    def forward(self, features: Tensor) -> Tensor:
        """`(batch, views x height, width, 3)`, at half the frame's size."""
        move, tint = self.net(features).view(-1, *self.place.shape[:2], 5).split([2, 3], -1)
        place = self.place + PLACE_GAIN * move.float()
        # -(sharpness * (axis - place))^2, multiplied out: a product is far quicker than broadcasts.
        powers = torch.stack([place * place, place, torch.ones_like(place)], -1)
        powers = powers * (2 * self.sharpness.float()).exp()[..., None]
        profiles = []
        for along, reach, count in zip(
            powers.unbind(-2), self.reach, (self.height, self.width), strict=True
        ):
            axis = torch.linspace(-reach, reach, count, device=place.device)
            logs = along @ torch.stack([-torch.ones_like(axis), 2 * axis, -axis * axis])
            profiles.append(F.threshold(logs.to(features.dtype), -20, -20).exp())  # no denormals
        # A blob is a column times a row, so all of them are one product.
        down, across = profiles
        colour = COLOUR_GAIN * (self.colour + TINT_GAIN * tint)
        # Products spread both over a row of pixels, as three channels are too few to vectorise.
        width = self.width
        pixels, channels = (torch.eye(n, dtype=down.dtype, device=down.device) for n in (width, 3))
        rows = (across @ pixels.repeat_interleave(3, 1)) * (colour @ channels.repeat(1, width))
        painted = down.mT @ rows
        return painted.view(len(features), -1, width, 3) + BACKGROUND_GAIN * self.background
