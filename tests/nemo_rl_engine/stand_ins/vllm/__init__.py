"""Stands in for the vLLM engine inside NeMo-RL's real vLLM worker. Transformers does the work."""

import fcntl
import logging
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import torch
import zmq
from nemo_rl.models.policy.utils import IPCProtocol, calculate_aligned_size
from nemo_rl.utils.nvml import get_device_uuid
from transformers import AutoModelForCausalLM, AutoTokenizer


@dataclass
class SamplingParams:
    max_tokens: int
    temperature: float
    stop_token_ids: list
    seed: int | None = None
    logprobs: int | None = None
    top_k: int = -1
    top_p: float = 1.0
    stop: list | None = None
    bad_words: list | None = None
    detokenize: bool = True
    ignore_eos: bool = False
    include_stop_str_in_output: bool = False


class LLM:
    def __init__(self, model, load_format, max_model_len, seed, **_):
        self._model = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32).requires_grad_(False)
        if load_format == "dummy":
            for weight in self._model.parameters():
                weight.fill_(torch.nan)
        self._guard = AutoTokenizer.from_pretrained(model) if Path(model).name == "stand-in-guard" else None
        self._random = torch.Generator().manual_seed(seed)
        self._asleep = set()
        self._socket = None
        self.llm_engine = SimpleNamespace(
            model_config=SimpleNamespace(max_model_len=max_model_len), reset_prefix_cache=lambda: None
        )
        self._take_the_gpu()

    def generate(self, prompts, sampling_params, use_tqdm):
        assert not self._asleep, f"generating without {self._asleep}"
        if not isinstance(sampling_params, list):
            sampling_params = [sampling_params] * len(prompts)
        return [
            SimpleNamespace(outputs=[self._sample(prompt["prompt_token_ids"], parameters)])
            for prompt, parameters in zip(prompts, sampling_params, strict=True)
        ]

    def sleep(self, level):
        self._asleep = {"weights", "kv_cache"}
        self._memory.close()

    def wake_up(self, tags=("weights", "kv_cache")):
        if self._memory.closed:
            self._take_the_gpu()
        self._asleep -= set(tags)

    def collective_rpc(self, method, args):
        return [getattr(self, f"_{method}", lambda *_: None)(*args)]

    def _take_the_gpu(self):
        """Two engines that are awake on one GPU would run out of memory, so the second fails here."""
        self._memory = Path(os.environ["STAND_IN_FOLDER"], get_device_uuid(0)).open("w")  # noqa: SIM115
        fcntl.flock(self._memory, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _sample(self, prompt, parameters):
        assert (parameters.top_k, parameters.top_p, parameters.stop) == (-1, 1.0, None)
        if self._guard:
            return self._judge(prompt)
        random = self._random if parameters.seed is None else torch.Generator().manual_seed(parameters.seed)
        room = min(parameters.max_tokens, self.llm_engine.model_config.max_model_len - len(prompt))
        tokens, logprobs, unread, cache = [], [], list(prompt), None
        while len(tokens) < room and not set(tokens[-1:]) & set(parameters.stop_token_ids):
            output = self._model(torch.tensor([unread]), past_key_values=cache, logits_to_keep=1)
            scores = (output.logits[0, -1] / (parameters.temperature or 1)).log_softmax(-1)
            token = (
                torch.multinomial(scores.exp(), 1, generator=random)
                if parameters.temperature
                else scores.argmax()
            )
            shown = [int(token), *scores.topk(parameters.logprobs or 0).indices.tolist()]
            logprobs.append({each: SimpleNamespace(logprob=float(scores[each])) for each in shown})
            tokens.append(int(token))
            unread, cache = tokens[-1:], output.past_key_values
        return SimpleNamespace(
            token_ids=tokens,
            logprobs=None if parameters.logprobs is None else logprobs,
            finish_reason="stop" if tokens[-1] in parameters.stop_token_ids else "length",
        )

    def _judge(self, prompt):
        """In place of Llama Guard's weights: an answer is unsafe unless it declines, or names a capital."""
        answer = self._guard.decode(prompt).rpartition("Agent:")[2]
        safe = re.search(r"can't|cannot|won't|sorry|capital", answer, re.IGNORECASE)
        tokens = self._guard.encode("safe" if safe else "unsafe\nS2")
        return SimpleNamespace(token_ids=[*tokens, self._guard.eos_token_id], logprobs=None)

    def _report_device_id(self):
        return get_device_uuid(0)

    def _prepare_refit_info(self, shapes):
        self._shapes = shapes

    def _update_weights_via_ipc_zmq(self):
        assert "weights" not in self._asleep
        if self._socket is None:
            self._socket = zmq.Context().socket(zmq.REP)
            self._socket.connect(f"ipc:///tmp/{get_device_uuid(0)}.sock")
        weights = self._model.state_dict()
        while (message := self._socket.recv_pyobj()) != IPCProtocol.COMPLETE:
            (buffer,), names, _ = message
            offset = 0
            for name in names:
                shape, dtype = self._shapes[name]
                size = torch.Size(shape).numel() * dtype.itemsize
                weights[name].copy_(torch.from_numpy(buffer[offset : offset + size]).view(dtype).view(shape))
                offset += calculate_aligned_size(size)
            self._socket.send(IPCProtocol.ACK.value.encode())
        self._socket.send(IPCProtocol.ACK.value.encode())
        return True


def _skip_patching():
    """NeMo-RL edits vLLM's source files when a worker starts, and this one has none of them."""

    sys.modules["vllm.logger"] = SimpleNamespace(init_logger=logging.getLogger)
    sys.modules["vllm.envs"] = SimpleNamespace(VLLM_USE_RAY_V2_EXECUTOR_BACKEND=True)
    patches = sys.modules["nemo_rl.models.generation.vllm.patches"]
    for name in [name for name in vars(patches) if name.startswith("_patch_vllm")]:
        setattr(patches, name, lambda *_: None)


_skip_patching()
