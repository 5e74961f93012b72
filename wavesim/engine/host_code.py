"""Compiles a fused form of micro-ops to a function of host code, from the emitters that the engine has.

The function stands in front of the micro-ops that it replaces, and reads their register fields. LLVM is free
to change a NaN's bits, so where one turns up the function writes nothing and leaves the work to those.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from wavesim.base.cache import cache_root
from wavesim.base.errors import InputError
from wavesim.engine import alu
from wavesim.engine.fusion import Field, Form, Operand, Private, Step, shape_of
from wavesim.engine.lane_ops import FOR_NUMBERS
from wavesim.engine.rows import BIT, BITS, F32, F64, WORDS, constant, like, shuffle
from wavesim.isa.program import EXEC
from wavesim.native.code_cache import CheckedFiles
from wavesim.native.fingerprint import fingerprint
from wavesim.native.microops import LANE_OPS, LANES, MICRO_OP, ROW, SCALAR
from wavesim.native.pointers import I8, I32, I64, at, read, write

_MAY_GIVE_NAN = (
    "fadd",
    "fsub",
    "fmul",
    "fdiv",
    "fma",
    "sqrt",
    "floor",
    "trunc",
    "rint",
    "exp2",
    "log2",
    "sin",
)
_CONVERSIONS = ("f32_to_f64", "f64_to_f32")
_MOVES = {4: "s_mov32", 8: "s_mov64", ROW: "mov32", 2 * ROW: "mov64"}
_ALL_LANES = b"\xff" * 8


def _constant_of(data: bytes) -> ir.Constant:
    """LLVM folds the load of a whole row only if the constant has that type."""
    if len(data) % ROW:
        return ir.Constant(ir.ArrayType(I8, len(data)), bytearray(data))
    rows = np.frombuffer(data, "<u4").reshape(-1, LANES).tolist()
    return ir.Constant.literal_array([ir.Constant(WORDS, row) for row in rows])


class _Emitter:
    def __init__(self, function: ir.Function, form: Form) -> None:
        self._builder = builder = ir.IRBuilder(function.append_basic_block())
        self._form, (self._op, self._bases, *_) = form, function.args
        self._private = [self._room(size) for size in form.private_bytes]
        self._nan_lanes, self._uniform_nan = (
            cgutils.alloca_once_value(builder, constant(kind, 0)) for kind in (BITS, BIT)
        )
        self._writes: list[tuple[str, alu.Operands]] = []
        self._constants: dict[bytes, ir.Value] = {}

    def _room(self, size: int) -> ir.Value:
        with self._builder.goto_entry_block():
            self._builder.position_at_start(self._builder.block)
            return self._builder.alloca(ir.ArrayType(I8, size))

    def _record(self, step: int) -> ir.Value:
        return self._builder.add(self._op, I64((1 + step) * MICRO_OP.itemsize))

    def _address(self, operand: Operand) -> ir.Value:
        builder = self._builder
        if isinstance(operand, Private):
            return at(builder, self._private[operand.number], I8, operand.offset)
        if isinstance(operand, Field):
            offset = builder.ashr(alu.field_of(builder, self._record(operand.step), operand.name), I64(3))
            return builder.add(read(builder, self._bases, I64, 8 * operand.base), offset)
        if operand and operand not in self._constants:
            data = _constant_of(operand)
            made = ir.GlobalVariable(builder.module, data.type, builder.module.get_unique_name("constant"))
            made.initializer, made.global_constant, made.linkage = data, True, "private"
            self._constants[operand] = made
        return operand and self._constants[operand]

    def emit(self) -> None:
        builder, steps = self._builder, self._form.steps
        self._emit_steps(steps)
        with builder.if_then(self._has_met_nans(), likely=False):
            alu.go_on_after(builder, self._op)
        for name, operands in self._writes:
            alu.EMITTERS_BY_NAME[name](builder, operands)
        alu.go_on_after(builder, self._record(len(steps) - 1))

    def _emit_steps(self, steps: tuple[Step, ...]) -> None:
        place = 0
        while place < len(steps):
            step, place = steps[place], place + 1
            operands = alu.Operands._make([*map(self._address, step.operands), I64(step.size)])
            if step.name == "skip":
                with self._builder.if_then(
                    alu.read_source(self._builder, operands.a, "m", True), likely=False
                ):
                    self._emit_steps(steps[place : place + step.size])
                place += step.size
            elif step.name in ("copy", "s_copy"):
                self._copy(step, operands)
            elif step.name == "gather" and isinstance(step.operands[2], bytes) and step.size == LANES - 1:
                lanes = (np.frombuffer(step.operands[2], "<u4") % LANES).tolist()
                row = read(self._builder, operands.a, WORDS)
                write(self._builder, operands.dst, shuffle(self._builder, row, row, lanes))
            else:
                self._compute(step, operands)

    def _copy(self, step: Step, operands: alu.Operands) -> None:
        size = ROW if step.name == "copy" else 4
        for offset in range(0, step.size * size, size):
            target, source = (at(self._builder, each, I8, offset) for each in operands[:2])
            moved = operands._replace(dst=target, a=source)
            if step.writes_register:
                self._writes.append((_MOVES[size], moved))
            else:
                alu.EMITTERS_BY_NAME[_MOVES[size]](self._builder, moved)

    def _compute(self, step: Step, operands: alu.Operands) -> None:
        if step.writes_register:
            size = (shape_of(step.name) or ())[0]
            held = self._room(size)
            self._writes.append((_MOVES[size], operands._replace(a=held)))
            operands = operands._replace(
                dst=held, mask=operands.mask if size < ROW else self._address(_ALL_LANES)
            )
        name = step.name.removeprefix("s_")
        is_uniform = name != step.name
        if emitter := FOR_NUMBERS.get(name[:-2]):
            for source, kind in zip(operands[1:], LANE_OPS[name][2:], strict=False):
                self._note_nans(source, kind, is_uniform)
            alu.lane_op(name, is_uniform, emitter)(self._builder, operands)
            return
        alu.EMITTERS_BY_NAME[step.name](self._builder, operands)
        if name.startswith(_MAY_GIVE_NAN) or name in _CONVERSIONS:
            self._note_nans(operands.dst, LANE_OPS[name][0], is_uniform)

    def _note_nans(self, place: ir.Value, kind: str, is_uniform: bool) -> None:
        builder = self._builder
        bits = alu.read_source(builder, place, kind, is_uniform)
        value = builder.bitcast(bits, like(bits, F32 if kind == "w" else F64))
        found = self._uniform_nan if is_uniform else self._nan_lanes
        builder.store(builder.or_(builder.load(found), builder.fcmp_unordered("uno", value, value)), found)

    def _has_met_nans(self) -> ir.Value:
        builder = self._builder
        scalars = read(builder, self._bases, I64, 8 * SCALAR)
        active = read(builder, scalars, I64 if self._form.wave_size == LANES else I32, 4 * EXEC)
        lanes = builder.bitcast(builder.load(self._nan_lanes), I64)
        in_a_lane = builder.icmp_signed("!=", builder.and_(lanes, builder.zext(active, I64)), I64(0))
        return builder.or_(in_a_lane, builder.load(self._uniform_nan))


class _Library(JITCodeLibrary):
    """Straight-line code needs only a few of the passes that numba would run."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes = llvm.create_new_module_pass_manager()
        for _ in range(2):
            passes.add_sroa_pass()
            passes.add_instruction_combine_pass()
            passes.add_simplify_cfg_pass()
        passes.add_global_dead_code_eliminate_pass()
        builder = llvm.create_pass_builder(self._codegen._tm, llvm.create_pipeline_tuning_options())
        passes.run(self._final_module, builder)


@functools.cache
def _files() -> CheckedFiles:
    folder = cache_root() / f"fused-{fingerprint((_Emitter, _Library._optimize_final_module))[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    return CheckedFiles(folder)


@functools.cache
def _compiled(form: Form) -> tuple[Any, int]:
    codegen, text = cpu_target.target_context.codegen(), repr(form)
    name, key = f"fused_{hashlib.sha256(text.encode()).hexdigest()[:32]}", (text, codegen.magic_tuple())
    if stored := _files().load(key):
        library = codegen.unserialize_library(stored)
    else:
        library = _Library(codegen, name)
        library.enable_object_caching()
        module = library.create_ir_module(name)
        _Emitter(ir.Function(module, alu.HANDLER, name), form).emit()
        library.add_ir_module(module)
        with contextlib.suppress(OSError, InputError):  # the next process compiles it again
            _files().save(key, library.serialize_using_object_code())
    return library, library.get_pointer_to_function(name)


def address_of(form: Form) -> int:
    """The function stays for as long as the process does."""
    with global_compiler_lock:
        return _compiled(form)[1]
