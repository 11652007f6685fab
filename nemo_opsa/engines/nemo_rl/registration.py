"""For a NeMo-RL script of your own: our entries in its registries, and our teacher in its loop."""

from typing import Any

from nemo_opsa.algorithms import ALGORITHMS
from nemo_opsa.config.loading import validate
from nemo_opsa.config.training import LossConfig
from nemo_opsa.engines.nemo_rl.data import NAME, PairsDataset, RememberingLoader, process
from nemo_opsa.engines.nemo_rl.installation import checkout
from nemo_opsa.engines.nemo_rl.loss import DistillationLoss
from nemo_opsa.engines.nemo_rl.teacher import Teacher
from nemo_opsa.engines.nemo_rl.traps import refuse_traps
from nemo_opsa.engines.nemo_rl.workers import send_by_value, uses_megatron
from nemo_opsa.errors import InputError

_ENVIRONMENT = "nemo_opsa.engines.nemo_rl.environment.OneTurnEnvironment"


def register() -> None:
    """Adds a data set, a processor and an environment named `opsa`. A second call changes nothing."""
    checkout()
    from nemo_rl.data.datasets.response_datasets import DATASET_REGISTRY
    from nemo_rl.data.processors import PROCESSOR_REGISTRY, register_processor
    from nemo_rl.distributed.ray_actor_environment_registry import ACTOR_ENVIRONMENT_REGISTRY
    from nemo_rl.distributed.virtual_cluster import PY_EXECUTABLES
    from nemo_rl.environments.utils import ENV_REGISTRY, register_env

    if NAME not in PROCESSOR_REGISTRY:
        register_processor(NAME, process)
    if NAME not in ENV_REGISTRY:
        register_env(NAME, _ENVIRONMENT)
    DATASET_REGISTRY[NAME] = PairsDataset
    ACTOR_ENVIRONMENT_REGISTRY[_ENVIRONMENT] = PY_EXECUTABLES.SYSTEM
    send_by_value()


def add_teacher(
    dataloader: Any, teacher_policy: Any, master_config: Any, algorithm: str = "opsa", **loss: Any
) -> tuple[Any, Any, Any]:
    """The dataloader, teacher and loss to give `distillation_train()`, in place of `setup()`'s.

    `algorithm` names an on-policy algorithm. `loss` may set `alpha`, `tail` and `estimator`, as in a recipe.
    """
    chosen, settings = ALGORITHMS[algorithm], master_config.model_dump()
    if not chosen.on_policy:
        raise InputError(f"'{algorithm}' does not train on the student's rollouts. Run it with `opsa run`.")
    for key in {"top_k", "train_on_reasoning"} & loss.keys():
        raise InputError(
            f"add_teacher() takes no {key}. It reads distillation.topk_logits_k, and masks nothing."
        )
    refuse_traps(settings)
    options, policy = validate(LossConfig, loss, "add_teacher()"), settings["policy"]
    objective = chosen.objective(options)
    send_by_value()
    send_by_value(type(objective).__module__)
    loss_fn = DistillationLoss(
        objective, policy["generation"]["temperature"], options.tail == "bucket", uses_megatron(policy)
    )
    loader = RememberingLoader(dataloader)
    return (
        loader,
        Teacher(teacher_policy, loss_fn, loader.pairs, policy["generation"]["_pad_token_id"]),
        loss_fn,
    )
