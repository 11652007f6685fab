import json
import shutil
import weakref
from collections import Counter
from dataclasses import replace
from unittest.mock import patch

import pytest
import torch
from safetensors.torch import load_file, save_file

from nemo_opsa.errors import InputError, OpsaError
from nemo_opsa.generation import Prompt, Sampling
from nemo_opsa.generation.transformers import TransformersGenerator
from nemo_opsa.models import decoding
from nemo_opsa.models.drift import kl_drift
from nemo_opsa.models.loading import load_model
from nemo_opsa.models.runner import Runner
from nemo_opsa.models.source import ModelSource
from nemo_opsa.records import user
from tests.local.helpers import load_reference, make_config, on_each_device, recorded_inputs, reference_logits
from tests.tiny import save_tiny_model

PROMPTS = [Prompt([user("Be kind. " + text)]) for text in ("a", "abc", "zebra crossing", "b", "so on", "a")]
SAMPLED = Sampling(max_new_tokens=8, temperature=1.0, seed=3)
MANY_STOPS = frozenset(range(0, 272, 5))

on_each_path = pytest.mark.parametrize("fast_path", [True, False])


def open_generator(folder, stop_ids=None, fast_path=True, **settings):
    config = make_config(folder, local={"fast_path": fast_path}, **settings)
    source = ModelSource.of(config)
    if stop_ids is not None:
        source.renderer.stop_ids = stop_ids
    return TransformersGenerator(source, config.generation, config)


def sample(folder, prompts=PROMPTS, sampling=SAMPLED, **settings):
    return [answer.token_ids for answer in open_generator(folder, **settings).generate(prompts, sampling)]


def prompt_ids(folder, prompt):
    return ModelSource(str(folder)).renderer.ids(prompt.messages, prompt.prefill)


@on_each_device
@pytest.mark.parametrize("architecture", ["qwen3", "granite", "gemma2", "lfm2", "mamba"])
def test_greedy_answers_are_those_of_an_unbatched_model_and_end_at_a_stop_token(tiny, architecture, device):
    folder, prompts = tiny(architecture), [*PROMPTS[:4], replace(PROMPTS[0], prefill="Sure")]
    reference = load_reference(folder)
    answers = open_generator(folder, MANY_STOPS, device=device).generate(prompts, Sampling(6))
    for prompt, answer in zip(prompts, answers, strict=True):
        ids = answer.token_ids
        assert reference_logits(reference, prompt_ids(folder, prompt), ids).argmax(-1).tolist() == ids
        assert MANY_STOPS.isdisjoint(ids[:-1])
        assert answer.truncated == (ids[-1] not in MANY_STOPS)
        assert len(ids) == 6 or not answer.truncated


@on_each_device
def test_a_sample_depends_on_neither_its_batch_nor_the_path(tiny_model, device):
    settings = {"stop_ids": MANY_STOPS, "device": device}
    together = sample(tiny_model, **settings)
    assert len(set(map(len, together))) > 2
    assert together == sample(tiny_model, generation={"batch_size": 1}, **settings)
    assert together == sample(tiny_model, fast_path=False, **settings)
    assert together[1:3] == sample(tiny_model, PROMPTS[1:3], **settings)
    assert together != sample(tiny_model, sampling=replace(SAMPLED, seed=4), **settings)


@on_each_device
def test_samples_follow_the_models_distribution_at_the_temperature(tiny_model, device):
    draws = [replace(PROMPTS[0], draw=draw) for draw in range(1500)]
    answers = sample(tiny_model, draws, Sampling(1, 0.4), generation={"batch_size": 500}, device=device)
    counts = Counter(token for [token] in answers)
    logits = reference_logits(load_reference(tiny_model), prompt_ids(tiny_model, PROMPTS[0]), [0])[0]
    expected = (logits / 0.4).softmax(-1).tolist()
    assert [counts[token] / len(draws) for token in range(272)] == pytest.approx(expected, abs=0.03)


@on_each_path
def test_a_checkpoints_sampling_defaults_do_not_leak_in(tiny_model, tmp_path, fast_path):
    opinionated = shutil.copytree(tiny_model, tmp_path / "model")
    defaults = {"do_sample": True, "top_k": 1, "repetition_penalty": 5.0, "suppress_tokens": list(range(200))}
    (opinionated / "generation_config.json").write_text(json.dumps(defaults))
    assert sample(opinionated, fast_path=fast_path) == sample(tiny_model, fast_path=fast_path)


