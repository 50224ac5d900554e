from contextlib import closing

import numpy as np

from drives import at, base_config, in_order, picture, twist, write
from planet_ros.bags.find import find_bags
from planet_ros.bags.messages import build_message
from planet_ros.config.interfaces import FLOAT
from planet_ros.dataset.dataset import Dataset
from planet_ros.dataset.replay import Replay
from planet_ros.store.run_folder import RunFolder


def test_chunks_stay_inside_one_episode(tmp_path):
    """Row n of episode e shows e, and has the reward 100 e + n and the state 100 e + n + 1."""
    for number, length in enumerate((30, 3, 8, 12)):
        messages = [at(n / 10, "/camera", picture(number)) for n in range(length)]
        for n in range(length):
            messages.append(at(n / 10 - 0.05, "/reward", build_message(FLOAT, 100 * number + n)))
            messages.append(at(n / 10 - 0.05, "/cmd_vel", twist(1)))
        write(tmp_path / "bags", in_order(messages))
    data = Dataset(base_config({"training.stored_states": 1}), RunFolder(tmp_path))
    data.take(find_bags(tmp_path / "bags"))
    with closing(Replay(data)) as replay:
        for span in data.training:
            states = np.float32(100 * span[0] + 1 + np.arange(span[2]))
            replay.store_states(span[None], states[:, None, None].repeat(replay.width, 2))
        batch, _ = replay.sample(data.training, 300, 8, np.random.default_rng(0))
    seen = set()
    for column in range(300):
        rewards = batch.rewards[:, column][batch.valid[:, column] == 1].numpy()
        if not batch.rewarded[0, column]:  # an episode's first row has no reward
            assert rewards[0] == batch.actions[0, column] == 0
            rewards[0] = rewards[1] - 1
        number, first = divmod(int(rewards[0]), 100)
        assert (np.diff(rewards) == 1).all()
        assert len(rewards) == (3 if number == 1 else 8)
        assert (batch.frames[:, column] == number).all()
        assert batch.rewarded[0, column] == (first > 0)
        assert batch.start[column, 0] == (rewards[0] if first else 0)
        seen.update(rewards.tolist())
    assert len(seen) == 30 + 3 + 8
