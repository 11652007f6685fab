"""Runs as each of NeMo-RL's GPU workers starts. It makes the CPU stand in for CUDA."""

import functools
import gc
import os
import sys
from types import SimpleNamespace

import pynvml
import torch
import torch.distributed
import torch.distributed.device_mesh
import torch.multiprocessing.reductions
import torch.utils._device


class DeviceIndex(int):
    """Tells the current GPU's number from any other."""


def on_cpu(value):
    if isinstance(value, DeviceIndex):
        return "cpu"
    if isinstance(value, str | torch.device) and str(value).startswith("cuda"):
        return "cpu"
    return "gloo" if isinstance(value, str) and "nccl" in value else value


def redirect(owner, *names):
    for name in names:
        setattr(owner, name, redirected(getattr(owner, name)))


def redirected(function):
    @functools.wraps(function)
    def call(*arguments, **options):
        return function(*map(on_cpu, arguments), **{key: on_cpu(value) for key, value in options.items()})

    return call


def answer(owner, **answers):
    for name, value in answers.items():
        setattr(owner, name, lambda *_, value=value, **__: value)


# A real worker's environment has neither our package nor the other backends.
sys.modules.update(dict.fromkeys(os.environ["STAND_IN_LACKS"].split()))

# `with torch.device(...)` knows the factories by identity, and remembers those that it first sees.
torch.utils._device._device_constructors()
redirect(torch, "tensor", "zeros", "ones", "empty", "empty_like", "arange")
redirect(torch.Tensor, "to")
redirect(torch.nn.Module, "to", "to_empty")
redirect(torch.distributed, "init_process_group")
redirect(torch.distributed.device_mesh, "init_device_mesh")
torch.Tensor.cuda = lambda tensor, *_, **__: tensor
answer(
    torch.cuda,
    current_device=DeviceIndex(0),
    current_stream=SimpleNamespace(synchronize=lambda: None),
    get_device_capability=(8, 0),
    get_device_name="CPU",
    memory_allocated=0,
    memory_reserved=0,
    set_device=None,
    synchronize=None,
)
answer(torch.cuda.nvtx, range_push=None, range_pop=None)
# Workers collect garbage to free GPU memory, which takes far longer than a tiny model's step.
answer(gc, collect=0)
gc.set_threshold(100_000)

# CUDA's handle on a buffer of weights, which goes from a training worker to vLLM's, is here the buffer.
torch.multiprocessing.reductions.reduce_tensor = lambda tensor: (None, tensor.numpy())
free = int(os.environ["STAND_IN_FREE_BYTES"])
answer(pynvml, nvmlInit=None, nvmlShutdown=None, nvmlDeviceGetMemoryInfo=SimpleNamespace(free=free))
pynvml.nvmlDeviceGetHandleByIndex = lambda index: index
pynvml.nvmlDeviceGetUUID = lambda index: f"{os.environ['STAND_IN_GPU_NAME']}-{index}"
