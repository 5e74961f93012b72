"""What a new user sees of the examples, also after choosing the wrong command."""

import pytest

from tests.paths import EXAMPLES
from wavesim.cli import main


@pytest.mark.parametrize(
    ("command", "file", "instead"),
    [
        ("exec", "transpose/naive.yaml", "run"),
        ("exec", "transpose/transpose.s", "run"),
        ("run", "hip/main.hip", "exec --arch GPU"),
    ],
)
def test_the_wrong_command_names_the_right_one(command, file, instead, capsys):
    assert main([command, "--arch", "mi300x", str(EXAMPLES / file)]) == 2
    assert f"wavesim {instead} {EXAMPLES / file}" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["run", "check", "banks"])
def test_a_cpp_kernel_goes_by_its_own_name(command, llvm_tool, capsys):
    llvm_tool("clang")
    assert main([command, str(EXAMPLES / "hip/row_sums.yaml"), "--timing", "off"]) == 0
    out = capsys.readouterr().out
    assert "row_sums" in out.splitlines()[0] and "_Z" not in out


def test_registers_that_llvm_pads_are_not_blamed(llvm_tool, capsys):
    llvm_tool("clang")
    assert main(["info", str(EXAMPLES / "hip/row_sums.hip"), "--arch", "mi300x"]) == 0
    out = capsys.readouterr().out
    assert "8 workgroups per compute unit, limited by LDS" in out  # 8 KiB each, of 64
    assert "vector registers are only padding" in out


def test_a_built_program_is_sent_to_exec(tmp_path, capsys):
    (program := tmp_path / "program").write_bytes(b"\x7fELF\2\1\1".ljust(16, b"\0") + b"\3\0\x3e\0")
    assert main(["run", str(program)]) == 2
    assert f"wavesim exec --arch GPU {program}" in capsys.readouterr().err
