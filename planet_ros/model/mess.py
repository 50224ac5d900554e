"""For messy footage: keeps the world model's attention on the robot, and off the light.

Light, shadows and a shaking camera change the whole picture, in a few patterns and mostly slowly.
A model that spends its state on those learns its episodes by heart, and never finds a thin pole.
"""

import math

import torch
from torch import Tensor, nn

MODES = 16
# The median pixel's deviation over that of all pixels. It is 0 if only the robot moves.
TIDY, MESSY = 0.5, 0.8
PLAIN_WEIGHT, CHANGE_WEIGHT = 0.2, 2.0  # of the pixel errors, in the messiest footage


class MessFilter(nn.Module):
    frame_modes: Tensor  # (pixels, MODES): the frames' first principal components
    frame_damping: Tensor  # (MODES,): the share of each that is taken out
    messiness: Tensor  # 0 to 1

    def __init__(self, frame_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("frame_modes", torch.zeros(math.prod(frame_shape), MODES))
        self.register_buffer("frame_damping", torch.zeros(MODES))
        self.register_buffer("messiness", torch.zeros(()))

    @classmethod
    def fit(cls, images: Tensor) -> "MessFilter | None":
        """From frames less their mean. Tidy footage needs none."""
        rows = images.flatten(1)
        if len(rows) <= 2 * MODES or not (ratio := rows.std(0).median() / rows.std()) > TIDY:
            return None
        mess = cls(images.shape[1:])
        mess.messiness.copy_(((ratio - TIDY) / (MESSY - TIDY)).clamp(max=1))
        _, sizes, modes = torch.svd_lowrank(rows, 2 * MODES, niter=4)
        # Each is brought down to the size of the next one left alone, or to a tenth.
        kept = (sizes[MODES] / sizes[:MODES].clamp(min=1e-6)).clamp(0.1, 1) ** mess.messiness
        mess.frame_modes.copy_(modes[:, :MODES].bfloat16())
        mess.frame_damping.copy_((1 - kept).bfloat16())
        return mess

    def forward(self, images: Tensor) -> Tensor:
        rows, modes = images.flatten(1), self.frame_modes
        return torch.addmm(rows, rows @ modes * self.frame_damping, modes.T, alpha=-1).view_as(
            images
        )

    def pixel_error(self, errors: Tensor, plain: Tensor) -> Tensor:
        """`(time, batch)`, from `(time, batch, pixels)` errors and their plain summed squares.

        An error that changes from one frame to the next counts for more than one that stays.
        """
        steps = errors[1:] - errors[:-1]
        change = nn.functional.pad((steps * steps).sum(2, dtype=torch.float32), (0, 0, 1, 0))
        return torch.lerp(plain, PLAIN_WEIGHT * plain + CHANGE_WEIGHT * change, self.messiness)
