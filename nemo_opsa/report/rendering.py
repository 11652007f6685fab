"""Fills a template. Whatever is not a chart is escaped."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nemo_opsa.console import printable
from nemo_opsa.errors import InputError
from nemo_opsa.report import figures
from nemo_opsa.runs.files import write_text


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("nemo_opsa.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_without_controls,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["figures"] = figures
    page = environment.get_template(template).render(values)
    try:
        write_text(path, page)
    except (FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a file that you may write."
        ) from error


def _without_controls(value: Any) -> Any:
    """A browser, like a terminal, lets some characters reorder the text around them."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
