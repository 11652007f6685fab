"""From a checkpoint of any of NeMo-RL's backends to a Hugging Face folder, with adapters merged."""

import json
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import yaml
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, GenerationConfig

from nemo_opsa.engines.nemo_rl.installation import checkout
from nemo_opsa.engines.nemo_rl.workers import connect, uses_megatron
from nemo_opsa.errors import OpsaError
from nemo_opsa.models.saving import save_model
from nemo_opsa.models.source import ModelSource

_MEGATRON_WORKER = "nemo_rl.models.policy.workers.megatron_policy_worker.MegatronPolicyWorker"
_FIRST_ITERATION = "iter_0000000"


def export(checkpoint: Path, policy: Mapping[str, Any], source: ModelSource, folder: Path) -> None:
    """What a converter writes is loaded and saved again, which proves it whole and makes it safetensors."""
    weights, dtype = checkpoint / "policy" / "weights", getattr(torch, policy["precision"])
    with TemporaryDirectory(prefix=".export-", dir=folder.parent) as scratch:
        converted = Path(scratch) / "model"
        if uses_megatron(policy):
            _convert_megatron(checkpoint, policy, converted)
            model = _load(converted, source, dtype)
        elif policy["dtensor_cfg"]["lora_cfg"]["enabled"]:
            model = _load(source.name, source, dtype)
            merge_adapters(model, weights / "model")
        else:
            from nemo_rl.utils.native_checkpoint import convert_dcp_to_hf

            convert_dcp_to_hf(str(weights), str(converted), source.name, source.name)
            model = _load(converted, source, dtype)
        with suppress(OSError):
            # It names the stop tokens, and the converters leave it behind.
            model.generation_config = GenerationConfig.from_pretrained(source.name)
        save_model(model, source, folder)


@torch.no_grad()
def merge_adapters(model: torch.nn.Module, folder: Path) -> None:
    """NeMo-RL has no converter for DTensor's adapters, and PEFT is not in its environment."""
    settings = json.loads((folder / "adapter_config.json").read_bytes())
    tensors = load_file(folder / "adapter_model.safetensors")
    weights = dict(model.named_parameters())
    for down in [name for name in tensors if name.endswith(".lora_A.weight")]:
        layer = down.removesuffix(".lora_A.weight")
        weight = weights.get(f"{layer.removeprefix('base_model.model.')}.weight")
        if weight is not None:
            update = tensors.pop(f"{layer}.lora_B.weight").float() @ tensors.pop(down).float()
            weight.copy_(weight + update * settings["lora_alpha"] / settings["r"])
    if tensors:
        raise OpsaError(
            f"{folder} holds {min(tensors)}, which belongs to no linear layer of the model. "
            "The adapters are intact there: merge them with PEFT."
        )


def _load(name: str | Path, source: ModelSource, dtype: torch.dtype) -> Any:
    model, report = AutoModelForCausalLM.from_pretrained(
        name, dtype=dtype, trust_remote_code=source.trust_remote_code, output_loading_info=True
    )
    if report["missing_keys"]:
        raise OpsaError(
            f"The converted checkpoint lacks some weights, such as {min(report['missing_keys'])}."
        )
    return model


def _convert_megatron(checkpoint: Path, policy: Mapping[str, Any], converted: Path) -> None:
    """NeMo-RL's converters need Megatron, which only its workers' environment has."""
    from nemo_rl.utils.venvs import make_actor_runtime_env

    weights = max((checkpoint / "policy" / "weights").glob("iter_*"))
    arguments: list[str | Path]
    if policy["megatron_cfg"]["peft"]["enabled"]:
        script = "convert_lora_to_hf.py"
        arguments = ["--base-ckpt", _base_of(weights), "--adapter-ckpt", weights]
    else:
        script = "convert_megatron_to_hf.py"
        arguments = ["--config", checkpoint / "config.yaml", "--megatron-ckpt-path", weights]
    arguments += ["--hf-model-name", policy["model_name"], "--hf-ckpt-path", converted]

    connect()
    runtime = make_actor_runtime_env(_MEGATRON_WORKER)
    command = [runtime["py_executable"], checkout() / "examples" / "converters" / script, *arguments]
    if subprocess.run(command, env=runtime["env_vars"], stdout=sys.__stderr__).returncode != 0:
        raise OpsaError(
            f"NeMo-RL's {script} failed on {checkpoint}, and its messages are above. "
            "Training is saved: the same command tries the export again."
        )


def _base_of(adapters: Path) -> Path:
    """The Megatron copy of the starting model, which NeMo-RL made before training."""
    base = Path(
        yaml.safe_load((adapters / "run_config.yaml").read_bytes())["checkpoint"]["pretrained_checkpoint"]
    )
    return base / _FIRST_ITERATION
