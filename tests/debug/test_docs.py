from tests.manual import blocks
from tests.paths import ROOT


def test_the_snippets_run_and_print_what_the_page_shows(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs/debugging.md").read_text()
    snippets, outputs = blocks(page, "python"), blocks(page, "text")
    exec("\n".join(snippets), {})
    assert outputs
    assert capsys.readouterr().out == "".join(outputs)
