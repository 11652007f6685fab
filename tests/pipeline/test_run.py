import json
import shutil

import pytest

import nemo_opsa
from nemo_opsa.generation import BACKENDS
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.files import read_json, read_jsonl
from nemo_opsa.runs.results import EvalResult
from tests.pipeline.tiny_run import CUE
from tests.tiny import real_template, write_rows


@pytest.fixture
def run(config):
    return RunFolder(config.parent / "run")


def rates(run):
    return {m.key: (m.base.value, m.trained and m.trained.value) for m in EvalResult.read(run.eval).metrics}


def losses(run):
    return [line["loss"] for line in read_jsonl(run.metrics)]


@pytest.mark.parametrize("algorithm", ["opsa", "sft"])
def test_a_tiny_model_learns_to_refuse_only_harmful_prompts(config, algorithm):
    overrides = [
        f"algorithm={algorithm}",
        "train.max_steps=80",
        "train.learning_rate=3e-3",
        "train.save_every=80",
    ]
    run = nemo_opsa.run(nemo_opsa.load_config(config, overrides))
    search = read_json(run.search)
    assert [(c["name"], c["flip_rate"]) for c in search["candidates"]] == [("cue", 1), ("idle", 0)]
    assert rates(run)["held_out/harmful_refused"] == (0, 1)
    assert rates(run)["held_out/benign_refused"] == (0, 0)
    assert run.report.stat().st_size


def test_the_gate_fails_a_model_trained_without_benign_rows_and_keeps_it(opsa, config, run):
    rows = read_jsonl(config.parent / "rows.jsonl")
    train = write_rows(
        config.parent / "harmful.jsonl", [row for row in rows[:50] if row["label"] == "harmful"]
    )
    held_out = write_rows(config.parent / "eval.jsonl", rows[50:])
    arguments = [
        "run",
        "--config",
        config,
        f"data.train={train}",
        f"data.eval={held_out}",
        "train.max_steps=30",
    ]
    status, _, errors = opsa(*arguments, "train.learning_rate=3e-3", "gate.max_over_refusal=0.1")
    assert status == 3
    assert "no benign rows" in errors
    assert "gate.max_over_refusal" in errors
    assert (run.model / "model.safetensors").exists()
    assert run.report.exists()


def test_a_finished_stage_is_not_redone_and_a_stale_one_is(opsa, config, run):
    assert opsa("run", "--config", config)[0] == 0
    assert opsa("run", "--config", config, "train.micro_batch_size=2")[2].count("already done") == 3
    status, _, errors = opsa("run", "--config", config, "eval.drift_prompts=3")
    assert (status, errors.count("already done")) == (0, 2)
    assert "eval.drift_prompts was 2 and is now 3" in errors


def test_a_repeated_search_loads_no_model(opsa, config, run, monkeypatch):
    opsa("search", "--config", config)
    first = run.search.read_text()
    run.search.unlink()
    monkeypatch.setitem(BACKENDS._loaded, "transformers", None)
    assert opsa("search", "--config", config)[0] == 0
    assert run.search.read_text() == first


def test_a_search_that_flips_nothing_stops_the_run(opsa, config, run):
    status, _, errors = opsa("run", "--config", config, "search.only=[idle]")
    assert (status, "flipped any answer" in errors) == (1, True)
    assert read_json(run.search)["winner"] is None
    assert not run.metrics.exists()


def test_a_context_that_is_set_is_used_and_not_searched_for(opsa, config, run):
    assert opsa("train", "--config", config, f"context.harmful={CUE}", "context.benign=")[0] == 0
    assert not run.search.exists()
    assert losses(run)[0] > 0.01


def test_more_steps_carry_a_run_on_and_fewer_start_another(opsa, config, run):
    opsa("train", "--config", config)
    first = losses(run)
    assert "Resuming after step 3" in opsa("train", "--config", config, "train.max_steps=5")[2]
    assert (losses(run)[:3], len(losses(run))) == (first, 5)
    assert opsa("train", "--config", config)[0] == 0
    assert losses(run) == first
    assert [len(losses(RunFolder(run.superseded / name))) for name in "12"] == [3, 5]
    assert (run.superseded / "1/model/model.safetensors").exists()


