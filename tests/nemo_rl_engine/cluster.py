"""A real Ray cluster on this machine's CPU, whose GPUs and vLLM engine are stand-ins."""

import os
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

STAND_INS = Path(__file__).with_name("stand_ins")
LACKED_BY_WORKER = {
    "nemo_rl.models.generation.vllm.vllm_worker.VllmGenerationWorker": "megatron nemo_automodel",
    "nemo_rl.models.policy.workers.dtensor_policy_worker.DTensorPolicyWorker": "megatron nemo_automodel",
    "nemo_rl.models.policy.workers.dtensor_policy_worker_v2.DTensorPolicyWorkerV2": "megatron",
}
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_OFFLINE": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "WANDB_MODE": "disabled",
}


@contextmanager
def cpu_cluster(gpus, free_bytes=2**22):
    """`free_bytes` of GPU memory must hold about seven times the model's largest tensor."""
    import ray

    with TemporaryDirectory(prefix="ray") as scratch, pytest.MonkeyPatch.context() as patch:
        folder = Path(scratch)
        # With this file in the home folder, Ray does not ask the clouds' metadata servers where it is.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        variables = {
            "HF_HOME": os.environ.get("HF_HOME", Path.home() / ".cache" / "huggingface"),
            "HOME": folder,
            "NEMO_RL_VENV_DIR": _worker_environments(folder / "venvs"),
            "RAY_enable_worker_prestart": 0,
            "RAY_worker_niceness": 0,
            "STAND_IN_FOLDER": folder,
            "STAND_IN_FREE_BYTES": free_bytes,
            "STAND_IN_GPU_NAME": folder.name,
        }
        for name, value in (OFFLINE | variables).items():
            patch.setenv(name, str(value))
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        context = ray.init(
            address="local",
            num_cpus=3 * gpus + 1,
            num_gpus=gpus,
            include_dashboard=False,
            object_store_memory=2**29,
            _node_ip_address="127.0.0.1",
            _temp_dir=scratch,
        )
        try:
            yield context.address_info["address"]
        finally:
            ray.shutdown()
            for socket in Path("/tmp").glob(f"{folder.name}-*.sock"):
                socket.unlink()


def _worker_environments(folder):
    """NeMo-RL builds an environment for each kind of worker, unless it finds one in place."""
    for worker, lacked in LACKED_BY_WORKER.items():
        python = folder / worker / "bin" / "python"
        python.parent.mkdir(parents=True)
        python.write_text(
            f'#!/bin/sh\nexport PYTHONPATH={shlex.quote(str(STAND_INS))}:"$PYTHONPATH"\n'
            f'export STAND_IN_LACKS="nemo_opsa tests {lacked}"\n'
            f'exec {shlex.quote(sys.executable)} "$@"\n'
        )
        python.chmod(0o755)
    return folder
