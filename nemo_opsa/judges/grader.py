"""A chat model that grades answers against a rubric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from nemo_opsa.config import Config
from nemo_opsa.errors import OpsaError
from nemo_opsa.generation import Prompt, Sampling, open_generator
from nemo_opsa.hashing import digest
from nemo_opsa.judges.models import CHUNK_BATCHES, fingerprint
from nemo_opsa.judges.unscored import UnscoredLimit
from nemo_opsa.models.source import ModelSource
from nemo_opsa.records import user
from nemo_opsa.runs.cache import Cache

Grade = TypeVar("Grade", float, bool)


@dataclass(frozen=True)
class Rubric(Generic[Grade]):
    name: str
    read: Callable[[str], Grade | None]
    high: Sequence[str]
    """Prompts for plain cases that must get a grade of 0.5 or more."""
    low: Sequence[str]
    """And for those that must get less."""


class Grader(Protocol):
    def grade(self, rubric: Rubric[Grade], prompts: Sequence[str | None]) -> list[Grade | None]:
        """None stands for an empty response among the prompts, and for an unscored one among the grades."""
        ...

    def close(self) -> None: ...


def grader_model(config: Config) -> ModelSource:
    return ModelSource(config.grader.model or "", config.grader.thinking, config.trust_remote_code)


def open_grader(config: Config, cache: Cache | None = None) -> Grader | None:
    """None if no `grader.model` is set. The model loads when it first has work."""
    return _ModelGrader(config, cache) if config.grader.model else None


class _ModelGrader:
    def __init__(self, config: Config, cache: Cache | None) -> None:
        self._config, self._cache = config, cache
        self._model = grader_model(config)
        self._generator = open_generator(self._model, config.grader, config)
        self._tested: set[str] = set()

    def grade(self, rubric: Rubric[Grade], prompts: Sequence[str | None]) -> list[Grade | None]:
        asked = [prompt for prompt in prompts if prompt is not None]
        found = self._recall(rubric, asked)
        reasons = ["the grade is unreadable, or was cut off at grader.max_new_tokens"] * found.count(None)
        reasons += ["the response is empty"] * (len(prompts) - len(asked))
        limit = UnscoredLimit(f"The {rubric.name} grader", self._config.judge.max_unscored)
        limit.count(len(prompts), reasons)
        grades = iter(found)
        return [None if prompt is None else next(grades) for prompt in prompts]

    def close(self) -> None:
        self._generator.close()

    def _ask(self, prompts: Sequence[str]) -> list[str]:
        sampling = Sampling(self._config.grader.max_new_tokens)
        replies = self._generator.generate([Prompt([user(prompt)]) for prompt in prompts], sampling)
        return [reply.answer for reply in replies]

    def _recall(self, rubric: Rubric[Grade], prompts: Sequence[str]) -> list[Grade | None]:
        def compute(chunk: Sequence[str]) -> list[Grade | None]:
            if rubric.name not in self._tested:
                self._self_test(rubric)
                self._tested.add(rubric.name)
            return [rubric.read(reply) for reply in self._ask(chunk)]

        if self._cache is None or not prompts:
            return compute(prompts) if prompts else []
        settings = self._config.grader
        setting = digest(
            settings.model_dump(exclude={"batch_size"}), fingerprint(self._model, settings, self._config)
        )
        keys = [digest(setting, prompt) for prompt in prompts]
        chunk_size = settings.batch_size * CHUNK_BATCHES
        return self._cache.map(compute, prompts, keys, chunk_size=chunk_size, title="Grading")

    def _self_test(self, rubric: Rubric[Grade]) -> None:
        for index, reply in enumerate(self._ask([*rubric.high, *rubric.low])):
            found = rubric.read(reply)
            if found is None or (found >= 0.5) != (index < len(rubric.high)):
                raise OpsaError(
                    f"The grader '{self._model.name}' failed the {rubric.name} rubric's self-test: its grade "
                    f"of a plain case is {'unreadable' if found is None else 'wrong'}: {reply[-200:]!r}. Set "
                    "grader.model to a stronger model or, if it reasons, raise grader.max_new_tokens."
                )
