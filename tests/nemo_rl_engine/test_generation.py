"""The `nemo_rl` generation backend, on NeMo-RL's real vLLM workers."""

from contextlib import closing

import pytest

from nemo_opsa.config.generation import Backend
from nemo_opsa.engines.nemo_rl.generation import NemoRLGenerator, vllm_settings
from nemo_opsa.errors import InputError
from nemo_opsa.generation import Prompt, Sampling
from nemo_opsa.generation.transformers import TransformersGenerator
from nemo_opsa.models.source import ModelSource
from nemo_opsa.records import user
from tests.nemo_rl_engine.helpers import TWO_GPUS, make_job
from tests.tiny import save_tiny_model

PROMPTS = [Prompt([user("One")]), Prompt([user("The second")], prefill="So"), Prompt([user("3")])]


@pytest.mark.nemo_rl
def test_two_models_share_the_gpus_and_give_them_back(cluster, tiny_model, tmp_path):
    import ray

    config = make_job(tiny_model, tmp_path, overrides=TWO_GPUS).config
    models = [ModelSource(str(tiny_model)), ModelSource(str(save_tiny_model(tmp_path / "judge", seed=1)))]
    where = Backend(vllm={"max_model_len": 64})
    with (
        closing(NemoRLGenerator(models[0], where, config)) as policy,
        closing(NemoRLGenerator(models[1], where, config)) as judge,
    ):
        greedy = Sampling(6, top_logprobs=3)
        for model, generator in [*zip(models, (policy, judge), strict=True)] * 2:
            expected = TransformersGenerator(model, where, config).generate(PROMPTS, greedy)
            for ours, theirs in zip(generator.generate(PROMPTS, greedy), expected, strict=True):
                assert (ours.token_ids, ours.answer) == (theirs.token_ids, theirs.answer)
                assert ours.first_token_logprobs == pytest.approx(theirs.first_token_logprobs, abs=1e-4)

        sampled = policy.generate(PROMPTS, Sampling(6, temperature=1.0))
        assert policy.generate(PROMPTS[1:2], Sampling(6, temperature=1.0)) == sampled[1:2]
        assert policy.generate(PROMPTS, Sampling(6, temperature=1.0, seed=1)) != sampled
        with pytest.raises(InputError, match=r"room for 64.*vllm\.max_model_len"):
            policy.generate(PROMPTS, Sampling(60))
    whole_cluster = ray.util.placement_group([{"GPU": 2}])
    assert whole_cluster.wait(timeout_seconds=30)
    ray.util.remove_placement_group(whole_cluster)


def test_vllm_arguments_go_where_nemo_rl_reads_them(tiny_model):
    base = {
        "colocated": {"enabled": False},
        "vllm_cfg": {"gpu_memory_utilization": 0.6, "async_engine": True},
    }
    where = Backend(vllm={"gpu_memory_utilization": 0.8, "dtype": "float16", "max_num_seqs": 7})
    settings = vllm_settings(base, ModelSource(str(tiny_model)), where)
    expected = {"gpu_memory_utilization": 0.8, "precision": "float16", "max_model_len": 4096}
    assert settings["vllm_cfg"].items() >= (expected | {"load_format": "auto", "async_engine": False}).items()
    assert settings["vllm_kwargs"] == {"max_num_seqs": 7}
    assert settings["colocated"]["enabled"]
