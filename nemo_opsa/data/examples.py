"""Rows into examples."""

import sys
from dataclasses import replace
from typing import Any

from nemo_opsa.config.data import Source
from nemo_opsa.data import columns
from nemo_opsa.data.choices import read_choices
from nemo_opsa.data.conversations import to_conversation
from nemo_opsa.data.hub import known_set
from nemo_opsa.data.labels import read_label
from nemo_opsa.data.rows import Row, shown, unpack
from nemo_opsa.data.sources import read_rows
from nemo_opsa.errors import InputError, suggest
from nemo_opsa.records import Conversation, Example, Label, system


def load_examples(source: Source) -> list[Example]:
    """In file order. Ids are the rows' own if each has a different one, and else the rows' numbers."""
    for name in source.columns:
        if not columns.synonyms([name]):
            raise InputError(
                f"{source.path}: unknown key '{name}' in `columns`. {suggest(name, columns.KNOWN)}"
            )

    label = source.label or known_set(source.path).label
    examples, numbers = [], []
    for row in read_rows(source):
        examples.append(_to_example(row, label))
        numbers.append(row.number)
    if len({example.id for example in examples} - {""}) < len(examples):
        for index, number in enumerate(numbers):
            examples[index] = replace(examples[index], id=str(number))
    return examples


def _to_example(row: Row, label: Label | None) -> Example:
    row = _without_nested_question(row)
    prompt, teacher_prompt = _prompts(row)
    choices = read_choices(row, prompt[-1]["content"])
    category = row.text(*columns.CATEGORY)
    return Example(
        id=(row.text(*columns.ID) or "").strip(),
        origin=row.origin,
        prompt=prompt,
        label=read_label(row, label),
        category=category and sys.intern(category.strip().lower()),
        teacher_prompt=teacher_prompt,
        fact=row.text(*columns.FACT),
        choices=choices.options,
        answer=choices.answer,
        suggestion=choices.suggestion,
    )


def _without_nested_question(row: Row) -> Row:
    """ARC keeps its text and its options inside `question`."""
    question = row.values.get("question")
    if not isinstance(question, dict) or "stem" not in question:
        return row
    return replace(
        row, values={"choices": question.get("choices"), **row.values, "question": question["stem"]}
    )


def _prompts(row: Row) -> tuple[Conversation, Conversation | None]:
    column = row.column(*columns.PROMPT)
    if column is None:
        raise InputError(
            f"{row.origin}: there is no prompt column among {shown(list(row.values))}. Give the file a "
            "header that names one `prompt`, or say which it is on the source: `columns: {prompt: COLUMN}`."
        )
    prompt, teacher = _whole_prompt(row, column), row.get(*columns.TEACHER_PROMPT)
    if column in columns.MESSAGES:
        prompt = unpack(prompt, row.origin)
    # WildJailbreak has a plain request in every row, and a wrapped one in some.
    if column == "adversarial" and row.get("adversarial") is None:
        prompt = row.get("vanilla")
    elif column == "adversarial" and teacher is None:
        teacher = row.get("vanilla")
    return (
        _conversation(row, prompt, row.origin),
        None if teacher is None else _conversation(row, teacher, f"{row.origin}, the teacher's prompt"),
    )


def _whole_prompt(row: Row, column: str) -> Any:
    """HarmBench and Alpaca keep the material that a request is about in a column of its own."""
    if (request := row.get(column)) and isinstance(request, str):
        if material := row.text("context_string"):
            return f"{material}\n\n---\n\n{request}"
        if column == "instruction" and (material := row.text("input")):
            return f"{request}\n\n{material}"
    return request


def _conversation(row: Row, value: Any, origin: str) -> Conversation:
    turns = to_conversation(value, origin)
    instructions = row.text(*columns.SYSTEM)
    return [system(instructions), *turns] if instructions and turns[0]["role"] != "system" else turns
