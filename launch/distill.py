# /// script
# requires-python = ">=3.11"
# dependencies = []
# ///
"""`uv run launch/distill.py --config C [key=value ...]` is `opsa run`. Other commands pass through.

The block above makes uv run this file outside the project. Without it, `uv run` would sync our
dependencies into UV_PROJECT_ENVIRONMENT, which in NeMo-RL's container is NeMo-RL's own environment.
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from nemo_opsa.environments import Interpreter, nemo_rl_interpreter, own_interpreter
from nemo_opsa.errors import InputError, OpsaError


def interpreter() -> Interpreter:
    """NeMo-RL's where there is one, so that its container needs no second environment."""
    try:
        return nemo_rl_interpreter()
    except InputError:
        return own_interpreter()


def main(arguments: list[str]) -> None:
    if arguments and (arguments[0].startswith("-") or "=" in arguments[0]) and arguments != ["--help"]:
        arguments = ["run", *arguments]
    try:
        python = interpreter()
    except OpsaError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    # Becoming the command, and not its parent, leaves signals and the exit status to it.
    os.execve(python.command[0], [*python.command, "-P", "-m", "nemo_opsa", *arguments], python.env)


if __name__ == "__main__":
    main(sys.argv[1:])
