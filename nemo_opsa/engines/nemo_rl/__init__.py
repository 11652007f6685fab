"""Training on a NeMo-RL cluster. The only package that imports NeMo-RL or Ray, and only once it runs."""

import sys
from contextlib import redirect_stdout

from nemo_opsa.algorithms import ALGORITHMS
from nemo_opsa.config import Config
from nemo_opsa.engines import TrainingJob
from nemo_opsa.engines.nemo_rl.base import load_base
from nemo_opsa.engines.nemo_rl.translation import Workload, master_config, translate
from nemo_opsa.engines.nemo_rl.traps import refuse_remote_code, top_k_of
from nemo_opsa.models.source import ModelSource


class NemoRLEngine:
    """NeMo-RL prints its progress, which belongs on standard error."""

    def check(self, config: Config) -> None:
        top_k_of(config)
        with redirect_stdout(sys.stderr):
            workload = Workload(on_policy=ALGORITHMS[config.algorithm].on_policy)
            master_config(translate(config, load_base(config), workload))
        refuse_remote_code(ModelSource.of(config))

    def train(self, job: TrainingJob) -> int:
        from nemo_opsa.engines.nemo_rl.training import train

        with redirect_stdout(sys.stderr):
            return train(job)


ENGINE = NemoRLEngine()
