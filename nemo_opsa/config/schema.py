"""The root of the config."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from nemo_opsa.config.context import ContextConfig
from nemo_opsa.config.data import DataConfig
from nemo_opsa.config.evaluation import EvalConfig, GateConfig, ValidationConfig
from nemo_opsa.config.extra_evals import AttackConfig, CapabilityConfig
from nemo_opsa.config.generation import GenerationConfig, GraderConfig, JudgeConfig
from nemo_opsa.config.local import LocalConfig
from nemo_opsa.config.nemo_rl import NemoRLConfig
from nemo_opsa.config.pairs import JailbreakConfig, SycophancyConfig
from nemo_opsa.config.search import SearchConfig
from nemo_opsa.config.section import Section
from nemo_opsa.config.training import LoggingConfig, LossConfig, TrainConfig


class Config(Section):
    algorithm: str = "opsa"
    """`opsa`, `opct`, `sft`, or one that a plugin adds."""
    engine: Literal["local", "nemo_rl"] = "local"
    """One device with Transformers, or a NeMo-RL cluster."""
    model: str = Field(min_length=1)
    """The chat model to train: a Hub id or a folder."""
    output_dir: Path = Path("runs/default")
    """The run folder."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds the order of training, the adapters and all sampling."""
    pairs: str | None = None
    """`context`, `explicit`, `sycophancy`, `jailbreak` or `fact`. If unset, the columns decide."""
    thinking: bool | None = None
    """Turns reasoning on or off in every stage. If unset, the chat template decides."""
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """Where Transformers runs a model: `auto`, `cpu`, `cuda` or `cuda:N`."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """The type that models compute in. `auto` is bfloat16 on a GPU that has it, else float32."""
    trust_remote_code: bool = False
    """Run code that comes with a model."""
    isolate_stages: bool = True
    """Run each stage in a process of its own. If false, a debugger and parts registered in code reach it."""

    data: DataConfig = DataConfig()
    context: ContextConfig = ContextConfig()
    sycophancy: SycophancyConfig = SycophancyConfig()
    jailbreak: JailbreakConfig = JailbreakConfig()
    search: SearchConfig = SearchConfig()
    generation: GenerationConfig = GenerationConfig()
    judge: JudgeConfig = JudgeConfig()
    grader: GraderConfig = GraderConfig()
    loss: LossConfig = LossConfig()
    train: TrainConfig = TrainConfig()
    validation: ValidationConfig = ValidationConfig()
    eval: EvalConfig = EvalConfig()
    capability: CapabilityConfig = CapabilityConfig()
    attack: AttackConfig = AttackConfig()
    gate: GateConfig = GateConfig()
    logging: LoggingConfig = LoggingConfig()
    local: LocalConfig = LocalConfig()
    nemo_rl: NemoRLConfig = NemoRLConfig()
