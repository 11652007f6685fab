import signal
import time

import pytest

import nemo_opsa
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.files import read_jsonl
from tests.pipeline.interruptions import SETTINGS, kill, outcome, start, wait_for


def finish(config, name):
    return nemo_opsa.run(nemo_opsa.load_config(config, [f"output_dir={config.parent / name}", *SETTINGS]))


def wait_for_steps(count, run, process):
    while len(read_jsonl(run.metrics)) < count:
        assert process.poll() is None
        time.sleep(0.01)


def test_a_run_killed_in_every_stage_ends_as_one_left_alone(config):
    run = RunFolder(config.parent / "killed")
    assert kill(config, run, "search", delay=0.05)
    process = start(config, run)
    wait_for_steps(5, run, process)
    process.kill()
    process.wait()
    assert kill(config, run, "eval", delay=0.05)
    assert outcome(finish(config, "killed")) == outcome(finish(config, "alone"))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 4), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_stage_in_its_own_process_ends_with_the_command(config, number, status):
    run = RunFolder(config.parent / "run")
    endless = ["isolate_stages=true", "search.enabled=false", "train.max_steps=5000", "train.save_every=5000"]
    process = start(config, run, *endless, "validation.every=null")
    wait_for("train", run, process)
    wait_for_steps(2, run, process)
    process.send_signal(number)
    assert process.wait() == status
    time.sleep(0.5)
    steps = len(read_jsonl(run.metrics))
    time.sleep(1)
    assert len(read_jsonl(run.metrics)) == steps
    assert (run.checkpoints / f"step_{steps}").exists() == (number == signal.SIGTERM)


def test_a_failure_in_a_stages_own_process_keeps_its_message_and_status(opsa, config):
    status, _, errors = opsa("search", "--config", config, "isolate_stages=true", "search.only=[idle]")
    assert (status, "flipped any" in errors, "Traceback" in errors) == (1, True, False)