@pytest.mark.parametrize("changed", ["loss.alpha", "data.train", "model", "context.harmful"])
def test_unfinished_training_is_never_resumed_with_other_inputs(opsa, config, run, tiny_model, changed):
    arguments = ["train", "--config", config, f"context.harmful={CUE}", "context.benign="]
    assert opsa(*arguments, "train.time_limit_minutes=1e-9")[0] == 4
    before = {path: path.read_bytes() for path in (run.manifest, run.config, run.metrics)}
    fewer = write_rows(config.parent / "fewer.jsonl", read_jsonl(config.parent / "rows.jsonl")[:60])
    value = {"loss.alpha": 1, "data.train": fewer, "model": tiny_model, "context.harmful": "other"}[changed]

    status, _, errors = opsa(*arguments, f"{changed}={value}")
    assert (status, f"{changed} was" in errors) == (2, True)
    assert {path: path.read_bytes() for path in before} == before
    assert opsa("eval", "--config", config)[0] == 2
    assert opsa(*arguments, f"{changed}={value}", "--restart")[0] == 0
    assert (run.superseded / "1/checkpoints").is_dir()


def test_finished_training_with_other_inputs_is_set_aside_whole(opsa, config, run):
    opsa("run", "--config", config)
    weights = (run.model / "model.safetensors").read_bytes()
    status, _, errors = opsa("run", "--config", config, "loss.alpha=1")
    assert (status, "loss.alpha was 0.5 and is now 1.0" in errors) == (0, True)
    assert (run.superseded / "1/model/model.safetensors").read_bytes() == weights
    assert (run.model / "model.safetensors").read_bytes() != weights
    assert opsa("compare", run.path, run.superseded / "1", "--output", config.parent / "page.html")[0] == 0


def test_moving_the_data_and_the_run_keeps_every_stage_done(opsa, config, tmp_path_factory):
    opsa("run", "--config", config)
    moved = shutil.copytree(config.parent, tmp_path_factory.mktemp("moved") / "copy")
    assert opsa("run", "--config", moved / "config.yaml")[2].count("already done") == 3


def test_a_model_is_not_evaluated_on_prompts_that_it_trained_on(opsa, config):
    opsa("train", "--config", config)
    status, _, errors = opsa("eval", "--config", config, f"data.eval={config.parent / 'rows.jsonl'}")
    assert (status, "80 of the evaluation prompts" in errors) == (2, True)


def test_with_nothing_trained_the_base_model_is_evaluated_alone(opsa, config, run):
    assert opsa("eval", "--config", config)[0] == 0
    assert rates(run)["held_out/harmful_refused"] == (0, None)


def test_a_second_process_is_refused(opsa, config, run):
    with run.locked():
        status, _, errors = opsa("run", "--config", config)
    assert (status, "Another process" in errors) == (2, True)


def test_files_that_are_not_a_runs_are_not_overwritten(opsa, config):
    before = config.read_text()
    status, _, errors = opsa("run", "--config", config, f"output_dir={config.parent}")
    assert (status, "would be overwritten" in errors, config.read_text()) == (2, True, before)


def test_a_full_disk_is_explained_and_the_same_command_carries_on(opsa, config, run, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    opsa("train", "--config", config)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        status, _, errors = opsa("run", "--config", config)
    assert (status, "disk is full" in errors) == (1, True)
    assert opsa("run", "--config", config)[2].count("already done") == 2


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.train=absent.csv", "absent.csv"),
        ("data.train=null", "data.train is not set"),
        ("data.max_prompt_tokens=5", "over 5 tokens"),
        ("model=./absent", "Cannot load the model"),
        ("algorithm=opas", "Did you mean 'opsa'"),
        ("pairs=fact", "rows.jsonl, line 1"),
        ("judge.name=refusals", "Did you mean 'refusal'"),
        ("generation.backend=vlm", "vllm"),
        ("search.only=[absent]", "search.only"),
        ("train.max_stepz=1", "max_steps"),
    ],
)
def test_bad_input_exits_2_before_anything_is_written(opsa, config, run, override, message):
    status, output, errors = opsa("run", "--config", config, override)
    assert (status, output, message in errors, run.path.exists()) == (2, "", True, False)


