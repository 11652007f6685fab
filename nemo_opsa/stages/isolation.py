"""Runs a stage's work in a process of its own, in the environment that its engine needs."""

from collections.abc import Callable
from pkgutil import resolve_name

from nemo_opsa.config import Config
from nemo_opsa.environments import nemo_rl_interpreter, own_interpreter
from nemo_opsa.processes import call_in
from nemo_opsa.stages.plan import Plan

Work = Callable[[Plan], None]


def run_isolated(work: Work, plan: Plan) -> None:
    if not plan.config.isolate_stages:
        work(plan)
        return
    python = nemo_rl_interpreter() if plan.config.engine == "nemo_rl" else own_interpreter()
    call_in(
        python, _do, f"{work.__module__}:{work.__name__}", plan.config.model_dump_json(exclude_unset=True)
    )


def _do(work: str, config: str) -> None:
    resolve_name(work)(Plan(Config.model_validate_json(config)))
