"""A few lines of assembly, run with the checks on."""

import numpy as np

from tests.handwritten import kernel

CDNA_START = """s_load_dwordx4 s[4:7], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    v_lshlrev_b32 v1, 2, v0
    v_xor_b32 v2, 256, v1
"""
FIRST_LINE = 5
WRITE, WAIT, READ = "ds_write_b32 v1, v0\n", "s_waitcnt lgkmcnt(0)\n", "ds_read_b32 v3, v2\n"


def run(body, target="gfx942", block=64, grid=1, start=CDNA_START, **options):
    loaded = kernel(start + body.strip(), target, group_segment_fixed_size=4096)
    return loaded.run(grid, block, [np.zeros(4096, np.uint32), np.zeros(4096, np.uint32)], **options).findings


def errors(*arguments, **options):
    findings = run(*arguments, **options)
    return [(each.kind, each.line - FIRST_LINE) for each in findings if each.severity == "error"]
