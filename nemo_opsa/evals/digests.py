"""Digests that are equal exactly where two runs' scores on a suite can be compared."""

from collections.abc import Sequence
from dataclasses import asdict

from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.config.section import Section
from nemo_opsa.evals.protocol import Measurement, Suite
from nemo_opsa.hashing import digest

_NO_EFFECT_ON_SCORES = {*Backend.model_fields, "max_unscored"}


def suite_digest(suite: Suite, config: Config) -> str:
    grader = _settings(config.grader) if config.grader.model else None
    return digest(questions_digest(suite), _answering(config), grader)


def questions_digest(suite: Suite) -> str:
    """Changes with anything in the suite's rows, and not with where their file lies."""
    questions = [asdict(question) for question in suite.questions]
    for question in questions:
        if question["example"]:
            del question["example"]["origin"]
    return digest(questions)


def section_digest(section: Section, measurements: Sequence[Measurement], config: Config) -> str:
    """For an evaluation that asks its own prompts, as its section of the config says."""
    items = {measurement.name: sorted(measurement.scores) for measurement in measurements}
    return digest(_settings(section), items, _answering(config))


def _answering(config: Config) -> list[object]:
    seed = config.seed if config.generation.temperature else None
    return [_settings(config.generation), seed, config.thinking, _settings(config.judge)]


def _settings(section: Section) -> dict[str, object]:
    return section.model_dump(mode="json", exclude=_NO_EFFECT_ON_SCORES)
