from array import array

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nemo_opsa.engines.nemo_rl.alignment import Alignment
from nemo_opsa.errors import OpsaError
from nemo_opsa.records import TokenPair
from tests.local.helpers import EOS, ROLLOUTS, Rollout
from tests.nemo_rl_engine.helpers import batch_of

ids = st.lists(st.sampled_from([1, 2, 3, EOS]), min_size=1, max_size=9)


def align(rollouts, pairs):
    batch = batch_of(rollouts)
    return Alignment.of(batch["input_ids"], batch["input_lengths"], pairs)


@given(st.lists(st.tuples(ids, ids, ids, ids), min_size=1, max_size=4), st.integers(1, 8))
def test_each_score_lands_on_the_position_that_predicts_the_same_token(rows, multiple):
    pairs = [TokenPair("", array("i", student), array("i", teacher)) for student, teacher, *_ in rows]
    rollouts = [
        Rollout(pair, response) for pair, row in zip(pairs, rows, strict=True) for response in row[2:]
    ]
    alignment = align(rollouts, pairs)
    input_ids, lengths = alignment.teacher_rows(EOS, multiple)
    assert input_ids.shape[1] % multiple == 0

    positions = torch.arange(input_ids.shape[1]).expand_as(input_ids)
    moved = alignment.to_student(torch.stack([input_ids.roll(-1, 1), positions], dim=-1))
    assert moved.shape[:2] == alignment.input_ids.shape
    for row, (pair, response) in enumerate((each.pair, each.response) for each in rollouts):
        assert input_ids[row, : lengths[row]].tolist() == [*pair.teacher, *response]
        expected = [[token, len(pair.teacher) - 1 + offset] for offset, token in enumerate(response)]
        assert moved[row, len(pair.student) - 1 :][: len(response)].tolist() == expected


def test_longer_teacher_rows_are_moved_without_a_copy():
    alignment = align(ROLLOUTS, [rollout.pair for rollout in ROLLOUTS])
    scores = torch.randn(*alignment.teacher_rows(EOS, 1)[0].shape, 5)
    assert alignment.to_student(scores).data_ptr() == scores.data_ptr()


def test_rows_out_of_order_are_refused():
    with pytest.raises(OpsaError, match="does not start with the prompt of its pair, 'brief'"):
        align(ROLLOUTS, [rollout.pair for rollout in reversed(ROLLOUTS)])


def test_a_missing_row_is_refused():
    with pytest.raises(OpsaError, match="3 rollouts from a batch of 2"):
        align(ROLLOUTS[:3], [ROLLOUTS[0].pair, ROLLOUTS[2].pair])
