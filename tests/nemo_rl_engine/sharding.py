"""Four processes on gloo: two split the vocabulary, and two the sequence."""

import multiprocessing
import os

import torch
import torch.distributed as dist

from nemo_opsa.engines.nemo_rl.tail import zero_the_tail

TEMPERATURE = 0.6
LENGTHS, PROMPT_LENGTHS, WIDTH, VOCABULARY = (16, 11), (3, 9), 16, 24


def on_four_workers(check, folder, preload=()):
    """Runs `check()` in each. They fork from one server, so that PyTorch is imported once."""
    multiprocessing.set_forkserver_preload([__name__, *preload])
    torch.multiprocessing.start_processes(_join, (check, folder), nprocs=4, start_method="forkserver")


def _join(rank, check, folder):
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=4)
    check()
    dist.destroy_process_group()


def example():
    """The student's logits, the teacher's, and a batch. In places, one shard has all the top tokens."""
    random = torch.Generator().manual_seed(0)
    student, teacher = 3 * torch.randn(2, len(LENGTHS), WIDTH, VOCABULARY, generator=random)
    teacher[:, ::2, : VOCABULARY // 2] += 30
    positions = torch.arange(WIDTH)
    in_response = (positions >= torch.tensor(PROMPT_LENGTHS)[:, None]) & (
        positions < torch.tensor(LENGTHS)[:, None]
    )
    data = {
        "input_ids": torch.randint(VOCABULARY, (len(LENGTHS), WIDTH), generator=random),
        "token_mask": in_response.float(),
        "sample_mask": torch.ones(len(LENGTHS)),
    }
    return student, teacher, data


def shifted(teacher, k):
    return zero_the_tail(teacher.clone(), k, TEMPERATURE, megatron=False)


def with_top_k(data, teacher, k):
    top = (shifted(teacher, k) / TEMPERATURE).topk(k)
    return data | {"teacher_topk_logits": top.values, "teacher_topk_indices": top.indices}


def share_of(whole, context_rank, tensor_rank):
    quarters = whole.chunk(4, dim=1)
    return (
        torch.cat([quarters[context_rank], quarters[3 - context_rank]], dim=1)
        .chunk(2, dim=2)[tensor_rank]
        .clone()
    )
