"""Wraps a few lines of assembly in a kernel, for tests."""

from wavesim.api.kernel import Kernel
from wavesim.arch import load_arch
from wavesim.runtime.kernel import LoadedKernel

# Two pointers in s[4:7], and a zero offset in v10.
ARGUMENTS = "s_load_dwordx4 s[4:7], s[0:1], 0\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v10, 0\n"


def kernel_text(body, target="gfx942", **descriptor):
    """The body starts on line 1. s[0:1] points to the arguments; on CDNA s2 is the workgroup's x."""
    fields = {"user_sgpr_kernarg_segment_ptr": 1, "next_free_vgpr": 64, "next_free_sgpr": 48}
    fields |= {"float_denorm_mode_32": 3}
    if target in ("gfx90a", "gfx942", "gfx950"):
        fields |= {"next_free_vgpr": 128, "accum_offset": 64}
    directives = "\n".join(f".amdhsa_{name} {value}" for name, value in (fields | descriptor).items())
    return (
        f"k: {body.strip()}\ns_endpgm\n"
        f'.amdgcn_target "amdgcn-amd-amdhsa--{target}"\n'
        f".rodata\n.amdhsa_kernel k\n{directives}\n.end_amdhsa_kernel\n"
    )


def loaded(body, target="gfx942", **descriptor):
    return LoadedKernel.assembled(kernel_text(body, target, **descriptor), "k.s", load_arch(target))


def kernel(body, target="gfx942", **descriptor):
    return Kernel(loaded(body, target, **descriptor))
