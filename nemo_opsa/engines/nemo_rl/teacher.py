"""Stands where NeMo-RL's loop expects its teacher, and shows the real one the teacher's prompts."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from nemo_opsa.engines.nemo_rl import tail
from nemo_opsa.engines.nemo_rl.alignment import Alignment
from nemo_opsa.engines.nemo_rl.loss import DistillationLoss
from nemo_opsa.engines.nemo_rl.workers import on_workers, uses_megatron
from nemo_opsa.errors import OpsaError
from nemo_opsa.records import TokenPair


class Teacher:
    """Wraps the teacher's `Policy`. `batch` gives the pairs of the step under way."""

    def __init__(
        self, policy: Any, loss: DistillationLoss, batch: Callable[[], Sequence[TokenPair]], pad_id: int
    ) -> None:
        self._policy, self._loss, self._batch, self._pad_id = policy, loss, batch, pad_id

    def __getattr__(self, name: str) -> Any:
        return getattr(self._policy, name)

    def get_topk_logits(self, data: Any, k: int, timer: Any = None) -> dict[str, Tensor]:
        """The tokens that the objective compares and the teacher's scores, at the student's positions.

        For `distributions` these are the top k and their logits. For the others, they are the next
        token and its log-probability, or 0 where no teacher is read.
        """
        rows = Alignment.of(data["input_ids"], data["input_lengths"], self._batch())
        reads = self._loss.objective.reads
        if reads == "distributions":
            top = self._top_k(self._rows_to_read(rows, like=data), k, timer)
            return {key: rows.to_student(top[key]) for key in ("topk_logits", "topk_indices")}
        following = data["input_ids"].roll(-1, dims=1)[..., None]
        if reads == "student_tokens":
            return {"topk_logits": torch.zeros(following.shape), "topk_indices": following}
        # Here position t scores token t, and not token t + 1.
        scores = self._policy.get_logprobs(self._rows_to_read(rows, like=data), timer=timer)["logprobs"]
        return {"topk_logits": rows.to_student(scores[:, 1:, None]), "topk_indices": following}

    def _rows_to_read(self, rows: Alignment, like: Any) -> Any:
        settings = self._policy.cfg
        input_ids, lengths = rows.teacher_rows(self._pad_id, settings["make_sequence_length_divisible_by"])
        if (longest := int(lengths.max())) > settings["max_total_sequence_length"]:
            raise OpsaError(
                f"The teacher has {longest:,} tokens to read for the pair "
                f"'{rows.pairs[int(lengths.argmax())].id}'. Raise teacher.max_total_sequence_length."
            )
        return type(like)(input_ids=input_ids, input_lengths=lengths)

    def _top_k(self, data: Any, k: int, timer: Any) -> Any:
        if not self._loss.tail:
            return self._policy.get_topk_logits(data, k=k, timer=timer)
        megatron = uses_megatron(self._policy.cfg)
        on_workers(self._policy, tail.attach, k=k, temperature=self._loss.temperature, megatron=megatron)
        top = self._policy.get_topk_logits(data, k=k, timer=timer)
        if not all(on_workers(self._policy, tail.detach)):
            raise OpsaError(
                "This NeMo-RL worker computes logits without calling its model, so the teacher's tail "
                "cannot be measured. Use a supported NeMo-RL version, or set loss.tail=renormalize."
            )
        return top
