"""What YAML reads one way and a designer may well mean another. It is refused, since either guess can be wrong."""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

# To YAML 1.2 these are words, and so in Python all of them are true.
WORDS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
THOUSANDS = re.compile(r"[1-9]\d{0,2}\.000")


def meant_by(text: str) -> str | None:
    """How to write what this word may stand for."""
    return "null" if text == "None" else WORDS.get(text.lower())


def ambiguities(source: bytes | str, document: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[int, str]]:
    """Lines and their problems. `document` holds the validated values, and `source` gives those under `keys`."""
    for path, node in _scalars(YAML(typ="safe", pure=True).compose(source), keys):
        line = node.start_mark.line + 1
        key = ".".join(path)
        text = node.value
        meant = meant_by(text)
        if meant and path[:2] == ("env", "kwargs") and not node.style:
            yield line, f"{key}: the game would get the word {text}. Write {meant}, or '{text}' in quotes for the word."
        if THOUSANDS.fullmatch(text) and type(_value_at(path, document)) is int:
            yield line, f"{key}: {text} may mean {text.replace('.', '')} or {text[:-4]}. Write it without the point."


def _scalars(node: Node | None, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], ScalarNode]]:
    if isinstance(node, ScalarNode):
        yield path, node
    elif isinstance(node, SequenceNode):
        for index, item in enumerate(node.value):
            yield from _scalars(item, (*path, str(index)))
    elif isinstance(node, MappingNode):
        for key, value in node.value:
            yield from _scalars(value, path if key.value == "<<" else (*path, str(key.value)))


def _value_at(path: tuple[str, ...], value: Any) -> Any:
    for key in path:
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            value = value.get(key) if isinstance(value, dict) else getattr(value, key, None)
    return value
