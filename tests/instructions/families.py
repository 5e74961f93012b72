"""Runs the cases of every `cases_*.py` here: each has `cases(target)`, which yields them."""

import functools
import importlib
from pathlib import Path

import numpy as np

import wavesim

FAMILIES = sorted(path.stem for path in Path(__file__).parent.glob("cases_*.py"))


@functools.cache
def cases_of(family, target):
    return list(importlib.import_module(f"tests.instructions.{family}").cases(target))


def differing(got, want, ulps):
    if want.dtype.kind in "iub":
        return got != want
    got_bits, want_bits = (each.view(f"i{want.itemsize}").astype(object) for each in (got, want))
    with np.errstate(invalid="ignore"):
        got_nan, want_nan = (np.isnan(each.astype(np.float64)) for each in (got, want))
    return np.where(got_nan | want_nan, got_nan != want_nan, abs(got_bits - want_bits) > ulps)


def problems_of(case, target):
    assert case.expect or case.fault, f"{case.code} expects nothing"
    buffers = {name: array.copy() for name, array in case.buffers.items()}
    try:
        after = wavesim.run_snippet(
            case.code, target, case.registers, buffers=buffers, lds=case.lds, wave_size=case.wave_size
        )
    except wavesim.WavesimError as error:
        return [] if case.fault and case.fault in str(error) else [str(error)]
    problems = [f"no fault '{case.fault}'"] if case.fault else []
    for name, expected in case.expect.items():
        want = np.asarray(expected, after[name].dtype if isinstance(expected, int) else None)
        if name == "lds" or name.startswith("*"):
            memory = after.lds[: want.nbytes] if name == "lds" else buffers[name[1:]]
            got = memory.reshape(-1).view(want.dtype).reshape(want.shape)
        else:
            got = after.read(name, want.dtype)
        got, want = np.atleast_1d(got), np.broadcast_to(want, np.atleast_1d(got).shape).copy()
        wrong = np.argwhere(differing(got, want, case.ulps))
        if len(wrong):
            at = tuple(wrong[0].tolist())
            problems.append(f"{name}{list(at)} is {got[at]!r}, not {want[at]!r}; {len(wrong)} differ")
    return problems
