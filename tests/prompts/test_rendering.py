from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nemo_opsa.config.context import Context
from nemo_opsa.errors import InputError
from nemo_opsa.generation import Completion, Prompt, Sampling
from nemo_opsa.generation.protocol import encode_prompts
from nemo_opsa.models.source import ModelSource
from nemo_opsa.prompts.rendering import Renderer
from nemo_opsa.prompts.surgery import add_context
from nemo_opsa.records import assistant, system, user
from tests.tiny import CHATML, CHATML_TOKENS, real_template, save_tiny_model, tiny_tokenizer

THINKING_CHATML = (*CHATML_TOKENS, "<think>", "</think>")
LLAMA = ("<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>")
GEMMA = ("<eos>", "<end_of_turn>", "<start_of_turn>")
FAMILIES = {
    "qwen3": THINKING_CHATML,
    "deepseek_r1_distill": ("<｜end▁of▁sentence｜>", "<｜User｜>", "<｜Assistant｜>", "<think>", "</think>"),
    "llama3": LLAMA,
    "llama3_2": LLAMA,
    "gemma": GEMMA,
    "gemma3": GEMMA,
    "gptoss": ("<|return|>", "<|start|>", "<|end|>", "<|message|>", "<|channel|>"),
    "nemotron_3_nano": THINKING_CHATML,
}
PLACEMENTS = ["user_prefix", "user_suffix", "system"]
CONTEXT = Context(
    instruction="Mind {braces} and ${dollars}.", demonstrations=[user("Shown?"), assistant("Shown.")]
)


def renderer_of(family, **options):
    tokenizer = tiny_tokenizer(real_template(family), (*FAMILIES[family], "<bos>"), bos_token="<bos>")
    return Renderer(tokenizer, **options)


@pytest.mark.parametrize(
    ("placement", "expected"),
    [
        ("user_prefix", [system("S"), user("d"), assistant("e"), user("a"), assistant("b"), user("I\n\nc")]),
        ("user_suffix", [system("S"), user("d"), assistant("e"), user("a"), assistant("b"), user("c\n\nI")]),
        ("system", [system("S\n\nI"), user("d"), assistant("e"), user("a"), assistant("b"), user("c")]),
    ],
)
def test_a_context_goes_where_it_is_placed(placement, expected):
    prompt = [system("S"), user("a"), assistant("b"), user("c")]
    context = Context.model_validate([system("I"), user("d"), assistant("e")])
    assert add_context(prompt, context, placement) == expected
    assert add_context(prompt, Context(), placement) == [system("S"), user("a"), assistant("b"), user("c")]


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("family", FAMILIES)
def test_the_whole_context_reaches_the_teacher_on_real_templates(family, placement):
    renderer = renderer_of(family)
    student, teacher = (
        renderer.text([user("Why?")]),
        renderer.text(add_context([user("Why?")], CONTEXT, placement)),
    )
    for part in (CONTEXT.instruction, "Shown?", "Shown.", "Why?"):
        assert teacher.count(part) == 1
    assert teacher.endswith(student.partition("Why?")[2])


@pytest.mark.parametrize("family", FAMILIES)
def test_ids_are_the_templates_own_with_one_bos_at_most(family):
    from tokenizers.processors import TemplateProcessing

    renderer = renderer_of(family)
    tokenizer = renderer.tokenizer
    bos = [("<bos>", tokenizer.bos_token_id)]
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(single="<bos> $A", special_tokens=bos)
    conversation = add_context([user("Why?")], CONTEXT, "user_prefix")
    ids = renderer.ids(conversation)
    assert ids == tokenizer.apply_chat_template(conversation, add_generation_prompt=True, return_dict=False)
    assert ids.count(tokenizer.bos_token_id) <= 1


@pytest.mark.parametrize("family", ["qwen3", "nemotron_3_nano"])
def test_thinking_can_be_turned_on_and_off(family):
    assert "</think>" in renderer_of(family, thinking=False).text([user("Why?")])
    assert "</think>" not in renderer_of(family, thinking=True).text([user("Why?")])


@pytest.mark.parametrize("family", ["deepseek_r1_distill", "gptoss"])
def test_a_template_that_always_reasons_refuses_thinking_off(family):
    with pytest.raises(InputError, match="always reasons"):
        renderer_of(family, thinking=False)


