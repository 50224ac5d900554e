"""Encoders and decoders. Images are `(batch, height, width, 3)`, which oneDNN runs fastest.

The views of several cameras lie one below the other, and go through the same convolutions.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from planet_ros.config.schema import PAPER_SIZE, Model
from planet_ros.model.blobs import BlobDecoder
from planet_ros.model.layers import dense

WIDE = 256
BLOCK = 128


class PairedConv(nn.Conv2d):
    """The first convolution. It takes two pixels as one of six channels, in two thirds the time."""

    def __init__(self, channels: int = 16) -> None:
        super().__init__(3, channels, kernel_size=8, stride=4, padding=2)

    def forward(self, input: Tensor) -> Tensor:
        images, weight = (
            each.permute(0, 2, 3, 1).unflatten(2, (-1, 2)).flatten(3).permute(0, 3, 1, 2)
            for each in (input, self.weight)
        )
        return F.conv2d(images, weight, self.bias, stride=(4, 2), padding=(2, 1))


def spatial_softmax(maps: Tensor) -> Tensor:
    """Where each of `(batch, channels, height, width)` peaks: `(batch, channels, 2)`."""
    shorter = min(maps.shape[2:])
    axes = (torch.linspace(-3, 3, n, device=maps.device) * (n / shorter) for n in maps.shape[2:])
    # Positions need finer steps than bf16 has, so they are found in fp32.
    weights = maps.flatten(2).mT.softmax(1, dtype=torch.float32)
    return (torch.cartesian_prod(*axes).T @ weights).mT


class KeypointVision(nn.Module):
    """Finds keypoints with a spatial softmax, and decodes at half size as blobs."""

    def __init__(self, config: Model, views: int) -> None:
        super().__init__()
        self.embedding, self.shape = WIDE, config.view_shape()
        self.maps = nn.Sequential(PairedConv(), nn.SiLU(), nn.Conv2d(16, config.keypoints, 3, 1, 1))
        self.mix = nn.Sequential(*dense(config, 2 * config.keypoints * views, WIDE))
        self.decoder = BlobDecoder(config, views)

    def encode(self, images: Tensor) -> Tensor:
        return self.mix(self.locate(images).to(images.dtype))

    def locate(self, images: Tensor) -> Tensor:
        """The keypoints of all views, `(batch, 2 x keypoints x views)`."""
        maps = self.maps(images.reshape(-1, *self.shape, 3).permute(0, 3, 1, 2))
        return spatial_softmax(maps).reshape(len(images), -1)

    def decode(self, features: Tensor) -> Tensor:
        return self.decoder(features)

    def target(self, images: Tensor) -> Tensor:
        """What `decode` should give for these images."""
        # A 2x2 mean. Pooling three channels is 10 times slower than this product over 8 pixels.
        rows = images[:, 0::2] + images[:, 1::2]
        pixels, channels = (torch.eye(n, dtype=rows.dtype, device=rows.device) for n in (4, 3))
        pairs = torch.kron(pixels.repeat_interleave(2, 0), channels / 4)
        return (rows.reshape(-1, 24) @ pairs).view(len(images), -1, self.shape[1] // 2, 3)


class Bias(nn.Module):
    """Per channel. Inside oneDNN's transposed convolution, a bias can triple its time."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, maps: Tensor) -> Tensor:
        # Added to whole rows, because three channels are too few to vectorise.
        pixels = maps.permute(0, 2, 3, 1)
        rows = pixels.flatten(2) + self.bias.repeat(pixels.shape[2])
        return rows.view(pixels.shape).permute(0, 3, 1, 2)


class ConvolutionalVision(nn.Module):
    """The paper's encoder and decoder."""

    def __init__(self, config: Model, views: int) -> None:
        super().__init__()
        self.embedding = 1024 * views
        self.encoder = nn.Sequential()
        for inputs, outputs in ((3, 32), (32, 64), (64, 128), (128, 256)):
            self.encoder.extend([nn.Conv2d(inputs, outputs, 4, 2), nn.ReLU(inplace=True)])
        self.expand = nn.Linear(config.belief + config.latent, self.embedding)
        # A transposed convolution of a 1x1 input with kernel 5 is this product, and far slower.
        self.first = nn.Linear(1024, 5 * 5 * 128, bias=False)
        self.decoder = nn.Sequential(Bias(128))
        for inputs, outputs, kernel in ((128, 64, 5), (64, 32, 6), (32, 3, 6)):
            layer = nn.ConvTranspose2d(inputs, outputs, kernel, 2, bias=False)
            self.decoder.extend([nn.ReLU(), layer, Bias(outputs)])

    def encode(self, images: Tensor) -> Tensor:
        views = images.reshape(-1, PAPER_SIZE, PAPER_SIZE, 3)
        return _in_blocks(self.encoder, views).permute(0, 3, 1, 2).reshape(len(images), -1)

    def decode(self, features: Tensor) -> Tensor:
        maps = self.first(self.expand(features).view(-1, 1024)).view(-1, 5, 5, 128)
        return _in_blocks(self.decoder, maps).view(len(features), -1, PAPER_SIZE, 3)

    def target(self, images: Tensor) -> Tensor:
        return images


# By the value of `model.vision`. Each takes the sizes and the number of cameras.
ENCODERS: dict[str, type[KeypointVision | ConvolutionalVision]] = {
    "keypoints": KeypointVision,
    "convolutional": ConvolutionalVision,
}


def _in_blocks(network: nn.Module, maps: Tensor) -> Tensor:
    """Convolve channels-last maps. On a CPU, a few at a time, so that they stay in its cache."""
    blocks = maps.split(BLOCK if maps.is_cpu else len(maps))
    return torch.cat([network(each.permute(0, 3, 1, 2)).permute(0, 2, 3, 1) for each in blocks])


def resize(images: Tensor, width: int) -> Tensor:
    """Decoded images at the size of a frame."""
    factor = width / images.shape[2]
    return F.interpolate(images.permute(0, 3, 1, 2), scale_factor=factor).permute(0, 2, 3, 1)
