"""The typed config, one module for each section, and its loading from YAML."""

from nemo_opsa.config.loading import load_config, parse_config
from nemo_opsa.config.schema import Config

__all__ = ["Config", "load_config", "parse_config"]