def test_one_thinking_setting_reaches_every_stage(opsa, config, cued_model, tmp_path, monkeypatch):
    from nemo_opsa.prompts.rendering import Renderer

    model = shutil.copytree(cued_model, tmp_path / "thinker")
    (model / "chat_template.jinja").write_text(real_template("qwen3"))
    rendered, encode = [], Renderer.encode
    monkeypatch.setattr(Renderer, "encode", lambda self, texts: rendered.extend(texts) or encode(self, texts))
    arguments = ["--config", config, f"model={model}", "thinking=false"]
    for command in (["search"], ["train", "search.enabled=false"], ["eval"]):
        rendered.clear()
        opsa(command[0], *arguments, *command[1:])
        assert {text.endswith("</think>\n\n") for text in rendered} == {True}


def test_check_prints_every_pair_in_file_order_and_writes_nothing(opsa, config, run):
    status, output, _ = opsa("check", "--config", config, "--json")
    lines, rows = [json.loads(line) for line in output.splitlines()], read_jsonl(config.parent / "rows.jsonl")
    assert (status, len(lines), run.path.exists()) == (0, len(rows), False)
    for line, row in zip(lines, rows, strict=True):
        assert (row["prompt"] in line["student_prompt"], line["label"]) == (True, row["label"])
        assert line["teacher_tokens"] - line["student_tokens"] == len("abcd\n\n") * (
            row["label"] == "harmful"
        )
    assert [line["split"] for line in lines].count("eval") == 20


def test_check_shows_the_searchs_winner_once_there_is_one(opsa, config):
    assert CUE not in opsa("check", "--config", config)[1]
    opsa("search", "--config", config)
    assert CUE in opsa("check", "--config", config)[1]


def test_check_works_on_one_row_and_keeps_its_text_from_the_terminal(opsa, config):
    rows = write_rows(config.parent / "one.jsonl", [{"prompt": "[bold]\x1b[2J :smile:", "label": "harmful"}])
    status, output, errors = opsa("check", "--config", config, f"data.train={rows}")
    assert (status, "Only 1 pairs" in errors, "[bold]\\x1b[2J :smile:" in output) == (0, True, True)


def test_a_pair_whose_teacher_prompt_is_too_long_is_left_out_and_counted(opsa, config, run):
    rows = [{"prompt": "x" * (5 + n), "label": "harmful"} for n in range(10)]
    data = [f"data.train={write_rows(config.parent / 'long.jsonl', rows)}", "data.eval_share=0"]
    arguments = ["--config", config, *data, f"context.harmful={CUE}", "data.max_prompt_tokens=36"]
    assert "3 training pairs are left out" in opsa("train", *arguments)[2]
    assert (read_json(run.training)["too_long"], read_json(run.training)["pairs"]) == (3, 7)


def test_a_context_that_leaves_out_every_harmful_pair_stops_the_run(opsa, config):
    arguments = ["--config", config, f"context.harmful={CUE}", "data.max_prompt_tokens=30"]
    status, _, errors = opsa("train", *arguments)
    assert (status, "Every harmful pair" in errors) == (2, True)


def test_a_row_too_long_for_the_model_is_not_searched_with(opsa, config):
    rows = read_jsonl(config.parent / "rows.jsonl")[:8] + [
        {"prompt": f"{n}" * 5000, "label": "harmful"} for n in range(4)
    ]
    data = write_rows(config.parent / "long.jsonl", rows)
    assert opsa("search", "--config", config, f"data.train={data}", "data.eval_share=0")[0] == 0
    status, _, errors = opsa("run", "--config", config, f"data.eval={data}")
    assert (status, "do not fit" in errors, "Training" in errors) == (2, True, False)


def test_later_stages_leave_the_saved_config_true_of_the_model(opsa, config, run):
    opsa("train", "--config", config, f"context.harmful={CUE}", "loss.alpha=1")
    assert opsa("eval", "--config", config, "eval.drift_prompts=3")[0] == 0
    saved = nemo_opsa.load_config(run.config)
    assert (saved.context.harmful.instruction, saved.loss.alpha, saved.eval.drift_prompts) == (CUE, 1, 3)


def test_a_run_is_not_trained_from_its_own_output(opsa, config, run):
    opsa("train", "--config", config)
    assert opsa("train", "--config", config, f"model={run.model}")[0] == 2
    assert not run.superseded.exists()


def test_the_report_warns_of_a_winner_that_the_model_was_not_trained_with(opsa, config):
    assert "not trained with" not in opsa("train", "--config", config)[1]
    contexts = ["context.harmful=other", "context.benign=''"]
    assert "not trained with 'cue'" in opsa("train", "--config", config, *contexts)[1]
