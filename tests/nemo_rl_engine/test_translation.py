"""From a recipe to NeMo-RL's config. The marked tests use its real example and `MasterConfig`."""

import subprocess
import sys

import pytest
from omegaconf import OmegaConf

from nemo_opsa.config import load_config, parse_config
from nemo_opsa.engines.nemo_rl import ENGINE, installation
from nemo_opsa.engines.nemo_rl.base import load_base
from nemo_opsa.engines.nemo_rl.translation import Workload, master_config, translate
from nemo_opsa.errors import InputError
from nemo_opsa.recipes import RECIPES
from tests.tiny import save_tiny_model

BASE = """
cluster: {gpus_per_node: 1, num_nodes: 1}
logger: {name: "run-of-${teacher.model_name}"}
checkpointing: {keep_top_k: 3, metric_name: "val:accuracy", model_save_format: safetensors}
teacher: {model_name: a-larger-model}
policy:
  model_name: another-model
  precision: bfloat16
  max_total_sequence_length: 8192
  train_global_batch_size: 64
  make_sequence_length_divisible_by: 1
  dtensor_cfg: {enabled: true, _v2: false, tensor_parallel_size: 1, context_parallel_size: 1}
  megatron_cfg:
    {enabled: false, tensor_model_parallel_size: 1, context_parallel_size: 1, pipeline_model_parallel_size: 1}
  dynamic_batching:
    {enabled: true, sequence_length_round: 64, logprob_mb_tokens: "${..max_total_sequence_length}"}
  sequence_packing: {enabled: false}
  generation:
    temperature: 1.0
    top_k: 20
    top_p: 0.95
    vllm_cfg: {max_model_len: 8192}
    colocated: {enabled: true, resources: {gpus_per_node: null, num_nodes: null}}
"""
MEGATRON = {"policy.megatron_cfg.enabled": True}


def configure(overrides=None, base=None, **settings):
    nemo_rl = {"base": base and str(base), "overrides": overrides or {}}
    return parse_config({"model": "ours", "engine": "nemo_rl", "nemo_rl": nemo_rl} | settings)


def translated(overrides=None, workload=Workload(), **settings):  # noqa: B008
    return OmegaConf.create(translate(configure(overrides, **settings), OmegaConf.create(BASE), workload))


def test_the_teacher_is_the_student_without_adapters():
    settings = translated({"policy.precision": "float16"}, train={"temperature": 0.6, "lora": {"rank": 4}})
    for policy in (settings.policy, settings.teacher):
        assert (policy.model_name, policy.tokenizer.name, policy.precision) == ("ours", "ours", "float16")
        assert [policy.generation[key] for key in ("temperature", "top_k", "top_p")] == [0.6, None, 1.0]
    assert (settings.policy.dtensor_cfg.lora_cfg.dim, settings.policy.dtensor_cfg._v2) == (4, True)
    assert settings.teacher.dtensor_cfg.lora_cfg == {"enabled": False}
    assert settings.logger.name == "run-of-ours"


def test_the_teachers_limits_are_sized_apart_from_the_students():
    overrides = {"cluster.gpus_per_node": 4, "teacher.dtensor_cfg.context_parallel_size": 2}
    settings = translated(overrides, Workload(student_tokens=100, teacher_tokens=700))
    sizes = [
        (
            p.max_total_sequence_length,
            p.dynamic_batching.logprob_mb_tokens,
            p.make_sequence_length_divisible_by,
        )
        for p in (settings.policy, settings.teacher)
    ]
    assert sizes == [(128, 128, 1), (704, 704, 4)]
    assert (settings.policy.logprob_batch_size, settings.teacher.logprob_batch_size) == (2, 4)
    assert settings.policy.generation.vllm_cfg.max_model_len == 100


@pytest.mark.parametrize(("on_policy", "shape"), [(True, (6, 2)), (False, (12, 1))])
def test_a_step_is_one_update_in_micro_batches_that_divide_it(on_policy, shape):
    settings = translated(None, Workload(on_policy), train={"prompts_per_step": 6, "rollouts_per_prompt": 2})
    loop = settings.distillation
    assert (loop.num_prompts_per_step, loop.num_generations_per_prompt) == shape
    assert (settings.policy.train_global_batch_size, settings.policy.train_micro_batch_size) == (12, 6)


def test_nemo_rl_deletes_no_checkpoint_and_writes_what_can_be_exported():
    saving = translated().checkpointing
    assert (saving.metric_name, saving.model_save_format) == (None, None)
    assert saving.keep_top_k > 10**6
    assert translated(MEGATRON).checkpointing.model_save_format is None
    assert translated({"policy.dtensor_cfg._v2": True}).checkpointing.model_save_format == "torch_save"


@pytest.mark.parametrize("megatron", [False, True])
def test_the_recipes_optimiser_reaches_either_backend(megatron):
    train = {"learning_rate": 3e-4, "weight_decay": 0.2, "max_grad_norm": 7, "gradient_checkpointing": True}
    policy = translated(MEGATRON if megatron else {}, train=train, dtype="float32").policy
    optimiser = policy.megatron_cfg.optimizer if megatron else policy.optimizer.kwargs
    assert (optimiser.lr, optimiser.weight_decay, policy.max_grad_norm) == (3e-4, 0.2, 7)
    assert policy["megatron_cfg" if megatron else "dtensor_cfg"].activation_checkpointing
    assert (policy.dtensor_cfg.enabled, policy.precision) == (not megatron, "float32")


