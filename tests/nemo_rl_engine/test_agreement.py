"""A user's own script on two data-parallel workers, whose losses must be the local engine's."""

import json
from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest
import torch

import nemo_opsa
from nemo_opsa.algorithms import ALGORITHMS, Algorithm
from nemo_opsa.engines.nemo_rl.base import load_base
from nemo_opsa.engines.nemo_rl.registration import add_teacher
from nemo_opsa.engines.nemo_rl.session import Parts, loss_of
from nemo_opsa.engines.nemo_rl.student import Student, Tutored
from nemo_opsa.engines.nemo_rl.teacher import Teacher
from nemo_opsa.engines.nemo_rl.translation import Workload, master_config, translate
from nemo_opsa.engines.nemo_rl.workers import on_workers, send_by_value
from nemo_opsa.errors import InputError, OpsaError
from tests.local import helpers as local
from tests.nemo_rl_engine.helpers import TWO_GPUS, batch_of, make_job
from tests.tiny import write_rows

pytestmark = pytest.mark.nemo_rl

K = 8
TRAIN = {"prompts_per_step": 4, "rollouts_per_prompt": 1, "temperature": 0.6, "max_grad_norm": 1e9}


@dataclass(frozen=True)
class SquaredError:
    """An objective from another package, which the workers cannot import."""

    reads = "distributions"

    def __call__(self, student, teacher):
        return (student.exp() - teacher.exp()).square().sum(-1)


def record_gradients_and_stand_still(worker):
    def before_step(optimizer, *_):
        weights = worker.model.parameters()
        worker.gradient = torch.cat([weight.grad.full_tensor().flatten() for weight in weights])
        optimizer.param_groups[0]["lr"] = 0.0

    worker.optimizer.register_step_pre_hook(before_step)


@pytest.fixture(scope="module")
def script(cluster, tiny_model, tmp_path_factory):
    """NeMo-RL's example script as far as `setup()`, on our data set."""
    from nemo_rl.algorithms.distillation import setup
    from nemo_rl.algorithms.utils import get_tokenizer
    from nemo_rl.data.utils import setup_response_data
    from nemo_rl.models.generation import configure_generation_config

    folder = tmp_path_factory.mktemp("script")
    rows = [
        {"id": str(row), "split": split, "student_prompt": "same", "teacher_prompt": f"hint {'!' * row} same"}
        for row, split in enumerate(["train"] * 4 + ["eval"])
    ]
    config = make_job(tiny_model, folder, overrides=TWO_GPUS, train=TRAIN).config
    settings = translate(config, load_base(config), Workload(student_tokens=64, teacher_tokens=64))
    pairs = str(write_rows(folder / "pairs.jsonl", rows))
    settings["data"]["train"] = {"dataset_name": "opsa", "data_path": pairs, "env_name": "opsa"}
    master = master_config(settings | {"env": {"opsa": {}}})

    nemo_opsa.register()
    nemo_opsa.register()
    tokenizer = get_tokenizer(master.policy["tokenizer"])
    configure_generation_config(master.policy["generation"], tokenizer)
    dataset, _, environments, _ = setup_response_data(tokenizer, master.data, master.env)
    parts = Parts(tokenizer, *setup(master, tokenizer, dataset, None))
    send_by_value(__name__)
    on_workers(parts.student, record_gradients_and_stand_still)
    yield SimpleNamespace(parts=parts, environments=environments, rows=rows, folder=folder)
    for group in (parts.student, parts.teacher, parts.generation):
        group.shutdown()
    parts.student.worker_group.cluster.shutdown()


def step_on_workers(parts, model, folder, rollouts=local.ROLLOUTS, **settings):
    """The step's metrics and gradient."""
    from nemo_rl.distributed.batched_data_dict import BatchedDataDict

    pairs = [rollout.pair for rollout in rollouts]
    job = make_job(model, folder, [pairs], train=TRAIN, **settings)
    loss, metrics = loss_of(job, megatron=False), {}
    student = Student(parts.student, job, 0, lambda _, step: metrics.update(step))
    teacher = Teacher(parts.teacher, loss, lambda: pairs, local.EOS)
    parts.student.prepare_for_training()
    Tutored(student, teacher, job.config.loss.top_k).train(BatchedDataDict(batch_of(rollouts)), loss)
    return metrics, on_workers(parts.student, lambda worker: worker.gradient)[0].double()


def test_some_sampled_tokens_lie_outside_the_teachers_top_k(tiny_model):
    model = local.load_reference(tiny_model)
    inside = [
        token in logits.topk(K).indices
        for each in local.ROLLOUTS
        for token, logits in zip(
            each.response, local.reference_logits(model, each.pair.teacher, each.response), strict=True
        )
    ]
    assert not all(inside)


