"""The manual's commands, snippets and links. Pages that show their output are tested beside their topic."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests.manual import blocks
from tests.paths import ROOT
from wavesim.cli import COMMANDS, main

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES += [path for folder in ("examples", "traces") for path in sorted((ROOT / folder).rglob("README.md"))]
# What a page's code needs beyond wavesim.
RUNNABLE = {
    "README.md": None,
    "docs/api.md": None,
    "docs/assembly.md": None,
    "docs/checks.md": None,
    "docs/commands.md": None,
    "docs/lds.md": None,
    "docs/matrix-layouts.md": None,
    "docs/replay.md": None,
    "examples/transpose/README.md": None,
    "docs/hip.md": "clang",
    "docs/sweeps.md": "clang",
    "examples/hip/README.md": "clang",
    "docs/triton.md": "triton",
    "docs/scripts.md": "triton",
    "docs/flydsl.md": "flydsl",
}


@pytest.mark.parametrize("page", RUNNABLE)
def test_the_commands_and_snippets_run(page, llvm_tool, tmp_path, monkeypatch):
    if RUNNABLE[page]:
        (llvm_tool if RUNNABLE[page] == "clang" else pytest.importorskip)(RUNNABLE[page])
    monkeypatch.chdir(tmp_path)
    for folder in ("examples", "tests"):
        Path(folder).symlink_to(ROOT / folder)
    text = (ROOT / page).read_text()
    shell = "".join(blocks(text, "sh", "console")).replace("\\\n", "")
    commands = [shlex.split(line) for line in re.findall(r"(?:^|&& |^\$ )wavesim (.*)", shell, re.MULTILINE)]
    snippets = blocks(text, "python")
    Path("k.s").write_text("".join(blocks(text, "asm")))
    Path("script.py").write_text("\n".join(["import numpy as np, wavesim", *snippets]))
    assert commands or snippets
    assert page not in ("README.md", "docs/api.md") or any("assert" in snippet for snippet in snippets)
    for words in commands:
        if "--scheduler" not in words:  # that one needs the reader's own cluster
            assert main(words) == 0
        if "--png" in words:
            assert Path(words[words.index("--png") + 1]).read_bytes().startswith(b"\x89PNG")
    for table in Path().glob("*.csv"):  # or the snippets' sweep would resume the commands'
        table.unlink()
    if page == "docs/assembly.md":
        assert np.load("out.npz")["arg0"].tolist() == list(range(1024))
    runpy.run_path("script.py", run_name="__main__")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]+))?\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_every_page_and_command_is_listed():
    readme, commands = (ROOT / "README.md").read_text(), (ROOT / "docs/commands.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
    headings = " ".join(re.findall(r"^## wavesim (.*)", commands, re.MULTILINE))
    assert set(COMMANDS) <= set(re.findall(r"\w+", headings))