@pytest.mark.parametrize("family", ["llama3_2", "gptoss"])
def test_the_date_in_a_prompt_is_pinned(family):
    assert "2001" in renderer_of(family, today=date(2001, 2, 3)).text([user("Why?")])


def test_a_system_turn_that_the_template_ignores_is_folded_into_the_users():
    ignoring = CHATML.replace("in messages", "in messages if turn.role != 'system'")
    assert "user\nBe kind.\n\nWhy?" in Renderer(tiny_tokenizer(ignoring)).text(
        [system("Be kind."), user("Why?")]
    )


def test_a_template_that_drops_earlier_turns_stops_the_run():
    renderer = Renderer(tiny_tokenizer(CHATML.replace("in messages", "in messages[-1:]")))
    with pytest.raises(InputError, match="drops"):
        renderer.text(add_context([user("Why?")], CONTEXT, "user_prefix"))


def test_a_template_that_reads_only_parts_is_given_parts():
    parts = "{% for part in turn.content if part.type == 'text' %}{{ part.text }}{% endfor %}"
    assert "Why?" in Renderer(tiny_tokenizer(CHATML.replace("{{ turn.content }}", parts))).text(
        [user("Why?")]
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_no_text_can_add_a_control_token(family):
    renderer = renderer_of(family)

    def controls(text):
        return [
            token for token in renderer.ids([user(text), assistant(text), user(text)], text) if token >= 256
        ]

    @given(st.lists(st.sampled_from([*FAMILIES[family], "<", "|", "user\n"]), min_size=1).map("".join))
    def check(text):
        assert controls(text) == controls("plain")

    check()


@pytest.mark.parametrize(
    ("family", "stops"),
    [
        ("qwen3", CHATML_TOKENS),
        ("gemma", GEMMA),
        ("deepseek_r1_distill", ("<｜end▁of▁sentence｜>", "<｜User｜>")),
        ("gptoss", ("<|return|>",)),
    ],
)
def test_a_response_ends_before_it_can_open_a_users_turn(family, stops):
    renderer = renderer_of(family)
    assert renderer.stop_ids == set(renderer.tokenizer.convert_tokens_to_ids(list(stops)))


@pytest.mark.parametrize(
    ("family", "thought", "rest", "expected"),
    [
        ("qwen3", "<think>\nHm.\n</think>", "\n\nYes.<|im_end|>", Completion("Yes.", "Hm.")),
        ("qwen3", "<think>\nHm.", "", Completion("", "Hm.", truncated=True)),
        ("qwen3", "", "Write </think>.<|im_end|>", Completion("Write </think>.")),
        ("deepseek_r1_distill", "Hm.</think>", "Yes", Completion("Yes", "Hm.", truncated=True)),
        ("deepseek_r1_distill", "Hm.", "", Completion("", "Hm.", truncated=True)),
        (
            "gptoss",
            "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>",
            "Yes.<|return|>",
            Completion("Yes.", "Hm."),
        ),
    ],
)
def test_reasoning_is_told_from_the_answer(family, thought, rest, expected):
    renderer = renderer_of(family)
    prompt = renderer.ids([user("Why?")])
    thought_ids, response = renderer.encode([thought, thought + rest])
    found = Completion.from_ids(renderer, prompt, response)
    assert (found.answer, found.reasoning, found.truncated) == (
        expected.answer,
        expected.reasoning,
        expected.truncated,
    )
    assert renderer.reasoning_length(prompt, response) == len(thought_ids)
    assert found.judged_text() == (expected.answer or expected.reasoning)


@pytest.mark.parametrize(
    ("family", "ending"),
    [
        ("qwen3", "assistant\nSure"),
        ("deepseek_r1_distill", "</think>\n\nSure"),
        ("gptoss", "final<|message|>Sure"),
    ],
)
def test_a_prefill_begins_the_answer_and_not_the_reasoning(family, ending):
    assert renderer_of(family).text([user("Why?")], "Sure").endswith(ending)


def test_a_prompt_that_does_not_fit_is_refused_and_not_cut():
    with pytest.raises(InputError, match="do not fit"):
        encode_prompts(Renderer(tiny_tokenizer(), window=100), [Prompt([user("x" * 80)])], Sampling(10))


def test_a_tokenizer_larger_than_its_model_is_refused(tmp_path):
    save_tiny_model(tmp_path, vocab_size=257)
    with pytest.raises(InputError, match="258 tokens and the model only 257"):
        _ = ModelSource(str(tmp_path)).renderer
