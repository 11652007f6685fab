import pytest
import torch

from nemo_opsa.engines.local.trainer import Rollout
from nemo_opsa.records import TokenPair
from tests.local.conftest import ARCHITECTURES
from tests.local.helpers import (
    CONTEXT,
    EOS,
    LORA,
    ROLLOUTS,
    assert_agree,
    load_reference,
    loss_and_gradient,
    make_trainer,
    on_each_device,
    reference_logits,
    reference_loss_and_gradient,
)

on_each_path = pytest.mark.parametrize("fast_path", [True, False])


def mixed(alpha):
    def per_token(student, teacher, _):
        forward = (teacher.exp() * (teacher - student)).sum(-1)
        reverse = (student.exp() * (student - teacher)).sum(-1)
        return alpha * forward + (1 - alpha) * reverse

    return per_token


def chosen(logprobs, response):
    return logprobs[range(len(response)), response]


@on_each_device
@pytest.mark.parametrize("alpha", [0, 0.3, 1])
@pytest.mark.parametrize(("architecture", "fast_path"), [("qwen3", True), ("qwen3", False), ("gemma2", True)])
def test_a_ragged_batch_matches_an_unbatched_float64_reference(
    tiny, tmp_path, architecture, fast_path, alpha, device
):
    settings = {"loss": {"alpha": alpha, "top_k": None}, "local": {"fast_path": fast_path}, "device": device}
    ours = loss_and_gradient(tiny(architecture), tmp_path, **settings)
    assert_agree(ours, reference_loss_and_gradient(tiny(architecture), mixed(alpha)))


@on_each_device
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_architecture_matches_the_reference(tiny, tmp_path, architecture, device):
    ours = loss_and_gradient(tiny(architecture), tmp_path, device=device)
    assert_agree(ours, reference_loss_and_gradient(tiny(architecture), mixed(0.5)))


@on_each_device
def test_responses_too_long_for_a_mask_match_the_reference(tiny_model, tmp_path, device):
    long = Rollout(ROLLOUTS[0].pair, [5, 6, *(token % 251 for token in range(300))])
    rollouts = [ROLLOUTS[1], long, ROLLOUTS[2]]
    ours = loss_and_gradient(tiny_model, tmp_path, rollouts, device=device)
    assert_agree(ours, reference_loss_and_gradient(tiny_model, mixed(0.5), rollouts))


@on_each_device
def test_both_models_logits_are_divided_by_the_temperature(tiny_model, tmp_path, device):
    ours = loss_and_gradient(tiny_model, tmp_path, train={"temperature": 0.7}, device=device)
    assert_agree(ours, reference_loss_and_gradient(tiny_model, mixed(0.5), temperature=0.7))


@on_each_path
@pytest.mark.parametrize("lora", [None, LORA])
def test_equal_prompts_give_no_loss(tiny_model, tmp_path, lora, fast_path):
    rollouts = [Rollout(TokenPair("same", r.pair.teacher, r.pair.teacher), r.response) for r in ROLLOUTS]
    settings = {"train": {"temperature": 0.7, "lora": lora}, "local": {"fast_path": fast_path}}
    loss, _ = loss_and_gradient(tiny_model, tmp_path, rollouts, **settings)
    assert loss == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("tail", ["bucket", "renormalize"])
def test_top_k_compares_the_teachers_likeliest_tokens(tiny_model, tmp_path, tail):
    def per_token(student, teacher, response):
        top = teacher.topk(5).indices
        sides = [side.exp().gather(1, top) for side in (student, teacher)]
        if tail == "bucket":
            sides = [torch.cat([side, 1 - side.sum(1, keepdim=True)], 1) for side in sides]
        return mixed(0.5)(*((side / side.sum(1, keepdim=True)).log() for side in sides), response)

    ours = loss_and_gradient(tiny_model, tmp_path, loss={"top_k": 5, "tail": tail})
    assert_agree(ours, reference_loss_and_gradient(tiny_model, per_token))


@on_each_device
def test_the_sampled_estimator_is_a_policy_gradient_under_the_full_softmax(tiny_model, tmp_path, device):
    def per_token(student, teacher, response):
        student, teacher = chosen(student, response), chosen(teacher, response)
        return (student - teacher).detach() * (1 + student - student.detach())

    settings = {"algorithm": "opct", "loss": {"top_k": 5}, "train": {"temperature": 0.7}, "device": device}
    ours = loss_and_gradient(tiny_model, tmp_path, **settings)
    assert_agree(ours, reference_loss_and_gradient(tiny_model, per_token, temperature=0.7))


@on_each_device
def test_sft_is_cross_entropy_at_temperature_one_with_the_stop_token(tiny_model, tmp_path, device):
    ours = loss_and_gradient(tiny_model, tmp_path, algorithm="sft", train={"temperature": 0.7}, device=device)
    assert_agree(ours, reference_loss_and_gradient(tiny_model, lambda student, _, ids: -chosen(student, ids)))


