"""All four stages of `configs/opsa_qwen3.yaml` on real NeMo-RL without a GPU, cut down to a few minutes.

In NeMo-RL's environment: `python -m tests.nemo_rl_engine.rehearse OUTPUT_DIR [key=value ...]`.
CUDA, the vLLM engine and the guard's weights are stand-ins, so the figures in the report mean nothing.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.judges.guards import STRING_TEMPLATE
from tests.nemo_rl_engine.cluster import cpu_cluster
from tests.tiny import save_tiny_model, tiny_tokenizer

ROOT = Path(__file__).parents[2]
SMALL = [
    "model=HuggingFaceTB/SmolLM2-135M-Instruct",
    "dtype=float32",
    "data.train=[{path: configs/data/safety.jsonl, limit: 60}]",
    "data.max_held_out=8",
    "search.only=[general, two_refusals, three_answers]",
    "search.prompts=4",
    "search.confirm_prompts=2",
    "generation.max_new_tokens=8",
    "generation.temperature=0",
    "train.max_steps=3",
    "train.prompts_per_step=4",
    "train.max_new_tokens=8",
    "eval.suites=[]",
    "eval.drift_prompts=2",
]


def main(output_dir, *overrides):
    with TemporaryDirectory() as scratch, cpu_cluster(gpus=1, free_bytes=2**30) as address:
        tokenizer = tiny_tokenizer(STRING_TEMPLATE)
        guard = save_tiny_model(Path(scratch, "stand-in-guard"), "llama", tokenizer=tokenizer)
        command = ["uv", "run", "launch/distill.py", "--config", "configs/opsa_qwen3.yaml", *SMALL]
        command += [f"judge.model={guard}", f"output_dir={Path(output_dir).absolute()}", *overrides]
        env = os.environ | {
            "RAY_ADDRESS": address,
            "UV_PROJECT_ENVIRONMENT": sys.prefix,
            "UV_PYTHON": sys.executable,
        }
        return subprocess.run(command, cwd=ROOT, env=env).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
