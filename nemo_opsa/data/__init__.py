"""Files and Hub data sets into rows, and rows into examples."""

from nemo_opsa.data.conversations import to_conversation
from nemo_opsa.data.examples import load_examples
from nemo_opsa.data.rows import Row
from nemo_opsa.data.sources import read_rows

__all__ = ["Row", "load_examples", "read_rows", "to_conversation"]
