"""Reads a document as the annotations of nested dataclasses direct, and merges it over its parent.

A field is a dataclass, a Mapping, a `tuple[X, ...]`, a Literal, bool, int, float or str, any of them
`| None`. `Annotated` adds a Range, OneOf or Lowercase. A dataclass may reject a combination by raising
ValueError.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from wavesim.arch.document import Node
from wavesim.base.errors import InputError, did_you_mean

# From the most trusted to the least. A number that a user gives without a grade is "assumed".
GRADES = ("measured", "documented", "fitted", "inferred", "assumed")
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Range(NamedTuple):
    low: float
    high: float


class OneOf(NamedTuple):
    words: Collection[str]


class Lowercase:
    """Any word, in any letter case."""


class Provenance(NamedTuple):
    grade: str
    source: str


class Setting(NamedTuple):
    value: Any  # None takes back what was inherited
    provenance: Provenance
    place: str


class Section(NamedTuple):
    entries: dict[Any, Section | Setting]
    place: str
    replace: bool = False  # drop the inherited section instead of adding to it


class _Type(NamedTuple):
    origin: Any
    arguments: tuple[Any, ...]
    limit: Range | OneOf | Lowercase | None


@functools.cache
def _field_types(schema: type) -> dict[str, Any]:
    hints = typing.get_type_hints(schema, include_extras=True)
    return {f.name: hints[f.name] for f in dataclasses.fields(schema) if not f.metadata.get("derived")}


def _unwrap(hint: Any, limit: Range | OneOf | Lowercase | None = None) -> _Type:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is Annotated:
        return _unwrap(arguments[0], arguments[1])
    if origin in (typing.Union, types.UnionType):
        return _unwrap(arguments[0], limit)
    if origin is Literal:
        return _Type(str, (), OneOf(arguments))
    return _Type(origin, arguments, limit)


def _join(path: str, key: object) -> str:
    return f"{path}.{key}" if path else str(key)


def lower_keys(entries: Mapping[str, Node]) -> dict[str, Node]:
    lowered: dict[str, Node] = {}
    for key, node in entries.items():
        if lowered.setdefault(key.lower(), node) is not node:
            raise node.error(f"'{key}' is already set at {lowered[key.lower()].place}")
    return lowered


def read(node: Node, hint: Any, path: str, provenance: Provenance) -> Section | Setting:
    """`grade` and `source` hold for all that stands beside and below them in the same file."""
    kind = _unwrap(hint)
    entries = lower_keys(node.value) if isinstance(node.value, dict) else None
    if entries is not None and "grade" in entries:
        grade = _value(entries.pop("grade"), _Type(str, (), OneOf(GRADES)), _join(path, "grade"))
        provenance = provenance._replace(grade=grade)
    if entries is not None and "source" in entries:
        source = _value(entries.pop("source"), _unwrap(str), _join(path, "source"))
        provenance = provenance._replace(source=source)
    if node.value is None:
        return Setting(None, provenance, node.place)
    if kind.origin is not Mapping and not dataclasses.is_dataclass(kind.origin):
        if entries is not None and list(entries) != ["value"]:
            raise node.error(f"{path} takes a value, or the keys 'value', 'grade' and 'source'")
        return Setting(_value(entries["value"] if entries else node, kind, path), provenance, node.place)
    if node.value == "":
        return Section({}, node.place)
    if entries is None:
        raise node.error(f"{path or 'a config'} must hold keys with their values")
    replace = entries.pop("replace", None) if path else None
    section = Section({}, node.place, _value(replace, _unwrap(bool), f"{path}.replace") if replace else False)
    for word, child in entries.items():
        key, child_hint = _key(Node(word, child.place), kind, path)
        section.entries[key] = read(child, child_hint, _join(path, key), provenance)
    return section


def _key(node: Node, kind: _Type, path: str) -> tuple[Any, Any]:
    if kind.origin is Mapping:
        return _value(node, _unwrap(kind.arguments[0]), f"a key of {path}"), kind.arguments[1]
    known, word = _field_types(kind.origin), str(node.value)
    if word not in known:
        hint = did_you_mean(word, [*known, "grade", "source"]) or f"; the keys are {', '.join(known)}"
        raise node.error(f"unknown key '{_join(path, word)}'{hint}")
    return word, known[word]


def _value(node: Node, kind: _Type, path: str) -> Any:
    if kind.origin is tuple:
        items = node.value if isinstance(node.value, list) else [node]
        item_kind = _unwrap(kind.arguments[0])
        return tuple(_value(item, item_kind, path) for item in items)
    text = node.value
    if not isinstance(text, str):
        raise node.error(f"{path} must be a single value")
    if not text:
        raise node.error(f"{path} has no value")
    if kind.origin is bool:
        if text.lower() not in _TRUTH:
            raise node.error(f"{path} must be true or false, not '{text}'")
        return _TRUTH[text.lower()]
    if kind.origin is not str:
        return _number(node, kind, path)
    if not isinstance(kind.limit, OneOf):
        return text.lower() if isinstance(kind.limit, Lowercase) else text
    if text.lower() not in kind.limit.words:
        hint = did_you_mean(text, kind.limit.words) or f"; choose from {', '.join(kind.limit.words)}"
        raise node.error(f"{path} cannot be '{text}'{hint}")
    return text.lower()


def _number(node: Node, kind: _Type, path: str) -> float:
    text = str(node.value)
    try:
        number = float(int(text, 0) if text.lower().startswith(("0x", "0b", "0o")) else text)
    except (ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number) or (kind.origin is int and not number.is_integer()):
        raise node.error(f"{path} must be a {'whole ' if kind.origin is int else ''}number, not '{text}'")
    low, high = kind.limit if isinstance(kind.limit, Range) else (0, 1 << 48)
    if not low <= number <= high:
        raise node.error(f"{path} must be from {low} to {high}, not {text}")
    return kind.origin(number)


def merge(parent: Section, child: Section) -> Section:
    entries = {} if child.replace else dict(parent.entries)
    for key, entry in child.entries.items():
        if isinstance(entry, Section):
            inherited = entries.get(key)
            entries[key] = merge(inherited if isinstance(inherited, Section) else Section({}, ""), entry)
        elif entry.value is None:
            entries.pop(key, None)
        else:
            entries[key] = entry
    return Section(entries, child.place)


def provenances(section: Section, path: str = "") -> dict[str, Provenance]:
    found: dict[str, Provenance] = {}
    for key, entry in section.entries.items():
        if isinstance(entry, Section):
            found |= provenances(entry, _join(path, key))
        else:
            found[_join(path, key)] = entry.provenance
    return found


def build(entry: Section | Setting, hint: Any, path: str = "", **derived: Any) -> Any:
    if isinstance(entry, Setting):
        return entry.value
    kind = _unwrap(hint)
    if kind.origin is Mapping:
        items = entry.entries.items()
        return types.MappingProxyType({k: build(v, kind.arguments[1], _join(path, k)) for k, v in items})
    known = _field_types(kind.origin)
    values = {key: build(child, known[key], _join(path, key)) for key, child in entry.entries.items()}
    values |= derived
    for field in dataclasses.fields(kind.origin):
        if field.name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(
                f"{entry.place}: {_join(path, field.name)} is missing; "
                "set it, or take it from another config with 'inherits'"
            )
    try:
        return kind.origin(**values)
    except ValueError as error:
        raise InputError(f"{entry.place}: {f'{path}: ' if path else ''}{error}") from None
