"""Megatron Core's own process groups and NeMo-RL's packing, around our hook and loss. No model runs."""

from types import SimpleNamespace

import pytest
import torch

from nemo_opsa.engines.nemo_rl import tail
from nemo_opsa.engines.nemo_rl.loss import DistillationLoss
from nemo_opsa.objectives import CrossEntropy, MixedKL
from tests.nemo_rl_engine import sharding
from tests.nemo_rl_engine.sharding import TEMPERATURE, example, share_of, shifted, with_top_k

pytestmark = pytest.mark.nemo_rl

K = 5
PADDED_LENGTHS = (16, 12)


def packed_share(logits, ranks):
    rows = [share_of(row[None, :length], *ranks) for row, length in zip(logits, PADDED_LENGTHS, strict=True)]
    return torch.cat(rows, dim=1)


def packed_loss(loss, logits, data, ranks):
    """Its metrics and gradient, as the Megatron worker calls a loss."""
    from megatron.core import parallel_state
    from nemo_rl.algorithms.loss import SequencePackingLossWrapper, prepare_loss_input
    from nemo_rl.distributed.batched_data_dict import BatchedDataDict

    wrapped = SequencePackingLossWrapper(
        loss,
        prepare_loss_input,
        *(torch.tensor([0, *lengths]).cumsum(0) for lengths in (sharding.LENGTHS, PADDED_LENGTHS)),
        vocab_parallel_rank=ranks[1],
        vocab_parallel_group=parallel_state.get_tensor_model_parallel_group(),
        context_parallel_group=parallel_state.get_context_parallel_group(),
    )
    own = packed_share(logits, ranks).requires_grad_()
    value, metrics = wrapped(own, BatchedDataDict(data), None, data["token_mask"].sum())
    (value / 2).backward()
    return metrics["loss"], own.grad


def check_megatron():
    from megatron.core import parallel_state
    from nemo_rl.algorithms.loss import NLLLossFn

    # NeMo-RL's own loss moves an index to the GPU on its way back.
    make_tensor = torch.tensor
    torch.tensor = lambda *arguments, pin_memory=False, **options: make_tensor(*arguments, **options)
    torch.Tensor.cuda = lambda tensor, **_: tensor

    parallel_state.initialize_model_parallel(tensor_model_parallel_size=2, context_parallel_size=2)
    ranks = parallel_state.get_context_parallel_rank(), parallel_state.get_tensor_model_parallel_rank()
    student, teacher, data = example()

    worker = SimpleNamespace(model=torch.nn.Identity())
    tail.attach(worker, K, TEMPERATURE, megatron=True)
    hooked = worker.model(packed_share(teacher, ranks))
    assert tail.detach(worker)
    torch.testing.assert_close(hooked, packed_share(shifted(teacher, K), ranks))

    scored, whole = with_top_k(data, teacher, K), student.clone().requires_grad_()
    plain = DistillationLoss(MixedKL(0.3), TEMPERATURE, True, megatron=False)
    expected, _ = plain(scored, None, data["token_mask"].sum(), logits=whole)
    expected.backward()
    ours = packed_loss(
        DistillationLoss(MixedKL(0.3), TEMPERATURE, True, megatron=True), student, scored, ranks
    )
    torch.testing.assert_close(ours, (expected.item(), packed_share(whole.grad, ranks)), rtol=1e-5, atol=1e-6)

    # NeMo-RL's own cross-entropy shows the scale that its worker expects under context parallelism.
    following = data["input_ids"].roll(-1, 1)[..., None]
    targets = data | {"teacher_topk_indices": following, "teacher_topk_logits": torch.zeros(following.shape)}
    ours = packed_loss(DistillationLoss(CrossEntropy(), 1.0, True, megatron=True), student, targets, ranks)
    torch.testing.assert_close(ours, packed_loss(NLLLossFn(), student, data, ranks), rtol=1e-5, atol=1e-6)


def test_packed_vocabulary_and_context_parallel_logits_give_the_loss_of_the_whole(tmp_path):
    sharding.on_four_workers(check_megatron, tmp_path, preload=["megatron.core", "nemo_rl.algorithms.loss"])
