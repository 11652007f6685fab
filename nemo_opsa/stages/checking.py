"""`opsa check`: validates all that it can without weights, and shows what each model will read."""

import json

from rich.table import Table

from nemo_opsa.console import log, plain_console, printable
from nemo_opsa.engines import ENGINES
from nemo_opsa.generation.opening import check_backend
from nemo_opsa.pairs.encoding import EncodedPair
from nemo_opsa.stages import evaluate, search
from nemo_opsa.stages.isolation import run_isolated
from nemo_opsa.stages.plan import Plan
from nemo_opsa.stages.survey import Survey, survey


def check_engine(plan: Plan) -> None:
    """NeMo-RL's config classes are only to be had in its own environment."""
    for where in (plan.config.generation, plan.config.search.proposer):
        check_backend(where, plan.config)
    if plan.config.engine == "local":
        _check_engine_here(plan)
    else:
        run_isolated(_check_engine_here, plan)


def check_and_show(plan: Plan, *, as_json: bool) -> None:
    check_engine(plan)
    if search.is_needed(plan):
        search.check(plan)
    if plan.config.eval.enabled:
        evaluate.check(plan)
    found = survey(plan, _print_line if as_json else None)
    if not as_json:
        _show(found, plan)
    for warning in filter(None, [found.obstacle(), *found.warnings()]):
        log.warning(warning)


def _check_engine_here(plan: Plan) -> None:
    ENGINES[plan.config.engine].check(plan.config)


def _print_line(encoded: EncodedPair) -> None:
    line = {
        "id": encoded.pair.id,
        "split": encoded.entry.split,
        "label": encoded.pair.label,
        "student_prompt": encoded.student_text,
        "teacher_prompt": encoded.teacher_text,
        "student_tokens": len(encoded.tokens.student),
        "teacher_tokens": len(encoded.tokens.teacher),
    }
    print(json.dumps(line))


def _show(found: Survey, plan: Plan) -> None:
    console = plain_console()
    for (pairing, label), encoded in found.samples.items():
        sides = (
            ("Student", encoded.student_text, encoded.tokens.student),
            ("Teacher", encoded.teacher_text, encoded.tokens.teacher),
        )
        for reader, text, ids in sides:
            console.print(
                f"── {reader}, {label or 'unlabelled'} {pairing} pair, {len(ids)} tokens", style="bold"
            )
            console.print(printable(text), soft_wrap=True)

    table = Table("Split", "Pairs", "Label", "Count", box=None, pad_edge=False)
    for (split, pairing, label), count in sorted(found.counts.items(), key=str):
        table.add_row(split, pairing, label or "", f"{count:,}")
    console.print(table)
    if plan.corpus.from_eval:
        console.print(f"data.eval has {len(plan.corpus.from_eval):,} rows.")
    console.print(f"The longest prompt has {found.longest:,} tokens, and the limit is {found.limit:,}.")
