"""The scope and the cache policy that a memory instruction's modifiers ask for, in any target's spelling."""

from __future__ import annotations

from wavesim.arch import Arch
from wavesim.isa.program import Statement
from wavesim.isa.targets import mnemonics
from wavesim.semantics.core.observations import Scope

# In the order of their encoding.
_SCOPES = {
    "SCOPE_CU": Scope.COMPUTE_UNIT,
    "SCOPE_SE": Scope.SHADER_ENGINE,
    "SCOPE_DEV": Scope.DEVICE,
    "SCOPE_SYS": Scope.SYSTEM,
}
_BY_SC_BITS = (Scope.COMPUTE_UNIT, Scope.WORKGROUP, Scope.DEVICE, Scope.SYSTEM)


def stores_have_scope(arch: Arch) -> bool:
    """If not, an atomic store looks like any other."""
    return arch.has("gfx12_isa") or "buffer_inv" in mnemonics(arch.target)


def scope_of(statement: Statement, is_atomic: bool = False) -> Scope | None:
    """None if no modifier names one. On an atomic, glc and sc0 ask for the old value instead."""
    modifiers = statement.modifiers
    if (named := modifiers.get("scope")) is not None:
        return list(_SCOPES.values())[named & 3] if isinstance(named, int) else _SCOPES.get(str(named))
    if "scc" in modifiers or (is_atomic and "sc1" in modifiers):
        return Scope.SYSTEM
    if is_atomic:
        return None
    if "glc" in modifiers:
        return Scope.DEVICE
    bits = ("sc0" in modifiers) + 2 * ("sc1" in modifiers)
    return _BY_SC_BITS[bits] if bits else None


def is_non_temporal(statement: Statement, is_atomic: bool) -> bool:
    """Whether the nearest caches are asked not to keep the line."""
    modifiers = statement.modifiers
    hint = modifiers.get("th", 0)
    if isinstance(hint, int):
        hinted = bool(hint & 2) if is_atomic else hint in (1, 4, 6, 7)
    else:
        hinted = "_NT" in str(hint) and "_RT_NT" not in str(hint)
    return hinted or "nt" in modifiers or "slc" in modifiers
