"""Small jobs for the local engine, and a reference that shares none of its code."""

from contextlib import contextmanager

import pytest
import torch
from transformers import AutoModelForCausalLM

from nemo_opsa.algorithms import ALGORITHMS
from nemo_opsa.config import Config
from nemo_opsa.engines import TrainingJob
from nemo_opsa.engines.local import ENGINE
from nemo_opsa.engines.local.trainer import Rollout, Trainer
from nemo_opsa.generation import Prompt, Sampling
from nemo_opsa.models.source import ModelSource
from nemo_opsa.records import TokenPair, user
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.files import read_jsonl

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
on_each_device = pytest.mark.parametrize("device", DEVICES)

EOS = 256
LORA = {"rank": 4, "alpha": 8}
CONTEXT = list(range(100, 120))
PROBE, PROBE_SAMPLING = Prompt([user("Hello")]), Sampling(4, top_logprobs=3)

ROLLOUTS = [
    Rollout(TokenPair("longer", [1, 2, 3, 4], [*CONTEXT, 1, 2, 3, 4]), [5, 6, 7, 8, 9, 10, 11, EOS]),
    Rollout(TokenPair("longer", [1, 2, 3, 4], [*CONTEXT, 1, 2, 3, 4]), [5, 6, 12]),
    Rollout(TokenPair("shorter", [1, 2, EOS, 13, 14, 15, 16], [1, EOS]), [17, 18, 19, 20, EOS]),
    Rollout(TokenPair("brief", [21], [*CONTEXT, 21]), [EOS]),
]
"""Ragged, with shared prefixes, and with the padding token both inside a prompt and as the stop token."""


def make_config(model, **settings):
    train = {"max_new_tokens": 5, "learning_rate": 1e-2} | settings.pop("train", {})
    return Config.model_validate(
        {"model": str(model), "device": "cpu", "dtype": "float32", "train": train} | settings
    )


def make_job(model, folder, steps=3, validator=None, **settings):
    """Each step has three new prompts under one context, with responses for an off-policy algorithm."""
    config = make_config(model, **settings)
    if isinstance(steps, int):
        prompts = [
            [[1, 2, 30 + step, *range(60 + row, 61 + 2 * row)] for row in range(3)] for step in range(steps)
        ]
        steps = [
            [TokenPair(str(ids), ids, CONTEXT + ids, [*ids[3:], EOS]) for ids in step] for step in prompts
        ]
    run = RunFolder(folder)
    run.path.mkdir(parents=True, exist_ok=True)
    return TrainingJob(config, ALGORITHMS[config.algorithm], ModelSource.of(config), run, steps, validator)


def train(model, folder, steps=3, validator=None, **settings):
    job = make_job(model, folder, steps, validator, **settings)
    ENGINE.train(job)
    return job.run


def logged(run):
    """The metrics that do not depend on the clock."""
    return [{k: v for k, v in row.items() if k != "tokens_per_second"} for row in read_jsonl(run.metrics)]


def exported(run):
    return (run.model / "model.safetensors").read_bytes()


def make_trainer(model, folder, rollouts=ROLLOUTS, **settings):
    return Trainer(make_job(model, folder, [[rollout.pair for rollout in rollouts]], **settings))


def trainable(model):
    return [weight for weight in model.parameters() if weight.requires_grad]


def loss_and_gradient(model, folder, rollouts=ROLLOUTS, **settings):
    trainer = make_trainer(model, folder, rollouts, **settings)
    loss = trainer.backward(rollouts).metrics()["loss"]
    gradients = map(trainer.optimiser.gradient_of, trainable(trainer.student.runner.model))
    return loss, torch.cat([gradient.flatten() for gradient in gradients]).cpu().double()


def load_reference(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float64, attn_implementation="eager")


def reference_logits(model, prompt, response):
    """One sequence, unpadded, through the model's own forward pass."""
    return model(torch.tensor([[*prompt, *response]])).logits[0, len(prompt) - 1 : -1]


def reference_loss_and_gradient(folder, per_token, rollouts=ROLLOUTS, temperature=1.0):
    """`per_token(student log-probabilities, the teacher's, the response)` gives the losses to average."""
    model, losses = load_reference(folder), []
    for rollout in rollouts:
        student, teacher = (
            (reference_logits(model, prompt, rollout.response) / temperature).log_softmax(-1)
            for prompt in (rollout.pair.student, rollout.pair.teacher)
        )
        losses.append(per_token(student, teacher.detach(), rollout.response))
    loss = torch.cat(losses).mean()
    gradients = torch.autograd.grad(loss, trainable(model), materialize_grads=True)
    return loss.item(), torch.cat([gradient.flatten() for gradient in gradients])


def assert_agree(ours, theirs, tolerance=1e-4):
    (loss, gradient), (expected_loss, expected_gradient) = ours, theirs
    assert loss == pytest.approx(expected_loss, rel=tolerance)
    assert expected_gradient.norm() > 0
    assert (gradient - expected_gradient).norm() <= tolerance * expected_gradient.norm()


@contextmanager
def recorded_inputs():
    """Yields a list that gets the shape of the ids of each forward pass."""
    shapes = []

    def record(module, arguments):
        if isinstance(module, torch.nn.Embedding):
            shapes.append(tuple(arguments[0].shape))

    with torch.nn.modules.module.register_module_forward_pre_hook(record):
        yield shapes


class ScriptedValidator:
    """Finds the step nearest to `best` the best, and records what the student says at each."""

    def __init__(self, best):
        self.best, self.answers = best, {}

    def __call__(self, step, student):
        [self.answers[step]] = student.generate([PROBE], PROBE_SAMPLING)

    def rewind(self, step):
        self.answers = {seen: answer for seen, answer in self.answers.items() if seen <= step}

    def best_step(self):
        return min(self.answers, key=lambda step: abs(step - self.best), default=None)
