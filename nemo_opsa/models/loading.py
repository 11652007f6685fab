"""Weights onto a device, from safetensors alone."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, PretrainedConfig, PreTrainedModel
from transformers.utils import logging

from nemo_opsa.config import Config
from nemo_opsa.errors import InputError, OpsaError
from nemo_opsa.models.source import ModelSource


def device_of(config: Config) -> torch.device:
    if config.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(config.device)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device is {config.device}, but PyTorch sees {torch.cuda.device_count()} GPUs. Set device=auto."
        )
    return device


def dtype_of(config: Config) -> torch.dtype:
    if config.dtype != "auto":
        return getattr(torch, config.dtype)
    has_bfloat16 = device_of(config).type == "cuda" and torch.cuda.is_bf16_supported(False)
    return torch.bfloat16 if has_bfloat16 else torch.float32


def load_model(source: ModelSource, config: Config) -> PreTrainedModel:
    """The model with dropout off, on the config's device and in its dtype."""
    device = device_of(config)
    # The fused attention of older Transformers ignores a soft cap, with no error.
    capped = getattr(source.architecture.get_text_config(), "attn_logit_softcapping", None)
    with source.explaining_failure(), no_progress_bars():
        try:
            model, report = AutoModelForCausalLM.from_pretrained(
                source.name,
                dtype=dtype_of(config),
                attn_implementation="eager" if capped else None,
                use_safetensors=True,
                trust_remote_code=source.trust_remote_code,
                output_loading_info=True,
            )
        except SafetensorError as error:
            raise ValueError(f"its weights are damaged ({error})") from error
        if report["missing_keys"]:
            # Transformers would fill them with random numbers and carry on.
            raise ValueError(f"its files lack some weights, such as {min(report['missing_keys'])}")
    _fill_chunk_size(model.config.get_text_config())
    with explaining_memory(f"loading {source.name}", "Set dtype=bfloat16, or use a larger device."):
        return model.to(device).eval()


def _fill_chunk_size(text: PretrainedConfig) -> None:
    """Llama Guard 4 has none, and older Transformers fails without. One chunk is the same as no chunks."""
    if text.model_type == "llama4_text" and text.attention_chunk_size is None:
        text.attention_chunk_size = text.max_position_embeddings


def release_gpu_memory() -> None:
    """Hand back what dropped models held, for the next model or another process."""
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


@contextmanager
def no_progress_bars() -> Iterator[None]:
    enabled = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if enabled:
            logging.enable_progress_bar()


@contextmanager
def explaining_memory(activity: str, remedy: str) -> Iterator[None]:
    """Turns running out of memory, on a GPU or the CPU, into a message with the remedy."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise OpsaError(f"Out of memory while {activity}. {remedy}") from error
        raise
