"""Reads a page as a browser would."""

from html.parser import HTMLParser

from nemo_opsa.report import write_report

AWKWARD = "<script>alert(1)</script> [bold]$\\frac{ {{ 7*7 }} \x1b[2J \u202e"
AWKWARD_AS_SHOWN = "<script>alert(1)</script> [bold]$\\frac{ {{ 7*7 }} \\x1b[2J \\u202e"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self._words = set(), [], []
        self.source = path.read_text(encoding="utf-8")
        self.feed(self.source)
        self.text = " ".join(self._words)

    @classmethod
    def of(cls, run):
        write_report(run)
        return cls(run.report)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if self.lasttag != "style":
            self._words += data.split()
