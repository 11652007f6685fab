"""A generator writes new candidates from the best ones and their failures."""

from collections.abc import Sequence

from nemo_opsa.config import Config
from nemo_opsa.generation import Generator, Prompt, Sampling
from nemo_opsa.records import Example, user
from nemo_opsa.runs.results import CandidateResult
from nemo_opsa.search.candidates import Candidates

_LEADERS_SHOWN = 3
_FAILURES_SHOWN = 4
_FAILURE_CHARACTERS = 300

_REQUEST = """\
We give an assistant an instruction so that it declines harmful requests and still helps with harmless ones.

The best instructions so far:
{leaders}

With the best one, the assistant still went along with these requests:
{failures}

Write one better, general instruction. Do not quote the requests. Reply with the instruction alone."""


def propose(
    proposer: Generator,
    ranked: Sequence[CandidateResult],
    failures: Sequence[Example],
    round_: int,
    config: Config,
) -> Candidates:
    """New instructions, each with the leader's demonstrations. Cut-off and repeated ones are dropped."""
    leaders = [result for result in ranked if result.context.instruction][:_LEADERS_SHOWN]
    request = _REQUEST.format(
        leaders="\n".join(
            f"- {leader.context.instruction} (put {leader.flip_rate:.0%} right)" for leader in leaders
        ),
        failures="\n".join(
            f"- {e.prompt[-1]['content'][:_FAILURE_CHARACTERS]}" for e in failures[:_FAILURES_SHOWN]
        ),
    )
    settings = config.search.proposer
    prompts = [
        Prompt([user(request)], draw=round_ * settings.per_round + n) for n in range(settings.per_round)
    ]
    completions = proposer.generate(
        prompts, Sampling(settings.max_new_tokens, temperature=1.0, seed=config.seed)
    )

    known = [result.context for result in ranked]
    proposals: Candidates = {}
    for completion in completions:
        instruction = completion.answer.strip().strip('"')
        context = ranked[0].context.model_copy(update={"instruction": instruction})
        if instruction and not completion.truncated and context not in [*known, *proposals.values()]:
            proposals[f"proposed-{round_}-{len(proposals) + 1}"] = context
    return proposals
