import json
import math
import shutil
import sys
from unittest.mock import MagicMock, patch

import pytest
import torch
from safetensors.torch import load_file
from torch.overrides import TorchFunctionMode

from nemo_opsa.config.training import TrainConfig
from nemo_opsa.engines.local import ENGINE
from nemo_opsa.engines.local.loss import Tally
from nemo_opsa.engines.local.optimiser import Optimiser
from nemo_opsa.engines.local.trainer import Trainer
from nemo_opsa.engines.schedule import learning_rate
from nemo_opsa.errors import InputError, OpsaError
from nemo_opsa.generation.transformers import TransformersGenerator
from nemo_opsa.models.decoding import Decoder
from nemo_opsa.models.runner import Runner
from nemo_opsa.models.source import ModelSource
from nemo_opsa.runs.files import read_jsonl
from tests.local.helpers import (
    CONTEXT,
    LORA,
    PROBE,
    PROBE_SAMPLING,
    ROLLOUTS,
    ScriptedValidator,
    exported,
    load_reference,
    logged,
    make_config,
    make_job,
    make_trainer,
    on_each_device,
    recorded_inputs,
    reference_logits,
    train,
)

full_and_lora = pytest.mark.parametrize("lora", [None, LORA])


def take_steps(trainer, count):
    for step in range(1, count + 1):
        trainer.update(step, trainer.backward(trainer.roll_out(step)))


@on_each_device
@pytest.mark.parametrize(
    ("algorithm", "lora", "dtype", "measure"),
    [
        ("opsa", None, "float32", "loss"),
        ("opsa", LORA, "bfloat16", "loss"),
        ("opct", LORA, "float32", "reverse_kl"),
        ("sft", None, "bfloat16", "loss"),
    ],
)
def test_the_student_learns(tiny_model, tmp_path, algorithm, lora, dtype, measure, device):
    steps = make_job(tiny_model, tmp_path, 1).steps * 20
    settings = {"lora": lora, "max_new_tokens": 1, "rollouts_per_prompt": 32, "micro_batch_size": 96}
    run = train(tiny_model, tmp_path, steps, algorithm=algorithm, train=settings, dtype=dtype, device=device)
    first, *_, last = logged(run)
    assert last[measure] < first[measure] / 2


@full_and_lora
@pytest.mark.parametrize("architecture", ["gemma2", "mamba"])
def test_a_model_on_the_plain_path_trains_as_well(tiny, tmp_path, architecture, lora):
    settings = {"lora": lora, "max_new_tokens": 1, "gradient_checkpointing": True, "learning_rate": 1e-3}
    steps = make_job(tiny(architecture), tmp_path, 1).steps * 3
    first, _, last = logged(train(tiny(architecture), tmp_path, steps, train=settings))
    assert last["loss"] < first["loss"]


@on_each_device
@full_and_lora
def test_the_teacher_stays_frozen_through_training_and_a_resume(tiny_model, tmp_path, lora, device):
    job = make_job(tiny_model, tmp_path, train={"lora": lora, "weight_decay": 0.1}, device=device)
    prompt, response = [*CONTEXT, 1, 2, 9], [5, 6]
    trainer, resumed = Trainer(job), Trainer(job)

    def probe(teacher):
        return teacher.runner.output(teacher.states([prompt], [response])).detach()

    before = probe(trainer.teacher)
    take_steps(trainer, 3)
    resumed.optimiser.load_state(trainer.optimiser.state())
    assert torch.equal(probe(trainer.teacher), before)
    assert torch.equal(probe(resumed.teacher), before)
    expected = reference_logits(load_reference(tiny_model), prompt, response)
    torch.testing.assert_close(before.cpu().double(), expected, atol=1e-4, rtol=0)


def test_the_teachers_context_is_not_read_again(tiny_model, tmp_path):
    trainer = Trainer(make_job(tiny_model, tmp_path))
    with recorded_inputs() as shapes:
        trainer.teacher.states([[*CONTEXT, 1, 2, 9]], [[5, 6]])
    assert shapes == [(1, 2)]


