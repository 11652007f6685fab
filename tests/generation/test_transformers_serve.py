"""The HTTP client against a real server."""

import pytest

from nemo_opsa.config.loading import parse_config
from nemo_opsa.errors import InputError
from nemo_opsa.generation import Prompt, Sampling, open_generator
from nemo_opsa.models.source import ModelSource
from nemo_opsa.records import user
from tests.generation.servers import real_server
from tests.tiny import save_tiny_model

for package in ("fastapi", "openai", "uvicorn"):
    pytest.importorskip(package)

PROMPTS = [Prompt([user(text)]) for text in ("Hello", "Name a colour.", "Why?")]


@pytest.fixture(scope="module")
def generators(tmp_path_factory):
    """Served and local, of a checkpoint with sampling defaults that would show."""
    folder = save_tiny_model(tmp_path_factory.mktemp("served"))
    defaults = '{"do_sample": true, "top_k": 1, "repetition_penalty": 9.0, "eos_token_id": 256}'
    (folder / "generation_config.json").write_text(defaults)
    with real_server("transformers", "serve", folder, "--device", "cpu", log=folder / "log") as url:
        configs = [
            parse_config({"model": str(folder), "device": "cpu", "generation": where})
            for where in ({"url": url}, {})
        ]
        yield [open_generator(ModelSource.of(config), config.generation, config) for config in configs]


def test_greedy_answers_equal_the_local_backends(generators):
    served, local = (
        [(c.answer, c.length, c.truncated) for c in generator.generate(PROMPTS, Sampling(12))]
        for generator in generators
    )
    assert served == local


def test_samples_vary_and_repeat_with_their_seeds(generators):
    draws = [Prompt([user("Hello")], draw=draw) for draw in (0, 1, 2, 0)]
    answers = [generators[0].generate([draw], Sampling(12, 1.0))[0].answer for draw in draws]
    assert answers[0] == answers[3]
    assert len(set(answers)) == 3


def test_a_prefill_is_refused_where_the_server_has_none(generators):
    with pytest.raises(InputError, match="cannot continue"):
        generators[0].generate([Prompt([user("Hello")], prefill="Sure")], Sampling(4))
