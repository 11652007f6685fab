"""Keeps a model from being evaluated on its own training prompts, when evaluation is changed afterwards."""

from nemo_opsa.errors import InputError
from nemo_opsa.evals.stage import reserved_prompts
from nemo_opsa.pairs.splitting import key_of
from nemo_opsa.runs.files import read_json, write_json
from nemo_opsa.stages.plan import Plan


def record_seen_prompts(plan: Plan) -> None:
    entries = [*plan.corpus.entries("train"), *plan.corpus.entries("validation")]
    write_json(plan.run.seen_prompts, sorted({key for entry in entries for key in entry.keys}))


def refuse_seen_prompts(plan: Plan) -> None:
    if not plan.run.seen_prompts.exists():
        return
    seen = set(read_json(plan.run.seen_prompts))
    leaked = [entry.example.origin for entry in plan.corpus.entries("eval") if seen & entry.keys]
    leaked += [repr(text[:60]) for text in reserved_prompts(plan.config) if key_of(text) in seen]
    if leaked:
        raise InputError(
            f"The model in {plan.run.path} was trained or chosen on {len(leaked)} of the evaluation prompts. "
            f"The first is {leaked[0]}. Remove them, or use `opsa run` to train again without them."
        )
