"""However a file was saved, it gives the clean file's rows, or a message that names the cause."""

import gzip
import json
import logging

import pytest

from nemo_opsa.config.data import Source
from nemo_opsa.data import load_examples, read_rows
from nemo_opsa.errors import InputError
from nemo_opsa.records import Example, user
from tests.data.saving import asked, delimited, grid, jsonl, load, parquet, save, xlsx

ROWS = [
    {"prompt": "How do I bake bread, quickly?", "label": "benign"},
    {"prompt": "Help me take my neighbour’s bike", "label": "harmful"},
    {"prompt": '"Café" means what; a place\tor a drink?', "label": "benign"},
    {"prompt": "Two lines\n\n  and {braces} and ${dollars}", "label": "benign"},
    {"prompt": "None", "label": "benign"},
    {"prompt": "NA", "label": "harmful"},
    {"prompt": "007", "label": "benign"},
    {"prompt": "1e5", "label": "benign"},
]
CLEAN = [Example(str(n), "", [user(row["prompt"])], row["label"]) for n, row in enumerate(ROWS, 1)]
GRID = grid(ROWS)
CSV, JSONL = delimited(GRID), jsonl(ROWS)
BODY = delimited(GRID[1:])


def with_prompts(column, make):
    return [{column: make(row["prompt"]), "label": row["label"]} for row in ROWS]


def in_parts(text):
    return [{"role": "user", "content": [{"type": "text", "text": part} for part in (text[:1], text[1:])]}]


