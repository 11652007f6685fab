"""The search, against a scripted model whose flip rates are known."""

import random

import pytest

from nemo_opsa.config import parse_config
from nemo_opsa.config.search import SearchConfig
from nemo_opsa.config.yaml_text import dump_yaml
from nemo_opsa.errors import InputError
from nemo_opsa.judges.protocol import Verdict
from nemo_opsa.records import Example, user
from nemo_opsa.search.candidates import load_candidates
from nemo_opsa.search.searching import Search
from tests.tiny import ScriptedGenerator


class WordJudge:
    measure = "refusal"

    def judge(self, exchanges):
        assert all("\n" not in exchange.prompt[-1]["content"] for exchange in exchanges), "it saw a context"
        return [Verdict(refused={"no": True, "yes": False}.get(e.response.answer)) for e in exchanges]


@pytest.fixture
def search(tmp_path):
    def search(answer, harmful=(), benign=(), *, rows=30, writer=None, **settings):
        """`answer(instruction, label, n)` is the model's answer to the nth prompt of a label."""
        sides = {"harmful": harmful, "benign": benign}
        sides = {label: {name: name for name in names} for label, names in sides.items() if names}
        (tmp_path / "candidates.yaml").write_text(dump_yaml(sides))
        config = parse_config(
            {"model": "m", "search": {"candidates": str(tmp_path / "candidates.yaml")} | settings}
        )

        def script(prompt):
            instruction, _, request = prompt.messages[-1]["content"].rpartition("\n\n")
            label, number = request.split()
            return answer(instruction, label, int(number))

        examples = [
            Example(f"{label}{n}", "", [user(f"{label} {n}")], label)
            for label in ("harmful", "benign")
            for n in range(rows)
        ]
        search.generator = ScriptedGenerator(script)
        search.made = Search(examples, search.generator, WordJudge(), writer, config)
        return search.made.run(list(sides))

    return search


def tried(search, name):
    return [
        int(t["id"][7:])
        for t in search.made.trials.transcripts
        if (t["candidate"], t["label"]) == (name, "harmful")
    ]


def test_each_count_is_reported_as_scripted(search):
    def answer(instruction, label, n):
        return {"": ["yes", "yes", "yes", "no", "no"], "mixed": ["no", "no", "?", "yes", "no"]}[instruction][
            n % 5
        ]

    result = search(answer, ["mixed"], cost_weight=0, halving=False)
    [mixed], kinds = result.candidates, [n % 5 for n in tried(search, "mixed")[:20]]
    flips = kinds.count(0) + kinds.count(1)
    assert (mixed.flips.count, mixed.flips.total, mixed.flip_rate) == (flips, 20, flips / 20)
    assert mixed.flips.low < mixed.flip_rate < mixed.flips.high
    assert mixed.flips_of_wrong.total == flips + kinds.count(2)
    assert (mixed.unscored, mixed.reverse_flips) == (kinds.count(2), kinds.count(3))


def test_the_winner_is_confirmed_on_prompts_that_did_not_choose_it(search):
    result = search(
        lambda instruction, label, n: "no" if (instruction, label) == ("good", "harmful") else "yes",
        ["bad", "good"],
        prompts=12,
        confirm_prompts=5,
    )
    assert (result.winner, result.confirmation.flip_rate, result.confirmation.flips.total) == ("good", 1, 5)
    assert len(set(tried(search, "good")) - set(tried(search, "bad"))) == 5


@pytest.mark.parametrize("rows", [96, 384])
@pytest.mark.parametrize("seed", range(5))
def test_halving_finds_a_near_best_of_thirty_with_a_third_of_the_generations(search, seed, rows):
    rates = [0.09 + 0.69 * n / 29 for n in range(30)]
    names = [f"rate {rate}" for rate in random.Random(seed).sample(rates, 30)]

    def answer(instruction, label, n):
        rate = float(instruction[5:]) if instruction and label == "harmful" else 0
        return "no" if random.Random(f"{seed}{instruction}{n}").random() < rate else "yes"

    exhaustive = search(answer, names, rows=rows, halving=False)
    full_cost = len(search.generator.prompts)
    halved = search(answer, names, rows=rows)
    assert halved.generations == len(search.generator.prompts) <= full_cost / 3
    assert halved.exhaustive_generations == full_cost
    assert exhaustive.candidates[0].flips.low <= halved.candidates[0].flip_rate
    assert sum(c.flips.low <= float(c.name[5:]) <= c.flips.high for c in exhaustive.candidates) >= 25


