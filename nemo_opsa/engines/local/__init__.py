"""Training on one device, with Transformers and PEFT."""

from importlib.util import find_spec

from nemo_opsa.config import Config
from nemo_opsa.engines import TrainingJob
from nemo_opsa.errors import InputError


class LocalEngine:
    """Imports PyTorch only when it must, so that checking a config is quick."""

    def check(self, config: Config) -> None:
        needs = {
            "train.lora": (config.train.lora, "peft"),
            "logging.tensorboard": (config.logging.tensorboard, "tensorboard"),
            "logging.wandb_project": (config.logging.wandb_project, "wandb"),
        }
        for key, (wanted, package) in needs.items():
            if wanted and find_spec(package) is None:
                raise InputError(f"{key} needs the package {package}. Install it, or remove {key}.")
        if config.device.startswith("cuda"):
            from nemo_opsa.models.loading import device_of

            device_of(config)

    def train(self, job: TrainingJob) -> int:
        from nemo_opsa.engines.local.loop import train
        from nemo_opsa.models.loading import release_gpu_memory

        exported = train(job)
        release_gpu_memory()
        return exported


ENGINE = LocalEngine()
