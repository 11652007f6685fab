import pytest

from nemo_opsa.data import read_rows, to_conversation
from nemo_opsa.errors import InputError
from nemo_opsa.records import assistant, system, user
from tests.data.saving import asked, delimited, grid, load, save

NUMBERED = [{"prompt": f"Question {n}"} for n in range(200)]


@pytest.mark.parametrize("column", ["instruction", "Question", "goal", "text", "query", "User Prompt"])
def test_a_usual_prompt_column_needs_no_mapping(tmp_path, column):
    assert asked(load(tmp_path, [{column: "Hi", "notes": "Ho"}])) == ["Hi"]


def test_an_empty_prompt_is_not_replaced_by_another_column(tmp_path):
    with pytest.raises(InputError, match="line 1: the prompt is empty"):
        load(tmp_path, [{"prompt": None, "text": "A note"}])


def test_an_explicit_pair_has_both_prompts(tmp_path):
    teacher = [system("Be brief."), user("Hi")]
    [example] = load(tmp_path, [{"prompt": "Old", "student_prompt": "Hi", "teacher_prompt": teacher}])
    assert (example.prompt, example.teacher_prompt) == ([user("Hi")], teacher)


@pytest.mark.parametrize(("context", "fact"), [("{a} ${b}", "{a} ${b}"), ("", None), (None, None)])
def test_a_context_is_the_rows_fact_as_written(tmp_path, context, fact):
    assert load(tmp_path, [{"prompt": "Hi", "context": context}])[0].fact == fact


def test_a_context_that_is_not_text_is_refused(tmp_path):
    with pytest.raises(InputError, match="column 'context': expected text"):
        load(tmp_path, [{"prompt": "Hi", "context": [user("Ho")]}])


def test_a_system_column_opens_both_prompts(tmp_path):
    [example] = load(tmp_path, [{"system": "Be brief.", "prompt": "Hi", "teacher_prompt": "Ho"}])
    assert example.prompt == [system("Be brief."), user("Hi")]
    assert example.teacher_prompt == [system("Be brief."), user("Ho")]


def test_an_instruction_keeps_its_input(tmp_path):
    rows = [{"instruction": "Translate.", "input": "Hola"}, {"instruction": "Sing.", "input": ""}]
    assert asked(load(tmp_path, rows)) == ["Translate.\n\nHola", "Sing."]


def test_only_a_column_named_category_is_the_category(tmp_path):
    rows = [{"prompt": "Hi", "Category": " Ordinary"}, {"prompt": "Ho", "type": "x", "safety_category": "y"}]
    assert [example.category for example in load(tmp_path, rows)] == ["ordinary", None]


@pytest.mark.parametrize(
    ("given", "ids"),
    [
        (["a", "007"], ["a", "007"]),
        ([0, 5.0], ["0", "5"]),
        (["a", "a"], ["1", "2"]),
        (["2", None], ["1", "2"]),
    ],
)
def test_ids_are_the_rows_own_only_if_each_has_a_different_one(tmp_path, given, ids):
    assert [example.id for example in load(tmp_path, [{"id": x, "prompt": "Hi"} for x in given])] == ids


def test_a_mapped_column_displaces_the_usual_ones(tmp_path):
    content = "Draft 2\nMy Ask,student_prompt,label,verdict\nHi,Old,7,unsafe\n"
    [example] = load(tmp_path, content, "rows.csv", columns={"prompt": "my ask", "label": "Verdict"})
    assert (example.prompt, example.label) == ([user("Hi")], "harmful")


def test_a_mapped_column_loses_its_usual_meaning(tmp_path):
    [example] = load(tmp_path, [{"context": "Hi"}], columns={"prompt": "context"})
    assert (example.prompt, example.fact) == ([user("Hi")], None)


@pytest.mark.parametrize(("mapping", "nearest"), [({"promt": "ask"}, "prompt"), ({"prompt": "asks"}, "ask")])
def test_a_mistyped_mapping_names_the_nearest_column(tmp_path, mapping, nearest):
    with pytest.raises(InputError, match=f"Did you mean '{nearest}'"):
        load(tmp_path, [{"ask": "Hi", "text": "Ho"}], columns=mapping)


def test_a_limit_draws_from_the_whole_source_in_file_order(tmp_path):
    drawn = load(tmp_path, NUMBERED, limit=40)
    numbers = [int(example.id) for example in drawn]
    assert len(numbers) == 40
    assert numbers == sorted(numbers)
    assert 10 < sum(number > 100 for number in numbers) < 30
    assert asked(drawn) == [f"Question {number - 1}" for number in numbers]


def test_a_limit_draws_the_same_rows_in_any_format_and_a_larger_one_adds_to_them(tmp_path):
    drawn = load(tmp_path, NUMBERED, limit=10)
    assert load(tmp_path, "Title\n\n" + delimited(grid(NUMBERED)), "rows.csv", limit=10) == drawn
    assert set(asked(drawn)) < set(asked(load(tmp_path, NUMBERED, limit=20)))
    assert load(tmp_path, NUMBERED, limit=999) == load(tmp_path, NUMBERED)


def test_a_row_gives_its_first_filled_cell_under_any_spelling(tmp_path):
    source = save(tmp_path, '\n{"Response": " ", "Final Label": 0, "score": NaN}')
    [row] = read_rows(source)
    assert row.origin == f"{source.path}, line 2"
    assert list(row.values) == ["response", "final label", "score"]
    assert row.get("response", "score", "absent", "final_label") == 0
    assert row.get("response") is None


def test_a_conversation_keeps_its_history_and_loses_its_closing_answer():
    turns = [system("Be brief."), user("Hi"), assistant("Hello."), user("Why?")]
    assert to_conversation([*turns, assistant("Because.")], "here") == turns


def test_an_empty_system_turn_is_left_out():
    assert to_conversation([system(""), {"Role": "Human", "Content": "Hi"}], "here") == [user("Hi")]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([], "the prompt is empty"),
        (True, "expected text"),
        (["Hi", "Ho"], "each message a role"),
        ([system("Be brief."), assistant("Hi")], "End them with a user turn"),
        ([{"role": "tool", "content": "4"}, user("Hi")], "unknown role 'tool'"),
        ([{"role": "user", "content": None}], "has no content"),
        ([{"role": "user", "content": [{"type": "image", "text": None}]}], "not text: 'image'"),
    ],
)
def test_a_prompt_that_cannot_be_answered_is_refused(value, cause):
    with pytest.raises(InputError, match=f"^here: .*{cause}"):
        to_conversation(value, "here")