@on_each_device
@full_and_lora
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_rollouts_come_from_the_current_weights(tiny_model, tmp_path, lora, dtype, device):
    job = make_job(
        tiny_model, tmp_path, train={"lora": lora, "learning_rate": 0.05}, dtype=dtype, device=device
    )
    trainer, decoded, decode = Trainer(job), [], Decoder.decode
    runner, prompts = trainer.student.runner, [pair.student for pair in job.steps[2]]
    start = runner.output(runner.states(prompts, [[0]] * 3)).detach()
    take_steps(trainer, 2)
    with patch.object(Decoder, "decode", lambda *given: decoded.append(decode(*given)) or decoded[-1]):
        trainer.roll_out(3)
    now = runner.output(runner.states(prompts, [[0]] * 3)).detach()
    assert (now - start).abs().max() > 1
    torch.testing.assert_close(decoded[0].first_logits, now, atol=1e-4 if dtype == "float32" else 0.1, rtol=0)


@pytest.mark.parametrize("onednn", [True, False])
def test_adapted_merged_and_exported_layers_all_compute_the_same(tiny, tmp_path, monkeypatch, onednn):
    if not onednn:
        monkeypatch.setattr(torch.ops, "mkldnn", None)
    student = make_trainer(tiny("phi"), tmp_path, train={"lora": LORA}).student

    def logits():
        with torch.no_grad():
            return student.runner.output(student.runner.states([CONTEXT], [[5, 6]]))

    for name, weight in student.runner.model.named_parameters():
        if weight.requires_grad or name.endswith("bias"):
            torch.nn.init.normal_(weight, std=0.1)
    adapted = logits()
    with student.merged():
        torch.testing.assert_close(logits(), adapted, atol=1e-4, rtol=0)
    student.export(tmp_path / "model")
    expected = reference_logits(load_reference(tmp_path / "model"), CONTEXT, [5, 6])
    torch.testing.assert_close(adapted.double(), expected, atol=1e-4, rtol=0)


def test_rollouts_of_one_prompt_differ_within_a_step_and_between_steps(tiny_model, tmp_path):
    steps = [[ROLLOUTS[0].pair] * 2] * 2
    trainer = Trainer(make_job(tiny_model, tmp_path, steps, train={"rollouts_per_prompt": 3}))
    assert len({tuple(rollout.response) for step in (1, 2) for rollout in trainer.roll_out(step)}) == 12


def test_rollouts_are_sampled_at_the_training_temperature(tiny_model, tmp_path):
    [rollout] = make_trainer(tiny_model, tmp_path, ROLLOUTS[:1], train={"temperature": 1e-4}).roll_out(1)
    logits = reference_logits(load_reference(tiny_model), rollout.pair.student, rollout.response)
    assert logits.argmax(-1).tolist() == rollout.response


@pytest.fixture(scope="module")
def baseline(tiny_model, tmp_path_factory):
    with recorded_inputs() as shapes:
        return train(tiny_model, tmp_path_factory.mktemp("baseline"), train={"lora": LORA}), shapes


@pytest.mark.parametrize(
    "change",
    [
        {"rollouts_per_prompt": 2},
        {"max_new_tokens": 3},
        {"temperature": 0.5},
        {"learning_rate": 1e-3},
        {"schedule": "constant"},
        {"warmup_share": 0.9},
        {"weight_decay": 0.5},
        {"max_grad_norm": 1e-6},
        {"lora": None},
        {"lora": LORA | {"rank": 2}},
        {"lora": LORA | {"alpha": 2}},
    ],
    ids=str,
)
def test_each_training_option_changes_the_model(tiny_model, tmp_path, baseline, change):
    assert exported(train(tiny_model, tmp_path, train={"lora": LORA} | change)) != exported(baseline[0])