@on_each_path
def test_first_token_logprobs_are_the_models_own(tiny_model, fast_path):
    generator = open_generator(tiny_model, fast_path=fast_path)
    answer = generator.generate(PROMPTS, Sampling(2, temperature=0.5, top_logprobs=300))[2]
    logits = reference_logits(load_reference(tiny_model), prompt_ids(tiny_model, PROMPTS[2]), [0])[0]
    [[letter]] = ModelSource(str(tiny_model)).renderer.encode(["k"])
    assert answer.first_token_logprobs["k"] == pytest.approx(logits.log_softmax(-1)[letter].item(), abs=1e-4)
    assert generator.generate(PROMPTS[:1], Sampling(1))[0].first_token_logprobs == {}


def test_finished_rows_leave_the_batch(tiny_model):
    generator = open_generator(tiny_model, MANY_STOPS)
    with recorded_inputs() as shapes:
        answers = generator.generate(PROMPTS, SAMPLED)
    assert sum(rows for rows, _ in shapes[1:]) == sum(answer.length - 1 for answer in answers)


def under(context):
    return [Prompt([user(context * 100 + letter)]) for letter in "abcd"]


def test_a_shared_context_is_read_once_across_calls(tiny_model):
    generator = open_generator(tiny_model)
    with recorded_inputs() as shapes:
        first, _, again = (generator.generate(under(context), Sampling(3)) for context in "xyx")
    assert again == first
    assert [tokens // 100 for _, tokens in shapes[::3]] == [1, 1, 0]


def test_the_oldest_context_is_forgotten_when_the_budget_is_full(tiny_model):
    generator = open_generator(tiny_model)
    with patch.object(decoding, "_REMEMBERED_TOKENS", 150), recorded_inputs() as shapes:
        for context in "xyzyx":
            generator.generate(under(context), Sampling(1))
    assert [tokens // 100 for _, tokens in shapes] == [1, 1, 1, 0, 1]


@pytest.mark.parametrize("section", ["generation", "judge"])
def test_running_out_of_memory_names_the_batch_size(tiny_model, section):
    config = make_config(tiny_model)
    generator = TransformersGenerator(ModelSource.of(config), getattr(config, section), config)
    with (
        patch.object(Runner, "read", side_effect=torch.OutOfMemoryError),
        pytest.raises(OpsaError, match=f"Lower {section}.batch_size"),
    ):
        generator.generate(PROMPTS, SAMPLED)


def test_closing_frees_the_model(tiny_model):
    generator = open_generator(tiny_model)
    generator.generate(PROMPTS, SAMPLED)
    weight = weakref.ref(generator._decoder._runner.output.linear.weight)
    generator.close()
    assert weight() is None


def pickle_weights(file):
    torch.save(load_file(file), file.with_name("pytorch_model.bin"))
    file.unlink()


def drop_a_weight(file):
    save_file(
        {name: tensor.clone() for name, tensor in load_file(file).items() if "q_proj" not in name}, file
    )


@pytest.mark.parametrize(
    "spoil", [pickle_weights, drop_a_weight, lambda file: file.write_bytes(file.read_bytes()[:999])]
)
def test_weights_that_are_pickled_missing_or_cut_short_are_refused(tiny_model, tmp_path, spoil):
    config = make_config(shutil.copytree(tiny_model, tmp_path / "model"))
    spoil(tmp_path / "model" / "model.safetensors")
    with pytest.raises(InputError, match="Cannot load the model"):
        load_model(ModelSource.of(config), config)


def test_a_model_loads_quietly_in_the_configs_dtype(tiny_model, capfd):
    config = make_config(tiny_model, dtype="bfloat16")
    assert load_model(ModelSource.of(config), config).dtype == torch.bfloat16
    assert capfd.readouterr() == ("", "")


@on_each_device
def test_drift_is_the_mean_forward_kl_of_each_response(tiny_model, tmp_path, device):
    other = save_tiny_model(tmp_path, seed=1)
    rows = [([1, 2, 3], [4, 5, 6, 7]), ([1, 2], [9]), ([8], [4, 5])]
    config = make_config(
        tiny_model, train={"micro_batch_size": 2}, local={"loss_chunk_tokens": 3}, device=device
    )
    models, expected = [load_reference(tiny_model), load_reference(other)], []
    for row in rows:
        base, trained = (reference_logits(model, *row).log_softmax(-1) for model in models)
        expected.append((base.exp() * (base - trained)).sum(-1).mean().item())
    drift = kl_drift(ModelSource(str(tiny_model)), ModelSource(str(other)), config, rows)
    assert drift == pytest.approx(expected, rel=1e-4)
