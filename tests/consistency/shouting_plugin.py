"""Another package's whole contribution: a perturbation and an algorithm."""

from nemo_opsa.algorithms import Algorithm
from nemo_opsa.objectives import MixedKL
from nemo_opsa.records import Pair, user


class Shouting:
    needs = "a prompt"

    def suits(self, example):
        return True

    def group(self, example):
        return example.prompt[-1]["content"]

    def pairs(self, example, split, config):
        *history, last = example.prompt
        yield Pair(example.id, [*history, user(last["content"].upper())], example.prompt, example)


SHOUTING = Shouting()
FORWARD = Algorithm(pairings=("shouting",), on_policy=True, objective=lambda loss: MixedKL(alpha=1))
