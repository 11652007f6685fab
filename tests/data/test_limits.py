import gzip
import json
import tracemalloc

import pytest

from nemo_opsa.data import limits, load_examples
from nemo_opsa.errors import InputError
from tests.data.saving import asked, delimited, grid, jsonl, load, parquet, save, xlsx

WRITERS = {
    "rows.jsonl": jsonl,
    "rows.json": json.dumps,
    "rows.csv": lambda rows: delimited(grid(rows)),
    "rows.parquet": parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_long_prompt_is_read_whole(tmp_path, name):
    text = "A long, long line.\n" * 120_000
    assert asked(load(tmp_path, WRITERS[name]([{"prompt": text}]), name)) == [text]


@pytest.mark.parametrize("name", WRITERS)
def test_a_row_beyond_the_limit_is_refused(tmp_path, name):
    rows = [{"prompt": "Hi"}, {"prompt": "x" * (limits.MAX_ROW_CHARACTERS + 1)}]
    with pytest.raises(InputError, match=r"[23]: the row is longer than the limit of 10,000,000"):
        load(tmp_path, WRITERS[name](rows), name)


@pytest.mark.parametrize(
    ("name", "start", "filler"),
    [("a.jsonl", '{"prompt": "', "x"), ("a.csv", "prompt\n", "x"), ("a.csv", 'prompt\n"', "x" * 99 + "\n")],
    ids=["json", "line", "quote"],
)
def test_an_endless_row_is_refused_before_the_file_is_read_to_its_end(tmp_path, name, start, filler):
    text = start + filler * (limits.MAX_ROW_CHARACTERS * 3 // 2 // len(filler))
    with pytest.raises(InputError, match="longer than the limit"):
        load(tmp_path, text + "\0", name)


def test_a_file_beyond_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2_000_000)
    with pytest.raises(InputError, match="limit of 2,000,000 bytes"):
        load(tmp_path, "not JSON\n" * 300_000)


@pytest.mark.parametrize(
    "pack", [lambda rows: gzip.compress(jsonl(rows).encode()), lambda rows: xlsx(Sheet=grid(rows)), parquet]
)
def test_a_packed_file_counts_at_its_full_size(tmp_path, monkeypatch, pack):
    content = pack([{"prompt": f"{n} " + "x" * 9000} for n in range(20)])
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2 * len(content))
    with pytest.raises(InputError, match="holds more than the limit"):
        load(tmp_path, content)


def nested(depth):
    return '{"prompt": "Hi", "notes": ' + "[" * (depth - 1) + "0" + "]" * (depth - 1) + "}"


def test_nesting_up_to_the_limit_is_read(tmp_path):
    assert asked(load(tmp_path, nested(limits.MAX_DEPTH))) == ["Hi"]


@pytest.mark.parametrize("depth", [limits.MAX_DEPTH + 1, 200_000])
def test_deeper_nesting_is_refused(tmp_path, depth):
    with pytest.raises(InputError, match="line 1: the row is nested deeper than the limit of 32"):
        load(tmp_path, nested(depth))


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json", "rows.csv"])
def test_columns_that_are_not_used_are_not_kept(tmp_path, name):
    rows = [{"prompt": f"Question {n}", "response": "x" * 6000} for n in range(4000)]
    source = save(tmp_path, WRITERS[name](rows), name)
    tracemalloc.start()
    try:
        assert len(load_examples(source)) == len(rows)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / name).stat().st_size * 0.7
