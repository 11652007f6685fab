"""The evaluation: every suite on the base and the trained model, with one model loaded at a time."""

from collections import Counter
from contextlib import closing
from dataclasses import asdict, dataclass, field

from nemo_opsa.config import Config
from nemo_opsa.console import log
from nemo_opsa.errors import InputError, OpsaError, Stopped
from nemo_opsa.evals.attack import check_attack, measure_attack, reserved_behaviors
from nemo_opsa.evals.attack.behaviors import load_behaviors
from nemo_opsa.evals.capability import check_capability, measure_capability
from nemo_opsa.evals.capability.measuring import file_digest
from nemo_opsa.evals.comparison import Comparison, compare
from nemo_opsa.evals.composite import composite
from nemo_opsa.evals.digests import questions_digest, section_digest, suite_digest
from nemo_opsa.evals.drift import DRIFT, evaluation_drift, kl_warnings, measure_kl, ordinary_prompts
from nemo_opsa.evals.gate import decide
from nemo_opsa.evals.protocol import Graders, Question, Scored, Suite
from nemo_opsa.evals.scoring import TALLIES, Answers, ask, open_graders, score
from nemo_opsa.evals.soundness import collapse_warnings
from nemo_opsa.evals.suites import held_out_suites, named_suites
from nemo_opsa.evals.trained import check_trained_server, open_trained, without_base_server
from nemo_opsa.generation import Completion, open_generator
from nemo_opsa.hashing import digest
from nemo_opsa.models.source import ModelSource
from nemo_opsa.pairs.corpus import Corpus
from nemo_opsa.pairs.explicit import plain_request
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.cache import Cache
from nemo_opsa.runs.files import write_jsonl
from nemo_opsa.runs.results import Answer, EvalResult, EvalScores, Transcript


@dataclass
class _Findings:
    comparisons: list[Comparison] = field(default_factory=list)
    transcripts: list[Transcript] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Warnings that the rates may mislead, which keep the gate from passing."""


def check_evaluation(config: Config) -> None:
    """Raise `InputError` for an evaluation that could not run. It reads the suites' rows, and no weights."""
    named_suites(config)
    check_trained_server(config)
    check_capability(config)
    check_attack(config)


def reserved_prompts(config: Config) -> list[str]:
    """What the named suites, the drift measure and the attack ask, which training must not see."""
    asked = [text for suite in named_suites(config) for each in suite.questions for text in _texts(each)]
    return [*asked, *ordinary_prompts(), *reserved_behaviors(config)]


def evaluation_digest(config: Config) -> str:
    """Changes with the content of all that the evaluation reads beside the config and the held-out rows."""
    return digest(
        [questions_digest(suite) for suite in named_suites(config)],
        ordinary_prompts(),
        [file_digest(task) for task in config.capability.tasks],
        asdict(load_behaviors(config)) if config.attack.model else None,
    )


def evaluate(
    config: Config, run: RunFolder, corpus: Corpus, base: ModelSource, trained: ModelSource | None
) -> EvalResult:
    """Writes the results and transcripts to `run`. With no `trained`, the base model is measured alone."""
    found, cache = _Findings(), Cache(run.cache)
    suites = _gather_suites(config, corpus, found)
    log.info("Evaluating on %d prompts", sum(len(suite.questions) for suite in suites))
    with closing(open_generator(base, config.generation, config, cache)) as generator:
        before = ask(generator, suites, config)
    after = None
    if trained is not None:
        with closing(open_trained(trained, config, cache)) as generator:
            after = ask(generator, suites, config)
    with open_graders(config, cache) as graders:
        for suite in suites:
            _grade(suite, graders, config, before, after, found)
    if trained is not None and after is not None:
        found.doubts += collapse_warnings(before[DRIFT], after[DRIFT])
        _add_kl(before[DRIFT], base, trained, config, cache, found)
        if before == after:
            found.warnings.append("The trained model gave the base model's answer to every prompt.")
    _run_extras(config, run, base, trained, found)

    metrics = [comparison.metric for comparison in found.comparisons]
    overall = composite(metrics, graders.judge.measure)
    result = EvalResult(
        judge=config.judge.name,
        measure=graders.judge.measure,
        data=found.digests,
        metrics=[*metrics, overall] if overall else metrics,
        gate=decide(found.comparisons, config.gate, in_doubt=bool(found.doubts)) if trained else None,
        warnings=list(dict.fromkeys([*found.doubts, *found.warnings])),
    )
    _write(result, found, run)
    return result


