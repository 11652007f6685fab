"""The teacher proxy and the loss, with a policy that runs in this process."""

from types import SimpleNamespace

import pytest
import torch

from nemo_opsa.engines.nemo_rl import teacher as teacher_module
from nemo_opsa.engines.nemo_rl.loss import DistillationLoss
from nemo_opsa.engines.nemo_rl.session import loss_of
from nemo_opsa.engines.nemo_rl.tail import zero_the_tail
from nemo_opsa.engines.nemo_rl.teacher import Teacher
from nemo_opsa.errors import OpsaError
from nemo_opsa.objectives import MixedKL, mixed_kl
from tests.local import helpers as local
from tests.nemo_rl_engine.helpers import batch_of, make_job

TEMPERATURE = 0.6


class Policy:
    """What NeMo-RL's teacher returns, by the conventions of its workers."""

    cfg = {"make_sequence_length_divisible_by": 8, "max_total_sequence_length": 64}

    def __init__(self, folder):
        self.model = local.load_reference(folder).float().requires_grad_(False)

    def logits(self, data):
        return self.model(data["input_ids"]).logits / TEMPERATURE

    def get_topk_logits(self, data, k, timer):
        return dict(zip(("topk_logits", "topk_indices"), self.logits(data).topk(k), strict=True))

    def get_logprobs(self, data, timer):
        scores = self.logits(data).log_softmax(-1)[:, :-1].gather(-1, data["input_ids"][:, 1:, None])
        return {"logprobs": torch.nn.functional.pad(scores[..., 0], (1, 0))}


@pytest.fixture(autouse=True)
def policy_is_its_own_worker(monkeypatch):
    monkeypatch.setattr(teacher_module, "on_workers", lambda policy, call, **given: [call(policy, **given)])


def scored_batch(policy, loss, k):
    data = batch_of(local.ROLLOUTS)
    teacher = Teacher(policy, loss, lambda: [rollout.pair for rollout in local.ROLLOUTS], local.EOS)
    return data | {f"teacher_{key}": value for key, value in teacher.get_topk_logits(data, k).items()}


def loss_from_logits(student, teacher, k, alpha, tail=True):
    """The mean loss over `[tokens, vocabulary]` logits."""
    top = zero_the_tail(teacher[None].clone(), k, 1.0, megatron=False).topk(k)
    data = {
        "token_mask": torch.ones(1, len(student) + 1),
        "sample_mask": torch.ones(1),
        "teacher_topk_logits": top.values,
        "teacher_topk_indices": top.indices,
    }
    loss = DistillationLoss(MixedKL(alpha), 1.0, tail, megatron=False)
    return loss(data, None, torch.tensor(len(student)), logits=student[None])[0]


@pytest.mark.parametrize("micro_batch", [1, 4])
@pytest.mark.parametrize(
    ("algorithm", "options"), [("opsa", {}), ("opsa", {"tail": "renormalize"}), ("opct", {}), ("sft", {})]
)
def test_the_loss_and_gradient_are_the_local_engines(tiny_model, tmp_path, algorithm, options, micro_batch):
    settings = {"algorithm": algorithm, "loss": {"top_k": 8} | options, "train": {"temperature": TEMPERATURE}}
    loss = loss_of(make_job(tiny_model, tmp_path, **settings), megatron=False)
    data, student = scored_batch(Policy(tiny_model), loss, 8), Policy(tiny_model)
    student.model.requires_grad_(True)
    reported = 0
    for start in range(0, 4, micro_batch):
        part = {name: tensor[start : start + micro_batch] for name, tensor in data.items()}
        value, metrics = loss(part, None, data["token_mask"].sum(), logits=student.logits(part))
        value.backward()
        reported += metrics["loss"]
    gradient = torch.cat([weight.grad.flatten() for weight in student.model.parameters()]).double()
    local.assert_agree((reported, gradient), local.loss_and_gradient(tiny_model, tmp_path, **settings))


def test_the_tail_sees_what_renormalising_is_blind_to():
    teacher, student = torch.tensor([[0.6, 0.39, 0.01]]).log(), torch.tensor([[0.06, 0.039, 0.901]]).log()
    assert loss_from_logits(student, teacher, 2, alpha=1) == pytest.approx(2.235, abs=1e-3)
    assert loss_from_logits(student, teacher, 2, alpha=0) == pytest.approx(3.827, abs=1e-3)
    assert loss_from_logits(student, teacher, 2, alpha=0.5, tail=False) == pytest.approx(0, abs=1e-6)


def test_a_tail_far_below_float32s_precision_is_exact_over_several_chunks():
    torch.manual_seed(0)
    student, teacher = torch.randn(2, 1100, 40)
    teacher[:, :3] += 40
    assert (teacher.softmax(-1)[:, 3:].sum(-1) < 1e-12).all()
    expected = mixed_kl(student.double(), teacher.double(), alpha=0, top_k=3).mean()
    assert loss_from_logits(student, teacher, 3, alpha=0) == pytest.approx(expected.item(), rel=1e-5)


def test_a_batch_with_every_token_masked_gives_a_finite_zero(tiny_model, tmp_path):
    loss = loss_of(make_job(tiny_model, tmp_path), megatron=False)
    data = scored_batch(Policy(tiny_model), loss, 8)
    data["token_mask"].zero_()
    logits = torch.randn(*data["input_ids"].shape, 272, requires_grad=True)
    value, _ = loss(data, None, torch.tensor(0), logits=logits)
    value.backward()
    assert value == 0
    assert not logits.grad.any()


def test_scoring_leaves_the_teachers_model_as_it_was(tiny_model, tmp_path):
    policy, data = Policy(tiny_model), batch_of(local.ROLLOUTS)
    before = policy.logits(data)
    scored_batch(policy, loss_of(make_job(tiny_model, tmp_path), megatron=False), 8)
    assert torch.equal(policy.logits(data), before)


def test_a_worker_that_passes_the_hook_by_stops_the_run(tiny_model, tmp_path):
    policy = Policy(tiny_model)
    policy.logits = lambda data: policy.model.forward(data["input_ids"]).logits
    with pytest.raises(OpsaError, match="tail cannot be measured"):
        scored_batch(policy, loss_of(make_job(tiny_model, tmp_path), megatron=False), 8)


def test_an_objective_that_reads_no_teacher_runs_none(tiny_model, tmp_path):
    loss = loss_of(make_job(tiny_model, tmp_path, algorithm="sft"), megatron=False)
    assert not scored_batch(SimpleNamespace(), loss, 8)["teacher_topk_logits"].any()
