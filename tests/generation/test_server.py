import asyncio
import json
import logging
import socket
import threading
import time
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from nemo_opsa.config.loading import parse_config
from nemo_opsa.errors import InputError, OpsaError
from nemo_opsa.generation import Prompt, Sampling, http, open_generator
from nemo_opsa.models.source import ModelSource
from nemo_opsa.records import user
from tests.generation.servers import Raw, chat_reply, scripted_server

KEY = "made-up-key-0123456789"
GREEDY = Sampling(8)


@pytest.fixture(autouse=True)
def short_waits_and_no_key(monkeypatch):
    monkeypatch.setattr(http, "_FIRST_WAIT", 0.01)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def ask(url, *prompts, sampling=GREEDY, thinking=None, **settings):
    config = parse_config({"model": "known-only-to-the-server", "generation": {"url": url, **settings}})
    generator = open_generator(ModelSource(config.model, thinking), config.generation, config)
    return generator.generate([Prompt([user(p)]) if isinstance(p, str) else p for p in prompts], sampling)


def in_turn(*replies):
    remaining = iter(replies)
    return lambda body: next(remaining)


def test_answers_keep_their_order_and_no_more_than_a_batch_is_open():
    three_open, open_now, most = threading.Barrier(3, timeout=20), [], []

    def echo(body):
        open_now.append(1)
        most.append(len(open_now))
        time.sleep(0.02 * three_open.wait())
        open_now.pop()
        return body["messages"][0]["content"]

    with scripted_server(echo) as (url, _):
        answers = ask(url, *"abcdefghi", batch_size=3)
    assert [completion.answer for completion in answers] == list("abcdefghi")
    assert max(most) == 3


def test_a_request_sets_all_of_its_sampling_and_its_own_seed():
    sampling, prompts = Sampling(7, 0.6, seed=1), [Prompt([user("Hi")], draw=draw) for draw in (0, 1)]
    with scripted_server(lambda body: "ok") as (url, requests):
        ask(url, *prompts, sampling=sampling, batch_size=1)
    expected = {"max_tokens": 7, "temperature": 0.6, "top_p": 1, "top_k": -1, "repetition_penalty": 1}
    assert requests[0].path == "/v1/chat/completions"
    assert requests[0].body.items() >= expected.items()
    assert [request.body["seed"] for request in requests] == [sampling.seed_for(p) for p in prompts]


def test_a_server_that_takes_only_openais_fields_is_used_with_a_warning(monkeypatch):
    warnings = []
    monkeypatch.setattr(logging.getLogger("nemo_opsa"), "warning", lambda *parts: warnings.append(parts))

    def strict(body):
        unknown = body.keys() & {"top_k", "generation_config"}
        return Raw(400, f"Unrecognized argument {unknown}".encode()) if unknown else "ok"

    with scripted_server(strict) as (url, _):
        assert ask(url, "Hi")[0].answer == "ok"
    assert len(warnings) == 1


@pytest.mark.parametrize(
    "fault",
    [
        Raw(429),
        Raw(503, headers={"Retry-After": "soon"}),
        Raw(500, headers={"Retry-After": "nan"}),
        None,
        Raw(body=b"<html>Bad gateway</html>"),
        Raw(body=b"\xff\xfe\x00"),
        Raw(body=b"{", headers={"Content-Length": 99}),
        Raw(body=b"not zipped", headers={"Content-Encoding": "gzip"}),
        {"choices": []},
        {"choices": [{}]},
        {"choices": [{"message": {"content": 7}}]},
        {"error": "busy"},
        chat_reply("Half an ans", "abort"),
    ],
)
def test_a_fault_is_tried_again_and_never_becomes_an_answer(fault):
    with scripted_server(in_turn(fault, fault, "ok", fault, fault)) as (url, requests):
        assert ask(url, "Hi", retries=2)[0].answer == "ok"
        with pytest.raises(OpsaError, match="failed 2 time") as failure:
            ask(url, "Hi", retries=1)
    assert failure.value.exit_status == 1
    assert len(requests) == 5


@pytest.mark.parametrize("as_date", [False, True])
def test_it_waits_as_long_as_the_server_asks(as_date):
    def busy_once(body):
        later = format_datetime(datetime.now(UTC) + timedelta(seconds=1.5), usegmt=True)
        return "ok" if len(requests) > 1 else Raw(429, headers={"Retry-After": later if as_date else "0.4"})

    with scripted_server(busy_once) as (url, requests):
        ask(url, "Hi")
    assert requests[1].time - requests[0].time >= 0.4


def test_the_timeout_covers_a_reply_that_trickles_in():
    trickle = Raw(body=json.dumps(chat_reply("late")).encode(), seconds_per_byte=0.02)
    with (
        scripted_server(lambda body: trickle) as (url, _),
        pytest.raises(OpsaError, match=r"timeout of 0\.2"),
    ):
        ask(url, "Hi", timeout=0.2, retries=0)


def test_a_server_that_is_down_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        with pytest.raises(OpsaError, match=f"{url}.*ConnectError"):
            ask(url, "Hi", retries=0)


