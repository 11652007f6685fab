"""The parts of export that need no NeMo-RL. Megatron's converters need a GPU, so a script stands in."""

import json
import os
import sys
from types import SimpleNamespace

import pytest
import torch

from nemo_opsa.engines.nemo_rl import export as export_module
from nemo_opsa.engines.nemo_rl.export import export, merge_adapters
from nemo_opsa.errors import OpsaError
from nemo_opsa.models.source import ModelSource
from tests.local.helpers import load_reference
from tests.nemo_rl_engine.helpers import weights_of
from tests.tiny import save_tiny_model

CONVERTER = """
import json, shutil, sys
from pathlib import Path
options = dict(zip(sys.argv[1::2], sys.argv[2::2]))
Path(__file__).with_suffix(".json").write_text(json.dumps(options))
shutil.copytree(options["--hf-model-name"], options["--hf-ckpt-path"])
Path(options["--hf-ckpt-path"], "generation_config.json").unlink()
"""


@pytest.fixture
def adapted(tiny_model, tmp_path):
    import peft

    settings = peft.LoraConfig(r=4, lora_alpha=12, target_modules="all-linear", init_lora_weights=False)
    model = peft.get_peft_model(load_reference(tiny_model).float(), settings)
    model.save_pretrained(tmp_path / "step_1/policy/weights/model")
    return model


def test_adapters_merge_as_peft_merges_them(adapted, tiny_model, tmp_path):
    policy = {"precision": "float32", "dtensor_cfg": {"lora_cfg": {"enabled": True}}}
    export(tmp_path / "step_1", policy, ModelSource(str(tiny_model)), tmp_path / "model")
    expected = torch.cat([weight.flatten() for weight in adapted.merge_and_unload().parameters()])
    torch.testing.assert_close(weights_of(tmp_path / "model").float(), expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "step_1"]


def test_an_adapter_with_no_layer_to_go_into_is_never_dropped(adapted, tiny_model, tmp_path):
    model = load_reference(tiny_model)
    del model.model.layers[1]
    with pytest.raises(OpsaError, match=r"layers\.1\..*belongs to no linear layer"):
        merge_adapters(model, tmp_path / "step_1/policy/weights/model")


@pytest.mark.parametrize("script", ["convert_megatron_to_hf", "convert_lora_to_hf"])
def test_megatron_checkpoints_go_through_nemo_rls_converters(tmp_path, monkeypatch, script):
    tiny_model = save_tiny_model(tmp_path / "base")
    (tiny_model / "generation_config.json").write_text('{"eos_token_id": [256, 7]}')
    runtime = {"py_executable": sys.executable, "env_vars": dict(os.environ)}
    venvs = SimpleNamespace(make_actor_runtime_env=lambda _: runtime)
    monkeypatch.setitem(sys.modules, "nemo_rl.utils.venvs", venvs)
    monkeypatch.setattr(export_module, "connect", lambda: None)
    monkeypatch.setattr(export_module, "checkout", lambda: tmp_path)
    weights = tmp_path / "step_1/policy/weights/iter_0000000"
    weights.mkdir(parents=True)
    (weights / "run_config.yaml").write_text("checkpoint: {pretrained_checkpoint: /imported}")
    megatron = {"enabled": True, "peft": {"enabled": "lora" in script}}
    policy = {"model_name": str(tiny_model), "precision": "float32", "megatron_cfg": megatron}
    arguments = tmp_path / "step_1", policy, ModelSource(str(tiny_model)), tmp_path / "model"

    with pytest.raises(OpsaError, match=f"{script}.py failed"):
        export(*arguments)
    assert not (tmp_path / "model").exists()

    converter = tmp_path / "examples" / "converters" / f"{script}.py"
    converter.parent.mkdir(parents=True)
    converter.write_text(CONVERTER)
    export(*arguments)
    expected = {"--megatron-ckpt-path": str(weights), "--config": str(tmp_path / "step_1/config.yaml")}
    if "lora" in script:
        expected = {"--adapter-ckpt": str(weights), "--base-ckpt": "/imported/iter_0000000"}
    assert json.loads(converter.with_suffix(".json").read_text()).items() >= expected.items()
    assert torch.equal(weights_of(tmp_path / "model"), weights_of(tiny_model))
    assert 7 in ModelSource(str(tmp_path / "model")).renderer.stop_ids
