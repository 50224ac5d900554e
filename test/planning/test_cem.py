import pytest
import torch

from planet_ros.config import build
from planet_ros.planning.cem import CEM


def cem(actions=2, seen=(-1.0, 1.0), **changes):
    settings = {"preset": "paper"} | {f"planner.{key}": value for key, value in changes.items()}
    limits = torch.tensor(seen)[:, None].repeat(1, actions)
    return CEM(build(settings).planner, limits, torch.Generator().manual_seed(0))


def distance_to(target, seen=None):
    def objective(candidates, proposals):
        if seen is not None:
            seen.append(candidates.clone())
        return -(candidates - target[:, None]).square().sum((0, 2))

    return objective


@pytest.mark.parametrize("options", [{}, {"warm_start": True, "correlation": 0.6}])
def test_it_finds_a_known_optimum(options):
    target = 1.6 * torch.rand(5, 2) - 0.8
    plan = cem(horizon=5, iterations=15, **options).plan(distance_to(target))
    torch.testing.assert_close(plan.actions, target, atol=0.02, rtol=0)
    assert plan.complete


def test_an_optimum_out_of_bounds_gives_the_bound():
    seen = []
    plan = cem(horizon=2).plan(distance_to(torch.full((2, 2), 3.0), seen))
    torch.testing.assert_close(plan.actions, torch.ones(2, 2), atol=0.01, rtol=0)
    assert torch.stack(seen).abs().max() == 1


def test_the_paper_starts_anew_and_acts_on_the_elites_mean():
    seen, target = [], torch.zeros(12, 2)
    plan = cem(iterations=1).plan(distance_to(target, seen), previous=torch.ones(12, 2))
    white = torch.randn(12, 1000, 2, generator=torch.Generator().manual_seed(0))
    assert torch.equal(seen[0], white.clamp(-1, 1))
    elites = distance_to(target)(seen[0], 0).argsort()[-100:]
    torch.testing.assert_close(plan.actions, seen[0][:, elites].mean(1))


def test_a_warm_start_tries_the_last_plan_moved_on():
    seen, previous = [], torch.tensor([[0.1], [0.2], [0.3]])
    cem(1, horizon=3, warm_start=True).plan(distance_to(previous, seen), previous)
    assert seen[0][:, 0, 0].tolist() == pytest.approx([0.2, 0.3, 0])


def test_correlated_noise_has_unit_variance():
    noise = cem(1, horizon=3, candidates=10_000, correlation=0.6).noise()[..., 0]
    expected = torch.tensor([[1, 0.6, 0.36], [0.6, 1, 0.6], [0.36, 0.6, 1]])
    torch.testing.assert_close(noise.cov(), expected, atol=0.05, rtol=0)


def test_a_deadline_gives_the_plan_so_far():
    seen = []
    plan = cem().plan(distance_to(torch.zeros(12, 2), seen), deadline=0)
    assert (len(seen), plan.complete) == (1, False)


@pytest.mark.parametrize(("widen", "most"), [(0, 0.2), (0.5, 0.6), (1, 1)])
def test_it_keeps_to_the_range_of_the_data_unless_widened(widen, most):
    tried = []
    plan = cem(seen=(-0.4, 0.2), horizon=2, widen=widen).plan(distance_to(torch.ones(2, 2), tried))
    assert float(torch.cat(tried).max()) == pytest.approx(most)
    assert plan.actions.flatten().tolist() == pytest.approx([most] * 4, abs=0.01)
