import ast
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Categorical, kl_divergence

from nemo_opsa import mixed_kl, objectives
from nemo_opsa.algorithms import ALGORITHMS
from nemo_opsa.config.training import LossConfig
from nemo_opsa.objectives import CrossEntropy, MixedKL, SampledReverseKL, on_support

alphas = st.floats(0, 1)


@st.composite
def logit_pairs(draw):
    generator = torch.Generator().manual_seed(draw(st.integers(0, 2**16)))
    shape = (2, draw(st.integers(1, 4)), draw(st.integers(2, 30)))
    return torch.randn(shape, generator=generator, dtype=torch.float64) * draw(st.floats(0.1, 10))


@given(logit_pairs(), alphas)
def test_value_and_gradient_match_a_float64_reference(logits, alpha):
    exact, single = logits[0].clone().requires_grad_(), logits[0].float().requires_grad_()
    student, teacher = Categorical(logits=exact), Categorical(logits=logits[1])
    expected = alpha * kl_divergence(teacher, student) + (1 - alpha) * kl_divergence(student, teacher)
    loss = mixed_kl(single, logits[1].float(), alpha=alpha)
    (expected.sum() + loss.sum()).backward()
    torch.testing.assert_close(loss.double(), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(single.grad.double(), exact.grad, atol=1e-4, rtol=1e-4)


@given(logit_pairs(), alphas)
def test_top_k_rises_with_k_from_zero_to_the_full_loss(logits, alpha):
    vocabulary = logits.shape[-1]
    losses = torch.stack([mixed_kl(*logits, alpha=alpha, top_k=k) for k in range(1, vocabulary + 2)])
    assert losses.min() >= -1e-12
    assert losses.diff(dim=0).min() >= -1e-9
    torch.testing.assert_close(losses[vocabulary - 2], mixed_kl(*logits, alpha=alpha))
    torch.testing.assert_close(losses[-1], mixed_kl(*logits, alpha=alpha))


@given(logit_pairs(), alphas, st.none() | st.integers(1, 8))
def test_a_student_equal_to_its_teacher_scores_zero(logits, alpha, top_k):
    assert mixed_kl(logits[0] + 3, logits[0], alpha=alpha, top_k=top_k).abs().max() < 1e-9


@pytest.mark.parametrize(("alpha", "expected"), [(1, 2.235), (0, 3.827)])
def test_the_tail_bucket_sees_mass_that_renormalising_misses(alpha, expected):
    student, teacher = torch.tensor([[0.06, 0.039, 0.901], [0.6, 0.39, 0.01]]).log()
    assert mixed_kl(student, teacher, alpha=alpha, top_k=2).item() == pytest.approx(expected, abs=1e-3)
    assert MixedKL(alpha)(*on_support(student, teacher, 2, tail=False)).item() == pytest.approx(0, abs=1e-6)


def test_a_confident_teachers_tail_is_not_rounded_away():
    loss = mixed_kl(torch.zeros(2), torch.tensor([40.0, 0.0]), alpha=0, top_k=1)
    assert loss.item() == pytest.approx(20 - torch.tensor(2.0).log().item())


@pytest.mark.parametrize("top_k", [None, 1, 3])
@pytest.mark.parametrize("alpha", [0, 0.3, 1])
@pytest.mark.parametrize(
    ("student", "teacher"),
    [
        ([1e4, -1e4, 0, 0], [-1e4, 1e4, 0, 0]),
        ([1, 2, -torch.inf, -torch.inf], [2, 1, -torch.inf, -torch.inf]),
        ([1, -torch.inf, 0, 0], [-torch.inf, 1, 0, 0]),
    ],
)
def test_extreme_logits_in_bfloat16_stay_finite(student, teacher, alpha, top_k):
    student = torch.tensor(student, dtype=torch.bfloat16, requires_grad=True)
    loss = mixed_kl(student, torch.tensor(teacher, dtype=torch.bfloat16), alpha=alpha, top_k=top_k)
    loss.backward()
    assert 0 < loss < torch.inf
    assert student.grad.isfinite().all()


def test_a_nan_logit_is_not_hidden():
    assert mixed_kl(torch.tensor([torch.nan, 0]), torch.zeros(2)).isnan()


def test_no_gradient_reaches_the_teacher():
    student, teacher = (torch.randn(5, requires_grad=True) for _ in range(2))
    mixed_kl(student, teacher).backward()
    assert teacher.grad is None


@given(logit_pairs())
def test_the_sampled_estimators_expectation_is_the_exact_reverse_kl_and_its_gradient(logits):
    student = logits[0].clone().requires_grad_()
    each_token = SampledReverseKL()(student.log_softmax(-1), logits[1].log_softmax(-1))
    expectation = (student.softmax(-1).detach() * each_token).sum()
    exact = mixed_kl(student, logits[1], alpha=0).sum()
    torch.testing.assert_close(expectation, exact)
    torch.testing.assert_close(torch.autograd.grad(expectation, student), torch.autograd.grad(exact, student))


@pytest.mark.parametrize("arguments", [{"alpha": 1.5}, {"top_k": 0}])
def test_settings_out_of_range_are_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        mixed_kl(torch.zeros(3), torch.zeros(3), **arguments)


def test_different_vocabularies_are_refused():
    with pytest.raises(ValueError, match="shape"):
        mixed_kl(torch.zeros(3), torch.zeros(1))


@pytest.mark.parametrize(
    ("algorithm", "loss", "objective"),
    [
        ("opsa", {"alpha": 0.3}, MixedKL(0.3)),
        ("opct", {}, SampledReverseKL()),
        ("opct", {"estimator": "exact"}, MixedKL(0)),
        ("sft", {}, CrossEntropy()),
    ],
)
def test_each_algorithm_takes_its_objective_from_the_config(algorithm, loss, objective):
    assert ALGORITHMS[algorithm].objective(LossConfig(**loss)) == objective


def test_objectives_import_nothing_that_a_worker_would_lack():
    nodes = [
        node
        for file in Path(objectives.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
    ]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    outside = {module for module in modules if not module.startswith("nemo_opsa.objectives")}
    assert outside <= {"torch", "dataclasses", "typing"}
