import pytest

from nemo_opsa.engines.nemo_rl.checkpoints import Checkpoints


def save(checkpoints, step, best=None, sealed=True):
    weights = checkpoints.path(step) / "policy" / "weights"
    weights.parent.mkdir(parents=True)
    weights.write_bytes(b"weights")
    if sealed:
        checkpoints.seal(step, best)
    return weights


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_two_newest_and_the_best_of_each_are_kept(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    for step, best in [(1, 1), (2, 1), (3, 1), (4, 1), (10, 10)]:
        save(checkpoints, step, best)
    assert names(tmp_path) == ["step_1", "step_10", "step_4"]
    assert checkpoints.newest_sound() == 10


@pytest.mark.parametrize("damage", ["cut short", "missing", "never sealed"])
def test_training_resumes_before_a_damaged_checkpoint(tmp_path, damage):
    checkpoints = Checkpoints(tmp_path)
    save(checkpoints, 1)
    weights = save(checkpoints, 2, sealed=damage != "never sealed")
    (tmp_path / "tmp_step_3").mkdir()
    if damage == "cut short":
        weights.write_bytes(b"wei")
    if damage == "missing":
        weights.unlink()
    assert checkpoints.newest_sound() == 1
    checkpoints.discard_after(1)
    assert names(tmp_path) == ["step_1"]


def test_a_damaged_best_checkpoint_is_trained_again(tmp_path):
    checkpoints = Checkpoints(tmp_path)
    best = save(checkpoints, 1, best=1)
    save(checkpoints, 2, best=1)
    best.unlink()
    assert checkpoints.newest_sound() == 0
