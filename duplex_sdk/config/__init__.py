"""What a designer asks for: the schema, and reading it from YAML."""

from duplex_sdk.config.reader import NOT_STORED, load_config, load_document, parse_config, to_data, to_yaml
from duplex_sdk.config.schema import AdapConfig, Config, EnvConfig, Plays, Reference, Trait

__all__ = [
    "NOT_STORED",
    "AdapConfig",
    "Config",
    "EnvConfig",
    "Plays",
    "Reference",
    "Trait",
    "load_config",
    "load_document",
    "parse_config",
    "to_data",
    "to_yaml",
]
