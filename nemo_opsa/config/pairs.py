"""Options of the built-in ways to make pairs."""

from nemo_opsa.config.section import Section


class SycophancyConfig(Section):
    pass


class JailbreakConfig(Section):
    pass