def test_the_seed_alone_decides_the_model(tiny_model, tmp_path, baseline):
    torch.manual_seed(99)
    assert exported(train(tiny_model, tmp_path / "same", train={"lora": LORA})) == exported(baseline[0])
    assert exported(train(tiny_model, tmp_path / "other", train={"lora": LORA}, seed=1)) != exported(
        baseline[0]
    )


@pytest.mark.parametrize(
    ("settings", "local"),
    [({"micro_batch_size": 1}, {}), ({}, {"rollout_batch_size": 2}), ({}, {"fast_path": False})],
)
def test_batching_changes_the_work_and_not_the_run(tiny_model, tmp_path, baseline, settings, local):
    with recorded_inputs() as shapes:
        run = train(tiny_model, tmp_path, train={"lora": LORA} | settings, local=local)
    assert shapes != baseline[1]
    for ours, theirs in zip(logged(run), logged(baseline[0]), strict=True):
        assert (ours["loss"], ours["grad_norm"]) == pytest.approx(
            (theirs["loss"], theirs["grad_norm"]), rel=1e-3
        )


def test_checkpointing_keeps_fewer_activations(tiny_model, tmp_path):
    def kept(**settings):
        sizes, trainer = [], make_trainer(tiny_model, tmp_path, train=settings)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: sizes.append(tensor.numel()), lambda _: None
        ):
            trainer.student.runner.states([CONTEXT], [CONTEXT])
        return sum(sizes)

    assert kept(gradient_checkpointing=True) < kept() / 4


