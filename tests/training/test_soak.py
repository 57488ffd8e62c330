import random

import pytest
from soak import Soak


@pytest.mark.parametrize("ranks", [1, 2])
def test_kills_at_random_moments_change_nothing(tmp_path, ranks):
    soak = Soak(tmp_path, ranks, random.Random(ranks))
    soak.run(kills=6)  # it compares each run with an undisturbed one
    assert soak.kills.total() == 6
