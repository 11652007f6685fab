"""The engine in NeMo-RL's stock loops, on real Ray."""

import os
import signal
from types import SimpleNamespace

import pytest
import torch

from nemo_opsa.engines.nemo_rl import ENGINE
from nemo_opsa.engines.nemo_rl.generation import NemoRLGenerator
from nemo_opsa.errors import Stopped
from nemo_opsa.models.source import ModelSource
from nemo_opsa.runs.files import read_jsonl
from tests.local import helpers as local
from tests.nemo_rl_engine.helpers import (
    TWO_GPUS,
    answer_of,
    assert_same_answer,
    make_job,
    recorded_batches,
    rollouts_in,
    train,
    weights_of,
)

pytestmark = pytest.mark.nemo_rl


class Validator(local.ScriptedValidator):
    """It sends SIGTERM during step 2, and opens a judge's generator while training holds every GPU."""

    config = None

    def __call__(self, step, student):
        super().__call__(step, student)
        if step == 2:
            os.kill(os.getpid(), signal.SIGTERM)
            judge = NemoRLGenerator(ModelSource.of(self.config), self.config.judge, self.config)
            [self.judged] = judge.generate([local.PROBE], local.PROBE_SAMPLING)
            judge.close()


@pytest.fixture(scope="module")
def resumed(cluster, tiny_model, tmp_path_factory):
    """Five steps on two data-parallel workers, stopped after the second. Step 3 validates best."""
    validator = Validator(best=3)
    settings = {"overrides": TWO_GPUS, "validation": {"every": 1}, "train": {"max_grad_norm": 1e9}}
    job = make_job(tiny_model, tmp_path_factory.mktemp("resumed"), 5, validator, **settings)
    validator.config = job.config

    with recorded_batches() as batches:
        with pytest.raises(Stopped) as stopped:
            ENGINE.train(job)
        at_stop = sorted(path.name for path in job.run.path.rglob("step_*")), job.run.model.exists()
        with job.run.metrics.open("a") as metrics:
            metrics.write('{"step": 3, "loss": 99}\n')
        exported = ENGINE.train(job)
    return SimpleNamespace(
        job=job, batches=batches, stopped=stopped.value, at_stop=at_stop, exported=exported
    )


def rollouts_of(resumed, step):
    return rollouts_in(resumed.batches[step - 1], resumed.job.steps[step - 1])


def test_sigterm_saves_and_exports_nothing(resumed):
    assert "SIGTERM after step 2" in str(resumed.stopped)
    assert resumed.at_stop == (["step_1", "step_2"], False)


def test_each_step_is_logged_once(resumed):
    rows = read_jsonl(resumed.job.run.metrics)
    assert [row["step"] for row in rows] == [1, 2, 3, 4, 5]
    names = {"forward_kl", "reverse_kl", "response_length", "truncated_share", "learning_rate", "grad_norm"}
    assert all(names < row.keys() and 0 < row["loss"] < 99 for row in rows)


def test_the_batches_are_the_jobs_steps_across_the_resume(resumed):
    for step, batch in enumerate(resumed.batches, 1):
        for row, rollout in zip(batch["input_ids"], rollouts_of(resumed, step), strict=True):
            assert row[: len(rollout.pair.student)].tolist() == rollout.pair.student
    assert len(resumed.batches) == 5


@pytest.mark.parametrize("step", [1, 2, 3, 5])
def test_the_teacher_is_the_starting_model_before_and_after_the_resume(resumed, tiny_model, step):
    model, batch = local.load_reference(tiny_model), resumed.batches[step - 1]
    for row, rollout in enumerate(rollouts_of(resumed, step)):
        expected = (local.reference_logits(model, rollout.pair.teacher, rollout.response) / 0.6).softmax(-1)
        positions = batch["token_mask"][row].roll(-1).bool()
        outcomes = torch.nn.functional.pad(batch["teacher_topk_logits"][row, positions], (0, 1)).softmax(-1)
        top = expected.gather(1, batch["teacher_topk_indices"][row, positions])
        torch.testing.assert_close(outcomes[:, :-1], top.float(), atol=1e-5, rtol=1e-4)


def test_the_local_engine_retraces_the_run_from_its_rollouts(resumed, tiny_model, tmp_path):
    """So the optimiser's state and the schedule came through the resume."""
    job = resumed.job
    trainer = local.Trainer(
        local.make_job(
            tiny_model, tmp_path, job.steps, loss={"top_k": 8}, train=job.config.train.model_dump()
        )
    )
    for step, row in enumerate(read_jsonl(job.run.metrics), 1):
        expected = trainer.update(step, trainer.backward(rollouts_of(resumed, step)))
        for name in ("loss", "grad_norm", "learning_rate"):
            assert row[name] == pytest.approx(expected[name], rel=2e-3), (step, name)


def test_the_best_step_is_kept_and_exported(resumed):
    run, answers = resumed.job.run, resumed.job.validator.answers
    assert resumed.exported == 3
    assert sorted(path.name for path in run.checkpoints.iterdir()) == ["step_3", "step_5"]
    assert (run.model / "model.safetensors").is_file()
    # vLLM gave the validator's answer, so its weights were that step's and not the one before.
    assert_same_answer(answer_of(run.model), answers[3])
    assert answers[3].first_token_logprobs != pytest.approx(answers[2].first_token_logprobs, abs=1e-2)


def test_a_judge_runs_while_training_holds_every_gpu(resumed, tiny_model):
    assert_same_answer(resumed.job.validator.judged, answer_of(tiny_model))


def test_the_sft_loop_stops_at_its_time_limit_and_ends_where_the_local_engine_does(
    cluster, tiny_model, tmp_path
):
    folder = tmp_path / "nemo_rl"
    with pytest.raises(Stopped, match="time_limit_minutes after step 1"):
        train(tiny_model, folder, algorithm="sft", train={"time_limit_minutes": 1e-9})
    assert not (folder / "model").exists()
    job = make_job(
        tiny_model, folder, 3, local.ScriptedValidator(best=3), algorithm="sft", validation={"every": 3}
    )
    assert ENGINE.train(job) == 3

    theirs = local.train(tiny_model, tmp_path / "local", job.steps, algorithm="sft")
    losses = [[row["loss"] for row in read_jsonl(run.metrics)] for run in (job.run, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    start, ours, expected = map(weights_of, (tiny_model, job.run.model, theirs.model))
    assert (ours - expected).norm() < 1e-2 * (expected - start).norm()
    assert_same_answer(job.validator.answers[3], answer_of(job.run.model))
