"""The text and JSON files that profilers write, which may be gzipped."""

from __future__ import annotations

import contextlib
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wavesim.base.collector import without_collection
from wavesim.base.errors import InputError
from wavesim.base.files import MAX_FILE_BYTES, decode_text, read_bytes

_GZIP_MARK = b"\x1f\x8b"
_LARGEST = 1 << 50


def read_unpacked(path: Path) -> str:
    """The text of a file, which may be gzipped."""
    data = read_bytes(path)
    if data.startswith(_GZIP_MARK):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file: {error}") from None
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return decode_text(data, str(path))


def read_json(path: Path) -> Any:
    try:
        with without_collection():
            return json.loads(read_unpacked(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: not usable JSON: {error}") from None


@contextlib.contextmanager
def expecting(place: object, shape: str) -> Iterator[None]:
    """Reports a document that is not laid out as the code in the block takes it to be."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing; expected {shape}") from None
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise InputError(f"{place}: expected {shape} ({error})") from None


def whole_numbers(values: Any) -> np.ndarray:
    numbers = np.array(values, np.float64)
    if not (np.abs(numbers) < _LARGEST).all() or (numbers % 1).any():
        raise ValueError("a value is not a whole number in range")
    return numbers.astype(np.int64)
