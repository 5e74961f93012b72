"""Child processes inherit a session's GPU and options, and their launches count for it.

They meet in a private folder. The parent describes its innermost session there, and a child leaves a file for
each event. A kernel is large, so it goes into a file of its own, once.
"""

from __future__ import annotations

import contextlib
import functools
import io
import multiprocessing.util
import os
import pickle
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cloudpickle

from wavesim.api.stream import Stream
from wavesim.base.errors import InputError
from wavesim.base.files import write_whole
from wavesim.frontends.hooks import environment
from wavesim.runtime.kernel import LoadedKernel
from wavesim.runtime.options import Options
from wavesim.runtime.session_log import Event, Ran

_VARIABLE, _SESSION, _EVENT = "WAVESIM_PARENT", "session", ".event"
_STARTUP = str(Path(__file__).with_name("startup"))


@functools.cache
def _folder_of(process: int) -> Path:
    """It outlasts a session, as a fork server or a pool may serve the next one too."""
    folder = Path(tempfile.mkdtemp(prefix="wavesim-"))
    # Unlike atexit, this also runs as a worker process ends, and never in a fork of the one that set it.
    multiprocessing.util.Finalize(None, shutil.rmtree, (folder, True), exitpriority=-1)
    return folder


class _Outbox:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kernels: weakref.WeakKeyDictionary[LoadedKernel, str] = weakref.WeakKeyDictionary()

    def send(self, event: Event) -> None:
        if not (self._folder / _SESSION).exists():
            raise InputError("this process inherited a simulated GPU from a session that has ended")
        if isinstance(event, Ran):
            event = Ran(event.result, event.role, f"process {os.getpid()}, {event.queue}")
        pickler = cloudpickle.Pickler(data := io.BytesIO())
        pickler.persistent_id = self._file_of
        pickler.dump(event)
        write_whole(self._new_path(_EVENT), data.getvalue())

    def _file_of(self, value: Any) -> str | None:
        if not isinstance(value, LoadedKernel):
            return None
        if value not in self._kernels:
            write_whole(path := self._new_path(".kernel"), cloudpickle.dumps(value))
            self._kernels[value] = path.name
        return self._kernels[value]

    def _new_path(self, suffix: str) -> Path:
        return self._folder / f"{time.time_ns()}-{os.getpid()}{suffix}"


class _Inbox:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kernel_in = functools.cache(lambda name: pickle.loads((folder / name).read_bytes()))

    def receive(self) -> list[Event]:
        events = []
        for path in sorted(self._folder.glob(f"*{_EVENT}")):
            unpickler = pickle.Unpickler(io.BytesIO(path.read_bytes()))
            unpickler.persistent_load = self._kernel_in  # type: ignore[method-assign]
            events.append(unpickler.load())
            path.unlink()
        return events


@contextlib.contextmanager
def shared_with_children(stream: Stream) -> Iterator[None]:
    folder = _folder_of(stream.process)
    session = folder / _SESSION
    outer = session.read_bytes() if session.exists() else None
    write_whole(session, cloudpickle.dumps((stream.process, stream.arch, stream.options.of_result())))
    stream.to_parent, stream.from_children = _Outbox(folder).send, _Inbox(folder).receive
    paths = dict.fromkeys([_STARTUP, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))])
    try:
        with environment(**{_VARIABLE: str(folder), "PYTHONPATH": os.pathsep.join(paths)}):
            yield
    finally:
        if stream.process == os.getpid():
            stream.gather()
            stream.from_children = list
            write_whole(session, outer) if outer else session.unlink(missing_ok=True)


def parents_stream() -> Stream | None:
    """For a process that was started within a session, which is still open."""
    if not (folder := os.environ.get(_VARIABLE)):
        return None
    try:
        process, arch, options = pickle.loads(Path(folder, _SESSION).read_bytes())
    except FileNotFoundError:
        return None
    stream = Stream(arch, Options(**options))
    stream.process, stream.to_parent = process, _Outbox(Path(folder)).send
    return stream
