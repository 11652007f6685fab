"""What judges and graders ask of the model that they run on."""

from nemo_opsa.config import Config
from nemo_opsa.config.generation import Backend
from nemo_opsa.errors import InputError, suggest
from nemo_opsa.generation.opening import BACKENDS, backend_name
from nemo_opsa.models.source import ModelSource

CHUNK_BATCHES = 8
"""Batches between two writes to the cache."""


def is_served(where: Backend, config: Config) -> bool:
    """A served model's name means something only to its server, so nothing of it is looked up here."""
    return backend_name(where, config) == "server"


def check_model(model: ModelSource, where: Backend, config: Config) -> None:
    """Fails now, and not hours later, on an unknown backend or on a model that is missing or gated."""
    backend = backend_name(where, config)
    if backend not in BACKENDS.names():
        raise InputError(f"Unknown generation backend '{backend}'. {suggest(backend, BACKENDS.names())}")
    if not is_served(where, config):
        _ = model.renderer


def fingerprint(model: ModelSource | None, where: Backend, config: Config) -> list[str]:
    """What a stored verdict depends on, beyond its own section of the config."""
    if model is None or is_served(where, config):
        return []
    return [backend_name(where, config), model.revision, config.dtype]
