"""What the engine does around each update, with a policy that only records."""

from types import SimpleNamespace

import pytest
import torch

from nemo_opsa.engines.nemo_rl import student as student_module
from nemo_opsa.engines.nemo_rl.student import Student
from nemo_opsa.errors import OpsaError
from nemo_opsa.records import TokenPair
from tests.local.helpers import EOS, Rollout
from tests.nemo_rl_engine.helpers import batch_of, make_job
from tests.tiny import tiny_tokenizer

PAIR = TokenPair("pair", [1, 2], [3, 1, 2])
ANSWER_ONLY = {"train_on_reasoning": False}


def take_step(model, folder, responses, value=1.0, grad_norm=1.0, **settings):
    """The masks that the policy trained on, and the steps that were reported."""
    masks, reported = [], []

    def train(data, loss_fn, timer):
        masks.extend(data["token_mask"].tolist())
        return {"grad_norm": torch.tensor([grad_norm]), "all_mb_metrics": {"loss": [value]}}

    job = make_job(model, folder, [[PAIR]], **settings)
    student = Student(SimpleNamespace(train=train), job, 0, lambda _, metrics: reported.append(metrics))
    rollouts = [Rollout(PAIR, [*tiny_tokenizer().encode(text), EOS]) for text in responses]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(student_module, "on_workers", lambda *_, **__: None)
        student.train(batch_of(rollouts, multiple=1), None)
    return masks, reported


def test_reasoning_can_be_left_out_of_the_loss(tiny_model, tmp_path):
    masks, _ = take_step(tiny_model, tmp_path, ["<think>a</think>no", "yes"], loss=ANSWER_ONLY)
    assert masks == [[0] * 18 + [1] * 3, [0, 0] + [1] * 4 + [0] * 15]
    masks, _ = take_step(tiny_model, tmp_path, ["<think>a</think>no"])
    assert masks == [[0, 0] + [1] * 19]


def test_a_step_that_is_all_reasoning_makes_no_update(tiny_model, tmp_path):
    masks, [metrics] = take_step(tiny_model, tmp_path, ["<think>a"], loss=ANSWER_ONLY)
    assert (masks, metrics["loss"]) == ([], 0)


@pytest.mark.parametrize("broken", [{"value": torch.nan}, {"grad_norm": torch.inf}])
def test_a_step_that_is_not_finite_stops_the_run_before_it_is_saved(tiny_model, tmp_path, broken):
    with pytest.raises(OpsaError, match=r"At step 1 .*(nan|inf).*not saved"):
        take_step(tiny_model, tmp_path, ["yes"], **broken)
