from random import Random

import pytest

from goalkeeper.core.model.effects import SaveState
from goalkeeper.core.scheduling.save_order import SaveOrder


@pytest.mark.parametrize("seed", range(20))
def test_random_saves_all_leave_and_none_before_those_that_it_follows(seed):
    chance, added, sent, answered = Random(seed), [], [], set()

    def emit(save):
        for earlier, followers in added[: save.id]:
            assert earlier.id in sent or not earlier.records.keys() & save.records.keys()
            assert earlier.id in answered or not save.records.keys() & followers
        sent.append(save.id)

    def answer_one():
        answered.add(save_id := chance.choice([each for each in sent if each not in answered]))
        assert not any(map(order.holds_back, order.take_answer(save_id)))

    order = SaveOrder(emit)
    for number in range(40):
        keys = chance.sample("abcdef", 4)
        added.append((SaveState(dict.fromkeys(keys[: chance.randint(1, 2)]), number), keys[chance.randint(2, 4) :]))
        order.add(*added[-1])
        if chance.random() < 0.6:
            answer_one()
    while len(answered) < len(added):
        answer_one()

    assert sorted(sent) == list(range(40)) and not order
