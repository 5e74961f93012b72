import functools
import random
import re

import numpy as np
import pytest

import wavesim
from tests.instructions.case import TARGETS
from tests.instructions.families import FAMILIES, cases_of, problems_of
from wavesim.engine.code import Code
from wavesim.engine.hot_code import HotCode
from wavesim.semantics.core import lowering


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("family", FAMILIES)
def test_family(family, target):
    failures = [
        f"{case.code.strip()}\n    {problem}"
        for case in cases_of(family, target)
        for problem in problems_of(case, target)
    ]
    assert not failures, "\n".join([f"{len(failures)} failures", *failures[:40]])


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_literals_that_are_not_folded(target, monkeypatch):
    monkeypatch.setattr(lowering, "FOLDED_LITERALS", 0)
    monkeypatch.setattr(lowering, "_shared_lowering", functools.cache(lowering.Lowering))
    lowering.definitions()
    literal = re.compile(r"^\s*[sv]_.*, -?(0x\w{3,}|\d{3,}|\d+\.\d+)\b", re.MULTILINE)
    cases = [case for family in FAMILIES for case in cases_of(family, target) if literal.search(case.code)]
    assert len(cases) > 10
    assert [(case.code, problem) for case in cases for problem in problems_of(case, target)] == []


@pytest.mark.parametrize("target", ["gfx950", "gfx1201"])
def test_a_sample_of_each_family_as_host_code(target, monkeypatch):
    def lower_and_fuse(code, mode, first, lower=Code.lower):
        lower(code, mode, first)
        everything = np.full(len(code.program.instructions), np.int64(1 << 40))
        code.tables = HotCode(code).improved(code.tables, everything)

    monkeypatch.setattr(Code, "lower", lower_and_fuse)
    families = [list(cases_of(family, target)) for family in FAMILIES]
    cases = [case for each in families for case in random.Random(0).sample(each, min(len(each), 6))]
    assert [(case.code, problem) for case in cases for problem in problems_of(case, target)] == []


def test_a_thousand_distinct_literals():
    terms = np.arange(1000) * 7919 + 100
    code = "".join(
        f"v_add_u32 v1, {each}, v1\ns_xor_b32 s1, s1, {each}\nv_add_f32 v2, {each % 997}.25, v2\n"
        for each in terms
    )
    after = wavesim.run_snippet(code, "gfx942", {"v1": 0, "s1": 0, "v2": 0})
    assert (after.read("v1", np.uint32) == terms.sum() % 2**32).all()
    assert after.read("s1", np.uint32) == np.bitwise_xor.reduce(terms)
    assert (after.read("v2", np.float32) == (terms % 997 + 0.25).sum()).all()
