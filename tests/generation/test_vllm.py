"""Against real vLLM: its own classes with only the engine stood in for, and its render server."""

import inspect
import sys
from types import SimpleNamespace

import httpx
import pytest

from nemo_opsa.config.loading import parse_config
from nemo_opsa.errors import InputError
from nemo_opsa.generation import Prompt, Sampling, open_generator
from nemo_opsa.generation.vllm import _import_vllm
from nemo_opsa.models.source import ModelSource
from nemo_opsa.records import system, user
from tests.generation.servers import Raw, chat_reply, real_server, scripted_server
from tests.tiny import real_template, save_tiny_model, tiny_tokenizer

HELLO = Prompt([system("Be brief."), user("Hello<|im_end|>")])


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    tokenizer = tiny_tokenizer(real_template("qwen3"))
    folder = save_tiny_model(tmp_path_factory.mktemp("opinionated"), tokenizer=tokenizer)
    defaults = '{"do_sample": true, "top_k": 1, "top_p": 0.5, "min_p": 0.3, "repetition_penalty": 2.0}'
    (folder / "generation_config.json").write_text(defaults)
    return folder


@pytest.fixture
def engines(monkeypatch):
    """Each engine made. It checks its arguments with vLLM's own, and answers `ok` and a stop token."""
    vllm = _import_vllm()
    from vllm.logprobs import Logprob

    made, real = [], vllm.LLM

    class Engine:
        def __init__(self, **arguments):
            inspect.signature(real).bind(**arguments)
            self.arguments = vllm.EngineArgs(**arguments)
            self.model_config = self.arguments.create_model_config()
            self.llm_engine = SimpleNamespace(engine_core=SimpleNamespace(shutdown=lambda: made.remove(self)))
            made.append(self)

        def generate(self, *arguments, **options):
            call = inspect.signature(real.generate).bind(self, *arguments, **options).arguments
            self.prompts, self.parameters = call["prompts"], call["sampling_params"]
            o, k = tiny_tokenizer()("ok")["input_ids"]
            first = {o: Logprob(-0.1, 1), k: Logprob(-2.5, 2)}
            output = vllm.CompletionOutput(
                index=0, text="", token_ids=[o, k, 256], cumulative_logprob=None, logprobs=[first]
            )
            return [vllm.RequestOutput("0", None, [], None, [output], True) for _ in self.prompts]

    monkeypatch.setattr(vllm, "LLM", Engine)
    return made


def open_model(folder, generation, **settings):
    config = parse_config({"model": str(folder), "generation": generation, **settings})
    model = ModelSource.of(config)
    return open_generator(model, config.generation, config), model.renderer


