"""NeMo-RL's DTensor v2 worker, which is built on NeMo Automodel."""

import pytest

from nemo_opsa.engines.nemo_rl import ENGINE
from nemo_opsa.runs.files import read_jsonl
from tests.local import helpers as local
from tests.nemo_rl_engine.helpers import (
    answer_of,
    assert_same_answer,
    make_job,
    recorded_batches,
    rollouts_in,
)

pytestmark = pytest.mark.nemo_rl


@pytest.mark.parametrize("lora", [None, local.LORA], ids=["full", "lora"])
def test_it_starts_from_the_local_engines_loss_and_exports_what_it_trained(
    cluster, tiny_model, tmp_path, lora
):
    overrides = {"policy.dtensor_cfg._v2": True}
    validator = local.ScriptedValidator(best=3)
    job = make_job(
        tiny_model, tmp_path, 3, validator, overrides, train={"lora": lora}, validation={"every": 3}
    )
    with recorded_batches() as batches:
        assert ENGINE.train(job) == 3

    rollouts = rollouts_in(batches[0], job.steps[0])
    expected, _ = local.loss_and_gradient(
        tiny_model, tmp_path, rollouts, loss={"top_k": 8}, train={"temperature": 0.6}
    )
    assert read_jsonl(job.run.metrics)[0]["loss"] == pytest.approx(expected, rel=1e-4)
    assert_same_answer(answer_of(job.run.model), validator.answers[3])
    untrained = answer_of(tiny_model).first_token_logprobs
    assert validator.answers[3].first_token_logprobs != pytest.approx(untrained, abs=1e-2)
