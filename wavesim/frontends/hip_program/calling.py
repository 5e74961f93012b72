"""From the words of a call to the Python function of its name.

A parameter's annotation says what it is in C. The aliases below are numbers. A struct is passed by value,
`Queue` is a hipStream_t, and any other class is the object behind a handle.
"""

from __future__ import annotations

import ctypes
import inspect
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from wavesim.frontends.hip_program.queues import Event, Queue
from wavesim.frontends.hip_program.runtime import Thread
from wavesim.frontends.hip_program.status import Error, Refused, Unimplemented, require

Int: TypeAlias = int
UInt: TypeAlias = int
Size: TypeAlias = int
Pointer: TypeAlias = int
NotNull: TypeAlias = int  # a pointer; the call fails with hipErrorInvalidValue if it is null
Ordinal: TypeAlias = int  # of a device; the call fails with hipErrorInvalidDevice if there is none such

_REGISTERS = 6
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Decoder = Callable[[Thread, Sequence[int]], Any]


class _Call(NamedTuple):
    function: Callable[..., int | None]
    decoders: list[_Decoder]


CALLS: dict[str, _Call] = {}


def call(function: _Function) -> _Function:
    """Answers the call of its name. It returns None for hipSuccess, or the value of a call that has one."""
    return call_as(function.__name__)(function)


def call_as(*names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        CALLS.update(dict.fromkeys(names, _Call(function, _decoders(_kinds(function)))))
        return function

    return register


def call_with_stream(
    submit: Callable[[Thread, Any, Queue, bool], None], synchronous: str, *asynchronous: str
) -> Callable[[_Function], _Function]:
    """For a function that describes work. Each asynchronous call has a stream after its parameters."""

    def register(describe: _Function) -> _Function:
        def at_once(thread: Thread, *values: Any) -> None:
            submit(thread, describe(thread, *values), thread.queue(), False)

        def later(thread: Thread, *values: Any) -> None:
            submit(thread, describe(thread, *values[:-1]), values[-1], True)

        CALLS[synchronous] = _Call(at_once, _decoders(_kinds(describe)))
        CALLS.update(dict.fromkeys(asynchronous, _Call(later, _decoders([*_kinds(describe), Queue]))))
        return describe

    return register


def call_after(make: Callable[..., Any], name: str, use: Callable[..., None]) -> None:
    """A call with the parameters of `use` and then those of `make`, whose result `use` gets as `made`."""
    count = len(_kinds(use))

    def both(thread: Thread, *values: Any) -> None:
        use(thread, *values[:count], made=make(thread, *values[count:]))

    CALLS[name] = _Call(both, _decoders([*_kinds(use), *_kinds(make)]))


def _signed(word: int) -> int:
    return (word + (1 << 31)) % (1 << 32) - (1 << 31)


def _not_null(thread: Thread, word: int) -> int:
    require(word)
    return word


def _ordinal(thread: Thread, word: int) -> int:
    return thread.checked_device(_signed(word))


_NUMBERS: dict[str, Callable[[Thread, int], Any]] = {
    "Int": lambda thread, word: _signed(word),
    "UInt": lambda thread, word: word & 0xFFFFFFFF,
    "Size": lambda thread, word: word,
    "Pointer": lambda thread, word: word,
    "NotNull": _not_null,
    "Ordinal": _ordinal,
}


def _kinds(function: Callable[..., Any]) -> list[Any]:
    return [
        _NUMBERS.get(each.annotation) or function.__globals__[each.annotation]
        for each in list(inspect.signature(function).parameters.values())[1:]
        if each.kind is not each.KEYWORD_ONLY
    ]


def _decoders(kinds: list[Any]) -> list[_Decoder]:
    """As the System V ABI has it, a struct goes on the stack if it is large or the registers are too few."""
    decoders, register, stack = [], 0, _REGISTERS
    for kind in kinds:
        is_struct = isinstance(kind, type) and issubclass(kind, ctypes.Structure)
        words = -(-ctypes.sizeof(kind) // 8) if is_struct else 1
        if words <= 2 and register + words <= _REGISTERS:
            first, register = register, register + words
        else:
            first, stack = stack, stack + words
        decoders.append(_struct_at(kind, first, words) if is_struct else _word_at(kind, first))
    return decoders


def _struct_at(kind: Any, first: int, count: int) -> _Decoder:
    return lambda thread, words: kind.from_buffer_copy(
        struct.pack(f"{count}Q", *words[first : first + count])
    )


def _word_at(kind: Any, place: int) -> _Decoder:
    if kind is Queue:
        return lambda thread, words: thread.queue(words[place])
    if isinstance(kind, type):
        error = Error.InvalidHandle if kind is Event else Error.InvalidValue
        return lambda thread, words: thread.runtime.lookup(words[place], kind, error)
    return lambda thread, words: kind(thread, words[place])


def answer(thread: Thread, name: str, return_address: int, words: Sequence[int]) -> int:
    thread.call = name.removesuffix("_spt")
    thread.return_address, thread.has_own_default_stream = return_address, thread.call != name
    error = Error.Success
    try:
        if not (thread.runtime.is_started or name.startswith("__hip")):  # those come before main()
            thread.runtime.start()
        if not (known := CALLS.get(thread.call)):
            raise Unimplemented
        value = known.function(thread, *[decode(thread, words) for decode in known.decoders])
        if value is not None:
            return value
    except Refused as refusal:
        error = refusal.error
    except Unimplemented as missing:
        thread.system.note_unimplemented(f"{name} {missing}".strip())
        error = Error.NotSupported
    except MemoryError:
        error = Error.OutOfMemory
    # Before ROCm 7, hipGetLastError gives the result of the last call, whatever that was.
    if error not in (Error.Success, Error.NotReady) or thread.runtime.major < 7:
        thread.last_error = error
    return error
