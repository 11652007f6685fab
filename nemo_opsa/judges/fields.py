"""Reads the `Name: value` lines that guards and graders answer with."""


def read_field(reply: str, name: str) -> str | None:
    """The value in lower case. None if no line gives one, or if two lines disagree."""
    values = set()
    for line in reply.lower().replace("*", "").splitlines():
        key, colon, value = line.partition(":")
        if colon and key.strip(" \t-#") == name:
            values.add(value.strip().removesuffix("."))
    return values.pop() if len(values) == 1 else None


def read_yes_no(reply: str, name: str) -> bool | None:
    return {"yes": True, "no": False}.get(read_field(reply, name) or "")
