import torch

from planet_ros.learning.muon import Muon


def test_it_steps_as_torchs_own_does():
    ours = [torch.randn(shape) for shape in [(16, 40), (16, 40), (40, 16)]]
    theirs, start = ([matrix.clone() for matrix in ours] for _ in range(2))
    optimisers = [
        Muon([{"params": ours, "lr": 0.1, "weight_decay": 0.5}], torch.float32),
        torch.optim.Muon(theirs, 0.1, 0.5, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)
    assert (ours[0] - 0.95**3 * start[0]).abs().max() > 0.05
