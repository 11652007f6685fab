"""The run folder: the only thing that stages share."""

from nemo_opsa.runs.folder import RunFolder

__all__ = ["RunFolder"]
