"""Runs a job through NeMo-RL's own `setup()` and loops, and exports the result."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from nemo_opsa.console import log
from nemo_opsa.engines import TrainingJob
from nemo_opsa.engines.metrics import metrics_log
from nemo_opsa.engines.nemo_rl.base import load_base
from nemo_opsa.engines.nemo_rl.checkpoints import Checkpoints
from nemo_opsa.engines.nemo_rl.data import datum
from nemo_opsa.engines.nemo_rl.export import export
from nemo_opsa.engines.nemo_rl.generation import SHARED_GPUS
from nemo_opsa.engines.nemo_rl.registration import register
from nemo_opsa.engines.nemo_rl.sampling import default_window
from nemo_opsa.engines.nemo_rl.session import Parts, Session, best_step, vocabulary_size
from nemo_opsa.engines.nemo_rl.translation import Workload, master_config, translate
from nemo_opsa.engines.nemo_rl.traps import refuse_remote_code
from nemo_opsa.engines.nemo_rl.workers import connect
from nemo_opsa.engines.stopping import stop_requests
from nemo_opsa.errors import InputError


def train(job: TrainingJob) -> int:
    refuse_remote_code(job.model)
    settings = translate(job.config, load_base(job.config), _workload(job))
    checkpoints, last = Checkpoints(job.run.checkpoints), len(job.steps)
    done = checkpoints.newest_sound()
    if done > last:
        raise InputError(
            f"{job.run.path} has trained for {done} steps, and the config asks for only {last}. "
            "Raise train.max_steps, or set another output_dir."
        )
    checkpoints.discard_after(done)
    if job.validator:
        job.validator.rewind(done)
    if done < last:
        if done:
            log.info("Resuming after step %d.", done)
        with (
            _workers(job, settings) as parts,
            stop_requests(job.config.train.time_limit_minutes) as stop,
            metrics_log(job.config.logging, job.run, done) as record,
        ):
            Session(job, parts, done, stop, record).run()
    exported = best_step(job) or last
    export(checkpoints.path(exported), settings["policy"], job.model, job.run.model)
    return exported


def _workload(job: TrainingJob) -> Workload:
    pairs = [pair for step in job.steps for pair in step]
    response = max(job.config.train.max_new_tokens, *(len(pair.response or ()) for pair in pairs))
    student = max(len(pair.student) for pair in pairs) + response
    teacher = max(len(pair.teacher) for pair in pairs) + response
    generation = default_window(job.model) if job.validator else student
    return Workload(
        job.algorithm.on_policy, len(job.steps), student, teacher, generation, vocabulary_size(job)
    )


@contextmanager
def _workers(job: TrainingJob, settings: dict[str, Any]) -> Iterator[Parts]:
    from nemo_rl.algorithms.distillation import setup
    from nemo_rl.algorithms.utils import get_tokenizer
    from nemo_rl.data.datasets import AllTaskProcessedDataset
    from nemo_rl.models.generation import configure_generation_config

    master = master_config(settings)
    tokenizer = get_tokenizer(master.policy["tokenizer"])
    master.policy["generation"]["stop_token_ids"] = sorted(job.model.renderer.stop_ids)
    configure_generation_config(master.policy["generation"], tokenizer)
    pairs = [pair for step in job.steps for pair in step]
    dataset = AllTaskProcessedDataset(pairs, tokenizer, None, lambda pair, *rest: datum(pair, rest[-1]))

    connect()
    register()
    with SHARED_GPUS.held_by_training(), ExitStack() as stack:
        parts = Parts(tokenizer, *setup(master, tokenizer, dataset, None))
        for group in (parts.student, parts.teacher, parts.generation):
            stack.callback(group.worker_group.cluster.shutdown)
        for group in (parts.student, parts.teacher, parts.generation):
            stack.callback(group.shutdown)
        yield parts
