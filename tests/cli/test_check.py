import json

from tests.handwritten import kernel_text
from tests.paths import EXAMPLES
from wavesim.cli import main

LOOSE = "v_lshlrev_b32 v1, 2, v0\nds_read_b32 v2, v1\nv_mov_b32 v3, v2"


def test_check_exits_with_1_on_an_error_unless_it_is_silenced(tmp_path, capsys):
    code = tmp_path / "k.s"
    code.write_text(kernel_text(LOOSE, group_segment_fixed_size=256))
    words = ["check", str(code), "--arch", "gfx942", "--grid", "1", "--block", "64"]
    assert main([*words, "--json"]) == 1
    (finding,) = json.loads(capsys.readouterr().out)["findings"]
    assert (finding["kind"], finding["line"]) == ("missing-wait", 3)
    assert main(words) == 1
    assert "k: 1 error, 0 warnings" in capsys.readouterr().out
    assert main([*words, "--silence", "missing-wait:3"]) == 0


def test_the_last_line_of_check_tells_of_a_wrong_result(capsys):
    assert main(["check", str(EXAMPLES / "transpose/naive.yaml"), "--grid", "2,1"]) == 1
    assert capsys.readouterr().out.endswith("naive: wrong result, 0 errors, 0 warnings\n")
