import re
import shlex
from pathlib import Path

import pytest

from tests.manual import blocks
from tests.paths import ROOT


@pytest.mark.parametrize("page", ["docs/timelines.md", "traces/simulated/README.md"])
def test_the_documented_commands_make_their_files(command, page):
    for folder in ("examples", "tests"):
        Path(folder).symlink_to(ROOT / folder)
    Path("traces/simulated").mkdir(parents=True)
    text = (ROOT / page).read_text()
    commands = "".join(blocks(text, "sh")).replace("\\\n", "")
    for line in filter(None, commands.split("\n")):
        assert command(*shlex.split(line)[1:])[0] == 0
    exec("\n".join(blocks(text, "python")), {})
    named = re.findall(r"--(?:html|png|perfetto|save-result) (\S+)", commands)
    assert named and all(Path(name).stat().st_size for name in named)
