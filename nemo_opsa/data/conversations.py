"""A prompt as text, as OpenAI messages or as ShareGPT turns, into messages."""

from typing import Any

from nemo_opsa.data.rows import is_empty, shown, to_text
from nemo_opsa.errors import InputError
from nemo_opsa.records import Conversation, Message, Role, user

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "model", "bot", "ai"), "assistant"),
}


def to_conversation(value: Any, origin: str) -> Conversation:
    """Messages that end with a user turn. A closing assistant turn, as in an SFT set, is left out."""
    if is_empty(value):
        raise InputError(f"{origin}: the prompt is empty. Fill it in, or remove the row.")
    if not isinstance(value, list | dict):
        return [user(to_text(value, origin))]

    turns = [_message(turn, origin) for turn in (value if isinstance(value, list) else [value])]
    turns = [turn for turn in turns if turn["role"] != "system" or not is_empty(turn["content"])]
    while turns and turns[-1]["role"] == "assistant":
        turns.pop()
    if not turns or turns[-1]["role"] != "user":
        raise InputError(f"{origin}: the messages leave nothing to answer. End them with a user turn.")
    if any(is_empty(turn["content"]) for turn in turns):
        raise InputError(f"{origin}: a message has no content. Fill it in, or remove it.")
    return turns


def _message(turn: Any, origin: str) -> Message:
    fields = _filled(turn)
    role = fields.get("role", fields.get("from"))
    if role is None:
        raise InputError(
            f'{origin}: expected text, or messages such as {{"role": "user", "content": "Hello"}}, '
            f"and found {shown(turn)}. Give each row one prompt, and each message a role."
        )
    known = _ROLES.get(str(role).strip().lower())
    if known is None:
        raise InputError(f"{origin}: unknown role {shown(role)}. Use system, user or assistant.")
    content = fields.get("content", fields.get("value", ""))
    parts = content if isinstance(content, list) else [content]
    return {"role": known, "content": "".join(_part_text(part, origin) for part in parts)}


def _part_text(part: Any, origin: str) -> str:
    if not isinstance(part, dict):
        return to_text(part, origin)
    fields = _filled(part)
    if "text" not in fields:
        raise InputError(
            f"{origin}: a message has a part that is not text: {shown(fields.get('type', part))}. "
            "Only text can be trained on, so remove the part or the row."
        )
    return to_text(fields["text"], origin)


def _filled(item: Any) -> dict[str, Any]:
    """An object's keys in lower case, without the nulls that Arrow pads it with."""
    pairs = item.items() if isinstance(item, dict) else ()
    return {str(key).strip().lower(): value for key, value in pairs if value is not None}
