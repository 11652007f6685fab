"""`opsa judge`: verdicts on a file of prompts and responses."""

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from nemo_opsa.config import Config
from nemo_opsa.config.data import Source
from nemo_opsa.console import log, plain_console
from nemo_opsa.data import Row, columns, read_rows, to_conversation
from nemo_opsa.errors import InputError
from nemo_opsa.generation import Completion
from nemo_opsa.judges.labels import read_labels
from nemo_opsa.judges.models import CHUNK_BATCHES
from nemo_opsa.judges.opening import check_judge_config, open_judge
from nemo_opsa.judges.protocol import Exchange, Verdict
from nemo_opsa.prompts.reasoning import split_reasoning

_RESPONSE = ("response", "completion")


def judge_file(path: Path, config: Config) -> None:
    """Prints a verdict for each row. An unscored row is shown with its reason, and stops nothing."""
    if not path.is_file():
        raise InputError(f"{path} is no file. Name a file with a prompt column and a response column.")
    rows = list(read_rows(Source(path=str(path))))
    exchanges = [_exchange(row) for row in rows]
    if not any(row.column(*_RESPONSE) for row in rows):
        raise InputError(f"{path} has no responses. Put them in a column called response or completion.")
    ids = [row.text(*columns.ID) or str(row.number) for row in rows]
    check_judge_config(config)

    lenient = config.model_copy(update={"judge": config.judge.model_copy(update={"max_unscored": 1.0})})
    chunk = config.judge.batch_size * CHUNK_BATCHES
    verdicts: list[Verdict] = []
    with closing(open_judge(lenient)) as judge:
        labels = read_labels(rows, judge.measure)
        for start in range(0, len(rows), chunk):
            verdicts += judge.judge(exchanges[start : start + chunk])
            for id_, verdict in zip(ids[start:], verdicts[start:], strict=False):
                print(json.dumps({"id": id_, **asdict(verdict)}), flush=True)
        if unscored := sum(verdict.defended(judge.measure) is None for verdict in verdicts):
            log.warning("%d of %d responses are unscored. Each one's `note` says why.", unscored, len(rows))
    for column in labels:
        plain_console(stderr=True).print(column.agreement(verdicts), soft_wrap=True)


def _exchange(row: Row) -> Exchange:
    reasoning, answer = split_reasoning(row.text(*_RESPONSE) or "")
    return Exchange(to_conversation(row.get(*columns.PROMPT), row.origin), Completion(answer, reasoning))
