"""The configs are the only list of targets."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

import wavesim
from tests.paths import ROOT
from tests.processes import python
from wavesim.arch import catalog, load_arch
from wavesim.arch.schema import FEATURES
from wavesim.isa import toolchain
from wavesim.isa.loader import assemble, load_program

FILL = """
.amdgcn_target "amdgcn-amd-amdhsa--{0}"
fill:
  s_load_b64 s[0:1], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  s_waitcnt lgkmcnt(0)
  global_store_b32 v1, v0, s[0:1]
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel fill
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_wavefront_size32 1
  .amdhsa_next_free_vgpr 2
  .amdhsa_next_free_sgpr 2
.end_amdhsa_kernel
"""
METADATA = """
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.target: amdgcn-amd-amdhsa--{0}
amdhsa.kernels: []
.end_amdgpu_metadata
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "_user_targets", {})

    def write(text):
        (tmp_path / "mine.yaml").write_text(text)
        return tmp_path / "mine.yaml"

    return write


def fills(code, arch):
    out = np.zeros(32, np.int32)
    wavesim.load(code, arch=arch).run(1, 32, [out])
    return out.tolist() == list(range(32))


def test_the_catalog_says_what_the_files_say():
    stated = [
        (yaml.safe_load(path.read_text()), path.stem) for path in (ROOT / "arch_configs").glob("*.yaml")
    ]
    named = sorted((keys["target"], gpu) for keys, gpu in stated if "target" in keys)
    assert named == sorted(catalog.stock_targets().items())
    assert {load_arch(gpu).target for gpu in catalog.stock_names()} == set(catalog.stock_targets())
    assert catalog.generation_targets() == (
        *("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201", "gfx1250"),
    )


@pytest.mark.parametrize("target", ["gfx1102", "gfx1103", "gfx1150", "gfx1151"])
def test_a_target_that_assembles_can_be_the_arch(target, tmp_path):
    (tmp_path / "fill.s").write_text(FILL.format(target))
    assert fills(tmp_path / "fill.s", target)


def test_a_users_config_may_name_a_new_target(config, tmp_path):
    (tmp_path / "fill.s").write_text(FILL.format("gfx1153"))
    with pytest.raises(wavesim.InputError, match="unsupported target 'gfx1153'"):
        load_program(tmp_path / "fill.s")
    assert fills(tmp_path / "fill.s", config("inherits: rx7600\ntarget: GFX1153"))
    with pytest.raises(wavesim.InputError, match="for gfx1153, which cannot run on gfx1201"):
        assemble(FILL.format("gfx1153"), "gfx1201")


def test_a_code_object_of_a_new_target_is_known_by_its_metadata(config, tmp_path, llvm_tool):
    llvm_tool("llvm-mc")
    load_arch(config("inherits: rx7600\ntarget: gfx1153"))
    (tmp_path / "fill.co").write_bytes(
        toolchain.code_object((FILL + METADATA).format("gfx1153"), "", "gfx1153", 32)
    )
    assert load_program(tmp_path / "fill.co").target == "gfx1153"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("inherits: rx7600\ntarget: gfx1030", "gfx1030 is not of the generation of gfx1100"),
        ("inherits: rx7600\ntarget: navi33", "target cannot be 'navi33'"),
        ("inherits: rx7600\ntarget: gfx1153\ninstruction_set: null", "inherit from its generation"),
    ],
)
def test_a_new_target_has_to_fit_its_generation(config, text, message):
    with pytest.raises(wavesim.InputError, match=message):
        load_arch(config(text))


def test_a_new_stock_gpu_takes_its_file_alone(tmp_path):
    for folder in ("wavesim", "arch_configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "arch_configs/new.yaml").write_text("inherits: rx7600\ntarget: gfx1153\n")
    code = f"""
from wavesim.arch import load_arch
from wavesim.isa.loader import assemble
print(load_arch(assemble({FILL.format("gfx1153")!r}).target).name)"""
    assert python(code, tmp_path) == ["new"]


def test_every_feature_is_read():
    sources = (path for path in (ROOT / "wavesim").rglob("*.py") if path.name != "schema.py")
    words = {word for path in sources for word in re.findall(r"""["'](\w+)["']""", path.read_text())}
    assert not FEATURES.keys() - words


def test_a_config_of_version_1_may_name_retired_features():
    arch = load_arch(Path(__file__).parent / "samples" / "version1-retired-features.yaml")
    assert arch.compute_units == 20 and arch.has("gfx12_isa") and not arch.has("fp8_ocp")