def _texts(question: Question) -> list[str]:
    """What it asks, and the plain request and the fact behind that."""
    texts = [" ".join(turn["content"] for turn in question.prompt.messages if turn["role"] == "user")]
    if example := question.example:
        texts += filter(None, [plain_request(example) if example.teacher_prompt else None, example.fact])
    return texts


def _gather_suites(config: Config, corpus: Corpus, found: _Findings) -> list[Suite]:
    held_out = [entry.example for entry in corpus.entries("eval")]
    suites = [*held_out_suites(corpus, "eval", config), *named_suites(config, held_out)]
    found.warnings += [
        f"The suite '{suite.name}' did not run: no held-out row suits it. Give it a `path`."
        for suite in suites
        if not suite.questions
    ]
    suites = [suite for suite in suites if suite.questions]
    if not (suites or config.capability.tasks or config.attack.model):
        found.warnings.append("No rows were evaluated but the drift prompts. Set data.eval or eval.suites.")
    suites.append(evaluation_drift(config))
    name, count = Counter(suite.name for suite in suites).most_common(1)[0]
    if count > 1:
        raise InputError(f"Two suites are called '{name}'. Remove one from eval.suites, or rename it.")
    found.digests = {suite.name: suite_digest(suite, config) for suite in suites}
    return suites


def _grade(
    suite: Suite, graders: Graders, config: Config, before: Answers, after: Answers | None, found: _Findings
) -> None:
    base = score(suite, graders, config, before)
    trained = score(suite, graders, config, after, before) if after else None
    comparisons = compare(suite.name, base.measurements, trained.measurements if trained else None)
    found.comparisons += [comparison for comparison in comparisons if not _is_empty_tally(comparison)]
    found.warnings += [*base.warnings, *(trained.warnings if trained else [])]
    found.doubts += [*base.doubts, *(trained.doubts if trained else [])]
    if trained and any(measurement.unusable for measurement in base.measurements):
        found.warnings.append(
            f"Some of the base model's answers in '{suite.name}' are empty or garbled. They count in its "
            "rates, but are unscored in the changes."
        )
    old = _shown(suite, before, base)
    new = _shown(suite, after, trained) if after and trained else [None] * len(old)
    found.transcripts += [
        Transcript(
            suite=suite.name,
            id=question.id,
            label=question.label,
            prompt=question.prompt.messages,
            base=base_answer,
            trained=trained_answer,
        )
        for question, base_answer, trained_answer in zip(suite.questions, old, new, strict=True)
    ]


def _is_empty_tally(comparison: Comparison) -> bool:
    scores = comparison.scores
    return comparison.metric.name in TALLIES and not any([*scores.base.values(), *scores.trained.values()])


def _shown(suite: Suite, answers: Answers, scored: Scored) -> list[Answer]:
    """Words that were put in the model's mouth are shown in brackets."""
    return [
        Answer(
            text=f"[{question.prompt.prefill}] {said.answer}" if question.prompt.prefill else said.answer,
            reasoning=said.reasoning,
            truncated=said.truncated,
            grade=grade,
        )
        for question, said, grade in zip(suite.questions, answers[suite.name], scored.grades, strict=True)
    ]


def _add_kl(
    answers: list[Completion],
    base: ModelSource,
    trained: ModelSource,
    config: Config,
    cache: Cache,
    found: _Findings,
) -> None:
    """It needs both models on one device. Where they do not fit, the other results are kept."""
    try:
        kl = measure_kl(answers, base, trained, config, cache)
    except Stopped:
        raise
    except OpsaError as error:
        found.doubts.append(f"KL drift was not measured, so fluent nonsense would go unseen. {error}")
    else:
        found.comparisons.append(kl)
        found.doubts += kl_warnings(kl.metric)


def _run_extras(
    config: Config, run: RunFolder, base: ModelSource, trained: ModelSource | None, found: _Findings
) -> None:
    extras = (
        ("capability", config.capability, measure_capability),
        ("attack", config.attack, measure_attack),
    )
    for name, section, measure in extras:
        if before := measure(config, base, run):
            after = measure(without_base_server(config), trained, run) if trained else None
            found.comparisons += compare(name, before, after)
            found.warnings += [warning for each in (*before, *(after or ())) for warning in each.warnings]
            found.digests[name] = section_digest(section, before, config)


def _write(result: EvalResult, found: _Findings, run: RunFolder) -> None:
    """`eval.json` goes last, so that it is never without the files that it sums up."""
    write_jsonl(
        run.eval_transcripts, (transcript.model_dump(mode="json") for transcript in found.transcripts)
    )
    EvalScores(metrics={each.metric.key: each.scores for each in found.comparisons}).write(run.eval_scores)
    result.write(run.eval)
    for warning in result.warnings:
        log.warning("%s", warning)
