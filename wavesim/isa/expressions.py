"""Constant expressions, with the operators, precedence and 64-bit arithmetic of LLVM's assembler."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from wavesim.base.errors import InputError
from wavesim.base.sizes import round_up
from wavesim.isa.targets import Target

MAX_NESTING = 64
MASK64 = (1 << 64) - 1
# The operand of s_version.
CONSTANTS = {
    "UC_VERSION_GFX7": 0,
    "UC_VERSION_GFX10": 4,
    "UC_VERSION_GFX11": 6,
    "UC_VERSION_GFX12": 9,
    "UC_VERSION_W64_BIT": 0x2000,
    "UC_VERSION_W32_BIT": 0x4000,
    "UC_VERSION_MDP_BIT": 0x8000,
}


@dataclass(eq=False)
class Section:
    name: str
    kind: str  # "code", "constant", "writable" or "ignored"
    size: int = 0
    alignment: int = 1
    address: int | None = None  # known once the whole file has been read


class Address(NamedTuple):
    """A place in a section, with the relocation that was asked of it, such as `@rel32@lo`."""

    section: Section
    offset: int
    relocation: str = ""
    addend: int = 0  # the part of `offset` that was added after the relocation

    @property
    def absolute(self) -> int:
        return (self.section.address or 0) + self.offset


Value = int | float | Address | None  # None: not known until the whole file has been read


class UndefinedSymbol(InputError):
    def __init__(self, name: str, hint: str = "") -> None:
        super().__init__(f"'{name}' is not defined{hint}")


class Scope:
    """What names mean in an expression. This one has only the assembler's constants."""

    def defines(self, name: str) -> bool:
        return name in CONSTANTS

    def value(self, name: str) -> Value:
        if name not in CONSTANTS:
            raise UndefinedSymbol(name)
        return CONSTANTS[name]

    def target(self) -> Target:
        raise InputError("a function of the GPU's resources cannot be used here")


NO_SYMBOLS = Scope()


def signed(value: int, bits: int = 64) -> int:
    half = 1 << (bits - 1)
    return (value + half) % (2 * half) - half


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _variadic(combine: Callable[[int, int], int]) -> Callable[..., int]:
    def function(*values: int) -> int:
        return functools.reduce(combine, values)

    return function


def _comparison(test: Callable[[int, int], bool]) -> tuple[int, Callable[[int, int], int]]:
    return 3, lambda a, b: -test(a, b)


def _total_vgprs(target: Target, agprs: int, vgprs: int) -> int:
    return round_up(vgprs, 4) + agprs if target.unified_agprs and agprs else max(vgprs, agprs)


def _prefetched_lines(target: Target, code_bytes: int) -> int:
    return min(round_up(code_bytes, 128) // 128, (1 << target.prefetch_bits) - 1)


# Unlike in C, shifts bind as products do, and bitwise operators bind tighter than sums.
_BINARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "||": (1, lambda a, b: int(bool(a or b))),
    "&&": (2, lambda a, b: int(bool(a and b))),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<>": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "+": (4, operator.add),
    "-": (4, operator.sub),
    "|": (5, operator.or_),
    "^": (5, operator.xor),
    "&": (5, operator.and_),
    "!": (5, lambda a, b: a | ~b),
    "*": (6, operator.mul),
    "/": (6, _divide),
    "%": (6, lambda a, b: a - b * _divide(a, b)),
    "<<": (6, lambda a, b: a << (b & 63)),
    ">>": (6, lambda a, b: (a & MASK64) >> (b & 63)),
}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": lambda a: int(not a),
}
_OF_TARGET: dict[str, Callable[..., int]] = {
    "totalnumvgprs": _total_vgprs,
    "extrasgprs": Target.reserved_sgprs,
    "instprefsize": _prefetched_lines,
}
# The compiler writes these when a kernel's resources depend on the functions that it calls.
_FUNCTIONS: dict[str, Callable[..., int]] = {
    "max": _variadic(max),
    "min": _variadic(min),
    "or": _variadic(operator.or_),
    "alignto": round_up,
    **_OF_TARGET,
}
_RELOCATIONS = {"@rel64", "@abs64", "@gotpcrel", "@rel32"} | {
    f"@{kind}32@{half}" for kind in ("rel", "abs", "gotpcrel") for half in ("lo", "hi")
}

NAME = r"(?:[^\W\d]|[.$])[\w.$]*"
_TOKEN = re.compile(
    rf"""{NAME} | 0[xX][\da-fA-F.]+[pP][-+]?\d+ | \d++\.?\d*+[eE][-+]\d+ | \d[\w.]* | (?:@\w+)+
    | "(?:\\.|[^"\\])*"? | '\\?.' | << | >> | <= | >= | <> | == | != | && | \|\| | \S""",
    re.VERBOSE,
)
_INTEGER = re.compile(r"(?:0x([\da-f]+)|0b([01]+)|(\d[\da-f]*)h|0([0-7]+)|(0|[1-9]\d*))u?l{0,2}")
_LOCAL_LABEL = re.compile(r"\d+[bf]")
is_name = re.compile(NAME).fullmatch


