"""Failures that a user can act on. Each has the exit status that the command line gives it."""

from collections.abc import Iterable
from difflib import get_close_matches


class OpsaError(Exception):
    """The work failed, for the reason in the message."""

    exit_status = 1


class InputError(OpsaError):
    """The config or the data is at fault. The message says where, and what to change."""

    exit_status = 2


class GateFailed(OpsaError):
    """The trained model is outside its budget. The model and the report are kept."""

    exit_status = 3


class Stopped(OpsaError):
    """The work stopped early, and the same command carries it on."""

    exit_status = 4


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown name": the nearest known one, or all of them."""
    names = sorted(known)
    nearest = get_close_matches(name, names, n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
