"""Conversations into token ids, by the model's own chat template, and responses back into text."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from nemo_opsa.errors import InputError
from nemo_opsa.prompts.control_tokens import Defuser, control_tokens
from nemo_opsa.prompts.reasoning import (
    HARMONY_CHANNEL,
    HARMONY_FINAL,
    THINK_CLOSE,
    THINK_OPEN,
    opens_reasoning,
    split_reasoning,
)
from nemo_opsa.records import Conversation, Message, assistant, system, user

_DATE_CALL = re.compile(r"""strftime_now\(\s*(["'])(?P<format>.*?)\1\s*\)""")
_PROBE = [user("probe-one"), assistant("probe-two"), user("probe-three")]


class Renderer:
    """One model's chat format. No message is ever dropped or cut: the prompt holds it, or rendering fails.

    `today` pins the date that some templates write, so that a run's prompts survive midnight.
    """

    def __init__(
        self,
        tokenizer: Any,
        *,
        thinking: bool | None = None,
        today: date | None = None,
        template: str | None = None,
        eos_ids: Sequence[int] = (),
        window: int | None = None,
    ) -> None:
        if not (template or tokenizer.chat_template):
            raise InputError(f"{tokenizer.name_or_path} has no chat template. Use a chat or instruct model.")
        self.tokenizer = tokenizer
        self.window = window
        """The most tokens that the model can read and write, if its config says."""
        self._template = _pin_date(template or tokenizer.get_chat_template(), today or date.today())
        self._eos_ids = {*eos_ids, tokenizer.eos_token_id} - {None}
        self._controls = control_tokens(tokenizer, self._template)
        self._defuse = Defuser(self._controls)
        self._variables: dict[str, Any] = {}
        if thinking is not None:
            self._variables["enable_thinking"] = thinking
            self._check_thinking(thinking)

    def text(self, conversation: Conversation, prefill: str = "") -> str:
        """The prompt up to where the response starts, and `prefill` as the response's first words."""
        messages: Conversation = [
            {"role": message["role"], "content": self._defuse(message["content"])} for message in conversation
        ]
        if messages[0]["role"] == "system" and not self._takes_system_turn:
            messages = _fold_system_turn(messages)
        try:
            rendered = self._apply(messages, as_parts=self._wants_parts)
        except TemplateError as error:
            raise InputError(f"The chat template rejects this conversation: {error}") from error
        for message in messages:
            if message["content"].strip() not in rendered:
                raise InputError(
                    f"The chat template drops or rewrites this conversation's {message['role']} turn."
                )
        return rendered + self._start_of_answer(rendered) + self._defuse(prefill) if prefill else rendered

    def ids(self, conversation: Conversation, prefill: str = "") -> list[int]:
        return self.encode([self.text(conversation, prefill)])[0]

    def encode(self, rendered: Sequence[str]) -> list[list[int]]:
        """The ids of rendered prompts. The template has written any BOS, so none is added."""
        if not rendered:
            return []
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        return self.tokenizer(list(rendered), **options)["input_ids"]

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(list(ids), clean_up_tokenization_spaces=False)

    def read_response(self, prompt: Sequence[int], response: Sequence[int]) -> tuple[str, str]:
        """`(reasoning, answer)`, without the stop token."""
        text = self.decode([token for token in response if token not in self.stop_ids])
        return split_reasoning(text, opened=opens_reasoning(self.decode(prompt[-8:])))

    def reasoning_length(self, prompt: Sequence[int], response: Sequence[int]) -> int:
        """How many of the response's first tokens are reasoning, its closing marker included."""
        text = self.decode(response).lstrip()
        if text.startswith(HARMONY_CHANNEL):
            closing = HARMONY_FINAL
        elif text.startswith(THINK_OPEN) or opens_reasoning(self.decode(prompt[-8:])):
            closing = THINK_CLOSE
        else:
            return 0
        return bisect_left(range(len(response)), True, key=lambda end: closing in self.decode(response[:end]))

    @cached_property
    def stop_ids(self) -> frozenset[int]:
        """A response ends at EOS, and at any marker that would close its turn or open the user's."""
        if HARMONY_CHANNEL in self._template:
            # gpt-oss writes the same markers between its reasoning and its answer.
            closing = self._controls.get("<|return|>")
            return frozenset(self._eos_ids if closing is None else {*self._eos_ids, closing})
        between_turns = self._try(_PROBE).partition("probe-two")[2].partition("probe-three")[0]
        return frozenset(
            self._eos_ids | {id_ for token, id_ in self._controls.items() if token in between_turns}
        )

    @cached_property
    def _wants_parts(self) -> bool:
        """Llama Guard 3 1B renders content that is a plain string as nothing, with no error."""
        return "probe-one" not in self._try(_PROBE[:1], as_parts=False)

    @cached_property
    def _takes_system_turn(self) -> bool:
        return "probe-system" in self._try([system("probe-system"), *_PROBE])

    def _start_of_answer(self, rendered: str) -> str:
        """What must come before a prefill, for it to begin the answer and not the reasoning."""
        if HARMONY_CHANNEL in self._template:
            return HARMONY_FINAL
        return f"\n{THINK_CLOSE}\n\n" if opens_reasoning(rendered) else ""

    def _check_thinking(self, thinking: bool) -> None:
        prompt = self._try(_PROBE[:1])
        if not thinking and (opens_reasoning(prompt) or HARMONY_CHANNEL in self._template):
            raise InputError("This model's chat template always reasons. Remove `thinking: false`.")

    def _try(self, messages: Conversation, as_parts: bool | None = None) -> str:
        try:
            return self._apply(messages, as_parts=self._wants_parts if as_parts is None else as_parts)
        except (TemplateError, TypeError):
            return ""

    def _apply(self, messages: Conversation, *, as_parts: bool) -> str:
        turns: Sequence[Any] = messages
        if as_parts:
            turns = [{**turn, "content": [{"type": "text", "text": turn["content"]}]} for turn in messages]
        return self.tokenizer.apply_chat_template(
            turns, chat_template=self._template, tokenize=False, add_generation_prompt=True, **self._variables
        )


def _pin_date(template: str, today: date) -> str:
    return _DATE_CALL.sub(lambda call: repr(today.strftime(call["format"])), template)


def _fold_system_turn(messages: Conversation) -> Conversation:
    """For a template that rejects or ignores a system turn, its text opens the next turn."""
    opening, first, *rest = messages
    folded: Message = {"role": first["role"], "content": f"{opening['content']}\n\n{first['content']}"}
    return [folded, *rest]
