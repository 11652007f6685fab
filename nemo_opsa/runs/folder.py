"""Where each thing lies in a run folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from nemo_opsa.errors import InputError


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        self.manifest = self.path / "run.json"
        self.config = self.path / "config.yaml"
        self.cache = self.path / "cache.sqlite"
        self.search = self.path / "search.json"
        self.search_transcripts = self.path / "search_transcripts.jsonl"
        self.training = self.path / "train.json"
        self.seen_prompts = self.path / "seen_prompts.json"
        self.metrics = self.path / "metrics.jsonl"
        self.validation = self.path / "validation.jsonl"
        self.checkpoints = self.path / "checkpoints"
        self.model = self.path / "model"
        self.eval = self.path / "eval.json"
        self.eval_scores = self.path / "eval_scores.json"
        self.eval_transcripts = self.path / "eval_transcripts.jsonl"
        self.report = self.path / "report.html"
        self.superseded = self.path / "superseded"

    def attack_rewards(self, target: str) -> Path:
        return self.path / f"attack_rewards_{target}.jsonl"

    @property
    def search_results(self) -> set[Path]:
        return {self.search, self.search_transcripts}

    @property
    def eval_results(self) -> set[Path]:
        attacks = map(self.attack_rewards, ("base", "trained"))
        return {self.eval, self.eval_scores, self.eval_transcripts, self.report, *attacks}

    @property
    def results(self) -> set[Path]:
        """All that comes of training a model, down to its report."""
        training = {
            self.training,
            self.seen_prompts,
            self.metrics,
            self.validation,
            self.checkpoints,
            self.model,
        }
        return training | self.eval_results | {self.path / "tensorboard", self.path / "nemo_rl"}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out. The system frees the lock when its holder dies."""
        lock = FileLock(self.path / ".lock")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another process is using {self.path}. Wait, or set another output_dir."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Set another output_dir."
            ) from None
        try:
            yield
        finally:
            lock.release()