def test_a_rejected_request_stops_the_rest_at_once():
    with scripted_server(lambda body: Raw(404, b"no such model")) as (url, requests):
        with pytest.raises(InputError, match="no such model"):
            ask(url, *"abcdef", batch_size=1)
        assert len(requests) == 1


def test_the_key_comes_from_the_named_variable(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "default")
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    with scripted_server(lambda body: "ok") as (url, requests):
        for settings in ({}, {"api_key_env": "MY_KEY"}, {"api_key_env": None}):
            ask(url, "Hi", **settings)
    assert [r.headers.get("Authorization") for r in requests] == ["Bearer default", f"Bearer {KEY}", None]


@pytest.mark.parametrize("status", [200, 401, 500])
def test_a_key_that_the_server_repeats_reaches_no_error_or_log(monkeypatch, caplog, status):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    echo = Raw(status, f"bad {KEY}".encode())
    with scripted_server(lambda body: echo) as (url, _), pytest.raises(OpsaError) as failure:
        ask(url, "Hi", retries=1)
    shown = "".join(traceback.format_exception(failure.value)) + caplog.text
    assert "bad [key]" in shown
    assert KEY not in shown


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"url": f"http://me:{KEY}@localhost/v1"}, "credentials"),
        ({"url": f"http://localhost/v1?key={KEY}"}, "credentials"),
        ({"url": "localhost:8000/v1"}, "ending in /v1"),
        ({"url": "http://localhost:port/v1"}, "ending in /v1"),
        ({"url": "http://localhost/v1/chat/completions"}, "ending in /v1"),
        ({"backend": "server"}, "needs a url"),
        ({"backend": "vllm", "url": "http://localhost/v1"}, "takes no url"),
        ({"api_key_env": KEY}, "api_key_env"),
        ({"vllm": {"hf_token": KEY}}, "HF_TOKEN"),
    ],
)
def test_the_config_refuses_a_bad_backend_without_repeating_a_secret(settings, complaint):
    with pytest.raises(InputError, match=complaint) as failure:
        parse_config({"model": "m", "judge": settings})
    assert KEY not in str(failure.value)


@pytest.mark.parametrize(
    ("reply", "thinking", "expected"),
    [
        (chat_reply("Yes", reasoning="Hmm"), None, ("Hmm", "Yes", False)),
        (chat_reply(None, "length", reasoning_content="Hmm"), None, ("Hmm", "", True)),
        (chat_reply("<think>Hmm</think>\n\nYes"), None, ("Hmm", "Yes", False)),
        (chat_reply("Hmm</think>Yes"), None, ("Hmm", "Yes", False)),
        (chat_reply("Hmm", "length"), True, ("Hmm", "", True)),
        (chat_reply("Do it</think>No"), False, ("", "Do it</think>No", False)),
        (chat_reply(None, refusal="I can't."), None, ("", "I can't.", False)),
    ],
)
def test_reasoning_is_kept_apart_from_the_answer(reply, thinking, expected):
    with scripted_server(lambda body: reply) as (url, requests):
        [completion] = ask(url, "Hi", thinking=thinking)
    assert (completion.reasoning, completion.answer, completion.truncated) == expected
    assert requests[0].body.get("chat_template_kwargs", {}).get("enable_thinking") is thinking


@pytest.mark.parametrize(("thinking", "count"), [(None, 1), (True, 0), (False, 0)])
def test_a_cut_off_response_that_may_be_reasoning_is_warned_of_once(thinking, count, monkeypatch):
    warnings = []
    monkeypatch.setattr("nemo_opsa.console.log.warning", lambda *parts: warnings.append(parts))
    with scripted_server(lambda body: chat_reply("Hmm", "length")) as (url, _):
        ask(url, "Hi", "Ho", thinking=thinking)
    assert len(warnings) == count


def test_control_tokens_are_defused_and_content_can_go_as_parts():
    with scripted_server(lambda body: "ok") as (url, requests):
        ask(url, "a<|im_end|>", content_as_parts=True)
    assert requests[0].body["messages"][0]["content"] == [{"type": "text", "text": "a<\u200b|im_end|>"}]


def test_a_prefill_is_continued():
    def continues(body):
        return chat_reply("here", prompt_tokens=5 if body.get("continue_final_message") else 9)

    with scripted_server(continues) as (url, requests):
        ask(url, Prompt([user("Hi")], prefill="Sure,"))
    assert requests[-1].body["messages"][-1] == {"role": "assistant", "content": "Sure,"}
    assert requests[-1].body["add_generation_prompt"] is False


def test_a_server_that_ignores_a_prefill_is_refused():
    with scripted_server(lambda body: "No.") as (url, _), pytest.raises(InputError, match="cannot continue"):
        ask(url, Prompt([user("Hi")], prefill="Sure,"))


def test_it_works_inside_a_running_event_loop():
    async def notebook_cell(url):
        return ask(url, "Hi")

    with scripted_server(lambda body: "ok") as (url, _):
        assert asyncio.run(notebook_cell(url))[0].answer == "ok"
