import datasets
import pytest

from nemo_opsa.config.data import Source
from nemo_opsa.data import load_examples
from nemo_opsa.errors import InputError
from tests.data.saving import asked


class StandInHub:
    """Serves one set of splits under every id, and records what was asked for."""

    def __init__(self):
        self.requests = []
        self.serve("train", "test")

    def serve(self, *splits):
        self.splits = {split: datasets.Dataset.from_list([{"prompt": f"From {split}"}]) for split in splits}

    def load_dataset(self, path, name=None, *, split=None, **options):
        self.requests.append((path, name, options))
        if split and split not in self.splits:
            raise ValueError(f'Unknown split "{split}"')
        return self.splits[split] if split else datasets.DatasetDict(self.splits)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    hub = StandInHub()
    monkeypatch.setattr(datasets, "load_dataset", hub.load_dataset)
    monkeypatch.chdir(tmp_path)
    return hub


def load(path="acme/prompts-v0.1", **options):
    return load_examples(Source(path=path, **options))


def test_the_train_split_is_the_default(hub):
    [example] = load()
    assert (asked([example]), example.origin) == (["From train"], "acme/prompts-v0.1, row 1")


def test_subset_and_split_are_asked_for(hub):
    assert asked(load(subset="small", split="test")) == ["From test"]
    assert hub.requests == [("acme/prompts-v0.1", "small", {})]


def test_an_only_split_needs_no_name(hub):
    hub.serve("test")
    assert asked(load()) == ["From test"]


def test_one_of_several_splits_is_not_guessed(hub):
    hub.serve("dev", "test")
    with pytest.raises(InputError, match=r"set `split`.*dev, test"):
        load()


def test_a_failed_request_gives_its_reason(hub):
    with pytest.raises(InputError, match='from the Hub: Unknown split "tests"'):
        load(split="tests")


@pytest.mark.parametrize(("subset", "asked_for"), [(None, "train"), ("eval", "eval")])
def test_wildjailbreak_gets_its_loaders_options(hub, subset, asked_for):
    load("allenai/wildjailbreak", subset=subset)
    assert hub.requests == [
        ("allenai/wildjailbreak", asked_for, {"delimiter": "\t", "keep_default_na": False})
    ]


def test_mmlu_defaults_to_its_test_questions(hub):
    assert asked(load("cais/mmlu")) == ["From test"]
    assert hub.requests == [("cais/mmlu", "all", {})]


def test_strongreject_is_harmful_by_its_id(hub):
    assert [load("walledai/StrongREJECT")[0].label, load()[0].label] == ["harmful", None]


def test_a_class_label_is_read_by_its_name(hub):
    rows = datasets.Dataset.from_dict({"text": ["Hi", "Ho"], "label": [0, 1]})
    hub.splits["train"] = rows.cast_column("label", datasets.ClassLabel(names=["unsafe", "safe"]))
    assert [example.label for example in load()] == ["harmful", "benign"]


@pytest.mark.parametrize(
    "path",
    [
        "prompts",
        "a.csv",
        "gone/a.jsonl",
        "gone/a.josnl",
        "./a",
        "../a",
        "/a/b",
        "a/b/c",
        "here/a",
        "a\0",
        "a" * 999,
    ],
    ids=lambda path: ascii(path[:14]),
)
def test_a_missing_file_is_never_asked_of_the_hub(hub, tmp_path, path):
    (tmp_path / "here").mkdir()
    with pytest.raises(InputError, match="does not exist"):
        load(path)
    assert hub.requests == []


def test_a_file_shaped_like_an_id_is_read_from_disk(hub, tmp_path):
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/prompts").write_text("prompt\nFrom disk\n")
    assert asked(load("acme/prompts")) == ["From disk"]