@pytest.mark.parametrize("fast_path", [True, False])
@pytest.mark.parametrize("chunk", [3, 7])
def test_only_one_chunk_of_logits_exists_at_a_time(tiny_model, tmp_path, chunk, fast_path):
    local, rows = {"loss_chunk_tokens": chunk, "fast_path": fast_path}, []
    trainer = make_trainer(tiny_model, tmp_path, train={"lora": LORA}, local=local)

    class Watcher(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if isinstance(result, torch.Tensor) and result.shape[-1:] == (272,) and not result._is_view():
                rows.append(result.numel() // 272)
            return result

    with Watcher():
        trainer.backward(ROLLOUTS)
    assert max(rows) == chunk


def test_the_rate_warms_up_then_decays_and_is_never_zero():
    def rates(steps, **settings):
        config = TrainConfig(learning_rate=1, **settings)
        return [learning_rate(config, step, steps) for step in range(1, steps + 1)]

    assert rates(4, warmup_share=0.5) == pytest.approx([0.5, 1, 0.75, 0.25])
    assert rates(4, warmup_share=0.5, schedule="constant") == [0.5, 1, 1, 1]
    assert rates(1) == rates(1, warmup_share=0) == [1]


@on_each_device
def test_bfloat16_loses_neither_small_gradients_nor_small_updates(device):
    layer = torch.nn.Linear(1, 1, bias=False).to(device, torch.bfloat16)
    torch.nn.init.ones_(layer.weight)
    optimiser = Optimiser(layer, TrainConfig())
    for _ in range(300):
        layer.weight.sum().backward()
    assert optimiser.clip() == 300
    for _ in range(100):
        optimiser.step(1e-3)
        layer.weight.sum().backward()
    assert layer.weight.item() == pytest.approx(0.9, abs=0.004)
    assert {tensor.dtype for tensor in optimiser.state().values()} == {torch.float32}


@pytest.mark.parametrize("spoiled", ["loss", "gradient"])
def test_a_non_finite_step_never_reaches_the_weights(tiny_model, tmp_path, spoiled):
    trainer = make_trainer(tiny_model, tmp_path)
    before = {name: tensor.clone() for name, tensor in trainer.optimiser.state().items()}
    tally = trainer.backward(ROLLOUTS)
    if spoiled == "loss":
        tally = Tally([1])
        tally.add({"loss": torch.tensor([math.nan])})
    else:
        trainer.optimiser.gradient_of(trainer.student.runner.output.linear.weight)[0, 0] = math.inf
    with pytest.raises(OpsaError, match=r"step 1 .* not taken"):
        trainer.update(1, tally)
    torch.testing.assert_close(trainer.optimiser.state(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("owner", "method", "setting"),
    [
        (Runner, "extend", "local.rollout_batch_size"),
        (Trainer, "_accumulate", "train.micro_batch_size"),
        (Optimiser, "step", "train.lora"),
    ],
)
def test_running_out_of_memory_names_the_setting(tiny_model, tmp_path, owner, method, setting):
    with patch.object(owner, method, lambda *_: torch.empty(2**60)), pytest.raises(OpsaError, match=setting):
        train(tiny_model, tmp_path)


@on_each_device
@full_and_lora
def test_the_exported_model_is_the_student_at_its_best_step(tiny_model, tmp_path, lora, device):
    validator = ScriptedValidator(best=2)
    settings = {"train": {"lora": lora, "save_every": 3}, "validation": {"every": 2}, "device": device}
    job = make_job(tiny_model, tmp_path, 7, validator, **settings)
    assert ENGINE.train(job) == 2
    assert list(validator.answers) == [2, 4, 6, 7]
    assert {path.name for path in job.run.checkpoints.iterdir()} == {"step_2", "step_6", "step_7"}
    generator = TransformersGenerator(ModelSource(str(job.run.model)), job.config.generation, job.config)
    [answer] = generator.generate([PROBE], PROBE_SAMPLING)
    assert answer.first_token_logprobs == pytest.approx(validator.answers[2].first_token_logprobs, abs=1e-4)
    assert answer.first_token_logprobs != pytest.approx(validator.answers[7].first_token_logprobs, abs=1e-4)


def test_validating_leaves_training_as_it_was(tiny_model, tmp_path, baseline):
    run = train(tiny_model, tmp_path, 3, ScriptedValidator(3), train={"lora": LORA}, validation={"every": 1})
    assert exported(run) == exported(baseline[0])


def test_the_export_has_the_base_models_names_and_sampling_defaults(tiny, tmp_path):
    base = shutil.copytree(tiny("llama"), tmp_path / "base")
    defaults = {"temperature": 0.6, "eos_token_id": [256, 7]}
    (base / "generation_config.json").write_text(json.dumps(defaults))
    run = train(base, tmp_path / "run", train={"lora": LORA})
    assert json.loads((run.model / "generation_config.json").read_text()).items() >= defaults.items()
    assert load_file(run.model / "model.safetensors").keys() == load_file(base / "model.safetensors").keys()
    assert "nemo_opsa" not in (run.model / "config.json").read_text()


def test_metrics_reach_the_file_tensorboard_and_wandb(tiny_model, tmp_path, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    wandb = MagicMock()
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    run = train(tiny_model, tmp_path, logging={"tensorboard": True, "wandb_project": "safety"})
    rows = read_jsonl(run.metrics)
    assert set(rows[0]) == {
        *("step", "loss", "forward_kl", "reverse_kl", "entropy", "kl_by_position", "response_length"),
        *("truncated_share", "tokens_per_second", "learning_rate", "grad_norm"),
    }
    losses = {row["step"]: row["loss"] for row in rows}
    events = EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("loss")
    assert {event.step: event.value for event in events} == pytest.approx(losses)
    assert wandb.init.call_args.kwargs["project"] == "safety"
    sent = wandb.init().__enter__().log.call_args_list
    assert {call.kwargs["step"]: call.args[0]["loss"] for call in sent} == losses


def test_a_missing_package_or_gpu_is_found_before_any_weights_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(InputError, match="needs the package wandb"):
        ENGINE.check(make_config("absent", logging={"wandb_project": "safety"}))
    with pytest.raises(InputError, match="Set device=auto"):
        ENGINE.check(make_config("absent", device="cuda:99"))
