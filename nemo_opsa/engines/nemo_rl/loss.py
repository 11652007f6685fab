"""Any `Objective` as a NeMo-RL loss function. This code runs on the workers."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.utils.checkpoint import checkpoint

from nemo_opsa.engines.nemo_rl.shards import Shard, gather
from nemo_opsa.objectives import Objective, kl

_TOKENS_PER_CHUNK = 512


@dataclass(frozen=True)
class DistillationLoss:
    """Reads `teacher_topk_indices` and `teacher_topk_logits` as `Teacher` lays them out.

    It takes raw logits, because NeMo-RL's prepared inputs always renormalise the teacher.
    """

    objective: Objective
    temperature: float
    """What the worker has divided the logits by."""
    tail: bool
    megatron: bool
    positions_reported: int = 0
    """Adds the metric `kl_sums`: reverse KL at each of the responses' first positions."""

    @property
    def loss_type(self) -> Any:
        from nemo_rl.algorithms.loss.interfaces import LossType

        return LossType.TOKEN_LEVEL

    @property
    def input_type(self) -> Any:
        from nemo_rl.algorithms.loss.interfaces import LossInputType

        return LossInputType.LOGIT

    def __call__(
        self, data: Any, global_valid_seqs: Tensor, global_valid_toks: Tensor, *, logits: Tensor
    ) -> tuple[Tensor, dict[str, Any]]:
        """This micro-batch's part of the step's loss and metrics. NeMo-RL adds the parts up."""
        shard = Shard.of(logits, megatron=self.megatron)
        predicts_response = pad(data["token_mask"][:, 1:] * data["sample_mask"][:, None], (0, 1))
        chosen = shard.own_positions(predicts_response) > 0
        tokens = shard.own_positions(data["teacher_topk_indices"])[chosen]
        scores = shard.own_positions(data["teacher_topk_logits"])[chosen].float()

        terms = self._terms(self._student(shard, chosen, tokens), scores)
        own = torch.stack([term.sum() for term in terms.values()]) / global_valid_toks.clamp(min=1)
        metrics = dict(zip(terms, _total(own, shard).tolist(), strict=True))
        metrics["num_valid_samples"] = float(data["sample_mask"].sum())
        if self.positions_reported and "reverse_kl" in terms:
            positions = shard.own_positions((predicts_response > 0).cumsum(1) - 1)[chosen]
            bins = positions.clamp(max=self.positions_reported)
            sums = own.new_zeros(self.positions_reported + 1).index_add(0, bins, terms["reverse_kl"])
            metrics["kl_sums"] = _total(sums[:-1], shard).cpu().numpy()
        # Megatron divides the loss by the number of context workers, and DTensor does not.
        return own[0] * (shard.context_size if self.megatron else 1), metrics

    def _student(self, shard: Shard, chosen: Tensor, tokens: Tensor) -> Tensor:
        """Log-probabilities of `tokens` and of the rest. No copy of the logits is kept for the way back."""
        rows = shard.logits[chosen]
        if self.objective.reads == "student_tokens" and self.temperature != 1:
            rows = rows * self.temperature
        chunks = zip(rows.split(_TOKENS_PER_CHUNK), tokens.split(_TOKENS_PER_CHUNK), strict=True)
        own = [checkpoint(shard.own_outcomes, *chunk, use_reentrant=False) for chunk in chunks]
        return shard.merge_outcomes(torch.cat(own))

    def _terms(self, student: Tensor, scores: Tensor) -> dict[str, Tensor]:
        """Values for each token, with the loss first."""
        if self.objective.reads != "distributions":
            student, teacher = student[:, 0], scores[:, 0]
            estimate = {"reverse_kl": student.detach() - teacher} if self.objective.reads == "tokens" else {}
            return {"loss": self.objective(student, teacher), **estimate}
        if self.tail:
            teacher = pad(scores, (0, 1)).log_softmax(-1)
        else:
            student, teacher = student[:, :-1].log_softmax(-1), scores.log_softmax(-1)
        return {
            "loss": self.objective(student, teacher),
            "forward_kl": kl(teacher, student.detach()),
            "reverse_kl": kl(student.detach(), teacher),
        }


def _total(own: Tensor, shard: Shard) -> Tensor:
    return torch.stack(gather(own.detach(), shard.context_group)).sum(0)
