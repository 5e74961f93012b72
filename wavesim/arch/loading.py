"""Finds a config by name or path, and follows what it inherits."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path

from wavesim.arch import fields
from wavesim.arch.catalog import STOCK_FOLDER, add_user_target, stock_names, stock_targets
from wavesim.arch.document import Node, parse
from wavesim.arch.fields import Provenance, Section, Setting
from wavesim.arch.schema import RETIRED_FEATURES, Arch
from wavesim.arch.unknown_names import drop_unknown_names
from wavesim.base.errors import InputError, did_you_mean
from wavesim.base.files import read_text

FORMAT_VERSION = 1
MAX_ANCESTORS = 32


def load_arch(arch: str | os.PathLike[str] | Arch) -> Arch:
    """A GPU by its name ("mi300x"), its target ("gfx942") or the path of a YAML file."""
    loaded = arch if isinstance(arch, Arch) else _load(arch)
    if loaded.target not in stock_targets() and loaded.instruction_set:
        add_user_target(loaded.target, loaded.instruction_set)
    return loaded


def _load(arch: str | os.PathLike[str]) -> Arch:
    if not isinstance(arch, str | os.PathLike):
        raise InputError(f"arch must be a GPU's name, a target or a path, not {arch!r}")
    if isinstance(arch, str) and (name := _stock_name(arch)) in stock_names():
        return _stock_arch(name)
    if isinstance(arch, str) and not _is_path(arch, Path()):
        raise InputError(_unknown(arch))
    layers = _layers(Path(os.path.expanduser(arch)), ())
    if stock := _stock_relative(_merged(layers)):
        drop_unknown_names(layers[1:], stock)
    return _build(_merged(layers))


def _stock_relative(settings: Section) -> Arch | None:
    """The stock GPU whose instructions a config has, if it says enough to tell."""
    for key in ("target", "instruction_set"):
        if isinstance(entry := settings.entries.get(key), Setting) and entry.value in stock_targets():
            return _stock_arch(stock_targets()[entry.value])
    return None


def _stock_name(text: str) -> str:
    """ "RX 7900 XTX" and "gfx942:xnack-" as the names of their files."""
    name = re.sub(r"amd|instinct|radeon|[\s_-]|:(xnack|sramecc)[+-]", "", text.lower())
    return stock_targets().get(name, name)


def _is_path(text: str, folder: Path) -> bool:
    return bool(re.search(r"[/\\]|\.(ya?ml|json)$", text, re.IGNORECASE)) or os.path.isfile(folder / text)


def _unknown(name: str) -> str:
    # Targets a digit apart can be different machines, so none is offered as the nearest.
    hint = "" if name.lower().startswith("gfx") else did_you_mean(name, stock_names())
    known = f"GPUs: {', '.join(stock_names())}. Targets: {', '.join(stock_targets())}. Or give a YAML file."
    return f"unknown GPU or target '{name}'{hint or '.'} {known}"


@functools.cache
def _stock_arch(name: str) -> Arch:
    return _build(_stock_settings(STOCK_FOLDER / f"{name}.yaml"))


@functools.cache
def _stock_settings(path: Path) -> Section:
    return _merged(_layers(path, ()))


def _merged(layers: list[Section]) -> Section:
    return functools.reduce(fields.merge, layers)


def _build(settings: Section) -> Arch:
    return fields.build(settings, Arch, provenance=fields.provenances(settings))


def _layers(path: Path, heirs: tuple[str, ...]) -> list[Section]:
    """The stock settings that a file starts from, and then those of each file down to it."""
    root = parse(read_text(path), str(path))
    if not isinstance(root.value, dict):
        raise root.error("a config must hold keys with their values, such as 'inherits: mi300x'")
    entries = fields.lower_keys(root.value)
    version = entries.pop("version", None)
    if version and version.value not in (f"{FORMAT_VERSION}", f"{FORMAT_VERSION}.0"):
        raise version.error(f"this wavesim reads only configs of version {FORMAT_VERSION}")
    parent = entries.pop("inherits", None)
    for key, node in entries.items():
        if hint := did_you_mean(key, ("inherits", "version")):
            raise node.error(f"unknown key '{key}'{hint}")
    if "features" in entries:
        entries["features"] = _without_retired(entries["features"])
    unstated = Provenance("assumed", str(path))
    own = fields.read(Node(entries, root.place), Arch, "", unstated)
    assert isinstance(own, Section)
    own.entries.setdefault("name", Setting(path.stem, unstated, root.place))
    heirs = (*heirs, os.path.realpath(path))
    return [*(_inherited(parent, path.parent, heirs) if parent else [Section({}, "")]), own]


def _without_retired(features: Node) -> Node:
    if not isinstance(features.value, dict):
        return features
    kept = {name: node for name, node in features.value.items() if name.lower() not in RETIRED_FEATURES}
    return Node(kept, features.place)


def _inherited(parent: Node, folder: Path, heirs: tuple[str, ...]) -> list[Section]:
    if not isinstance(parent.value, str):
        raise parent.error("inherits must name one GPU, target, generation or file")
    if "\0" in parent.value:
        raise parent.error("inherits holds a character that no file name has")
    for stock in STOCK_FOLDER.glob("**/*.yaml"):
        if stock.stem == _stock_name(parent.value):
            return [_stock_settings(stock)]
    if not _is_path(parent.value, folder):
        raise parent.error(_unknown(parent.value))
    path = folder / os.path.expanduser(parent.value)
    if not os.path.isfile(path):
        raise parent.error(f"cannot inherit from {path}: no such file")
    if os.path.realpath(path) in heirs:
        raise parent.error(f"{path} inherits from itself")
    if len(heirs) > MAX_ANCESTORS:
        raise parent.error(f"inherits through more than the limit of {MAX_ANCESTORS} files")
    return _layers(path, heirs)
