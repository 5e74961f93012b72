"""Matrix instructions in whole kernels: the exact mode, warnings, and the registers that hold results."""

import json

import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel_text
from wavesim.cli import main
from wavesim.isa.loader import assemble

# 1 x 1 - 2 ** -40 in row 0, column 0.
SMALL_ADDEND = """
    v_cmp_eq_u32 vcc, 0, v0
    v_mov_b32 v4, 0x3c00
    s_nop 0
    v_cndmask_b32 v4, 0, v4, vcc
    v_mov_b32 v5, 0
    v_mov_b32 v8, 0xab800000
    v_mov_b32 v9, 0
    v_mov_b32 v10, 0
    v_mov_b32 v11, 0
    s_nop 7
    v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[4:5], v[8:11]
    s_nop 15
"""


def write_kernel(folder, target, body):
    """A kernel with 32 VGPRs and then 8 AGPRs, which stores v8 for each lane."""
    code = f"""s_load_dwordx2 s[0:1], s[0:1], 0
        {body}
        v_lshlrev_b32 v0, 2, v0
        s_waitcnt lgkmcnt(0)
        global_store_dword v0, v8, s[0:1]"""
    path = folder / "kernel.s"
    path.write_text(kernel_text(code, target, kernarg_size=8, next_free_vgpr=40, accum_offset=32))
    return path


def run(kernel, **options):
    out = np.zeros(64, np.float32)
    return out, kernel.run(1, 64, [out], timing=False, **options).findings


def test_one_kernel_runs_in_either_mode(tmp_path):
    kernel = wavesim.load(write_kernel(tmp_path, "gfx942", SMALL_ADDEND))
    for exact, expected in ((False, 1), (True, 1 - 2.0**-24), (False, 1)):
        out, findings = run(kernel, exact=exact)
        assert (out[0], findings) == (expected, [])
    with pytest.raises(wavesim.InputError, match="exact must be True or False"):
        run(kernel, exact="yes")


@pytest.mark.parametrize("first", [10, 14])
def test_the_addend_may_overlap_the_result_in_part(tmp_path, first):
    body = "v_mov_b32 v4, 0\nv_mov_b32 v5, 0\n"
    body += "".join(f"v_mov_b32 v{first + row}, {10.0**row}\n" for row in range(4))
    body += f"s_nop 7\nv_mfma_f32_16x16x16_f16 v[12:15], v[4:5], v[4:5], v[{first}:{first + 3}]\ns_nop 15\n"
    body += "v_add_f32 v8, v12, v13\nv_add_f32 v8, v8, v14\nv_add_f32 v8, v8, v15"
    out, _ = run(wavesim.load(write_kernel(tmp_path, "gfx942", body)))
    assert (out == 1111).all()


def test_exact_mode_warns_where_no_order_is_published(tmp_path, capsys):
    command = ["run", str(write_kernel(tmp_path, "gfx950", SMALL_ADDEND)), "--grid", "1", "--block", "64"]
    command += ["--arg", "f32[64]", "--timing", "off", "--json"]
    for options, kinds in (([], []), (["--exact"], ["unknown-accumulation"])):
        assert main(command + options) == 0
        assert [each["kind"] for each in json.loads(capsys.readouterr().out)["findings"]] == kinds


def test_an_inferred_lane_map_is_warned_of_once_where_it_first_runs(tmp_path):
    inferred = "v_smfmac_f32_16x16x64_f16 v[8:11], v[12:15], v[16:23], v24"
    documented = "v_smfmac_f32_16x16x32_f16 v[8:11], v[12:13], v[16:19], v24"
    lines = [f"v_mov_b32 v{number}, 0" for number in range(8, 25)]
    lines += ["s_branch on", inferred, "on:", documented, f"{inferred} ; here", inferred]
    path = write_kernel(tmp_path, "gfx950", "\n".join(lines))
    [finding] = (each for each in run(wavesim.load(path))[1] if each.kind == "inferred-layout")
    assert finding.severity == "warning"
    assert path.read_text().splitlines()[finding.line - 1].endswith("; here")
    assert "v_smfmac_f32_16x16x64_f16 has an inferred lane map" in str(finding)


def test_vgprs_beyond_accum_offset_are_the_agprs(tmp_path):
    body = "v_mov_b32 v39, 2.0\nv_accvgpr_write_b32 a0, 4.0\nv_accvgpr_read_b32 v8, a7\nv_add_f32 v8, v8, v32"
    assert (run(wavesim.load(write_kernel(tmp_path, "gfx942", body)))[0] == 6).all()
    with pytest.raises(wavesim.WavesimError, match="uses v40, but the descriptor allocates 40 VGPRs"):
        run(wavesim.load(write_kernel(tmp_path, "gfx942", "v_mov_b32 v40, 0")))


def test_a_scale_prefix_and_its_product_are_one_instruction_of_16_bytes():
    text = """
        v_wmma_ld_scale_paired_b32 v40, v41
        v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0
        s_endpgm
    """
    placed = [(each.statement.name, each.address) for each in assemble(text, "gfx1250").instructions]
    assert [name for name, _ in placed] == ["v_wmma_scale_f32_16x16x128_f8f6f4", "s_endpgm"]
    assert placed[1][1] - placed[0][1] == 16
