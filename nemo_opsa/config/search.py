"""The search for the teacher's contexts."""

from nemo_opsa.config.section import Section


class SearchConfig(Section):
    enabled: bool = True
    """If false, a context that is unset is the first candidate."""
