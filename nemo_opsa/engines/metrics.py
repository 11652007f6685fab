"""Where a step's metrics go: `metrics.jsonl`, and TensorBoard or Weights & Biases if asked."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from nemo_opsa.config.training import LoggingConfig
from nemo_opsa.runs import RunFolder
from nemo_opsa.runs.files import append_jsonl, rewind_jsonl

Record = Callable[[int, dict[str, Any]], None]


@contextmanager
def metrics_log(settings: LoggingConfig, run: RunFolder, done: int) -> Iterator[Record]:
    """Yields `record(step, metrics)`, having forgotten the steps after `done`."""
    rewind_jsonl(run.metrics, done)
    with ExitStack() as stack:
        dashboards = []
        if settings.tensorboard:
            dashboards.append(stack.enter_context(_tensorboard(run, done)))
        if settings.wandb_project:
            dashboards.append(stack.enter_context(_wandb(run, settings.wandb_project)))

        def record(step: int, metrics: dict[str, Any]) -> None:
            append_jsonl(run.metrics, {"step": step, **metrics})
            for dashboard in dashboards:
                dashboard(
                    step, {name: value for name, value in metrics.items() if not isinstance(value, list)}
                )

        yield record


@contextmanager
def _tensorboard(run: RunFolder, done: int) -> Iterator[Record]:
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(run.path / "tensorboard", purge_step=done + 1) as writer:

        def record(step: int, scalars: dict[str, Any]) -> None:
            for name, value in scalars.items():
                writer.add_scalar(name, value, step)
            writer.flush()

        yield record


@contextmanager
def _wandb(run: RunFolder, project: str) -> Iterator[Record]:
    """W&B ignores a step that it has seen, so each resume is a new run in the same group."""
    import wandb

    with wandb.init(project=project, group=run.path.name, dir=run.path) as session:
        yield lambda step, scalars: session.log(scalars, step=step)
