"""Products with operands placed by the output of AMD's matrix instruction calculator."""

import subprocess

import numpy as np
import pytest

from tests.instructions.case import TARGETS
from tests.instructions.families import problems_of
from tests.instructions.matrices import Operand, Product, with_signs
from tests.instructions.matrix_forms import mnemonics, product
from wavesim.arch import load_arch
from wavesim.isa.loader import parse_statement
from wavesim.native.microops import MICRO_OP, NAMES
from wavesim.semantics.core.lowering import lowering_for

TYPES = {"fp16": "f16", "fp32": "f32", "fp64": "f64", "int8": "i8", "int32": "i32", "iu8": "u8", "iu4": "u4"}
TYPES |= {"amd_fp8": "fp8z", "amd_bf8": "bf8z"}


def operand(layout, element_type, kept_pairs=False):
    entries = np.array(sorted(layout["entries"]))
    entries = np.moveaxis(entries.reshape(*entries[-1, :3] + 1, -1, 6), 3, 0)
    lane, bit = entries[..., 4], 32 * entries[..., 3] + entries[..., 5]
    if kept_pairs:  # four k share an entry, which holds the two that are kept
        lane = lane[..., ::2]
        bit = bit[..., ::2] + np.arange(lane.shape[-1]) % 2 * layout["field_bits"] // 2
    return Operand(TYPES.get(element_type, element_type), lane, bit)


def calculator_product(calculator, name, wave_size, moved=None):
    facts = calculator["instructions"][name]
    layouts, sparse = facts["waves"][str(wave_size)] | (moved or {}), facts["sparse"]
    a, b = operand(layouts["A"], facts["a_type"], sparse), operand(layouts["B"], facts["b_type"])
    d, index = (
        operand(layouts["D"], facts["d_type"]),
        operand(layouts["index"], "u2", True) if sparse else None,
    )
    accumulators = "v" if facts.get("cd_in_arch_vgprs", True) else "a"
    return Product(name, int(wave_size), a, b, d, d, index, accumulators=accumulators)


def test_products_placed_by_amds_calculator(calculator):
    products = []
    for name, facts in calculator["instructions"].items():
        for wave_size in facts["waves"]:
            made = calculator_product(calculator, name, wave_size)
            products += with_signs(made) if "_iu" in name else [made]
    for case in calculator["modifier_cases"]:
        modifiers = dict(case["modifiers"])
        if opsel := modifiers.pop("opsel", 0):
            modifiers = (
                {"index_key": opsel} if case["matrix"] == "index" else {"op_sel": f"[0,0,{opsel >> 2}]"}
            )
        made = calculator_product(calculator, case["instruction"], case["wave"], {case["matrix"]: case})
        products.append(made.with_modifiers(" ".join(f"{key}:{value}" for key, value in modifiers.items())))
    cases = [each.case() for each in products]
    assert not [(case.code, problem) for case in cases for problem in problems_of(case, calculator["gfx"][0])]


@pytest.mark.parametrize("target", TARGETS)
def test_the_cases_cover_every_matrix_instruction(target):
    assert sorted(mnemonics(target)) == sorted(load_arch(target).matrix.cycles)


@pytest.mark.parametrize("target", TARGETS)
def test_the_cases_are_written_as_llvm_takes_them(llvm_tool, target):
    text = "\n".join(product(target, name).case().code for name in mnemonics(target))
    command = [llvm_tool("llvm-mc"), "-triple=amdgcn", f"-mcpu={target}"]
    assert subprocess.run(command, input=text, capture_output=True, text=True, check=False).stderr == ""


@pytest.mark.parametrize(("target", "wave_size"), [*((each, None) for each in TARGETS), ("gfx1100", 64)])
def test_all_but_the_4x4_and_f64_forms_use_the_engines_fast_product(target, wave_size):
    for name in (each for each in mnemonics(target) if "4x4x" not in each and "f64" not in each):
        form = product(target, name, wave_size)
        statement = parse_statement(form.case().code, target, form.wave_size)
        fields = lowering_for(load_arch(target), form.wave_size).template(statement).fields
        codes = np.array(fields, np.int32).view(MICRO_OP)["code"]
        assert any("product" in NAMES[code] for code in codes), name
