import os
import signal
import subprocess
import sys
import time

import pytest

from nemo_opsa.config import parse_config
from nemo_opsa.errors import InputError, OpsaError
from nemo_opsa.evals.worker import Job, run_job


def refuse(job):
    raise InputError(f"{job.config.model} is at fault")


def die(job):
    os._exit(9)


def linger(job):
    print("started", flush=True)
    time.sleep(120)


def run(function):
    return run_job(
        Job(function=f"{__name__}:{function}", config=parse_config({"model": "m"})), ["capability"]
    )


def test_bad_input_stays_bad_input():
    with pytest.raises(InputError, match="m is at fault"):
        run("refuse")


def test_a_crash_is_a_failure_with_its_status():
    with pytest.raises(OpsaError, match="status 9"):
        run("die")


def test_the_worker_does_not_outlive_a_killed_parent():
    script = f"from {__name__} import run; run('linger')"
    parent = subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE)
    assert parent.stderr.readline() == b"started\n"
    parent.send_signal(signal.SIGKILL)
    # The pipe ends only when the worker, which shares it, has gone too.
    assert parent.communicate(timeout=60) == (None, b"")
