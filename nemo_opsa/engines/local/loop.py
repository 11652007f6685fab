"""The training loop."""

import time

from nemo_opsa.console import log, progress
from nemo_opsa.engines import TrainingJob
from nemo_opsa.engines.local.checkpoints import Checkpoints
from nemo_opsa.engines.local.trainer import Trainer
from nemo_opsa.engines.metrics import metrics_log
from nemo_opsa.engines.stopping import stop_requests
from nemo_opsa.errors import InputError, Stopped


def train(job: TrainingJob) -> int:
    """A step depends only on the saved state and its own number, so resuming changes nothing."""
    checkpoints = Checkpoints(job.run.checkpoints)
    done = checkpoints.newest_sound()
    if done > len(job.steps):
        raise InputError(
            f"{job.run.path} has trained for {done} steps, and the config asks for only {len(job.steps)}. "
            "Raise train.max_steps, or set another output_dir."
        )
    trainer = Trainer(job)
    if done:
        log.info("Resuming after step %d.", done)
        checkpoints.restore(done, trainer.optimiser)
    if job.validator:
        job.validator.rewind(done)

    _run_steps(job, trainer, checkpoints, done)

    exported = _best_step(job) or len(job.steps)
    if exported != len(job.steps):
        checkpoints.restore(exported, trainer.optimiser)
    trainer.student.export(job.run.model)
    return exported


def _run_steps(job: TrainingJob, trainer: Trainer, checkpoints: Checkpoints, done: int) -> None:
    settings, last = job.config.train, len(job.steps)
    with (
        stop_requests(settings.time_limit_minutes) as stop,
        metrics_log(job.config.logging, job.run, done) as record,
        progress("Training", last, done) as advance,
    ):
        for step in range(done + 1, last + 1):
            started = time.perf_counter()
            try:
                with stop.interruptible():
                    rollouts = trainer.roll_out(step)
                    tally = trainer.backward(rollouts)
            except Stopped:
                checkpoints.save(step - 1, trainer.optimiser, _best_step(job))
                raise stop.error(step - 1) from None
            metrics = trainer.update(step, tally)
            metrics |= trainer.describe(rollouts, time.perf_counter() - started)
            record(step, metrics)
            advance(note=f"loss {metrics['loss']:.4f}")

            if job.validator and job.validates_at(step):
                with trainer.student.generator() as student:
                    job.validator(step, student)
            best, stopping = _best_step(job), stop.reason and step < last
            if stopping or step % settings.save_every == 0 or step in (best, last):
                checkpoints.save(step, trainer.optimiser, best)
            if stopping:
                raise stop.error(step)
    if stop.signal:
        raise stop.error(last)


def _best_step(job: TrainingJob) -> int | None:
    return job.validator.best_step() if job.validator else None
