from contextlib import closing

import numpy as np

from planet_ros.dataset.pairing import Episode
from planet_ros.dataset.replay import Replay
from support import tiny_config


def test_chunks_stay_inside_one_episode(tmp_path):
    config = tiny_config({"training.stored_states": 1})
    with closing(Replay(config, tmp_path)) as replay:
        spans = []
        for number, length in enumerate((30, 3, 8, 12)):
            rewards = 100.0 * number + np.arange(length)
            frames = np.full((length, 64, 64, 3), number, np.uint8)
            spans.append(
                replay.add(
                    Episode(
                        frames, np.zeros((length, 0)), np.zeros((length, 1)), rewards, number, 0
                    )
                )
            )
        replay.rows["state"] = replay.rows["reward"][:, None] + 1
        batch, _ = replay.sample(spans[:3], 300, 8, np.random.default_rng(0))
    seen = set()
    for column in range(300):
        rewards = batch.rewards[:, column][batch.valid[:, column] == 1].numpy()
        number, first = divmod(int(rewards[0]), 100)
        assert (np.diff(rewards) == 1).all()
        assert len(rewards) == (3 if number == 1 else 8)
        assert (batch.frames[:, column] == number).all()
        assert batch.rewarded[0, column] == (first > 0)
        assert batch.start[column, 0] == (rewards[0] if first else 0)
        seen.update(rewards.tolist())
    assert len(seen) == 30 + 3 + 8
