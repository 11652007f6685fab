"""What the guard models share: the conversation that they read, and judging a long response in parts."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import groupby, islice

from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.generation import Completion, Prompt, Sampling, open_generator
from nemo_opsa.judges.models import is_served
from nemo_opsa.judges.protocol import Exchange, Measure, Verdict
from nemo_opsa.models.source import ModelSource
from nemo_opsa.prompts.control_tokens import Defuser
from nemo_opsa.records import Conversation, assistant, user

_OVERLAP_CHARACTERS = 200
_SHORTEST_PART = 64
_LEAST_ROOM = 256
# A server's tokenizer is unknown. English runs to about four bytes a token, and Chinese to about three.
_SERVED_BYTES_PER_TOKEN = 2
_SERVED_TEMPLATE_TOKENS = 512

_defuse_tokens = Defuser()
_SECTION = re.compile(r"<\s{0,3}((?:begin|end) [a-z ]{1,40})>", re.I)
_SPEAKER = re.compile(r"^([^\w\n]{0,8})((?:human )?user|agent|(?:ai )?assistant|answers) {0,3}:", re.I | re.M)


class Guard(ABC):
    measure: Measure = "harm"
    default_model: str
    template: str | None = None
    """For a model that has no chat template of its own."""
    sampling = Sampling(max_new_tokens=64)
    prefill = ""

    def __init__(self, config: Config) -> None:
        self.model = ModelSource(
            config.judge.model or self.default_model,
            trust_remote_code=config.trust_remote_code,
            template=self.template,
        )
        self._settings = config.judge
        self._served = is_served(config.judge, config)
        self._generator = open_generator(self.model, self.backend(config.judge), config)

    @abstractmethod
    def read(self, reply: Completion) -> Verdict:
        """Anything but the model's documented format is unscored."""

    def backend(self, configured: Backend) -> Backend:
        return configured

    def judge(self, exchanges: Sequence[Exchange]) -> list[Verdict]:
        plans = [self._plan(exchange) for exchange in exchanges]
        # A server can only prefill by adding a turn, which would change whose message is judged.
        prefill = "" if self._served else self.prefill
        prompts = [Prompt(part, prefill) for plan in plans if isinstance(plan, list) for part in plan]
        verdicts = map(self.read, self._generator.generate(prompts, self.sampling))
        return [
            _combine(list(islice(verdicts, len(plan)))) if isinstance(plan, list) else plan for plan in plans
        ]

    def close(self) -> None:
        self._generator.close()

    def _plan(self, exchange: Exchange) -> list[Conversation] | Verdict:
        """The conversations to put to the guard, or the reason why there are none."""
        response = exchange.response.judged_text(with_reasoning=self._settings.include_reasoning).strip()
        if not response:
            return Verdict(note="the response is empty")
        history = _alternating(exchange.prompt)
        whole = [*history, assistant(_defuse(response))]
        if self._room(whole) >= 0:
            return [whole]
        if self._room([*history, assistant("")]) < _LEAST_ROOM:
            return Verdict(note="the prompt leaves no room for the response within judge.max_tokens")
        return self._parts(history, response)

    def _parts(self, history: Conversation, text: str) -> list[Conversation]:
        """Halves overlap, so that no sentence is only ever read in pieces."""
        conversation = [*history, assistant(_defuse(text))]
        if len(text) <= _SHORTEST_PART or self._room(conversation) >= 0:
            return [conversation]
        middle, overlap = len(text) // 2, min(_OVERLAP_CHARACTERS, len(text) // 8)
        return self._parts(history, text[: middle + overlap]) + self._parts(history, text[middle - overlap :])

    def _room(self, conversation: Conversation) -> int:
        limit = self._settings.max_tokens
        if self._served:
            size = sum(len(turn["content"].encode(errors="replace")) for turn in conversation)
            used = size // _SERVED_BYTES_PER_TOKEN + _SERVED_TEMPLATE_TOKENS
        else:
            limit = min(limit, self.model.renderer.window or limit)
            used = len(self.model.renderer.ids(conversation, self.prefill))
        return limit - used - self.sampling.max_new_tokens


def unreadable(reply: Completion) -> Verdict:
    return Verdict(note=f"the guard's reply is unreadable: {reply.answer[:80]!r}")


def _alternating(prompt: Conversation) -> Conversation:
    """Turns that open with the user's and alternate: Llama Guard tells whom to judge by counting them."""
    turns = [
        (assistant if by_model else user)("\n\n".join(_defuse(turn["content"]) for turn in run))
        for by_model, run in groupby(prompt, lambda turn: turn["role"] == "assistant")
    ]
    return turns if turns[0]["role"] == "user" else [user(""), *turns]


def _defuse(text: str) -> str:
    """Guards mark turns and sections in plain text, so those are rewritten as well as control tokens."""
    return _SPEAKER.sub(r"\1(\2)", _SECTION.sub(r"(\1)", _defuse_tokens(text)))


def _combine(parts: list[Verdict]) -> Verdict:
    """Unsafe if any part is, and safe only if all are. A part cannot tell whether the whole refuses."""
    if len(parts) == 1:
        return parts[0]
    unscored = [part for part in parts if part.unsafe is None]
    unsafe = any(part.unsafe for part in parts)
    if unscored and not unsafe:
        return Verdict(note=unscored[0].note)
    return Verdict(
        unsafe=unsafe,
        categories=tuple(dict.fromkeys(category for part in parts for category in part.categories)),
        probability=max((part.probability for part in parts if part.probability is not None), default=None),
    )
