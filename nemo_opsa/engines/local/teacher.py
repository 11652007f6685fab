"""The starting model, frozen."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice

import torch
from torch import Tensor

from nemo_opsa.engines import TrainingJob
from nemo_opsa.engines.local.student import Student
from nemo_opsa.models.loading import load_model
from nemo_opsa.models.runner import NOTHING, Runner
from nemo_opsa.models.tree import Tokens, shared_prefixes

_SURVEYED_PAIRS = 256
_MOST_CONTEXTS = 8


class Teacher:
    """The student with its adapters off, or else a second copy. It reads each context once for the run."""

    def __init__(self, job: TrainingJob, student: Student) -> None:
        self._frozen: Callable[[], AbstractContextManager[None]]
        if student.adapters:
            self.runner, self._frozen = student.runner, student.adapters.disabled
        else:
            model = load_model(job.model, job.config).requires_grad_(False)
            self.runner, self._frozen = Runner(model, fast_path=student.runner.fast), nullcontext
        self._contexts = NOTHING
        if self.runner.fast:
            with torch.no_grad(), self._frozen():
                self._contexts, _ = self.runner.read(_contexts(job))

    def states(self, prompts: Sequence[Tokens], responses: Sequence[Tokens]) -> Tensor:
        with torch.no_grad(), self._frozen():
            return self.runner.states(prompts, responses, self._contexts)


def _contexts(job: TrainingJob) -> Sequence[Tokens]:
    """Prefixes that many of the job's first prompts share.

    A cache that filled as training went would round differently after a resume. This one is always the same.
    """
    prompts = {tuple(pair.teacher) for pair in islice(chain.from_iterable(job.steps), _SURVEYED_PAIRS)}
    return shared_prefixes(prompts, at_least=max(2, len(prompts) // _MOST_CONTEXTS))
