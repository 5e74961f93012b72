"""A kernel's code for a dry run: only what decides its control flow and addresses, and no store to memory."""

from __future__ import annotations

from collections.abc import Sequence

from wavesim.engine.code import Code
from wavesim.engine.state import ENDLESS_STRIDE, STRIDE
from wavesim.isa.program import Statement
from wavesim.native import microops as micro
from wavesim.semantics.facts import Facts
from wavesim.semantics.slicing import Role

_CODE, _FLAGS = micro.FIELDS.index("code"), micro.FIELDS.index("flags")


def _loads_globally(facts: Facts) -> bool:
    return bool(facts.memory and facts.memory.kind != "store" and facts.memory.space != "scratch")


class Skeleton(Code):
    is_dry = True

    def __init__(self, code: Code, roles: Sequence[Role]) -> None:
        super().__init__(code.program, code.arch, code.kernel, code.load_address)
        self._roles = roles
        self.uses_lds = any(
            role is Role.EXECUTED and self.facts[each.statement].lds
            for role, each in zip(roles, code.program.instructions, strict=True)
        )
        self.may_reread = Role.REREADS in roles
        self.reads_data = any(
            role not in (Role.SKIPPED, Role.PROBED) and _loads_globally(self.facts[each.statement])
            for index, (role, each) in enumerate(zip(roles, code.program.instructions, strict=True))
            if index not in code.argument_loads
        )
        self.stride = STRIDE if self.uses_lds else ENDLESS_STRIDE

    def accesses_memory(self, index: int) -> bool:
        return self._roles[index] is not Role.SKIPPED and super().accesses_memory(index)

    def _variant(self, index: int) -> int:
        return self._roles[index] if index < len(self._roles) else Role.EXECUTED

    def _micro_ops(self, statement: Statement, mode: int, variant: int) -> list[int]:
        if variant == Role.SKIPPED:
            return [*micro.NO_OPERATION]
        if variant == Role.COMMUNICATES:
            return self.lowering.fault("its workgroups steer each other")
        fields = super()._micro_ops(statement, mode, variant)
        for first in range(0, len(fields), len(micro.FIELDS)):
            code, in_lds = fields[first + _CODE], fields[first + _FLAGS] & micro.IN_LDS
            is_store = code in (micro.STORE, micro.ADD_WORDS, micro.ATOMIC_READ) and not in_lds
            if micro.LOAD <= code <= micro.SCALAR_LOAD and (variant == Role.PROBED or is_store):
                fields[first + _FLAGS] |= micro.ONLY_LOOKS
        return fields
