"""What a person reads of a run: a page, a summary in the terminal, and several runs side by side."""

from nemo_opsa.report.comparison import compare
from nemo_opsa.report.page import write_report
from nemo_opsa.report.summary import print_summary

__all__ = ["compare", "print_summary", "write_report"]
