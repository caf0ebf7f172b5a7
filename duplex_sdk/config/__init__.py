"""What a designer asks for: the schema, and reading it from YAML."""

from duplex_sdk.config.algorithm import AlgorithmConfig
from duplex_sdk.config.reader import load_config, load_document, parse_config
from duplex_sdk.config.schema import Config, EnvConfig, Plays, Reference, Trait
from duplex_sdk.config.writer import NOT_STORED, to_data, to_yaml

__all__ = [
    "NOT_STORED",
    "AlgorithmConfig",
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