def test_overrides_may_be_nested_or_dotted_and_add_keys_with_a_plus():
    settings = translated({"cluster": {"num_nodes": 2}, "+logger.wandb.project": "safety"})
    assert (settings.cluster.num_nodes, settings.logger.wandb.project) == (2, "safety")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"cluster.gpus_per_nod": 2}, "Did you mean 'gpus_per_node'"),
        ({"cluster.gpus_per_node": "many"}, "cluster.gpus_per_node must be a whole number"),
        ({"cluster.gpus_per_node": 3}, "8 responses cannot be shared among 3"),
        ({"policy.dtensor_cfg.tensor_parallel_size": 2}, "over 2 GPUs, and training has 1"),
        ({"policy.generation.colocated.enabled": False}, "colocated.resources.gpus_per_node"),
        ({"policy.generation.temperature": 0.7}, "Set train.temperature"),
        ({"teacher.generation.top_k": 5}, "Set train.temperature"),
        ({"teacher.model_name": "larger"}, "Set `model`"),
        ({"policy.train_global_batch_size": 4}, "batch sizes under `train`"),
        ({"checkpointing.keep_top_k": 1}, "which checkpoints to keep"),
        ({"loss_fn.zero_outside_topk": True}, "would have no effect"),
        ({"+checkpointing.pretrained_checkpoint.path": "x"}, "the teacher would not start from it"),
        ({"+policy.sequence_packing.fuse_loss": True}, "keeps the logits from the loss"),
        ({"+policy.hf_config_overrides.rope_theta": 1}, "another model"),
        ({"policy.sequence_packing.enabled": True}, "policy.dynamic_batching.enabled=false"),
        ({"logger.name": "${nowhere}"}, "logger.name"),
        (
            MEGATRON | {"cluster.gpus_per_node": 2, "policy.megatron_cfg.context_parallel_size": 2},
            "context parallelism needs policy.sequence_packing",
        ),
    ],
)
def test_a_trap_is_refused_with_its_remedy(overrides, message):
    with pytest.raises(InputError, match=message):
        translated(overrides)


def test_the_whole_vocabulary_is_refused():
    with pytest.raises(InputError, match=r"loss\.top_k=512, or engine=local"):
        ENGINE.check(configure(loss={"top_k": None}))


def test_importing_the_engine_imports_neither_nemo_rl_nor_torch():
    code = (
        "import sys, nemo_opsa.engines.nemo_rl; sys.exit(bool({'nemo_rl', 'ray', 'torch'} & {*sys.modules}))"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=RECIPES.parent)


@pytest.mark.parametrize(
    ("source", "message"), [(None, "NEMO_RL_HOME.*engine=local"), ("0.3.1", "0.3.1 .* not supported")]
)
def test_a_missing_or_old_nemo_rl_gets_a_clear_message(tmp_path, monkeypatch, source, message):
    module = source and type(sys)("nemo_rl")
    if module:
        vars(module).update(__path__=[str(tmp_path)], __version__=source)
    monkeypatch.setitem(sys.modules, "nemo_rl", module)
    monkeypatch.setitem(sys.modules, "nemo_rl.algorithms.distillation", None)
    with pytest.raises(InputError, match=message):
        installation.checkout.__wrapped__()


@pytest.mark.nemo_rl
@pytest.mark.parametrize("recipe", sorted(RECIPES.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_recipe_validates_on_this_engine(recipe, tiny_model):
    ENGINE.check(load_config(recipe, ["engine=nemo_rl", f"model={tiny_model}", "loss.top_k=512"]))


@pytest.mark.parametrize("recipe", sorted(RECIPES.glob("opsa_*.yaml")), ids=lambda path: path.stem)
def test_the_opsa_recipes_are_for_this_engine(recipe):
    config = load_config(recipe)
    assert (config.engine, config.algorithm, config.judge.name) == ("nemo_rl", "opsa", "llama_guard")


@pytest.mark.nemo_rl
def test_the_default_layout_is_one_gpu_and_reports_to_no_service():
    config = configure()
    master = master_config(translate(config, load_base(config), Workload()))
    assert (master.cluster["gpus_per_node"], master.cluster["num_nodes"]) == (1, 1)
    assert not any(master.logger[key] for key in master.logger if key.endswith("_enabled"))


@pytest.mark.nemo_rl
@pytest.mark.parametrize("lora", [None, {"rank": 4}])
@pytest.mark.parametrize(
    "name",
    ["distillation_math", "distillation_math_megatron", "grpo_math_1B", "grpo_math_1B_megatron", "sft"],
)
def test_nemo_rls_own_examples_serve_as_the_base(name, lora):
    config = configure(base=f"examples/configs/{name}.yaml", train={"lora": lora})
    master = master_config(translate(config, load_base(config), Workload()))
    assert master.policy["megatron_cfg"]["enabled"] == name.endswith("megatron")
    assert master.cluster["gpus_per_node"] == (8 if name.startswith("distillation") else 1)
    assert master.teacher["model_name"] == "ours"


@pytest.mark.nemo_rl
def test_check_refuses_what_master_config_refuses(tiny_model, tmp_path):
    with pytest.raises(InputError, match=r"policy\.generation_batch_size"):
        ENGINE.check(configure({"policy.generation_batch_size": "all"}, model=str(tiny_model)))
    with pytest.raises(InputError, match=r"Cannot read .*absent\.yaml"):
        ENGINE.check(configure(base=tmp_path / "absent.yaml"))


@pytest.mark.nemo_rl
def test_a_models_own_code_needs_trust(tmp_path):
    model = str(save_tiny_model(tmp_path, auto_map={"AutoModelForCausalLM": "modeling.Model"}))
    with pytest.raises(InputError, match="trust_remote_code=true"):
        ENGINE.check(configure(model=model))
    ENGINE.check(configure(model=model, trust_remote_code=True))
