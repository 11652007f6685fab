import pytest

from nemo_opsa.errors import InputError
from nemo_opsa.runs.cache import Cache
from nemo_opsa.runs.files import atomic_directory, read_jsonl, rewind_jsonl, write_text


def disk_full(_):
    raise OSError(28, "No space left on device")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    write_text(tmp_path / "file", "old")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        write_text(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    def write(name):
        with atomic_directory(tmp_path / "model") as folder:
            (folder / name).touch()

    write("first")
    write("second")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        write("third")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["model", "second"]


def test_rewinding_drops_later_steps_and_a_line_cut_short(tmp_path):
    (tmp_path / "log").write_text('{"step": 1}\n{"step": 2}\n{"st')
    rewind_jsonl(tmp_path / "log", 1)
    assert (tmp_path / "log").read_text() == '{"step": 1}\n'


def test_a_damaged_log_is_named(tmp_path):
    (tmp_path / "log").write_text("rubbish\n")
    with pytest.raises(InputError, match="log is damaged"):
        read_jsonl(tmp_path / "log")


def doubled(path, items, asked):
    def compute(chunk):
        asked.append(chunk)
        return [item * 2 or None for item in chunk]

    return Cache(path).map(compute, items, [str(item) for item in items], chunk_size=2, title="")


def test_the_cache_computes_each_key_once_and_keeps_no_failure(tmp_path):
    asked = []
    assert doubled(tmp_path / "cache", [1, 2, 1, 0], asked) == [2, 4, 2, None]
    assert doubled(tmp_path / "cache", [0, 2, 3], asked) == [None, 4, 6]
    assert asked == [[1, 2], [0], [0, 3]]


def test_a_damaged_cache_is_started_again(tmp_path):
    (tmp_path / "cache").write_text("rubbish" * 100)
    assert doubled(tmp_path / "cache", [1], []) == [2]
