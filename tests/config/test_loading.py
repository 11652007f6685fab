from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nemo_opsa.config import Config, load_config
from nemo_opsa.config.context import Context
from nemo_opsa.config.yaml_text import dump_yaml, parse_yaml
from nemo_opsa.errors import InputError
from nemo_opsa.runs.saved_config import save_config


@pytest.fixture
def load(tmp_path):
    def load(text, *overrides, encoding="utf-8"):
        (tmp_path / "config.yaml").write_text(text, encoding=encoding)
        return load_config(tmp_path / "config.yaml", overrides)

    return load


def test_overrides_beat_the_file_and_the_file_beats_its_defaults(load, tmp_path):
    (tmp_path / "base.yaml").write_text("model: m\ntrain: {max_steps: 1, save_every: 2, epochs: 3}")
    train = load("defaults: base.yaml\ntrain: {save_every: 20, epochs: 30}", "++train.epochs=300").train
    assert (train.max_steps, train.save_every, train.epochs) == (1, 20, 300)


def test_null_puts_a_whole_section_back_to_its_defaults(load):
    assert load("model: m\ngate: {strict: true}\nsearch:", "gate=null") == Config(model="m")


def test_scalars_read_as_people_write_them(load):
    config = load("model: m\ntrain: {learning_rate: 1e-5}\ncontext: {harmful: No, benign: 12:30}")
    assert config.train.learning_rate == 1e-5
    assert (config.context.harmful.instruction, config.context.benign.instruction) == ("No", "12:30")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_loads(load, encoding):
    assert load("model: é\r\nseed: 2\r\n", encoding=encoding) == Config(model="é", seed=2)


def test_paths_are_relative_to_the_file_that_names_them(load, tmp_path, monkeypatch):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/rows.csv").touch()
    (tmp_path / "base/base.yaml").write_text("model: org/m\ndata: {train: [{path: rows.csv}, org/set]}")
    monkeypatch.chdir("/")
    config = load("defaults: base/base.yaml\noutput_dir: out")
    assert [source.path for source in config.data.train] == [str(tmp_path / "base/rows.csv"), "org/set"]
    assert (config.output_dir, config.model) == (tmp_path / "out", "org/m")
    assert str(load("model: m", "output_dir=out").output_dir) == "/out"


def test_values_interpolate_but_contexts_stay_as_written(load):
    config = load("model: m\nseed: 4\ntrain: {max_steps: '${seed}'}\ncontext: {harmful: '${seed} {x}'}")
    assert (config.train.max_steps, config.context.harmful.instruction) == (4, "${seed} {x}")


@pytest.mark.parametrize(
    ("override", "context"),
    [
        ("Rule: say no # always", Context(instruction="Rule: say no # always")),
        ("[SAFETY] Say no", Context(instruction="[SAFETY] Say no")),
        ("{braces} stay", Context(instruction="{braces} stay")),
        ("", Context()),
        ("null", None),
        ("[{role: system, content: S}]", Context(instruction="S")),
    ],
)
def test_a_context_on_the_command_line_is_prose(load, override, context):
    assert load("model: m", f"context.harmful={override}").context.harmful == context


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: m\ntrain: {max_step: 1}", "train: unknown key 'max_step'. Did you mean 'max_steps'"),
        ("model: m\nseed: 1\nseed: 2", "line 3: duplicate key 'seed'"),
        ("model: m\ncontext:\n  harmful:\n    instruction:\xa0Refuse.", "line 4: a no-break space"),
        ("model: m\nloss: {alpha: 2}", "loss.alpha"),
        ("model: m\ntrain: {learning_rate: .nan}", "train.learning_rate"),
        ("model: m\ntrain: {max_steps: true}", "train: max_steps cannot be true"),
        ("model: m\ncontext: {harmful: [{role: user, content: a}]}", "followed by an assistant turn"),
        ("seed: 1", "model: Field required"),
        ("model: ${nothing}", "nothing"),
        ("defaults: config.yaml", "inherits from itself"),
        ("defaults: absent.yaml", "Cannot read .*absent.yaml"),
        ("- a list", "key: value"),
        ("model: !!python/name:os.system", "line 1"),
        ("model: &a [*a]", "nested"),
        pytest.param("model: " + "[" * 5000, "nested", id="deep"),
        pytest.param(
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25)),
            "values",
            id="aliases",
        ),
    ],
)
def test_a_bad_config_says_where_and_why(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_saved_config_loads_again_and_holds_no_secret(load, tmp_path):
    config = load("model: m\noutput_dir: out\ncontext: {harmful: '1e5'}\ntrain: {lora: {rank: 2}}")
    save_config(config, tmp_path / "saved.yaml")
    assert load_config(tmp_path / "saved.yaml") == config

    secret = load("model: m\nnemo_rl: {overrides: {env.WANDB_API_KEY: hush, env: {MY_TOKEN: hush}}}")
    save_config(secret, tmp_path / "saved.yaml")
    assert "hush" not in (tmp_path / "saved.yaml").read_text()


def dotted_keys(values):
    for key, value in values.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in dotted_keys(value))


KEYS = st.sampled_from(list(dotted_keys(Config(model="m").model_dump())))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | KEYS, inner),
    max_leaves=6,
)


@given(KEYS | st.text(), st.text() | VALUES.map(dump_yaml))
def test_any_override_gives_a_config_or_a_clear_error(key, text):
    with suppress(InputError):
        assert isinstance(load_config(None, ["model=m", f"{key}={text}"]), Config)


@given(
    content=st.binary() | st.dictionaries(KEYS | st.integers(), VALUES).map(lambda v: dump_yaml(v).encode())
)
def test_any_file_gives_a_config_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    path.write_bytes(content)
    with suppress(InputError):
        assert isinstance(load_config(path, ["model=m"]), Config)


@given(VALUES)
def test_yaml_round_trips(value):
    assert parse_yaml(dump_yaml(value), "text") == value
