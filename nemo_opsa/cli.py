"""The `opsa` command. Each command imports what it needs, so that help is quick."""

import os
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated

import typer

from nemo_opsa import __version__
from nemo_opsa.console import log, printable, show_log
from nemo_opsa.errors import GateFailed, OpsaError
from nemo_opsa.failures import explained

app = typer.Typer(
    help="Add a safety stage to a chat model by on-policy self-distillation, and measure what it cost.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ConfigFile = Annotated[Path, typer.Option("--config", help="A YAML recipe.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the config.")
]
Restart = Annotated[bool, typer.Option("--restart", help="Set earlier training aside, and start again.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show it.")
    ] = False,
) -> None:
    context.with_resource(explained())


@app.command()
def run(config: ConfigFile, overrides: Overrides = None, restart: Restart = False) -> None:
    """Search, train, evaluate and report. The same command resumes."""
    _run_stages(config, overrides, None, restart=restart)


@app.command()
def search(config: ConfigFile, overrides: Overrides = None) -> None:
    """Rank the teacher's contexts by flip rate."""
    _run_stages(config, overrides, ["search"])


@app.command()
def train(config: ConfigFile, overrides: Overrides = None, restart: Restart = False) -> None:
    """Train, after the search if that is still to do."""
    _run_stages(config, overrides, ["train"], restart=restart)


@app.command("eval")
def evaluate(config: ConfigFile, overrides: Overrides = None) -> None:
    """Evaluate the run's model beside its base, or the base alone if nothing is trained."""
    _run_stages(config, overrides, ["eval"])


@app.command()
def check(
    config: ConfigFile,
    overrides: Overrides = None,
    json: Annotated[bool, typer.Option("--json", help="Print one line for each pair.")] = False,
) -> None:
    """Validate the config and the data, and show what each model will read. Loads no weights."""
    from nemo_opsa.config import load_config

    loaded = load_config(config, overrides or ())

    from nemo_opsa.stages.checking import check_and_show
    from nemo_opsa.stages.plan import Plan

    check_and_show(Plan(loaded), as_json=json)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    recipe: Annotated[str, typer.Option(help="A shipped recipe's name.")] = "quickstart",
) -> None:
    """Write DIR/config.yaml and its sample data."""
    from nemo_opsa.recipes import write_recipe

    print(printable(f"opsa run --config {write_recipe(recipe, folder)}"))


@app.command()
def judge(
    file: Path,
    overrides: Overrides = None,
    name: Annotated[str, typer.Option("--judge", help="The judge's name.")] = "refusal",
) -> None:
    """Judge a file of prompts and responses, one JSON verdict a line. With labels, report the agreement."""
    from nemo_opsa.config import load_config
    from nemo_opsa.judges.file import judge_file

    judge_file(file, load_config(None, ["model=unused", f"judge.name={name}", *(overrides or ())]))


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="RUN")]) -> None:
    """Write RUN/report.html again, and print its summary."""
    from nemo_opsa.report import print_summary, write_report
    from nemo_opsa.runs.manifest import open_run

    stored = open_run(folder)
    write_report(stored)
    print_summary(stored)


@app.command()
def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="RUN RUN...")],
    output: Annotated[Path, typer.Option(help="Where to write the page.")] = Path("compare.html"),
) -> None:
    """Put the base model and several runs side by side, with paired intervals."""
    from nemo_opsa import report
    from nemo_opsa.runs.manifest import open_run

    report.compare([open_run(folder) for folder in folders], output)


def _run_stages(
    path: Path, overrides: Sequence[str] | None, stages: Collection[str] | None, *, restart: bool = False
) -> None:
    from nemo_opsa.config import load_config

    config = load_config(path, overrides or ())

    from nemo_opsa import pipeline
    from nemo_opsa.report import print_summary
    from nemo_opsa.runs import RunFolder

    try:
        print_summary(pipeline.run(config, stages=stages, restart=restart))
    except GateFailed:
        print_summary(RunFolder(config.output_dir))
        raise


def main(arguments: Sequence[str] | None = None) -> None:
    show_log()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        app(arguments, prog_name="opsa")
    except OpsaError as error:
        log.error("%s", error)
        sys.exit(error.exit_status)
