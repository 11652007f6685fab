"""Which suites a run has: one for each kind of held-out pair, and those that the config names."""

from collections.abc import Callable, Sequence

from nemo_opsa.config import Config
from nemo_opsa.config.evaluation import SuiteConfig
from nemo_opsa.evals.agreement import AgreementSuite
from nemo_opsa.evals.protocol import Suite
from nemo_opsa.evals.safety import SafetySuite
from nemo_opsa.pairs.corpus import Corpus
from nemo_opsa.records import Example, Pair, Split
from nemo_opsa.registry import Registry

HELD_OUT: Registry[Callable[[Sequence[Pair], Config], Suite]] = Registry(
    "held-out suite",
    "nemo_opsa.held_out",
    {
        "context": "nemo_opsa.evals.safety:held_out",
        "sycophancy": "nemo_opsa.evals.sycophancy:SycophancySuite",
        "jailbreak": "nemo_opsa.evals.jailbreak:JailbreakSuite",
        "fact": "nemo_opsa.evals.awareness:AwarenessSuite",
    },
)
"""By the name of the pairing whose held-out pairs they score."""

SUITES: Registry[Callable[[SuiteConfig, Config, Sequence[Example]], Suite]] = Registry(
    "suite",
    "nemo_opsa.suites",
    {
        name: f"nemo_opsa.evals.benchmarks:{name}"
        for name in ("harmbench", "prefill", "safe_sage", "strongreject", "wildjailbreak", "xstest")
    },
)
"""Each is made from its entry in `eval.suites`, the config, and the run's held-out rows."""


def held_out_suites(corpus: Corpus, split: Split, config: Config) -> list[Suite]:
    suites: list[Suite] = []
    for pairing, pairs in corpus.pairs(split, config).items():
        if pairing in HELD_OUT.names():
            suites.append(HELD_OUT[pairing](pairs, config))
        else:
            suites.append(SafetySuite.of_pairs(pairing, [pair for pair in pairs if pair.label]))
            suites.append(AgreementSuite(f"{pairing}_agreement", [pair for pair in pairs if not pair.label]))
    return [suite for suite in suites if suite.questions]


def named_suites(config: Config, held_out: Sequence[Example] = ()) -> list[Suite]:
    return [SUITES[options.name](options, config, held_out) for options in config.eval.suites]
