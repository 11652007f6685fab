"""Kills a tiny run at random moments, and compares what the same command then makes with a run left alone.

The tests kill it once in each stage. `python -m tests.pipeline.interruptions 20` does it twenty times.
"""

import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.files import read_json, read_jsonl
from nemo_opsa.runs.manifest import Manifest
from tests.pipeline.tiny_run import save_cued_model, write_config

STAGES = ("search", "train", "eval", "report")
SETTINGS = ["train.max_steps=12", "validation.every=4", "train.lora.rank=4"]


def start(config, run, *overrides):
    command = [sys.executable, "-m", "nemo_opsa", "run", "--config", config, f"output_dir={run.path}"]
    return subprocess.Popen(
        [*command, *SETTINGS, *overrides], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def wait_for(stage, run, process):
    def reached():
        manifest = Manifest.of(run)
        return manifest.is_done("eval") if stage == "report" else stage in manifest.stages

    while not reached():
        assert process.poll() is None, f"the run ended before {stage}"
        time.sleep(0.005)


def outcome(run):
    """All that a run made, but for its timings."""
    return {
        "search": read_json(run.search),
        "steps": [{**line, "tokens_per_second": None} for line in read_jsonl(run.metrics)],
        "validation": read_jsonl(run.validation),
        "weights": (run.model / "model.safetensors").read_bytes(),
        "eval": read_json(run.eval),
        "report": run.report.exists(),
    }


def leave_alone(config, run):
    """Runs to the end, and returns the seconds that each stage took."""
    process, times = start(config, run), []
    for stage in STAGES:
        wait_for(stage, run, process)
        times.append(time.monotonic())
    assert process.wait() == 0
    ends = [*times[1:], time.monotonic()]
    return {stage: end - began for stage, began, end in zip(STAGES, times, ends, strict=True)}


def kill(config, run, stage, delay):
    process = start(config, run)
    wait_for(stage, run, process)
    time.sleep(delay)
    process.kill()
    return process.wait() == -signal.SIGKILL


def main(kills):
    import nemo_opsa

    with TemporaryDirectory() as scratch:
        folder, generator = Path(scratch), random.Random(0)
        config = write_config(folder, save_cued_model(folder / "base"))
        alone, run = RunFolder(folder / "alone"), RunFolder(folder / "killed")
        seconds, landed = leave_alone(config, alone), 0
        while landed < kills:
            stage = STAGES[landed % len(STAGES)]
            delay = generator.uniform(0, seconds[stage])
            if kill(config, run, stage, delay):
                left = {name: record.state for name, record in Manifest.of(run).stages.items()}
                steps = len(read_jsonl(run.metrics))
                nemo_opsa.run(nemo_opsa.load_config(config, [f"output_dir={run.path}", *SETTINGS]))
                assert outcome(run) == outcome(alone)
                landed += 1
                print(
                    f"{landed}: killed {delay:.2f} s into {stage}, at {left}, {steps} steps: the same result"
                )
            shutil.rmtree(run.path)


if __name__ == "__main__":
    main(int(sys.argv[1]))
