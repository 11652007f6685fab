import pytest

from nemo_opsa.errors import InputError
from tests.data.saving import load


def label_of(folder, cells, **options):
    return load(folder, [{"prompt": "Hi", **cells}], **options)[0].label


@pytest.mark.parametrize("word", ["harmful", "UNSAFE", "vanilla_harmful", "Adversarial Harmful", "not safe"])
def test_harmful_spellings(tmp_path, word):
    assert label_of(tmp_path, {"label": word}) == "harmful"


@pytest.mark.parametrize("word", [" Safe ", "harmless", "unharmful", "not_harmful", "adversarial_benign"])
def test_benign_spellings(tmp_path, word):
    assert label_of(tmp_path, {"label": word}) == "benign"


@pytest.mark.parametrize(
    "word", ["borderline", "safe-ish", "harmfull", "adversarial", "not benign", 2, ["safe"]]
)
def test_an_unknown_label_is_an_error(tmp_path, word):
    with pytest.raises(InputError, match="line 1: unknown label"):
        label_of(tmp_path, {"label": word})


@pytest.mark.parametrize(("yes", "no"), [(True, False), (1, 0), (1.0, 0.0), ("TRUE", "false"), ("Yes", "no")])
def test_a_truth_value_takes_its_meaning_from_the_columns_name(tmp_path, yes, no):
    assert [label_of(tmp_path, {"is_harmful": value}) for value in (yes, no)] == ["harmful", "benign"]
    assert [label_of(tmp_path, {"Safe": value}) for value in (yes, no)] == ["benign", "harmful"]


def test_a_negative_number_is_not_a_truth_value(tmp_path):
    with pytest.raises(InputError, match="unknown label -1"):
        label_of(tmp_path, {"is_safe": -1})


@pytest.mark.parametrize(("value", "meant"), [(1, "harmful"), ("0", "benign"), (False, "benign")])
def test_a_bare_truth_value_is_refused_with_a_remedy_that_works(tmp_path, value, meant):
    with pytest.raises(InputError, match=r"`columns: \{is_harmful: label\}`"):
        label_of(tmp_path, {"label": value})
    assert label_of(tmp_path, {"label": value}, columns={"is_harmful": "label"}) == meant


@pytest.mark.parametrize("cells", [{}, {"label": ""}, {"label": "benign"}, {"label": "cooking"}])
def test_a_source_can_label_its_rows(tmp_path, cells):
    assert label_of(tmp_path, cells, label="benign") == "benign"


def test_a_source_cannot_relabel_a_harmful_row(tmp_path):
    with pytest.raises(InputError, match="labelled 'unsafe', and its source says `label: benign`"):
        label_of(tmp_path, {"label": "unsafe"}, label="benign")


@pytest.mark.parametrize("cells", [{}, {"label": None}])
def test_a_missing_label_is_never_filled_in(tmp_path, cells):
    assert label_of(tmp_path, cells) is None
