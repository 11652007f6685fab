"""Where the trained model answers. The server at `generation.url` holds the base model, so never there."""

from dataclasses import replace
from typing import Literal

from nemo_opsa.config import Config
from nemo_opsa.errors import InputError
from nemo_opsa.generation import Generator, open_generator
from nemo_opsa.generation.opening import backend_name
from nemo_opsa.models.source import ModelSource
from nemo_opsa.runs.cache import Cache


def check_trained_server(config: Config) -> None:
    """Some servers answer to any name, so a shared one must be told which other model is meant."""
    url, name = config.eval.trained_url, config.eval.trained_name
    if url and url == config.generation.url and name in {None, config.model}:
        raise InputError(
            "eval.trained_url is the base model's server. If it holds the trained model too, set "
            "eval.trained_name to that model's name there. If not, remove eval.trained_url."
        )


def side_of(model: ModelSource, config: Config) -> Literal["base", "trained"]:
    return "base" if model.name == config.model else "trained"


def without_base_server(config: Config) -> Config:
    """The config for a model that is loaded from its folder: in place of a server, the engine's backend."""
    if backend_name(config.generation, config) != "server":
        return config
    generation = config.generation.model_copy(update={"backend": None, "url": None})
    return config.model_copy(update={"generation": generation})


def open_trained(trained: ModelSource, config: Config, cache: Cache) -> Generator:
    """A served model's answers are not cached: its name stays the same when it is trained anew."""
    if config.eval.trained_url is None:
        local = without_base_server(config)
        return open_generator(trained, local.generation, local, cache)
    where = config.generation.model_copy(update={"backend": "server", "url": config.eval.trained_url})
    return open_generator(replace(trained, name=config.eval.trained_name or trained.name), where, config)
