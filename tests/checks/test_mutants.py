"""The corpus, broken on purpose, on every target. docs/checks.md explains what survives."""

import itertools
import re

import pytest

from tests.checks import mutants
from tests.paths import name_of

# Where no instruction depends on a deleted nop in a way that wavesim checks.
HARMLESS_NOPS = re.compile(
    r"s_nop 0\s+s_sendmsg sendmsg\(MSG_DEALLOC_VGPRS\)"  # a workaround for an erratum
    r"|v_nop\s+global_prefetch_b8"  # another, on entry
    r"|(?<=off\n\t)s_nop 0\s+global_load"  # keeps a clause replayable under XNACK
    r"|s_nop [01]\s+v_(cndmask|addc|subb)"  # LLVM keeps a fresh lane mask apart; the guides do not
)
GEMMS = [path for path in mutants.LAUNCHES if path.parent.name == "tl_matmul_f16"]


@pytest.mark.parametrize("path", mutants.LAUNCHES, ids=name_of)
def test_a_kernel_is_caught_without_what_it_needs(path):
    text, reached = path.with_suffix(".s").read_text(), mutants.executed(path)
    assert mutants.is_caught_without(path, "waits", reached)
    uses_lds = any(each.statement.name.startswith(("ds_read", "ds_load")) for each in reached)
    assert mutants.is_caught_without(path, "barriers", reached) is not False or not uses_lds
    needs_nops = re.search(r"\t[sv]_nop", HARMLESS_NOPS.sub("", text))
    assert mutants.is_caught_without(path, "nops", reached) is not False or not needs_nops


@pytest.mark.parametrize("path", GEMMS, ids=name_of)
def test_a_wait_that_is_loosened_by_one_is_caught(path):
    """Compilers put a wait right before the first use, so one that precedes a matrix instruction is tight."""
    reached = mutants.executed(path)
    tight = [
        (wait, counter)
        for wait, following in itertools.pairwise(reached)
        for counter in wait.statement.waits
        if counter in ("lgkmcnt", "dscnt") and following.statement.name.startswith(("v_mfma", "v_wmma"))
    ]
    assert tight
    assert [
        wait.line for wait, counter in tight[:4] if not mutants.is_caught_loosened(path, wait, counter)
    ] == []
