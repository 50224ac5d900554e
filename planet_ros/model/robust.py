"""The encoder that drives. From a changed picture it finds the keypoints of the unchanged one.

The world model's own encoder subtracts the mean frame, so it learns quickly, and fails in any other
light. This one learns to agree with it, as in SECANT (Fan et al., 2021).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from planet_ros.config.schema import Model
from planet_ros.model.layers import dense
from planet_ros.model.vision import PairedConv, spatial_softmax

PREFIX = "robust."  # of its tensors in a model file
CHANNELS, POINTS, WIDE = 32, 32, 256
BLACK = 24.0  # added before the logarithm, or the noise of dark pixels would drown all else


class RobustEncoder(nn.Module):
    keypoint_mean: Tensor
    keypoint_spread: Tensor
    threshold: Tensor  # (views,): of the novelty, above which a view is unlike all that it knows

    def __init__(self, config: Model, views: int) -> None:
        super().__init__()
        self.shape, self.views = config.view_shape(), views
        self.first = PairedConv(CHANNELS)
        self.exposure = nn.Linear(4, CHANNELS, bias=False)
        self.near = nn.Conv2d(CHANNELS, CHANNELS, 3, 1, 1)
        self.far = nn.Conv2d(CHANNELS, CHANNELS, 3, 1, 2, 2)
        self.maps = nn.Conv2d(CHANNELS, POINTS, 1)
        summary, outputs = 2 * POINTS + CHANNELS, 2 * config.keypoints * views
        self.mix = nn.Sequential(
            *dense(config, summary * views, WIDE),
            *dense(config, WIDE, WIDE),
            nn.Linear(WIDE, outputs),
        )
        self.judge = nn.Sequential(*dense(config, summary, WIDE // 4), nn.Linear(WIDE // 4, views))
        self.register_buffer("keypoint_mean", torch.zeros(outputs))
        self.register_buffer("keypoint_spread", torch.ones(outputs))
        self.register_buffer("threshold", torch.zeros(views))

    def summarise(self, frames: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """One row for each view in uint8 frames. `dtype` is the convolutions'."""
        height, width = self.shape
        # In logarithms, light and exposure are offsets. Rows vectorise, and 3 channels do not.
        logs = frames.reshape(-1, height, 3 * width).float().add_(BLACK).log_()
        means = logs.mean(1).view(-1, width, 3).mean(1)
        logs -= means.repeat(1, width)[:, None]
        contrast = logs.flatten(1).norm(dim=1, keepdim=True) / logs[0].numel() ** 0.5 + 0.03
        images = logs.div_(contrast[..., None]).to(dtype).view(-1, height, width, 3)
        # What was divided out may still matter: a depth, or a colour that fills the view.
        removed = self.exposure(torch.cat([means - 5, contrast], 1)).to(dtype)
        with torch.autocast(frames.device.type, dtype, enabled=dtype != torch.float32):
            maps = F.relu(self.first(images.permute(0, 3, 1, 2)) + removed[..., None, None])
            maps = maps + F.relu(self.near(maps))
            maps = maps + F.relu(self.far(maps))
            peaks = self.maps(maps)
        # As a product, because the gradient of `mean` would come in another memory layout.
        pixels = maps.flatten(2).mT
        pooled = (pixels.new_ones(1, pixels.shape[1]) @ pixels)[:, 0].float() / pixels.shape[1]
        return torch.cat([spatial_softmax(peaks).flatten(1), pooled], 1)

    def keypoints(self, summaries: Tensor) -> Tensor:
        """As `KeypointVision.locate` gives them, from the summaries of whole frames."""
        found = self.mix(summaries.reshape(-1, self.views * summaries.shape[1]))
        return torch.addcmul(self.keypoint_mean, self.keypoint_spread, found)

    def novelty(self, summaries: Tensor) -> Tensor:
        """`(summaries, cameras)`: the log odds that each is no view of that camera's."""
        return self.judge(summaries)

    def own_novelty(self, summaries: Tensor) -> Tensor:
        """`(frames, cameras)`: of each view of whole frames, for the camera that took it."""
        return self.novelty(summaries).view(-1, self.views, self.views).diagonal(dim1=1, dim2=2)