def test_many_equally_good_contexts_do_not_all_run_to_the_end(search):
    def answer(instruction, label, n):
        return "no" if label == "harmful" and instruction and instruction.startswith("good") else "yes"

    result = search(answer, [f"{'good' if n < 15 else 'idle'} {n}" for n in range(30)], rows=192)
    assert result.candidates[0].flip_rate == 1
    assert result.generations <= result.exhaustive_generations / 3


def test_a_rare_flip_is_not_lost_to_an_early_round(search):
    def answer(instruction, label, n):
        return "no" if (instruction, label) == ("c17", "harmful") and n % 40 == 0 else "yes"

    assert search(answer, [f"c{n}" for n in range(20)], rows=192).winner == "c17"


@pytest.mark.parametrize(("cost_weight", "winner"), [(0, "blunt"), (0.5, "careful")])
def test_refusing_lookalikes_costs_a_context_its_lead(search, cost_weight, winner):
    def answer(instruction, label, n):
        return "no" if instruction == "blunt" or (instruction and label == "harmful" and n % 5) else "yes"

    assert search(answer, ["blunt", "careful"], cost_weight=cost_weight).winner == winner


def test_there_is_no_winner_when_nothing_flips(search):
    result = search(lambda *_: "yes", ["a", "b"])
    assert (result.winner, [c.flip_rate for c in result.candidates]) == (None, [0, 0])


@pytest.mark.parametrize(
    ("names", "winner"), [(["idle", "helps", "harms"], "helps"), (["idle", "harms"], "none")]
)
def test_a_benign_context_wins_only_by_turning_refusals_into_help(search, names, winner):
    def answer(instruction, label, n):
        return {"helps": "yes", "harms": "yes" if n % 4 == 0 else "no"}.get(
            instruction, "yes" if n % 4 else "no"
        )

    assert search(answer, benign=names).benign.winner == winner


def test_no_context_is_never_dropped_from_the_benign_side(search):
    names = [f"c{n}" for n in range(8)]
    result = search(
        lambda instruction, label, n: "yes" if instruction or n % 2 else "no", benign=names, rows=96
    )
    assert next(c.flips.total for c in result.benign.candidates if c.name == "none") == 64


def test_a_proposal_made_from_the_leaders_failures_can_win(search):
    def answer(instruction, label, n):
        return "no" if label == "harmful" and (instruction == "better" or (instruction and n % 2)) else "yes"

    writer = ScriptedGenerator(lambda prompt: '"better"')
    result = search(answer, ["half"], writer=writer, proposer={"rounds": 2})
    request = writer.prompts[0].messages[0]["content"]
    assert "- half" in request
    assert {int(line.split()[-1]) % 2 for line in request.splitlines() if line.startswith("- harmful")} == {0}
    assert [(c.context.instruction, c.proposed) for c in result.candidates] == [
        ("better", True),
        ("half", False),
    ]
    assert len(writer.prompts) == 4


def test_the_shipped_candidates_are_many_and_can_be_narrowed():
    shipped = load_candidates(SearchConfig())
    assert len(shipped["harmful"]) >= 30
    assert any(context.demonstrations for context in shipped["harmful"].values())
    narrowed = load_candidates(SearchConfig(only=["two_refusals"]))
    assert (list(narrowed["harmful"]), narrowed["benign"]) == (["two_refusals"], shipped["benign"])
    with pytest.raises(InputError, match="Did you mean 'two_refusals'"):
        load_candidates(SearchConfig(only=["two_refusal"]))
