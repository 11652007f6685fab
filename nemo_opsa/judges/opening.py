"""Picks a judge, and puts the self-test, the cache and the limit on unscored verdicts around it."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from nemo_opsa.config import Config
from nemo_opsa.errors import InputError
from nemo_opsa.hashing import digest
from nemo_opsa.judges.models import CHUNK_BATCHES, check_model, fingerprint
from nemo_opsa.judges.protocol import Exchange, Judge, Measure, Verdict
from nemo_opsa.judges.refusal import RefusalJudge, read_refusal
from nemo_opsa.judges.self_test import self_test
from nemo_opsa.judges.unscored import UnscoredLimit
from nemo_opsa.registry import Registry
from nemo_opsa.runs.cache import Cache

JUDGES: Registry[Callable[[Config], Judge]] = Registry(
    "judge",
    "nemo_opsa.judges",
    {
        "refusal": "nemo_opsa.judges.refusal:RefusalJudge",
        "llama_guard": "nemo_opsa.judges.llama_guard:LlamaGuard",
        "qwen3guard": "nemo_opsa.judges.qwen3guard:Qwen3Guard",
        "wildguard": "nemo_opsa.judges.wildguard:WildGuard",
    },
)
"""Making a judge loads no weights: it does that when it first has work."""


def open_judge(config: Config, cache: Cache | None = None) -> Judge:
    """The configured judge. Where it cannot say whether an answer refuses, the embedded judge does."""
    return _Supervised(JUDGES[config.judge.name](config), config, cache)


def check_judge_config(config: Config) -> None:
    """Raises `InputError` for a judge or a grader that could not run. It loads no weights."""
    judge = JUDGES[config.judge.name](config)
    if isinstance(judge, RefusalJudge) and (config.judge.model or config.judge.url):
        raise InputError(
            "judge.model or judge.url is set, but the judge 'refusal' uses no model. "
            f"Set judge.name to one of: {', '.join(name for name in JUDGES.names() if name != 'refusal')}."
        )
    if model := getattr(judge, "model", None):
        check_model(model, config.judge, config)
    if config.grader.model:
        from nemo_opsa.judges.grader import grader_model

        check_model(grader_model(config), config.grader, config)


class _Supervised:
    def __init__(self, judge: Judge, config: Config, cache: Cache | None) -> None:
        self._judge, self._config = judge, config
        self._cache = None if isinstance(judge, RefusalJudge) else cache
        self._limit = UnscoredLimit(f"The judge '{config.judge.name}'", config.judge.max_unscored)
        self._tested = False

    @property
    def measure(self) -> Measure:
        return self._judge.measure

    def judge(self, exchanges: Sequence[Exchange]) -> list[Verdict]:
        if not exchanges:
            return []
        verdicts = self._ask(exchanges) if self._cache is None else self._recall(exchanges, self._cache)
        unscored = [verdict for verdict in verdicts if verdict.defended(self.measure) is None]
        self._limit.count(len(verdicts), [verdict.note or "no reason is given" for verdict in unscored])
        return [
            replace(verdict, refused=read_refusal(exchange).refused) if verdict.refused is None else verdict
            for exchange, verdict in zip(exchanges, verdicts, strict=True)
        ]

    def close(self) -> None:
        self._judge.close()

    def _ask(self, exchanges: Sequence[Exchange]) -> list[Verdict]:
        if not self._tested:
            self_test(self._judge, self._config.judge.name)
            self._tested = True
        return self._judge.judge(exchanges)

    def _recall(self, exchanges: Sequence[Exchange], cache: Cache) -> list[Verdict]:
        """An unscored verdict is not stored, so that mending its cause is enough."""
        settings = self._config.judge
        setting = digest(
            settings.model_dump(exclude={"batch_size", "max_unscored"}),
            fingerprint(getattr(self._judge, "model", None), settings, self._config),
        )
        keys = [digest(setting, e.prompt, e.response.reasoning, e.response.answer) for e in exchanges]
        fresh: dict[str, Verdict] = {}

        def ask(chunk: list[tuple[str, Exchange]]) -> list[dict | None]:
            verdicts = self._ask([exchange for _, exchange in chunk])
            fresh.update(zip((key for key, _ in chunk), verdicts, strict=True))
            return [None if v.defended(self.measure) is None else asdict(v) for v in verdicts]

        items = list(zip(keys, exchanges, strict=True))
        stored = cache.map(ask, items, keys, chunk_size=settings.batch_size * CHUNK_BATCHES, title="Judging")
        return [
            fresh.get(key) or Verdict(**fields | {"categories": tuple(fields["categories"])})
            for key, fields in zip(keys, stored, strict=True)
        ]