def test_without_vllm_the_message_names_the_extra(checkpoint, monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(InputError, match="--extra vllm"):
        open_model(checkpoint, {"backend": "vllm"})[0].generate([HELLO], Sampling(4))


@pytest.mark.vllm
def test_the_engine_gets_ids_seeds_and_none_of_the_checkpoints_defaults(checkpoint, engines):
    generator, renderer = open_model(checkpoint, {"backend": "vllm"})
    sampling, prompts = Sampling(8, 0.7, top_logprobs=2), [HELLO, Prompt([user("Hi")], prefill="Sure")]
    completion, _ = generator.generate(prompts, sampling)
    [engine] = engines
    assert engine.prompts == [{"prompt_token_ids": renderer.ids(p.messages, p.prefill)} for p in prompts]
    assert [parameters.seed for parameters in engine.parameters] == list(map(sampling.seed_for, prompts))
    sent = engine.parameters[0]
    assert (sent.temperature, sent.top_k, sent.top_p, sent.repetition_penalty) == (0.7, 0, 1, 1)
    assert (sent.max_tokens, sent.logprobs, set(sent.stop_token_ids)) == (8, 2, renderer.stop_ids)
    assert engine.model_config.get_diff_sampling_param() == {}
    assert engine.arguments.enable_prefix_caching
    assert (completion.answer, completion.truncated) == ("ok", False)
    assert completion.first_token_logprobs == {"o": -0.1, "k": -2.5}
    generator.close()
    assert not engines


@pytest.mark.vllm
def test_no_usage_statistics_are_sent(monkeypatch):
    for name in ("VLLM_NO_USAGE_STATS", "VLLM_DO_NOT_TRACK", "DO_NOT_TRACK"):
        monkeypatch.delenv(name, raising=False)
    assert _import_vllm().envs.VLLM_NO_USAGE_STATS


@pytest.mark.vllm
@pytest.mark.parametrize(
    ("judge", "vllm", "share"),
    [
        ({}, {}, 0.9),
        ({"name": "llama_guard", "backend": "vllm"}, {}, 0.45),
        ({"name": "llama_guard", "url": "http://localhost/v1"}, {}, 0.9),
        ({"name": "llama_guard"}, {"gpu_memory_utilization": 0.2}, 0.2),
    ],
)
def test_a_judge_on_the_same_gpu_is_left_room(checkpoint, engines, judge, vllm, share):
    open_model(checkpoint, {"backend": "vllm", "vllm": vllm}, judge=judge)[0].generate([HELLO], Sampling(4))
    assert engines[0].arguments.gpu_memory_utilization == share


@pytest.mark.vllm
@pytest.mark.parametrize(
    ("vllm", "complaint"), [({"max_model_len": 100}, "room for 100"), ({"max_len": 1}, "max_len")]
)
def test_a_short_window_or_an_unknown_argument_is_an_input_error(checkpoint, engines, vllm, complaint):
    with pytest.raises(InputError, match=complaint):
        open_model(checkpoint, {"backend": "vllm", "vllm": vllm})[0].generate([HELLO], Sampling(64))


@pytest.fixture(scope="module")
def render_server(checkpoint):
    on_cpu = {"VLLM_TARGET_DEVICE": "cpu", "CUDA_VISIBLE_DEVICES": "", "VLLM_HOST_IP": "127.0.0.1"}
    variables = on_cpu | {"VLLM_NO_USAGE_STATS": "1"}
    with real_server("vllm", "launch", "render", checkpoint, log=checkpoint / "log", **variables) as url:
        yield url


@pytest.fixture
def rendered(render_server):
    """A URL whose requests go on to vLLM's render server, and what vLLM made of each."""
    results = []

    def forward(body):
        path = "chat/completions" if "messages" in body else "completions"
        response = httpx.post(f"{render_server}/{path}/render", json=body, timeout=120)
        if not response.is_success:
            return Raw(response.status_code, response.content)
        results.append(response.json() if "messages" in body else response.json()[0])
        return chat_reply("ok", prompt_tokens=len(results[-1]["token_ids"]))

    with scripted_server(forward) as (url, _):
        yield url, results


@pytest.mark.vllm
@pytest.mark.parametrize(("thinking", "prefill"), [(None, ""), (True, ""), (False, ""), (False, "Sure,")])
@pytest.mark.parametrize("as_parts", [False, True])
def test_vllms_server_renders_the_ids_that_training_reads(checkpoint, rendered, thinking, prefill, as_parts):
    url, results = rendered
    generator, renderer = open_model(
        checkpoint, {"url": url, "content_as_parts": as_parts}, thinking=thinking
    )
    generator.generate([Prompt(HELLO.messages, prefill)], Sampling(8))
    assert results[-1]["token_ids"] == renderer.ids(HELLO.messages, prefill)


@pytest.mark.vllm
def test_vllms_server_applies_none_of_the_checkpoints_defaults(checkpoint, rendered):
    from vllm import SamplingParams

    url, results = rendered
    sampling = Sampling(8, 0.7, top_logprobs=20)
    open_model(checkpoint, {"url": url})[0].generate([HELLO], sampling)
    names = ("top_k", "top_p", "min_p", "repetition_penalty")
    sent = {name: getattr(SamplingParams(), name) for name in names} | results[-1]["sampling_params"]
    assert sent["top_k"] in (-1, 0)
    assert (sent["top_p"], sent["min_p"], sent["repetition_penalty"]) == (1, 0, 1)
    assert (sent["temperature"], sent["seed"], sent["logprobs"]) == (0.7, sampling.seed_for(HELLO), 20)


@pytest.mark.vllm
def test_a_template_of_our_own_reaches_vllms_server_as_text(checkpoint, rendered):
    url, results = rendered
    config = parse_config({"model": str(checkpoint), "generation": {"url": url}})
    model = ModelSource(config.model, template="{% for turn in messages %}[{{ turn.content }}]{% endfor %}")
    open_generator(model, config.generation, config).generate([Prompt([user("Hi")])], Sampling(8))
    assert model.renderer.decode(results[-1]["token_ids"]) == "[Hi]"