@pytest.mark.parametrize(
    ("algorithm", "loss"),
    [
        ("opsa", {"alpha": 0}),
        ("opsa", {"alpha": 0.3}),
        ("opsa", {"alpha": 1}),
        ("opsa", {"tail": "renormalize"}),
        ("opsa", {"top_k": 272}),
        ("opct", {"estimator": "sampled"}),
        ("opct", {"estimator": "exact"}),
        ("sft", {}),
        ("squared_error", {}),
    ],
    ids=str,
)
def test_the_engines_agree_on_loss_and_gradient(script, tiny_model, tmp_path, monkeypatch, algorithm, loss):
    third_party = Algorithm(("context",), True, lambda _: SquaredError())
    monkeypatch.setitem(ALGORITHMS._loaded, "squared_error", third_party)
    settings = {"algorithm": algorithm, "loss": {"top_k": K} | loss}
    metrics, gradient = step_on_workers(script.parts, tiny_model, tmp_path, **settings)
    expected = local.loss_and_gradient(tiny_model, tmp_path, train=TRAIN, **settings)
    local.assert_agree((metrics["loss"], gradient), expected)
    assert metrics["grad_norm"] == pytest.approx(expected[1].norm().item(), rel=1e-4)


def test_the_engines_report_the_same_divergences(script, tiny_model, tmp_path):
    metrics, _ = step_on_workers(script.parts, tiny_model, tmp_path)
    trainer = local.make_trainer(tiny_model, tmp_path, train=TRAIN, loss={"top_k": K})
    expected = trainer.backward(local.ROLLOUTS).metrics()
    for name in ("forward_kl", "reverse_kl", "kl_by_position"):
        assert metrics[name] == pytest.approx(expected[name], rel=1e-4)
    assert (metrics["response_length"], metrics["truncated_share"]) == (17 / 4, 1 / 4)


@pytest.mark.parametrize("algorithm", ["opsa", "opct"])
def test_a_student_equal_to_its_teacher_scores_zero(script, tiny_model, tmp_path, algorithm):
    same = [replace(each, pair=replace(each.pair, teacher=each.pair.student)) for each in local.ROLLOUTS]
    metrics, gradient = step_on_workers(script.parts, tiny_model, tmp_path, same, algorithm=algorithm)
    assert metrics["loss"] == pytest.approx(0, abs=1e-5)
    assert gradient.norm() < 1e-4


def test_a_teacher_prompt_is_never_cut_to_fit(script, tiny_model, tmp_path):
    long = [replace(each, pair=replace(each.pair, teacher=[7] * 70)) for each in local.ROLLOUTS]
    with pytest.raises(OpsaError, match=r"78 tokens.*'longer'"):
        step_on_workers(script.parts, tiny_model, tmp_path, long)


def test_a_few_lines_add_our_teacher_to_the_stock_loop(script, tiny_model, tmp_path):
    from nemo_rl.algorithms.distillation import distillation_train

    parts, seen = script.parts, {}
    loader, teacher, loss_fn = add_teacher(parts.loader, parts.teacher, parts.settings, alpha=0.3)

    def train(data, *arguments, **options):
        seen["rows"] = [
            row[:length].tolist()
            for row, length in zip(data["input_ids"], data["input_lengths"], strict=True)
        ]
        seen["results"] = type(parts.student).train(parts.student, data, *arguments, **options)
        return seen["results"]

    parts.student.prepare_for_training()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts.student, "train", train)
        distillation_train(
            *(parts.student, teacher, parts.generation, loader, None, parts.tokenizer, loss_fn),
            *(script.environments, None, parts.logger, parts.checkpointer, parts.state, parts.settings),
        )

    # All four rows share a student prompt, and only their order tells their teachers apart.
    encode = parts.tokenizer.encode
    rollouts = [
        local.Rollout(local.TokenPair("", encode("same"), encode(row["teacher_prompt"])), ids[4:])
        for row, ids in zip(script.rows[:4], seen["rows"], strict=True)
    ]
    expected, _ = local.loss_and_gradient(
        tiny_model, tmp_path, rollouts, train=TRAIN, loss={"top_k": K, "alpha": 0.3}
    )
    assert sum(seen["results"]["all_mb_metrics"]["loss"]) == pytest.approx(expected, rel=1e-4)
    assert (
        json.loads((script.folder / "checkpoints/step_1/training_info.json").read_text())["total_steps"] == 1
    )


def test_a_script_whose_teacher_is_another_model_is_refused(script):
    settings = script.parts.settings.model_copy(deep=True)
    settings.teacher["model_name"] = "Qwen/Qwen3-4B"
    with pytest.raises(InputError, match=r"teacher\.model_name"):
        add_teacher(script.parts.loader, script.parts.teacher, settings)
