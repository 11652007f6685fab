import errno
import shutil
import signal
from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

import pytest

from nemo_opsa.engines.local import checkpoints
from nemo_opsa.engines.local.optimiser import Optimiser
from nemo_opsa.engines.local.student import Student
from nemo_opsa.engines.local.trainer import Trainer
from nemo_opsa.errors import InputError, OpsaError, Stopped
from nemo_opsa.runs import RunFolder
from tests.local.helpers import LORA, ScriptedValidator, exported, logged, train

STEPS = 5


class Killed(BaseException):
    """Like SIGKILL, it gives the engine no chance to save."""


def kill():
    raise Killed


@contextmanager
def at_call(number, owner, name, action):
    original, calls = getattr(owner, name), count(1)

    def wrapper(*arguments):
        if next(calls) == number:
            action()
        return original(*arguments)

    with patch.object(owner, name, wrapper):
        yield


def saved(folder):
    return sorted(int(path.name.removeprefix("step_")) for path in RunFolder(folder).checkpoints.iterdir())


def outcome(run):
    return logged(run), exported(run)


@pytest.fixture(scope="module")
def run(tiny_model):
    def run(folder, steps=STEPS, validator=None, dtype="float32", **settings):
        settings = {"lora": LORA, "save_every": 2} | settings
        return train(
            tiny_model, folder, steps, validator, train=settings, dtype=dtype, validation={"every": 1}
        )

    return run


@pytest.fixture(scope="module")
def left_alone(run, tmp_path_factory):
    return run(tmp_path_factory.mktemp("left-alone"))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("lora", [None, LORA])
def test_a_killed_run_resumes_bit_for_bit(run, tmp_path, lora, dtype):
    with at_call(4, Trainer, "update", kill), pytest.raises(Killed):
        run(tmp_path, lora=lora, dtype=dtype)
    assert (saved(tmp_path), len(logged(RunFolder(tmp_path)))) == ([2], 3)
    with at_call(4, Trainer, "update", kill):
        resumed = run(tmp_path, lora=lora, dtype=dtype)
    assert outcome(resumed) == outcome(run(tmp_path / "left-alone", lora=lora, dtype=dtype))


def test_a_run_killed_while_exporting_exports_without_training_again(run, tmp_path, left_alone):
    with at_call(1, Student, "export", kill), pytest.raises(Killed):
        run(tmp_path)
    with at_call(1, Trainer, "roll_out", kill):
        assert outcome(run(tmp_path)) == outcome(left_alone)


@pytest.mark.parametrize(
    ("number", "call", "owner", "name", "expected"),
    [
        (signal.SIGINT, 1, Trainer, "roll_out", 0),
        (signal.SIGTERM, 4, Trainer, "backward", 3),
        (signal.SIGINT, 3, Optimiser, "step", 3),
        (signal.SIGTERM, 1, checkpoints, "save_file", 2),
        (signal.SIGTERM, STEPS, Optimiser, "step", STEPS),
    ],
)
def test_a_signal_saves_the_last_whole_step_even_if_it_comes_twice(
    run, tmp_path, left_alone, number, call, owner, name, expected
):
    def send():
        signal.raise_signal(number)

    handler = signal.getsignal(number)
    with (
        at_call(call, owner, name, send),
        at_call(2, checkpoints, "write_json", send),
        pytest.raises(Stopped, match=f"{number.name} after step {expected}"),
    ):
        run(tmp_path, save_every=2 if expected < STEPS else 99)
    assert signal.getsignal(number) is handler
    assert checkpoints.Checkpoints(RunFolder(tmp_path).checkpoints).newest_sound() == expected
    assert outcome(run(tmp_path)) == outcome(left_alone)


def test_each_try_under_a_time_limit_makes_progress(run, tmp_path, left_alone):
    for step in range(1, STEPS):
        with pytest.raises(Stopped, match=f"time_limit_minutes after step {step}"):
            run(tmp_path, time_limit_minutes=1e-9)
    assert outcome(run(tmp_path, time_limit_minutes=1e-9)) == outcome(left_alone)


def flip_a_bit(folder):
    content = (folder / "state.safetensors").read_bytes()
    (folder / "state.safetensors").write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        lambda folder: (folder / "state.safetensors").unlink(),
        lambda folder: (folder / "checkpoint.json").write_text("{"),
        lambda folder: (folder / "checkpoint.json").write_text("[]"),
    ],
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(run, tmp_path, left_alone, damage):
    folder = shutil.copytree(left_alone.path, tmp_path / "run")
    damage(folder / "checkpoints" / "step_5")
    assert checkpoints.Checkpoints(folder / "checkpoints").newest_sound() == 4
    assert outcome(run(folder)) == outcome(left_alone)
    assert saved(folder) == [4, 5]


def test_a_damaged_best_checkpoint_is_trained_again(run, tmp_path):
    validator = ScriptedValidator(best=1)
    expected = outcome(run(tmp_path, validator=validator))
    flip_a_bit(tmp_path / "checkpoints" / "step_1")
    assert outcome(run(tmp_path, validator=validator)) == expected


def test_the_older_checkpoints_best_step_is_kept_for_a_fall_back(run, tmp_path):
    validator = ScriptedValidator(best=1)
    with at_call(STEPS, Trainer, "roll_out", lambda: setattr(validator, "best", STEPS)):
        run(tmp_path, validator=validator)
    assert saved(tmp_path) == [1, 4, 5]


def test_a_full_disk_loses_nothing_older(run, tmp_path, left_alone):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    with at_call(3, checkpoints, "write_json", full), pytest.raises(OpsaError, match="No space left"):
        run(tmp_path)
    assert saved(tmp_path) == [2, 4]
    assert outcome(run(tmp_path)) == outcome(left_alone)


def test_more_steps_carry_on_and_fewer_are_refused(run, tmp_path, left_alone):
    folder = shutil.copytree(left_alone.path, tmp_path / "run")
    longer = run(folder, STEPS + 2)
    assert logged(longer)[:STEPS] == logged(left_alone)
    assert [row["step"] for row in logged(longer)] == list(range(1, STEPS + 3))
    assert exported(longer) != exported(left_alone)
    with pytest.raises(InputError, match="trained for 7 steps"):
        run(folder)


def test_nothing_in_the_run_folder_is_pickled(left_alone):
    kinds = {path.suffix for path in left_alone.path.rglob("*") if path.is_file()}
    assert kinds <= {".json", ".jsonl", ".jinja", ".safetensors"}
