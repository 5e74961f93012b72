"""Reading text however it was saved, and writing files whole or not at all."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import uuid
from pathlib import Path

from wavesim.base.errors import InputError
from wavesim.base.inputs import note_inputs

MAX_FILE_BYTES = 1 << 30
_ENCODINGS = [
    "utf-8-sig",
    "cp1252",
    "utf-8",
    *(f"utf-{n}{order}" for n in (16, 32) for order in ("", "-le", "-be")),
]


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe or a device reports no size, so the read is bounded as well.
            data = b"" if size > MAX_FILE_BYTES else file.read(size or MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if max(size, len(data)) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    note_inputs([path])
    return data


def decode_text(data: bytes, name: str) -> str:
    """Text with LF line ends, from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    import chardet

    encoding = chardet.detect(data, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode(encoding or "utf-8")):
            return tidied(text)
    raise InputError(f"{name} is not a text file in UTF-8, UTF-16, UTF-32 or Windows-1252")


def tidied(text: str) -> str:
    # Text that was copied from a web page has no-break spaces.
    return _without_fence(text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " "))


def _without_fence(text: str) -> str:
    """Text that was copied from Markdown with its code fence. Every line keeps its number."""
    opening = re.match(r"(\s*)```.*", text)
    return opening[1] + text[opening.end() :].rstrip().removesuffix("```") if opening else text


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), str(path))


def write_whole(path: Path, data: bytes) -> None:
    """Replace `path` with `data`; a failure leaves what was there."""
    try:
        if path.exists() and not path.is_file():
            # A pipe or a device, such as /dev/stdout, is to be written to and not replaced.
            with contextlib.suppress(BrokenPipeError):  # its reader has seen enough
                path.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _replace(path: Path, data: bytes) -> None:
    partial = path.parent / f".wavesim-{uuid.uuid4().hex}.partial"
    try:
        partial.write_bytes(data)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()
