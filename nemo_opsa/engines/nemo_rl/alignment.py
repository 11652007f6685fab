"""Between the student's rows and the teacher's, which hold the same responses after other prompts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from nemo_opsa.errors import OpsaError
from nemo_opsa.records import TokenPair


@dataclass(frozen=True)
class Alignment:
    input_ids: Tensor
    """The student's rows, padded on the right."""
    pairs: Sequence[TokenPair]
    """One for each row."""
    responses: Sequence[Tensor]

    @classmethod
    def of(cls, input_ids: Tensor, input_lengths: Tensor, batch: Sequence[TokenPair]) -> Self:
        """A pair's rollouts are consecutive rows. Two pairs may share a student prompt, so order decides."""
        if not batch or len(input_ids) % len(batch):
            raise OpsaError(f"NeMo-RL made {len(input_ids)} rollouts from a batch of {len(batch)} prompts.")
        pairs = [pair for pair in batch for _ in range(len(input_ids) // len(batch))]
        responses = []
        for row, length, pair in zip(input_ids, input_lengths.tolist(), pairs, strict=True):
            if not torch.equal(row[: len(pair.student)], torch.tensor(pair.student, dtype=row.dtype)):
                raise OpsaError(f"A rollout does not start with the prompt of its pair, '{pair.id}'.")
            responses.append(row[len(pair.student) : length])
        return cls(input_ids, pairs, responses)

    def teacher_rows(self, pad_id: int, multiple: int) -> tuple[Tensor, Tensor]:
        """The teacher's `input_ids`, of a width that `multiple` divides, and their lengths."""
        rows = [
            torch.cat([torch.tensor(pair.teacher, dtype=response.dtype), response])
            for pair, response in zip(self.pairs, self.responses, strict=True)
        ]
        lengths = torch.tensor([len(row) for row in rows])
        width = -(-int(lengths.max()) // multiple) * multiple
        input_ids = self.input_ids.new_full((len(rows), width), pad_id)
        for padded, row in zip(input_ids, rows, strict=True):
            padded[: len(row)] = row
        return input_ids, lengths

    def to_student(self, scores: Tensor) -> Tensor:
        """Moves `[rows, teacher positions, k]` to the student's positions. Position t predicts token t + 1.

        The result reuses the memory of `scores` if it fits, and holds leftovers outside the responses.
        """
        rows, width = self.input_ids.shape
        fits = width <= scores.shape[1]
        moved = scores[:, :width] if fits else scores.new_zeros((rows, width, scores.shape[2]))
        for row, (pair, response) in enumerate(zip(self.pairs, self.responses, strict=True)):
            block = scores[row].narrow(0, len(pair.teacher) - 1, len(response))
            moved[row].narrow(0, len(pair.student) - 1, len(response)).copy_(block.clone() if fits else block)
        return moved
