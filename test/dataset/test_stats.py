import numpy as np
import pytest

from planet_ros.dataset.stats import RunningStats


@pytest.mark.parametrize("shape", [(), (3,)])
@pytest.mark.parametrize("seed", range(5))
def test_any_split_gives_the_figures_of_the_whole(seed, shape):
    random = np.random.default_rng(seed)
    rows = random.normal(10.0 ** (2 * seed), 1, (200, *shape))
    tally = RunningStats(*shape)
    for part in np.split(rows, np.unique(random.integers(1, 200, 12))):
        tally.add(part)
    found = (tally.low, tally.high, tally.mean, tally.deviation)
    np.testing.assert_allclose(found, (rows.min(0), rows.max(0), rows.mean(0), rows.std(0)), 1e-6)