def unescape(quoted: str) -> bytes:
    """The bytes of a string literal."""

    def replace(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        if code[0] in b"01234567":
            return bytes([int(code, 8) & 255])
        if len(code) > 1:
            return bytes([int(code[1:], 16) & 255])
        return {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"b": b"\b", b"f": b"\f"}.get(code, code)

    return re.sub(rb"\\([0-7]{1,3}|x[\da-fA-F]+|.)", replace, quoted[1:-1].encode(errors="replace"))


def _number(token: str) -> int | float:
    text = token.lower()
    try:
        if found := _INTEGER.fullmatch(text):
            group = found.lastindex or 0
            value = int(found[group], (16, 2, 16, 8, 10)[group - 1])
            if value > MASK64:
                raise InputError(f"{token} does not fit in 64 bits")
            return signed(value)
        if "p" in text:
            return float.fromhex(text)
        if "." in text or "e" in text:
            return float(text)
    except (ValueError, OverflowError):
        pass
    raise InputError(f"'{token}' is not a number")


def _combine(symbol: str, a: Value, b: Value) -> Value:
    if isinstance(a, int) and isinstance(b, int):
        if b == 0 and symbol in "/%":
            raise InputError("division by zero")
        return signed(_BINARY[symbol][1](a, b))
    if isinstance(a, float) or isinstance(b, float):
        raise InputError(f"'{symbol}' takes integers, not floating-point numbers")
    if a is None or b is None:
        return None
    if isinstance(a, Address) and isinstance(b, int) and symbol in "+-":
        step = b if symbol == "+" else -b
        return a._replace(offset=a.offset + step, addend=a.addend + step)
    if isinstance(a, int) and symbol == "+":
        return _combine(symbol, b, a)
    if isinstance(a, Address) and isinstance(b, Address) and (symbol == "-" or _BINARY[symbol][0] == 3):
        known = a.section is b.section or a.section.address is not None
        return _combine(symbol, a.absolute, b.absolute) if known else None
    raise InputError(f"'{symbol}' cannot be applied to an address")


class Tokens:
    """A cursor over one line, which reads expressions from it."""

    def __init__(self, text: str, scope: Scope = NO_SYMBOLS) -> None:
        self._tokens = [*_TOKEN.findall(text), "", ""]
        self._position = 0
        self._depth = 0
        self.scope = scope

    def peek(self, ahead: int = 0) -> str:
        """A coming token; empty at the end of the line."""
        return self._tokens[self._position + ahead]

    def take(self) -> str:
        token = self.peek()
        if not token:
            raise InputError("the line ends too early")
        self._position += 1
        return token

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self._position += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise InputError(
                f"expected '{token}' " + (f"at '{self.peek()}'" if self.peek() else "at the end")
            )

    def finish(self) -> None:
        if self.peek():
            raise InputError(f"unexpected '{self.peek()}'")

    def integer(self) -> int:
        """An expression whose value is needed now."""
        start = self._position
        value = self.expression()
        if not isinstance(value, int):
            text = "".join(self._tokens[start : self._position])
            why = "; define its symbols before this line" if value is None else ""
            raise InputError(f"'{text}' is not an integer constant{why}")
        return value

    def expression(self, lowest_precedence: int = 1) -> Value:
        value = self.primary()
        while (symbol := self.peek()) in _BINARY and _BINARY[symbol][0] >= lowest_precedence:
            self.take()
            value = _combine(symbol, value, self.expression(_BINARY[symbol][0] + 1))
        return value

    def expressions(self) -> list[Value]:
        values = [self.expression()]
        while self.accept(","):
            values.append(self.expression())
        return values

    def primary(self) -> Value:
        token = self.take()
        if token[0].isdigit():
            return self._symbol(token) if _LOCAL_LABEL.fullmatch(token) else _number(token)
        if token in _UNARY or token in "([" or (token in _FUNCTIONS and self.peek() == "("):
            self._depth += 1
            if self._depth > MAX_NESTING:
                raise InputError(f"an expression nests more than {MAX_NESTING} deep")
            value = self._nested(token)
            self._depth -= 1
            return value
        if len(token) > 2 and token[0] == token[-1] and token[0] in "'\"":
            return unescape(token)[0] if token[0] == "'" else self._symbol(token[1:-1])
        if token[0] == "." and token[1:].isdigit():
            return _number(token)
        if is_name(token):
            return self._symbol(token)
        raise InputError(f"unexpected '{token}'")

    def _nested(self, token: str) -> Value:
        if token in _FUNCTIONS:
            return self._call(token)
        if token in "([":
            value = self.expression()
            self.expect(")" if token == "(" else "]")
            return value
        value = self.primary()
        if isinstance(value, float) and token in "+-":
            return -value if token == "-" else value
        if isinstance(value, float | Address):
            raise InputError(f"'{token}' takes an integer")
        return None if value is None else signed(_UNARY[token](value))

    def _call(self, name: str) -> Value:
        self.expect("(")
        values = self.expressions()
        self.expect(")")
        if None in values:
            return None
        target = [self.scope.target()] if name in _OF_TARGET else []
        try:
            if all(isinstance(value, int) for value in values):
                return _FUNCTIONS[name](*target, *values)
        except (TypeError, ZeroDivisionError):
            pass
        raise InputError(f"wrong arguments for {name}()")

    def _symbol(self, name: str) -> Value:
        value = self.scope.value(name)
        if not self.peek().startswith("@"):
            return value
        relocation = self.take().lower()
        if relocation not in _RELOCATIONS:
            raise InputError(f"unknown relocation '{relocation}'")
        if isinstance(value, Address):
            return value._replace(relocation=relocation, addend=0)
        if isinstance(value, int) and relocation.startswith("@abs32"):
            return (value >> 32 if relocation.endswith("hi") else value) & 0xFFFFFFFF
        return value


def evaluate(text: str, scope: Scope) -> Value:
    tokens = Tokens(text, scope)
    value = tokens.expression()
    tokens.finish()
    return value


def evaluate_integer(text: str, scope: Scope) -> int:
    tokens = Tokens(text, scope)
    value = tokens.integer()
    tokens.finish()
    return value
