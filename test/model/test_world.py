import pytest
import torch
from torch import nn

from planet_ros import Agent
from planet_ros.errors import PlanetError
from planet_ros.model import blobs
from planet_ros.model.vision import PairedConv
from planet_ros.model.world import WorldModel
from support import tiny_config


@pytest.fixture(scope="module")
def paper():
    return Agent.untrained("paper", action_size=6)


def test_the_paper_preset_has_the_papers_layers(paper):
    model = paper.model
    convolutions = [
        (layer.in_channels, layer.out_channels, layer.kernel_size[0], layer.stride[0])
        for layer in model.modules()
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d)
    ]
    encoder = [(3, 32, 4, 2), (32, 64, 4, 2), (64, 128, 4, 2), (128, 256, 4, 2)]
    assert convolutions == [*encoder, (128, 64, 5, 2), (64, 32, 6, 2), (32, 3, 6, 2)]
    shapes = [(m.in_features, m.out_features) for m in model.modules() if isinstance(m, nn.Linear)]
    assert shapes == [
        *[(230, 1024), (1024, 5 * 5 * 128)],  # decoder
        *[(36, 200), (200, 600), (200, 600)],  # GRU
        *[(200, 200), (200, 60)],  # prior
        *[(1024, 200), (200, 200), (200, 60)],  # posterior
        *[(230, 200), (200, 200), (200, 1)],  # reward
    ]
    assert not any(isinstance(layer, nn.LayerNorm | nn.SiLU) for layer in model.modules())


def test_the_paper_preset_has_the_papers_numbers(paper):
    t, p = paper.config.training, paper.config.planner
    assert (t.learning_rate, t.adam_epsilon, t.gradient_norm, t.weight_decay) == (
        1e-3,
        1e-4,
        1e3,
        0,
    )
    assert (t.batch, t.chunk, t.seed_episodes, t.updates, t.overshoot) == (50, 50, 5, 100, 1)
    assert (t.image_weight, t.reward_weight, t.kl_weight, t.free_nats) == (1, 10, 1, 3)
    assert (p.horizon, p.iterations, p.candidates, p.elites) == (12, 10, 1000, 100)
    assert (p.sample_latents, t.muon, t.stored_states, t.average) == (True, False, 0, 1)
    assert not any((p.warm_start, p.correlation, p.proposals, p.terminal_value))


def test_the_paper_cuts_frames_to_five_bits_with_fresh_noise(paper):
    frames = torch.full((2, 64, 64, 3), 0b10101111, dtype=torch.uint8)
    images = paper.model.preprocess(frames)
    bins = (images + 0.5) * 32
    assert (float(bins.min()), float(bins.max())) == pytest.approx((0b10101, 0b10110), abs=0.01)
    assert not torch.equal(images, paper.model.preprocess(frames))


def test_open_loop_prediction_follows_the_actions(paper):
    frames = torch.randint(256, (2, 1, 64, 64, 3), dtype=torch.uint8)
    actions = torch.zeros(5, 1, 6)
    torch.manual_seed(1)
    pictures, still = paper.model.predict(frames, torch.zeros(2, 1, 0), actions)
    actions[3] = 1
    torch.manual_seed(1)
    _, pushed = paper.model.predict(frames, torch.zeros(2, 1, 0), actions)
    assert (pictures.shape, pictures.dtype) == ((3, 1, 64, 64, 3), torch.uint8)
    assert (still != pushed)[:, 0].tolist() == [False, True, True]


def test_tensors_of_the_wrong_shape_are_refused(weights):
    weights.tensors["reward.0.bias"] = weights.tensors["reward.0.bias"][:-1]
    with pytest.raises(PlanetError, match=r"reward\.0\.bias has the wrong shape: \(31,\)"):
        WorldModel.from_arrays(weights.config, weights.tensors)


@pytest.mark.parametrize("transition", ["both", "deterministic", "stochastic"])
def test_each_comparison_lacks_one_path(transition):
    rssm = WorldModel(tiny_config({"model.transition": transition})).rssm
    state, action = rssm.split(torch.randn(1, 30)), torch.zeros(1, 1)
    first, again = (rssm.imagine(state, action[None], z)[0].latent for z in torch.randn(2, 1, 1, 6))
    assert torch.equal(first, again) == (transition == "deterministic")
    other = state._replace(belief=-state.belief)
    forgets = torch.equal(rssm.advance(state, action), rssm.advance(other, action))
    assert forgets == (transition == "stochastic")


def test_the_paired_convolution_is_the_plain_one():
    layer, images = PairedConv(), torch.randn(2, 64, 64, 3).permute(0, 3, 1, 2)
    torch.testing.assert_close(layer(images), nn.Conv2d.forward(layer, images))


def test_the_decoder_paints_gaussian_blobs():
    decoder = blobs.BlobDecoder(tiny_config().model, views=2).requires_grad_(False)
    axis = torch.linspace(-1, 1, 32)
    offsets = torch.cartesian_prod(axis, axis)[:, None, None] - decoder.place
    heights = (-(offsets * decoder.sharpness.exp()).square().sum(-1)).exp()
    expected = torch.einsum("pvb,vbc->vpc", heights, blobs.COLOUR_GAIN * decoder.colour)
    painted = decoder(torch.randn(1, 30))
    torch.testing.assert_close(painted, expected.reshape(1, 64, 32, 3), atol=1e-3, rtol=0)