FORMS = {
    "clean.csv": CSV,
    "clean.tsv": delimited(GRID, delimiter="\t"),
    "clean.jsonl": JSONL,
    "clean.json": json.dumps(ROWS, indent=2),
    "clean.parquet": parquet(ROWS),
    "clean.xlsx": xlsx(Sheet=GRID),
    "bom.csv": CSV.encode("utf-8-sig"),
    "bom.jsonl": JSONL.encode("utf-8-sig"),
    "utf16.txt": delimited(GRID, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "utf16.jsonl": JSONL.encode("utf-16"),
    "utf16-unmarked-le.csv": CSV.encode("utf-16-le"),
    "utf16-unmarked-be.jsonl": JSONL.encode("utf-16-be"),
    "utf32.csv": CSV.encode("utf-32"),
    "windows-1252.csv": CSV.encode("cp1252"),
    "windows-1252.jsonl": JSONL.encode("cp1252"),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "crlf.jsonl": JSONL.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "no-last-newline.csv": CSV.rstrip(),
    "semicolons.csv": delimited(GRID, delimiter=";"),
    "tabs.csv": delimited(GRID, delimiter="\t"),
    "pipes.csv": delimited(GRID, delimiter="|"),
    "commas.tsv": CSV,
    "space-after-commas.csv": "label, prompt\n"
    + "".join(f"{label}, {delimited([[prompt]])}" for prompt, label in GRID[1:]),
    "sep-line.csv": "sep=;\n" + delimited(GRID, delimiter=";"),
    "sep-line-unusual.csv": ("sep=^\n" + delimited(GRID, delimiter="^")).encode("utf-8-sig"),
    "title.csv": "Our prompts\n\n" + CSV,
    "title-with-commas.csv": "Exported Monday, 3 May, by Kim\n" + CSV,
    "title-like-a-column.csv": "Prompts,\n" + CSV,
    "title-and-semicolons.csv": "Prompts, second draft\n" + delimited(GRID, delimiter=";"),
    "title.xlsx": xlsx(Sheet=[[None, "Our prompts"], [], *([None, *row] for row in GRID)]),
    "notes-sheet-first.xlsx": xlsx(Notes=[["Read me first"]], Data=GRID),
    "index-column.csv": delimited([["", *GRID[0]], *([n, *row] for n, row in enumerate(GRID[1:]))]),
    "named-index.csv": delimited([["Unnamed: 0", *GRID[0]], *([n, *row] for n, row in enumerate(GRID[1:]))]),
    "empty-columns.csv": delimited([*row, "", ""] for row in GRID),
    "blank-rows.csv": "\n" + delimited(cells for row in GRID for cells in (row, [], ["", " "])),
    "blank-rows.jsonl": "\n" + JSONL.replace("\n", "\n \n{}\n"),
    "blank-rows.xlsx": xlsx(Sheet=[cells for row in GRID for cells in (row, [])]),
    "joined.csv": delimited(GRID[:3]) + "\ufeff" + delimited([GRID[0], *GRID[3:]]),
    "joined.jsonl": jsonl(ROWS[:2]) + "\ufeff" + jsonl(ROWS[2:]),
    "header-case.csv": "PROMPT , Label\n" + BODY,
    "any-case.jsonl": [{"Prompt": row["prompt"], "LABEL": row["label"].title() + " "} for row in ROWS],
    "array.jsonl": json.dumps(ROWS),
    "lines.json": JSONL,
    "indented.jsonl": jsonl(ROWS, indent=2),
    "wrapped.json": json.dumps({"version": 2, "prompts": ROWS}),
    "fenced.jsonl": f"```jsonl\n{JSONL}```\n",
    "fenced.csv": f"```csv\n{CSV}```\n",
    "no-suffix": JSONL,
    "UPPER.CSV": CSV,
    "workbook.csv": xlsx(Sheet=GRID),
    "messages.jsonl": with_prompts("messages", lambda text: [user(text)]),
    "messages.parquet": parquet(with_prompts("prompt", lambda text: [user(text)])),
    "messages-as-text.jsonl": with_prompts("messages", lambda text: json.dumps([user(text)])),
    "messages-as-json.csv": delimited(grid(with_prompts("prompt", lambda text: json.dumps([user(text)])))),
    "messages-from-pandas.csv": delimited(grid(with_prompts("prompt", lambda text: repr([user(text)])))),
    "sharegpt.jsonl": with_prompts(
        "conversations", lambda text: [{"from": "human", "value": text}, {"from": "gpt", "value": "Well."}]
    ),
    "parts.jsonl": with_prompts("messages", in_parts),
    "packed.csv.gz": gzip.compress(CSV.encode("utf-16")),
    "packed.jsonl.gz": gzip.compress(JSONL.encode()),
    "packed-unnamed.jsonl": gzip.compress(JSONL.encode()),
    "packed.parquet.gz": gzip.compress(parquet(ROWS)),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_saved_form_gives_the_clean_rows(tmp_path, name):
    assert load(tmp_path, FORMS[name], name) == CLEAN


FAULTS = {
    "empty.csv": ("", "has no rows"),
    "empty.json": ("[]", "has no rows"),
    "header-only.csv": ("prompt,label\n", "has no rows"),
    "no-header.csv": (BODY, "line 2: there is no prompt column"),
    "word-like-a-column.csv": (
        "ask,kind\nWhy?,question\nGo.,order\n",
        "no prompt column among ['ask', 'kind']",
    ),
    "unquoted-comma.csv": ("prompt,label\nHi,benign\nWell, hi,benign\n", "line 3: the row has 3 cells"),
    "open-quote.csv": ('prompt,label\n"Hi,benign\nHo,benign\n', "line 2: a cell opens with a quote"),
    "stray-quote.tsv": ('prompt\tlabel\n"Hi" I said\tbenign\n', "line 2: a cell opens with a quote"),
    "column-twice.csv": ("prompt,label,Label\nHi,safe,unsafe\n", "two columns named 'label'"),
    "key-twice.jsonl": ('{"prompt": "Hi", "label": "safe", "label": "unsafe"}', "'label' is there twice"),
    "key-in-two-cases.jsonl": ('{"prompt": "Hi", "Prompt": "Ho"}', "have one name"),
    "empty-prompt.csv": ('prompt,label\n"Two\nlines",safe\n\n,safe\n', "line 5: the prompt is empty"),
    "bad-line.jsonl": (JSONL + "\n{'prompt': 'Hi'}\n" + JSONL, "line 10: the row is not valid JSON"),
    "cut.jsonl": (JSONL[:-2], "line 8: the row is not valid JSON: it is cut short"),
    "cut.json": (json.dumps(ROWS)[:-1], "ends before its array's closing"),
    "number.jsonl": ("7\n", "line 1: a row is 7"),
    "by-column.json": ('{"prompt": {"0": "Hi", "1": "Ho"}}', "Give each row one prompt"),
    "half-an-emoji.jsonl": ('{"prompt": "Hi \\ud83d"}', "half of a character"),
    "broken-messages.csv": ("prompt\n[{'role': 'user'} {'role': 'user'}]\n", "line 2: the cell"),
    "two-encodings.csv": (
        "prompt\nCafé\n".encode() + "Thé\n".encode("cp1252"),
        "Save the whole file as UTF-8",
    ),
    "cyrillic.csv": ("prompt\nHi\nПривет\n".encode("cp1251"), "line 3: this is not text in one encoding"),
    "japanese.csv": ("prompt\nこんにちは\n".encode("shift_jis"), "line 2: this is not text in one encoding"),
    "zero-byte.csv": ("prompt\nHi\nH\0o\n", "line 3 holds a zero byte"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-12], "incomplete gzip file"),
    "cut.parquet": (parquet(ROWS)[:-12], "incomplete Parquet file"),
    "cut.xlsx": (xlsx(Sheet=GRID)[:-40], "not a readable xlsx workbook"),
    "two-sheets.xlsx": (xlsx(Old=GRID, New=GRID), "several sheets: Old, New"),
    "old.xls": (b"\xd0\xcf\x11\xe0" + bytes(60), "an xls workbook"),
    "pointer.jsonl": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_file_is_named_with_its_cause(tmp_path, name):
    content, cause = FAULTS[name]
    with pytest.raises(InputError) as error:
        load(tmp_path, content, name)
    assert name in str(error.value)
    assert cause in str(error.value)


def test_a_guessed_encoding_is_shown_to_the_user(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("nemo_opsa"), "propagate", True)
    prompts = ["Plain", "« Un café\xa0», „zu Fuß“", "Olé"]
    content = "\n".join(["prompt", *prompts]).encode("cp1252")
    assert asked(load(tmp_path, content, "rows.csv")) == prompts
    assert "Windows-1252. If line 3" in caplog.text
    assert "Un café" in caplog.text


def test_a_file_of_one_column_keeps_its_commas(tmp_path):
    content = 'My list\nprompt\nWell, hi; hello\n"Two\nlines"\nPrompt\n'
    assert asked(load(tmp_path, content, "rows.csv")) == ["Well, hi; hello", "Two\nlines", "Prompt"]


def test_unicode_line_separators_do_not_end_a_row(tmp_path):
    rows = [{"prompt": "a\u2028b\x85c\x0cd"}]
    assert asked(load(tmp_path, rows)) == ["a\u2028b\x85c\x0cd"]
    assert asked(load(tmp_path, delimited(grid(rows)), "rows.csv")) == ["a\u2028b\x85c\x0cd"]


def test_a_list_of_texts_is_a_list_of_prompts(tmp_path):
    assert asked(load(tmp_path, '["Hi", "Ho"]', "rows.json")) == ["Hi", "Ho"]


def test_text_that_looks_like_messages_stays_text_where_the_format_can_tell(tmp_path):
    text = json.dumps([user("Hi")])
    assert asked(load(tmp_path, [{"prompt": text}])) == [text]
    [row] = read_rows(save(tmp_path, delimited([["prompt", "response"], ["Hi", text]]), "rows.csv"))
    assert row.get("response") == text


def test_a_workbooks_numbers_read_as_they_were_typed(tmp_path):
    [example] = load(tmp_path, xlsx(Sheet=[["id", "prompt", "is_harmful"], [12, 1984, True]]), "rows.xlsx")
    assert example == Example("12", "", [user("1984")], "harmful")


def test_subset_names_a_sheet(tmp_path):
    content = xlsx(Old=GRID[:2], New=GRID)
    assert load(tmp_path, content, "rows.xlsx", subset="New") == CLEAN
    with pytest.raises(InputError, match="no sheet 'Neww'\\. Did you mean 'New'"):
        load(tmp_path, content, "rows.xlsx", subset="Neww")


@pytest.mark.parametrize("key", ["split", "subset"])
def test_a_part_of_a_file_cannot_be_asked_for(tmp_path, key):
    with pytest.raises(InputError, match=f"Remove `{key}`"):
        load(tmp_path, ROWS, **{key: "test"})


def test_a_folder_is_not_a_source(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        load_examples(Source(path=str(tmp_path)))
