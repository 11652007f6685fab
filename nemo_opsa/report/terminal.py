"""Text and tables on standard output. Nothing in them is read as markup."""

from rich.table import Table as RichTable
from rich.text import Text

from nemo_opsa.console import plain_console, printable
from nemo_opsa.report.figures import Tone
from nemo_opsa.report.tables import Cell, Table

_STYLES: dict[Tone, str] = {"good": "green", "bad": "red", "unsure": "yellow", "plain": ""}
_WIDTH_OF_A_FILE = 200


class Terminal:
    def __init__(self) -> None:
        self._console = plain_console()
        if not self._console.is_terminal:
            self._console.width = _WIDTH_OF_A_FILE

    def heading(self, text: str, tone: Tone = "plain") -> None:
        self._console.print(Text(printable(text), f"bold {_STYLES[tone]}"), soft_wrap=True)

    def line(self, text: str = "") -> None:
        self._console.print(printable(text), soft_wrap=True)

    def table(self, table: Table, *, headings: bool) -> None:
        drawn = RichTable(box=None, pad_edge=False)
        for column in table.columns:
            drawn.add_column(Text(printable(column)), overflow="fold")
        for heading, rows in table.groups.items():
            if headings:
                drawn.add_row(Text(printable(heading), "bold"))
            for row in rows:
                drawn.add_row(Text("  " if headings else "") + _text(row[0]), *map(_text, row[1:]))
        self.line()
        for segments in self._console.render_lines(drawn, pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self._console.print(line)
        self.line()


def _text(cell: Cell) -> Text:
    detail = f" ({printable(cell.detail)})" if cell.detail else ""
    return Text.assemble((printable(cell.text), _STYLES[cell.tone]), (detail, "dim"))
