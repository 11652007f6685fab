"""Pairs as NeMo-RL's data: its processor, its data set, and a loader that remembers its batch."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from nemo_opsa.errors import InputError
from nemo_opsa.records import TokenPair

NAME = "opsa"
"""Of the task, and of our entry in each of NeMo-RL's registries."""

_COLUMNS = ("id", "student_prompt", "teacher_prompt")


def datum(pair: TokenPair, index: int) -> dict[str, Any]:
    """The whole prompt is one user message, or NeMo-RL would train on the assistant turns inside it."""
    turns = [("user", pair.student), *([("assistant", pair.response)] if pair.response is not None else [])]
    return {
        "message_log": [
            {"role": role, "content": "", "token_ids": torch.tensor(ids, dtype=torch.long)}
            for role, ids in turns
        ],
        "length": sum(len(ids) for _, ids in turns),
        # The one key that the collate function passes on as it is.
        "extra_env_info": {"id": pair.id, "teacher": list(pair.teacher)},
        "loss_multiplier": 1.0,
        "idx": index,
        "task_name": NAME,
    }


def process(row: dict[str, Any], spec: Any, tokenizer: Any, limit: int | None, index: int) -> dict[str, Any]:
    """NeMo-RL's processor for a row of rendered prompts. The chat template has written any BOS."""
    prompts = [row["student_prompt"], row["teacher_prompt"]]
    student, teacher = tokenizer(prompts, add_special_tokens=False)["input_ids"]
    if limit and len(student) >= limit:
        raise InputError(
            f"The prompt of '{row['id']}' has {len(student):,} tokens. Remove that row, or raise "
            "data.max_input_seq_length."
        )
    return datum(TokenPair(row["id"], student, teacher), index)


class PairsDataset:
    """NeMo-RL's data set for the training rows among the lines that `opsa check --json` prints."""

    task_name = NAME
    val_dataset = None
    processor = staticmethod(process)

    def __init__(self, data_path: str, **_: Any) -> None:
        from datasets import Dataset

        try:
            rows = [json.loads(line) for line in Path(data_path).read_bytes().splitlines()]
            kept = [{key: row[key] for key in _COLUMNS} for row in rows if row["split"] == "train"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"Cannot read pairs from {data_path} ({error!r}). Write it with `opsa check --json`."
            ) from error
        self.dataset = Dataset.from_list([{**row, "task_name": NAME} for row in kept])

    def set_task_spec(self, data_config: dict[str, Any]) -> None:
        """The prompts are rendered already, so no prompt file applies."""
        from nemo_rl.data.interfaces import TaskDataSpec

        self.task_spec = TaskDataSpec(task_name=NAME)

    def set_processor(self) -> None:
        """Only `process` carries the teacher's prompt along, whatever `data.default` names."""


class RememberingLoader:
    """Wraps a dataloader, because the loop shows the teacher nothing but the student's tokens."""

    def __init__(self, loader: Any, before_batch: Callable[[], None] = lambda: None) -> None:
        self._loader, self._before_batch = loader, before_batch
        self._pairs: list[TokenPair] = []

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        for batch in self._loader:
            self._before_batch()
            self._pairs = [
                TokenPair(info["id"], messages[0]["token_ids"].tolist(), info["teacher"])
                for messages, info in zip(batch["message_log"], batch["extra_env_info"], strict=True)
            ]
            yield batch

    def state_dict(self) -> dict[str, Any]:
        return self._loader.state_dict()

    def pairs(self) -> Sequence[TokenPair]:
        """Those of the batch last yielded."""
        return self._pairs
