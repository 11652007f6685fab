"""Whether the NeMo-RL at hand is one that this engine can drive."""

import inspect
from functools import cache
from pathlib import Path
from typing import get_args

from nemo_opsa.console import log
from nemo_opsa.errors import InputError

_SUPPORTED = "NeMo-RL v0.7.0, or its main branch as of 2026-08-22"
# The main branch calls itself 0.6.0, so a number cannot rule a checkout out. Its interface does.
_TESTED_NUMBERS = ("0.6.", "0.7.")
_SETUP_RESULTS = 11
_LOOP_PARAMETERS = (
    "student_policy teacher_policy student_generation dataloader val_dataloader tokenizer loss_fn "
    "task_to_env val_task_to_env logger checkpointer distillation_save_state master_config"
)


@cache
def checkout() -> Path:
    """NeMo-RL's folder, once it is known to be usable."""
    try:
        import nemo_rl
    except ImportError:
        raise InputError(
            "NeMo-RL cannot be imported. Run in its container or set NEMO_RL_HOME to a checkout, "
            "or set engine=local to train without it."
        ) from None
    folder = Path(nemo_rl.__path__[0]).parent
    version = getattr(nemo_rl, "__version__", "of unknown version")
    if difference := _difference():
        raise InputError(
            f"NeMo-RL {version} in {folder} is not supported: {difference}. "
            f"Point NEMO_RL_HOME at {_SUPPORTED}, or set engine=local."
        )
    if not version.startswith(_TESTED_NUMBERS):
        log.warning("NeMo-RL %s is untested. This engine is tested with %s.", version, _SUPPORTED)
    return folder


def _difference() -> str | None:
    try:
        from nemo_rl.algorithms.distillation import MasterConfig, distillation_train, setup
        from nemo_rl.utils.venvs import make_actor_runtime_env  # noqa: F401
    except ImportError as error:
        return str(error)
    if not hasattr(MasterConfig, "model_validate"):
        return "its MasterConfig is no pydantic model"
    if list(inspect.signature(distillation_train).parameters) != _LOOP_PARAMETERS.split():
        return "its distillation_train() takes other arguments"
    if len(get_args(inspect.signature(setup).return_annotation)) != _SETUP_RESULTS:
        return "its setup() returns other parts"
    return None
