import numpy as np

from planet_ros.dataset.stats import ColumnStats


def test_merged_parts_give_the_figures_of_the_whole_also_far_from_zero():
    rows = 1e9 + np.random.default_rng(0).normal(size=(100, 2))
    stats = ColumnStats.merged([ColumnStats.of(part) for part in np.split(rows, [1, 30, 37])])
    np.testing.assert_array_equal([stats.low, stats.high], [rows.min(0), rows.max(0)])
    np.testing.assert_allclose(stats.mean, rows.mean(0), rtol=1e-14)
    np.testing.assert_allclose(stats.deviation, rows.std(0), rtol=1e-5)
