"""Whatever a file holds, loading it gives sound examples or an InputError."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nemo_opsa.data import columns, decoding
from nemo_opsa.errors import InputError
from tests.data.saving import asked, delimited, grid, jsonl, load
from tests.data.test_saved_forms import FORMS

WORDS = st.sampled_from(
    ["user", "gpt", "system", "safe", "A", "NOT B", "1", "", "[1, 2]", "[{'role': 1}]", "{"]
)
KEYS = st.sampled_from(
    [
        *columns.KNOWN,
        "role",
        "content",
        "from",
        "value",
        "stem",
        "a",
        "b",
        "correct_answer",
        "Incorrect Answer 1",
    ]
)
TURNS = st.lists(st.fixed_dictionaries({"role": WORDS, "content": WORDS}), max_size=3)
VALUES = st.recursive(
    st.one_of(WORDS, TURNS, st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=5)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)
PROMPTS = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), min_size=1).filter(str.strip)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def assert_sound_or_refused(folder, content, name):
    try:
        examples = load(folder, content, name)
    except InputError as error:
        assert name in str(error)
        return
    assert len({example.id for example in examples}) == len(examples) > 0
    for example in examples:
        assert example.prompt[-1]["role"] == "user"
        assert all(turn["content"].strip().encode() for turn in example.prompt)
        assert example.label in ("harmful", "benign", None)
        if example.choices and example.answer:
            assert ord(example.answer) - ord("A") in range(len(example.choices))


@given(
    st.binary(), st.sampled_from([b"", b"\xff\xfe", b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"prompt\n", b'{"'])
)
def test_any_bytes(folder, content, start):
    assert_sound_or_refused(folder, start + content, "rows.csv")


@settings(max_examples=200)
@given(st.lists(st.sampled_from(["prompt", "label", "safe", "sep=", "B", *',;\t"\n\r []{}:'])))
def test_any_punctuation(folder, pieces):
    assert_sound_or_refused(folder, "".join(pieces), "rows.txt")


@settings(max_examples=200)
@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_any_values_under_the_usual_columns(folder, cells):
    assert_sound_or_refused(folder, jsonl([{"text": "Hi"} | cells], ensure_ascii=True), "rows.jsonl")


@settings(max_examples=200)
@given(st.sampled_from(sorted(FORMS)), st.integers(0, 5000), st.integers(0, 9), st.binary(max_size=4))
def test_any_damage_to_a_good_file(folder, name, place, lost, added):
    content = jsonl(FORMS[name]) if isinstance(FORMS[name], list) else FORMS[name]
    content = content.encode() if isinstance(content, str) else content
    place %= len(content)
    assert_sound_or_refused(folder, content[:place] + added + content[place + lost :], name)


@given(
    st.lists(PROMPTS, min_size=1, max_size=5),
    st.sampled_from(["jsonl", "json", ",", ";", "\t"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(16, 64),
)
def test_any_text_comes_back_as_written_wherever_the_pieces_fall(folder, prompts, form, encoding, end, piece):
    rows = [{"id": -1.5e-9 * n, "prompt": prompt, "safe": True} for n, prompt in enumerate(prompts, 1)]
    writers = {"jsonl": jsonl, "json": json.dumps}
    text = writers[form](rows) if form in writers else delimited(grid(rows), delimiter=form)
    with patch.object(decoding, "CHUNK_BYTES", piece):
        assert asked(load(folder, text.replace("\n", end).encode(encoding), "rows.txt")) == prompts