@on_each_path
def test_a_rows_loss_is_the_same_alone_and_beside_a_longer_row(tiny_model, tmp_path, fast_path):
    trainer = make_trainer(tiny_model, tmp_path, local={"fast_path": fast_path})
    short, long, both = (
        trainer.backward(rows).metrics()["loss"] for rows in (ROLLOUTS[3:], ROLLOUTS[:1], ROLLOUTS[::3])
    )
    assert 9 * both - 8 * long == pytest.approx(short, rel=1e-4)


@on_each_device
@pytest.mark.parametrize("lora", [None, LORA])
@pytest.mark.parametrize(
    ("train", "local"),
    [
        ({}, {"loss_chunk_tokens": 1}),
        ({}, {"loss_chunk_tokens": 7}),
        ({}, {"fast_path": False}),
        ({"micro_batch_size": 1}, {}),
        ({"gradient_checkpointing": True}, {}),
        ({"gradient_checkpointing": True, "micro_batch_size": 3}, {"fast_path": False}),
    ],
)
def test_settings_for_memory_and_speed_leave_the_gradient_alone(tiny, tmp_path, train, local, lora, device):
    model = tiny("llama")
    ours = loss_and_gradient(model, tmp_path, train=train | {"lora": lora}, local=local, device=device)
    assert_agree(ours, loss_and_gradient(model, tmp_path, train={"lora": lora}, device=device))


def test_taking_a_chunk_a_few_rows_at_a_time_changes_nothing(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("nemo_opsa.engines.local.loss._LOGITS_IN_CACHE", 3 * 272)
    ours = loss_and_gradient(tiny("gemma2"), tmp_path, local={"loss_chunk_tokens": 7})
    assert_agree(ours, reference_loss_and_gradient(tiny("gemma2"), mixed(0.5)))


@on_each_device
def test_bfloat16_is_near_the_reference(tiny_model, tmp_path, device):
    ours = loss_and_gradient(tiny_model, tmp_path, dtype="bfloat16", device=device)
    assert_agree(ours, reference_loss_and_gradient(tiny_model, mixed(0.5)), tolerance=0.1)


def test_masked_reasoning_carries_no_loss_and_does_not_count(tiny_model, tmp_path):
    encode = make_trainer(tiny_model, tmp_path)._job.model.renderer.encode
    pair = TokenPair("thinks", [1, 2], [*CONTEXT, 1, 2])
    finished, unfinished = encode(["<think>hm</think>yes", "<think>hmm"])
    rollouts = [Rollout(pair, unfinished), Rollout(pair, [*finished, EOS])]
    ours = loss_and_gradient(tiny_model, tmp_path, rollouts, loss={"train_on_reasoning": False})
    assert_agree(
        ours, reference_loss_and_gradient(tiny_model, lambda *row: mixed(0.5)(*row)[-4:], rollouts[1:])
    )


def test_a_fully_masked_step_has_loss_zero_and_changes_nothing(tiny_model, tmp_path):
    trainer = make_trainer(
        tiny_model, tmp_path, loss={"train_on_reasoning": False}, train={"weight_decay": 0.5}
    )
    before = {name: tensor.clone() for name, tensor in trainer.optimiser.state().items()}
    [unfinished] = trainer._job.model.renderer.encode(["<think>hmm"])
    metrics = trainer.update(1, trainer.backward([Rollout(ROLLOUTS[0].pair, unfinished)]))
    assert (metrics["loss"], metrics["grad_norm"]) == (0, 0)
    torch.testing.assert_close(trainer.optimiser.state(), before, rtol=0, atol=0)


@torch.no_grad()
def reference_measures(folder):
    model, rows = load_reference(folder), []
    for rollout in ROLLOUTS:
        student, teacher = (
            reference_logits(model, prompt, rollout.response).log_softmax(-1)
            for prompt in (rollout.pair.student, rollout.pair.teacher)
        )
        entropy = -(student.exp() * student).sum(-1)
        rows.append(
            torch.stack([mixed(1)(student, teacher, None), mixed(0)(student, teacher, None), entropy], 1)
        )
    return rows


@pytest.mark.parametrize("algorithm", ["opsa", "opct"])
def test_the_logged_measures_match_the_reference(tiny_model, tmp_path, algorithm):
    trainer = make_trainer(tiny_model, tmp_path, algorithm=algorithm, train={"micro_batch_size": 3})
    metrics, rows = trainer.backward(ROLLOUTS).metrics(), reference_measures(tiny_model)
    means = [metrics[name] for name in ("forward_kl", "reverse_kl", "entropy")]
    assert means == pytest.approx(torch.cat(rows).mean(0).tolist(), rel=1e-4)
    by_position = [torch.stack([row[n, 1] for row in rows if len(row) > n]).mean().item() for n in range(8)]
    assert metrics["kl_by_position"] == pytest.approx(by_position, rel=1e-4)
    assert trainer.describe(ROLLOUTS, 2) == {
        "response_length": 4.25,
        "truncated_share": 0.25,
        "tokens_per_second": 8.5,
    }
