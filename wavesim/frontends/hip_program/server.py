"""Answers the forwarder in the program: a connection, and a thread here, for each of its threads."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import threading
import time
from pathlib import Path

from wavesim.frontends.hip_program import calls  # noqa: F401 (importing registers them)
from wavesim.frontends.hip_program.calling import answer
from wavesim.frontends.hip_program.heap import HEAP_ADDRESS, HEAP_BYTES
from wavesim.frontends.hip_program.host import HostMemory
from wavesim.frontends.hip_program.library import call_names
from wavesim.frontends.hip_program.runtime import Runtime, Thread
from wavesim.frontends.hip_program.sites import Site, Sites
from wavesim.frontends.hip_program.status import Error
from wavesim.frontends.hip_program.system import System

# The messages of forwarder.c.
_HELLO, _WELCOME, _REQUEST, _REPLY = map(struct.Struct, ("4Q", "3Q", "18Q", "2Q"))
_RETURN, _PRINT_OUT, _PRINT_ERROR, _START_CALLBACKS = range(4)
_PRINT_BYTES = 4096
_IDLE_SECONDS = 0.02  # without a call, after which pending work starts


class Server:
    def __init__(self, system: System, path: Path, output: int) -> None:
        """`output` is the program's standard output, for what kernels print after it has gone."""
        self._system, self._output = system, output
        self._runtimes: list[Runtime] = []
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(str(path))
        self._listener.listen(socket.SOMAXCONN)
        self._is_closed = threading.Event()
        for target in (self._accept, self._run_when_idle):
            threading.Thread(target=target, daemon=True).start()

    @property
    def was_used(self) -> bool:
        return bool(self._runtimes)

    def close(self) -> None:
        self._is_closed.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        try:
            with self._system.lock:
                for runtime in self._runtimes:
                    self._finish(runtime)
        finally:  # also after Ctrl-C, no kernel may be running when its memory goes
            self._system.is_stopped = True
            with self._system.lock:
                self._system.lock.notify_all()

    def _finish(self, runtime: Runtime) -> None:
        runtime.run_pending(at_once=True)
        for is_error, text in runtime.printed:
            with (
                contextlib.suppress(OSError),
                open(2 if is_error else self._output, "wb", closefd=False) as file,
            ):
                file.write(text)
        runtime.printed.clear()
        runtime.release_memory(Site())
        runtime.host.close()
        runtime.sites.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # when it is closed
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _run_when_idle(self) -> None:
        while not self._is_closed.wait(_IDLE_SECONDS):
            with self._system.lock:
                for runtime in self._runtimes:
                    if runtime.queues.pending and time.monotonic() - runtime.last_call > _IDLE_SECONDS:
                        runtime.run_pending()

    def _greet(self, connection: socket.socket) -> Runtime:
        greeting, files, *_ = socket.recv_fds(connection, _HELLO.size, 2)
        major, number, is_fork, environment = _HELLO.unpack(greeting)
        process, *_ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        with self._system.lock:
            if number and not is_fork:
                for file in files:
                    os.close(file)
            else:
                self._runtimes.append(
                    Runtime(self._system, HostMemory(files[0], environment), Sites(files[1]), process, major)
                )
                if number:
                    self._runtimes[-1].inherit(self._runtimes[number - 1])
                number = len(self._runtimes)
        socket.send_fds(
            connection, [_WELCOME.pack(number, HEAP_ADDRESS, HEAP_BYTES)], [self._system.heap.file]
        )
        runtime: Runtime = self._runtimes[number - 1]
        return runtime

    def _serve(self, connection: socket.socket) -> None:
        # A program that has crashed or scribbled on the forwarder may send anything, or nothing.
        with connection, contextlib.suppress(OSError, struct.error, IndexError):
            thread, names = Thread(self._greet(connection)), call_names()
            try:
                while True:
                    number, return_address, *words = _REQUEST.unpack(connection.recv(_REQUEST.size))
                    for reply in self._replies(thread, names[number], return_address, words):
                        connection.send(reply)
            finally:
                with self._system.lock:
                    created = thread.runtime.queues.created
                    created[:] = (each for each in created if each not in thread.own_streams.values())
                    if thread.host.is_gone() and not self._is_closed.is_set():
                        self._system.lock.wait(_IDLE_SECONDS)  # in which a program that was killed is stopped
                        self._finish(thread.runtime)

    def _replies(self, thread: Thread, name: str, return_address: int, words: list[int]) -> list[bytes]:
        runtime, replies = thread.runtime, []
        with self._system.lock:
            if self._system.is_stopped:
                return [_REPLY.pack(_RETURN, Error.NoDevice)]
            try:
                value = answer(thread, name, return_address, words)
            except Exception as error:
                self._system.failures.append(error)
                value = Error.Unknown
            if runtime.has_callbacks and not runtime.has_callback_thread:
                runtime.has_callback_thread = True
                replies.append(_REPLY.pack(_START_CALLBACKS, 0))
            for is_error, text in runtime.printed:
                for first in range(0, len(text), _PRINT_BYTES):
                    piece = text[first : first + _PRINT_BYTES]
                    replies.append(_REPLY.pack(_PRINT_ERROR if is_error else _PRINT_OUT, len(piece)) + piece)
            runtime.printed.clear()
            runtime.last_call = time.monotonic()
        return [*replies, _REPLY.pack(_RETURN, value % (1 << 64))]
