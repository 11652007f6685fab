"""DTensor logits, split as NeMo-RL's workers split them, give the loss of the whole."""

import pytest
import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard

from nemo_opsa.engines.nemo_rl.loss import DistillationLoss
from nemo_opsa.engines.nemo_rl.tail import zero_the_tail
from nemo_opsa.objectives import MixedKL
from tests.nemo_rl_engine.sharding import TEMPERATURE, example, on_four_workers, share_of, shifted, with_top_k


def check_shards():
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("cp", "tp"))
    ranks = mesh.get_coordinate()
    student, teacher, data = example()
    tokens = data["token_mask"].sum()
    for k, tail in [(5, True), (5, False), (15, True)]:
        split = DTensor.from_local(share_of(teacher, *ranks), mesh["tp"], [Shard(-1)])
        zero_the_tail(split, k, TEMPERATURE, megatron=False)
        torch.testing.assert_close(split.to_local(), share_of(shifted(teacher, k), *ranks))

        loss = DistillationLoss(MixedKL(0.3), TEMPERATURE, tail, megatron=False, positions_reported=8)
        scored, whole = with_top_k(data, teacher, k), student.clone().requires_grad_()
        value, expected = loss(scored, None, tokens, logits=whole)
        value.backward()
        own = share_of(student, *ranks).requires_grad_()
        value, metrics = loss(
            scored, None, tokens, logits=DTensor.from_local(own, mesh, [Shard(1), Shard(-1)])
        )
        value.backward()
        torch.testing.assert_close(own.grad, share_of(whole.grad, *ranks))
        for name in expected:
            assert metrics[name] == pytest.approx(expected[name], rel=1e-5)


def test_tensor_and_context_parallelism_change_neither_tail_nor_loss_nor_gradient(tmp_path):
    on_four_workers(check_shards, tmp_path, preload=[__name__])
