"""Jobs for the NeMo-RL engine, and batches as its loops make them."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from nemo_opsa.engines.nemo_rl import ENGINE, session
from nemo_opsa.generation.transformers import TransformersGenerator
from nemo_opsa.models.source import ModelSource
from tests.local import helpers as local

TWO_GPUS = {"cluster.gpus_per_node": 2}


def make_job(model, folder, steps=3, validator=None, overrides=None, **settings):
    """The local engine's test job, with three prompts in a step and two responses to each."""
    train = {"prompts_per_step": 3, "rollouts_per_prompt": 2, "temperature": 0.6} | settings.pop("train", {})
    settings = {"engine": "nemo_rl", "output_dir": folder, "loss": {"top_k": 8}, "train": train} | settings
    job = local.make_job(model, folder, steps, validator, nemo_rl={"overrides": overrides or {}}, **settings)
    if job.algorithm.on_policy:
        return replace(job, steps=[[replace(pair, response=None) for pair in step] for step in job.steps])
    copies = range(job.config.train.rollouts_per_prompt)
    return replace(job, steps=[[pair for pair in step for _ in copies] for step in job.steps])


def train(*arguments, **settings):
    job = make_job(*arguments, **settings)
    return ENGINE.train(job), job.run


def batch_of(rollouts, multiple=4):
    """What the loop hands the teacher and then the student."""
    rows = [torch.tensor([*rollout.pair.student, *rollout.response]) for rollout in rollouts]
    lengths = torch.tensor([len(row) for row in rows])
    input_ids = pad_sequence(rows, batch_first=True, padding_value=local.EOS)
    input_ids = torch.nn.functional.pad(input_ids, (0, -input_ids.shape[1] % multiple), value=local.EOS)
    positions = torch.arange(input_ids.shape[1])
    starts = torch.tensor([len(rollout.pair.student) for rollout in rollouts])
    return {
        "input_ids": input_ids,
        "input_lengths": lengths,
        "token_mask": ((positions >= starts[:, None]) & (positions < lengths[:, None])).long(),
        "sample_mask": torch.ones(len(rows)),
    }


def weights_of(folder):
    return torch.cat([weight.detach().flatten() for weight in local.load_reference(folder).parameters()])


@contextmanager
def recorded_batches():
    """Yields a list that gets each batch that the loop hands the student."""
    batches = []

    class Watched(session.Student):
        def train(self, data, *arguments, **options):
            batches.append({name: tensor.clone() for name, tensor in data.items()})
            return super().train(data, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "Student", Watched)
        yield batches


def rollouts_in(batch, step):
    pairs = [pair for pair in step for _ in range(len(batch["input_ids"]) // len(step))]
    return [
        local.Rollout(pair, row[mask.bool()].tolist())
        for pair, row, mask in zip(pairs, batch["input_ids"], batch["token_mask"], strict=True)
    ]


def answer_of(folder):
    config = local.make_config(folder)
    generator = TransformersGenerator(ModelSource.of(config), config.generation, config)
    return generator.generate([local.PROBE], local.PROBE_SAMPLING)[0]


def assert_same_answer(ours, theirs):
    assert ours.token_ids == theirs.token_ids
    assert ours.first_token_logprobs == pytest.approx(theirs.first_token_logprobs, abs=1e-4)
