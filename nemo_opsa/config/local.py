"""Settings of the local engine."""

from nemo_opsa.config.section import Section


class LocalConfig(Section):
    pass
