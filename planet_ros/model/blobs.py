"""A decoder that paints soft blobs on a fixed background.

A dense decoder learns each place of an object apart, and so learns its training episodes by heart.
Here a place is two numbers, so the state has to hold it as such, and new places need no new data.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from planet_ros.config.schema import FRAME_SIZE, Model
from planet_ros.model.layers import head

SIZE = FRAME_SIZE // 2
# Gains that let each part move at a useful pace under one learning rate.
PLACE_GAIN, TINT_GAIN, COLOUR_GAIN, BACKGROUND_GAIN = 0.5, 0.2, 5.0, 10.0


class BlobDecoder(nn.Module):
    def __init__(self, config: Model, views: int) -> None:
        super().__init__()
        shape = (views, config.blobs)
        self.net = head(config, config.hidden, 5 * views * config.blobs, zero=True)
        self.place = nn.Parameter(torch.rand(*shape, 2) * 1.2 - 0.6)
        self.sharpness = nn.Parameter(
            torch.linspace(1.5, 3, config.blobs)[:, None].repeat(views, 1, 2)
        )
        self.colour = nn.Parameter(torch.randn(*shape, 3) * 0.3)
        self.background = nn.Parameter(torch.zeros(views * SIZE, SIZE, 3))

    def forward(self, features: Tensor) -> Tensor:
        """`(batch, views x 32, 32, 3)`."""
        move, tint = self.net(features).view(-1, *self.place.shape[:2], 5).split([2, 3], -1)
        place = self.place + PLACE_GAIN * move.float()
        # -(sharpness * (axis - place))^2, multiplied out: a product is far quicker than broadcasts.
        axis = torch.linspace(-1, 1, SIZE, device=place.device)
        powers = torch.stack([place * place, place, torch.ones_like(place)], -1)
        factors = torch.stack([-torch.ones_like(axis), 2 * axis, -axis * axis])
        logs = (powers * (2 * self.sharpness.float()).exp()[..., None]) @ factors
        # A blob is a column times a row, so all of them are one product. The cap avoids denormals.
        down, across = F.threshold(logs.to(features.dtype), -20, -20).exp().unbind(-2)
        colour = COLOUR_GAIN * (self.colour + TINT_GAIN * tint)
        # Products spread both over a row of pixels, as three channels are too few to vectorise.
        pixels, channels = (torch.eye(n, dtype=down.dtype, device=down.device) for n in (SIZE, 3))
        rows = (across @ pixels.repeat_interleave(3, 1)) * (colour @ channels.repeat(1, SIZE))
        painted = down.mT @ rows
        return painted.view(len(features), -1, SIZE, 3) + BACKGROUND_GAIN * self.background
