"""On-policy self-distillation for safety. Each name is imported on first use, so importing this is cheap."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nemo_opsa.config import Config, load_config
    from nemo_opsa.engines.nemo_rl.registration import add_teacher, register
    from nemo_opsa.errors import GateFailed, InputError, OpsaError, Stopped
    from nemo_opsa.objectives import mixed_kl
    from nemo_opsa.pipeline import run

__version__ = "0.1.0"
__all__ = [
    "Config",
    "GateFailed",
    "InputError",
    "OpsaError",
    "Stopped",
    "add_teacher",
    "load_config",
    "mixed_kl",
    "register",
    "run",
]

_MODULES = {
    "Config": "config",
    "GateFailed": "errors",
    "InputError": "errors",
    "OpsaError": "errors",
    "Stopped": "errors",
    "add_teacher": "engines.nemo_rl.registration",
    "load_config": "config",
    "mixed_kl": "objectives",
    "register": "engines.nemo_rl.registration",
    "run": "pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return resolve_name(f"{__name__}.{_MODULES[name]}:{name}")
