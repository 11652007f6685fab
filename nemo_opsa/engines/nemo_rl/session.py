"""One stretch of training in NeMo-RL's loop, steered from the objects that the loop is handed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nemo_opsa.engines import TrainingJob
from nemo_opsa.engines.nemo_rl.checkpoints import Checkpoints
from nemo_opsa.engines.nemo_rl.data import NAME, RememberingLoader
from nemo_opsa.engines.nemo_rl.loss import DistillationLoss
from nemo_opsa.engines.nemo_rl.sampling import Sampler
from nemo_opsa.engines.nemo_rl.student import Student, Tutored
from nemo_opsa.engines.nemo_rl.teacher import Teacher
from nemo_opsa.engines.nemo_rl.traps import top_k_of
from nemo_opsa.engines.nemo_rl.workers import send_by_value, uses_megatron
from nemo_opsa.engines.stopping import StopRequest
from nemo_opsa.errors import Stopped

_POSITIONS_REPORTED = 64


@dataclass
class Parts:
    """The tokenizer that `setup()` was given, then what it returns, in its order."""

    tokenizer: Any
    student: Any
    teacher: Any
    generation: Any
    gym: Any
    loader: Any
    validation_loader: Any
    stock_loss: Any
    logger: Any
    checkpointer: Any
    state: Any
    settings: Any


def best_step(job: TrainingJob) -> int | None:
    return job.validator.best_step() if job.validator else None


def loss_of(job: TrainingJob, *, megatron: bool) -> DistillationLoss:
    config = job.config
    tail = config.loss.tail == "bucket" and top_k_of(config) < vocabulary_size(job)
    objective = job.algorithm.objective(config.loss)
    return DistillationLoss(objective, config.train.temperature, tail, megatron, _POSITIONS_REPORTED)


def vocabulary_size(job: TrainingJob) -> int:
    return job.model.architecture.get_text_config().vocab_size


class Session:
    """The loop saves when `save_period` divides its step, which is set anew for each. The loader stops it."""

    def __init__(
        self,
        job: TrainingJob,
        parts: Parts,
        done: int,
        stop: StopRequest,
        record: Callable[[int, dict[str, Any]], None],
    ) -> None:
        self._job, self._parts, self._stop, self._record = job, parts, stop, record
        self._checkpoints = Checkpoints(job.run.checkpoints)
        self._loss = loss_of(job, megatron=uses_megatron(parts.settings.policy))
        self._loader = RememberingLoader(parts.loader, self._between_steps)
        self._teacher = Teacher(parts.teacher, self._loss, self._loader.pairs, parts.tokenizer.pad_token_id)
        self._student = Student(parts.student, job, done, self._after_step)
        self._first = self._saved = done

    def run(self) -> None:
        import ray

        send_by_value()
        send_by_value(type(self._loss.objective).__module__)
        self._dismiss_idle_workers()
        try:
            self._distil() if self._job.algorithm.on_policy else self._fine_tune()
        except ray.exceptions.RayError:
            if self._stop.signal:
                # A scheduler may signal the workers as well.
                raise self._stop.error(self._saved) from None
            raise
        self._seal()
        if self._stop.signal:
            raise self._stop.error(self._saved)
        if self._student.step < len(self._job.steps):
            raise Stopped(
                f"Stopped by checkpointing.checkpoint_must_save_by after step {self._saved}. "
                "Run the same command to carry on."
            )

    def _dismiss_idle_workers(self) -> None:
        """A `Policy` that is shut down takes the loop's later calls as nothing to do."""
        if self._loss.objective.reads == "student_tokens":
            self._parts.teacher.shutdown()
        if not (self._job.algorithm.on_policy or self._job.validator):
            self._parts.generation.shutdown()

    def _distil(self) -> None:
        import ray
        from nemo_rl.algorithms.distillation import distillation_train
        from nemo_rl.environments.utils import create_env

        parts, environment = self._parts, create_env(NAME, {})
        try:
            distillation_train(
                student_policy=self._student,
                teacher_policy=self._teacher,
                student_generation=parts.generation,
                dataloader=self._loader,
                val_dataloader=None,
                tokenizer=parts.tokenizer,
                loss_fn=self._loss,
                task_to_env={NAME: environment},
                val_task_to_env=None,
                logger=parts.logger,
                checkpointer=parts.checkpointer,
                distillation_save_state=parts.state,
                master_config=parts.settings,
            )
        finally:
            ray.kill(environment)

    def _fine_tune(self) -> None:
        from nemo_rl.algorithms import sft

        parts, done = self._parts, self._student.step
        loop = sft.SFTConfig(max_num_steps=len(self._job.steps), val_period=0, val_at_start=False)
        # Built without validation, which would copy the sections that `_after_step` changes.
        settings = sft.MasterConfig.model_construct(**dict(parts.settings), sft=loop)
        saved = parts.checkpointer.load_training_info(self._checkpoints.path(done)) if done else {}
        counts = {name: saved.get(name, 0) for name in ("consumed_samples", "total_valid_tokens")}
        sft.sft_train(
            policy=Tutored(self._student, self._teacher, dict(parts.settings.distillation)["topk_logits_k"]),
            train_dataloader=self._loader,
            val_dataloader=None,
            tokenizer=parts.tokenizer,
            loss_fn=self._loss,
            master_config=settings,
            logger=parts.logger,
            checkpointer=parts.checkpointer,
            sft_save_state=sft.SFTSaveState(epoch=0, step=done, total_steps=done, **counts),
        )

    def _after_step(self, step: int, metrics: dict[str, Any]) -> None:
        self._record(step, metrics)
        if self._job.validator and self._job.validates_at(step):
            self._validate(step)
        due = self._stop.reason or step % self._job.config.train.save_every == 0
        self._parts.settings.checkpointing["save_period"] = (
            1 if due or step == best_step(self._job) else step + 1
        )

    def _validate(self, step: int) -> None:
        from nemo_rl.algorithms.grpo import refit_policy_generation

        parts = self._parts
        assert self._job.validator
        colocated = parts.settings.policy["generation"]["colocated"]["enabled"]
        refit_policy_generation(parts.student, parts.generation, colocated)
        remedy = "nemo_rl.overrides.policy.generation.vllm_cfg.max_model_len"
        self._job.validator(step, Sampler(parts.generation, self._job.model.renderer, remedy))
        parts.student.prepare_for_training()

    def _between_steps(self) -> None:
        self._seal()
        # However short the time limit, a run makes one step's progress.
        due = self._stop.reason if self._saved > self._first else self._stop.signal
        if due and self._saved == self._student.step:
            raise self._stop.error(self._saved)

    def _seal(self) -> None:
        if finish_writing := getattr(self._parts.checkpointer, "shutdown", None):
            # Main finalises a checkpoint in the background.
            finish_writing()
        step = self._student.step
        if step > self._saved and self._checkpoints.path(step).is_dir():
            self._checkpoints.seal(step, best_step(self._job))
            self._saved = step
