"""The model as the harness sees it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from lm_eval.api.model import LM

from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.evals.capability.measuring import backend_of
from nemo_opsa.generation import Completion, Prompt, Sampling
from nemo_opsa.generation.opening import open_generator
from nemo_opsa.models.source import ModelSource
from nemo_opsa.records import Conversation, user
from nemo_opsa.runs.cache import Cache


class HarnessModel(LM):
    """Answers come from our generator, and likelihoods from the harness's own backend.

    That backend's answers would follow a checkpoint's repetition penalty, stop at a stop string inside the
    reasoning, and pass unfinished reasoning off as the answer.
    """

    def __init__(self, model: ModelSource, config: Config, cache: Cache | None) -> None:
        super().__init__()
        self.truncated = 0
        self._model, self._config = model, config
        self._where = Backend(
            backend=backend_of(config), batch_size=config.generation.batch_size, vllm=config.generation.vllm
        )
        self._generator = open_generator(model, self._where, config, cache)
        self._prompts: dict[str, Prompt] = {}
        self._scorer: Any = None

    @property
    def tokenizer_name(self) -> str:
        return self._model.name

    def apply_chat_template(self, chat_history: Conversation, add_generation_prompt: bool = True) -> str:
        if add_generation_prompt:
            prompt = Prompt(chat_history)
        else:
            prompt = Prompt(chat_history[:-1], prefill=chat_history[-1]["content"])
        text = self._model.renderer.text(prompt.messages, prompt.prefill)
        self._prompts[text] = prompt
        return text

    def generate_until(self, requests: Sequence[Any]) -> list[str]:
        """The requests are one task's, or a group's, so they may differ in their temperature."""
        prompts = self._prompts_for([request.args[0] for request in requests])
        options = [request.args[1] for request in requests]
        samplings = [self._sampling(option) for option in options]
        answers = [""] * len(requests)
        for sampling in dict.fromkeys(samplings):
            rows = [row for row, other in enumerate(samplings) if other == sampling]
            completions = self._generator.generate([prompts[row] for row in rows], sampling)
            self.truncated += sum(completion.truncated for completion in completions)
            for row, completion in zip(rows, completions, strict=True):
                answers[row] = _cut(self._answer(prompts[row], completion), options[row].get("until") or [])
        self._generator.close()
        return answers

    def loglikelihood(self, requests: Sequence[Any]) -> list[tuple[float, bool]]:
        return self._loaded_scorer().loglikelihood(requests, disable_tqdm=True)

    def loglikelihood_rolling(self, requests: Sequence[Any]) -> list[float]:
        return self._loaded_scorer().loglikelihood_rolling(requests, disable_tqdm=True)

    def _prompts_for(self, texts: Sequence[str]) -> list[Prompt]:
        """A text that a task built without the template is a user's turn. A repeat is a new draw."""
        draws: Counter[str] = Counter()
        prompts = []
        for text in texts:
            prompt = self._prompts.get(text) or Prompt([user(text)])
            prompts.append(Prompt(prompt.messages, prompt.prefill, draws[text]))
            draws[text] += 1
        return prompts

    def _sampling(self, options: dict[str, Any]) -> Sampling:
        config = self._config
        own = options.get("temperature", 1.0) if options.get("do_sample") else None
        return Sampling(config.capability.max_new_tokens, own or config.generation.temperature, config.seed)

    def _answer(self, prompt: Prompt, completion: Completion) -> str:
        """A continuation of the task's own words keeps its leading space, which in code is the indent."""
        if not prompt.prefill or completion.reasoning or completion.token_ids is None:
            return completion.answer
        renderer = self._model.renderer
        return renderer.decode([token for token in completion.token_ids if token not in renderer.stop_ids])

    def _loaded_scorer(self) -> Any:
        if self._scorer is None:
            self._scorer = self._vllm_scorer() if self._where.backend == "vllm" else self._hf_scorer()
        return self._scorer

    def _hf_scorer(self) -> Any:
        from lm_eval.models.huggingface import HFLM

        from nemo_opsa.models.loading import load_model

        return HFLM(
            load_model(self._model, self._config),
            tokenizer=self._model.renderer.tokenizer,
            batch_size=self._where.batch_size,
            add_bos_token=False,
        )

    def _vllm_scorer(self) -> Any:
        from lm_eval.models.vllm_causallms import VLLM

        options = {"dtype": self._config.dtype, "load_format": "safetensors", **self._where.vllm}
        return VLLM(
            self._model.name, trust_remote_code=self._model.trust_remote_code, add_bos_token=False, **options
        )


def _cut(answer: str, stops: str | Sequence[str]) -> str:
    for stop in filter(None, [stops] if isinstance(stops, str) else stops):
        answer = answer.partition(stop)[0]
    return answer
