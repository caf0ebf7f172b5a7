"""Editing the text of characters.yaml in place. Writing it out again from its values would lose what was typed."""

import codecs
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from ruamel.yaml import YAML, tokens

UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}  # as Windows PowerShell writes
LINE_END = re.compile(r"\r\n|\n|\r")
PLAIN = re.compile(r"(?!(?:true|false|null|yes|no|on|off|y|n)\Z)[^\W\d](?:[\w -]*\w)?", re.IGNORECASE)
OPENINGS = (
    tokens.BlockMappingStartToken,
    tokens.BlockSequenceStartToken,
    tokens.FlowMappingStartToken,
    tokens.FlowSequenceStartToken,
)
CLOSINGS = (tokens.BlockEndToken, tokens.FlowMappingEndToken, tokens.FlowSequenceEndToken)


class _Characters(NamedTuple):
    """The tokens of the mapping under `characters:`."""

    keys: list[Any]  # where each entry starts
    names: list[Any]
    last: Any  # the last that has text, before `closing`
    closing: Any


def entry(name: str, recipe: Any) -> str:
    """A character as one line of YAML."""
    return f"{_inline(name)}: {_inline(recipe)}"


def with_entry(source: bytes, line: str) -> bytes:
    """The file with one more character, after the others and laid out like them."""
    text = source.decode(_encoding(source))
    found = _find_characters(text)
    end = len(text[: found.last.end_mark.index].rstrip())
    in_braces = isinstance(found.closing, tokens.FlowMappingEndToken)
    comma = "," if in_braces and not isinstance(found.last, tokens.FlowEntryToken) else ""
    if in_braces and not LINE_END.search(text, end, found.closing.start_mark.index):
        return f"{text[:end]}{comma} {line}{text[end:]}".encode(_encoding(source))
    indent = " " * found.keys[-1].start_mark.column
    # Comments beside the last character, or indented below it, are about that one.
    rest = re.compile(rf"[^\r\n]*(?:[\r\n]+{indent} +#[^\r\n]*)*").match(text, end)
    assert rest
    line_end = LINE_END.findall(text)[0]
    return f"{text[:end]}{comma}{rest[0]}{line_end}{indent}{line}{text[rest.end() :]}".encode(_encoding(source))


def with_names(source: bytes, names: Mapping[str, str]) -> bytes:
    """The file with these characters renamed, old to new, each in the quotes that it had."""
    text = source.decode(_encoding(source))
    for name in reversed(_find_characters(text).names):
        if names.get(name.value, name.value) != name.value:
            text = text[: name.start_mark.index] + _quoted(names[name.value], name.style) + text[name.end_mark.index :]
    return text.encode(_encoding(source))


def _encoding(source: bytes) -> str:
    """One that keeps a byte order mark as a letter of the text."""
    return UTF_16.get(source[:2], "utf-8")


def _find_characters(text: str) -> _Characters:
    """`characters` is the file's only key, so its value is the first mapping within the outermost."""
    keys = []
    names = []
    depth = 0
    naming = False
    last = None
    for token in YAML(typ="safe", pure=True).scan(text):
        if isinstance(token, OPENINGS):
            depth += 1
        elif isinstance(token, CLOSINGS):
            if depth == 2:
                break
            depth -= 1
        elif depth == 2 and isinstance(token, tokens.KeyToken):
            keys.append(token)
            naming = True
        elif naming and isinstance(token, tokens.ScalarToken | tokens.AliasToken):
            names.append(token)
            naming = False
        if not isinstance(token, tokens.BlockEndToken):
            last = token
    return _Characters(keys, [name for name in names if isinstance(name, tokens.ScalarToken)], last, token)


def _inline(value: Any) -> str:
    if isinstance(value, str):
        return _quoted(value, None)
    if isinstance(value, Mapping):
        return "{" + ", ".join(entry(key, inner) for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return np.format_float_positional(value, trim="-")


def _quoted(name: str, quote: str | None) -> str:
    if quote == "'":
        return "'" + name.replace("'", "''") + "'"
    if quote is None and PLAIN.fullmatch(name):
        return name
    return json.dumps(name, ensure_ascii=False)
