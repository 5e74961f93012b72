"""The page, driven in a browser."""

import dataclasses
import json
import re

import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel_text
from tests.report.browsing import (
    chosen,
    chosen_number,
    is_on_screen,
    issues,
    longest_wait,
    numbers,
    pixel_at,
    point_of,
    press,
    settle,
    view,
)
from wavesim.base.errors import Site
from wavesim.report.model import Advice
from wavesim.report.steps import GROUPS
from wavesim.report.timeline_plot import STALL_COLOURS, WORK_COLOURS

MARKUP = "</script><img src=x onerror=alert(1)><b id=injected>$title"
# Machado, Oliveira and Fernandes 2009, at severity 1, on linear RGB.
VISION = {
    "typical": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def test_it_opens_on_the_verdict_the_fix_and_the_bottleneck(command, open_page, example, tmp_path):
    _, out, _ = command("run", example / "naive.yaml", "--html", "page.html", "--json")
    summary, page = json.loads(out), open_page(tmp_path / "page.html")
    assert page.inner_text(".verdict") == "PASS"
    headline = page.locator("#overview .headline")
    assert is_on_screen(headline) and "waiting for memory" not in headline.inner_text()
    for words in ("transpose.hip:16", "x faster", "swizzle: i ^ ((i >> 5) & 31)", "padding: i + i / 32"):
        assert words in headline.inner_text()
    assert page.inner_text(".bottleneck") == summary["timing"]["bottleneck"]
    assert is_on_screen(page.locator(".bottleneck"))
    assert f"{summary['cycles']:,} cycles" in page.inner_text(".figures")
    assert "tile[y + i][x] = in[" in page.inner_text("#source")
    assert f"{summary['occupancy']['limiter']} (the limit)" in page.inner_text("#limits")
    assert page.locator("svg[aria-label=Roofline] circle").count() == 2


def test_it_zooms_and_pans_by_key_wheel_and_drag(show, gemm):
    page = show(gemm)
    first, last = view(page)
    assert last == gemm.cycles
    page.keyboard.press("w")
    assert np.diff(view(page))[0] == pytest.approx((last - first) / 2, abs=1)
    page.click("#zoom-all")
    assert view(page) == [first, last]

    x, y = point_of(page, 10_000, 1)
    page.mouse.move(x, y)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.locator("#range").filter(has_not_text=f"{last:,}").wait_for()
    assert point_of(page, 10_000, 1)[0] == pytest.approx(x, abs=2)
    page.mouse.down()
    page.mouse.move(x - 100, y)
    page.mouse.up()
    assert point_of(page, 10_000, 1)[0] == pytest.approx(x - 100, abs=2)

    ruler = page.locator("canvas").bounding_box()["y"] + 8
    page.mouse.move(point_of(page, 9000, 0)[0], ruler)
    page.mouse.down()
    page.mouse.move(point_of(page, 11_000, 0)[0], ruler)
    page.mouse.up()
    assert view(page) == pytest.approx([9000, 11_000], abs=30)

    page.keyboard.press("l")
    assert np.diff(view(page))[0] == pytest.approx(gemm.cycles / 9, rel=0.4)


def test_a_click_on_a_wait_finds_its_line_and_its_load(show, naive, example):
    page, (entry, wait, load, simd) = show(naive, sources=example), longest_wait(naive)
    page.keyboard.press("j")
    x, y = point_of(page, (entry["start"] + entry["ready"]) / 2, simd)
    page.mouse.click(x, y)
    instruction = naive.program.instructions[entry["instruction"]]
    assert chosen(page) == wait
    assert numbers(page.inner_text("#listing .chosen"))[0] == instruction.line
    assert numbers(page.inner_text("#source .chosen"))[0] == instruction.source.line
    assert f"Stalled {entry['ready'] - entry['start']:,} cycles" in page.inner_text("#detail")
    assert page.inner_text("#detail .waited button") == load
    page.keyboard.press("g")
    assert chosen(page) == load
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowLeft")
    assert chosen(page) == load
    page.keyboard.press("ArrowUp" if simd else "ArrowDown")
    assert f"SIMD {simd - 1 if simd else 1}" in page.inner_text("#detail")


def test_a_stall_is_painted_in_the_colour_of_its_cause(show, gemm):
    page, (entry, _, _, simd) = show(gemm), longest_wait(gemm)
    x, y = point_of(page, entry["ready"] - (entry["ready"] - entry["start"]) / 8, simd)
    assert pixel_at(page, x, y + 7) == STALL_COLOURS[GROUPS.index("memory")].lower()
    assert set(page.locator(".gutter .counter").all_inner_texts()[0].split()) & {"vmcnt", "lgkmcnt"}


def test_a_click_in_the_code_or_the_source_finds_the_instruction_in_the_timeline(show, naive, example):
    page = show(naive, sources=example)
    for _ in range(5):
        page.keyboard.press("w")
    page.locator("#source .cell", has_text="s_barrier").click()
    assert chosen(page) == "s_barrier"
    page.locator("#listing .cell", has_text="global_store_dword").first.click()
    (issued,) = issues(page)
    entries, code = naive.profile.timelines[0].entries, naive.program.instructions
    names = {code[index].statement.name for index in entries["instruction"][entries["issue"] == issued]}
    assert "global_store_dword" in names
    assert view(page)[0] <= issued <= view(page)[1]


def test_a_click_on_an_lds_instruction_shows_its_lanes_on_the_banks(show, naive):
    page = show(naive)
    page.fill("#search", "ds_read2_b32")
    page.locator("#listing .cell", has_text="ds_read2_b32").nth(1).click()
    read = "all => all.map(each => [each.dataset.bank, Number(each.lastChild.textContent)])"
    # Each half of the wave reads a column of the tile, at each of two addresses.
    assert page.locator(".phases button").all_inner_texts() == [f"{n} \u00d732" for n in (1, 2, 3, 4)]
    for phase, expected in ((1, range(32)), (2, range(32, 64))):
        page.click(f"button[aria-label='Phase {phase}']")
        banks, lanes = zip(*page.locator(".banks .request").evaluate_all(read), strict=True)
        assert len(set(banks)) == 1 and lanes == tuple(expected)


def test_search_steps_through_the_matches(show, gemm, kernels):
    page, assembly = show(gemm), (kernels / "bench" / "gemm_f16.gfx942.s").read_text()
    lines = [number for number, line in enumerate(assembly.split("\n"), 1) if "\ts_barrier" in line]
    page.keyboard.press("/")
    page.keyboard.type("S_barrier")
    assert page.inner_text("#matches") == f"1 of {len(lines)}"
    page.keyboard.press("Shift+Enter")
    assert numbers(page.inner_text("#listing .chosen"))[0] == lines[-1]
    page.fill("#search", "(no such thing")
    assert page.inner_text("#matches") == "No match"


def test_markup_in_names_and_source_appears_as_text(open_page, example, tmp_path):
    name = "<i id=injected>k&amp"
    body = 's_nop 0\n.file 1 "transpose.hip"\n.loc 1 11\ns_nop 0'
    (tmp_path / "t.s").write_text(re.sub(r"\bk\b", f'"{name}"', kernel_text(body)))
    source = (example / "transpose.hip").read_text()
    (tmp_path / "transpose.hip").write_text(source.replace("tile[y + i][x] =", MARKUP))
    result = wavesim.load(tmp_path / "t.s", kernel=name).run(1, 64)
    result.findings.append(wavesim.Finding("<u>kind", "error", 4, MARKUP, MARKUP))
    result.html(tmp_path / "page.html", sources=tmp_path)
    page = open_page(tmp_path / "page.html")
    assert (page.inner_text("h1"), page.title()) == (name, f"{name} · wavesim")
    assert MARKUP in page.text_content("#source")
    assert page.inner_text("#overview .finding pre") == MARKUP
    assert page.locator("#injected, img").count() == 0


def test_a_run_without_timing_has_a_page_without_a_timeline(show, run_gemm):
    page = show(run_gemm(128, timing=False))
    for key in ("w", "l", "j", "n", "g", "ArrowRight", "0"):
        page.keyboard.press(key)
    assert page.is_hidden("#timeline")
    assert "Timing was off" in page.inner_text("#overview")


def test_a_long_run_keeps_a_stated_window_in_a_small_page(show, run_gemm, tmp_path):
    result = run_gemm(144 * 1024)
    page = show(result)
    _, last, _, kept, timed = numbers(page.inner_text(".window"))
    assert 1_000_000 < kept < timed == result.instructions
    assert view(page)[1] == last < result.cycles
    assert (tmp_path / "page.html").stat().st_size < 10_000_000


def test_a_result_shows_itself_in_a_notebook(open_page, naive, tmp_path):
    (tmp_path / "cell.html").write_text(f'<link rel="icon" href="data:,">{naive._repr_html_()}', "utf-8-sig")
    frame = open_page(tmp_path / "cell.html", ready="iframe").frame_locator("iframe")
    frame.locator("nav a", has_text="Code").click()
    assert frame.locator("h1").inner_text() == "naive"


def least_difference(colours, vision):
    """The least distance in CIELAB between any two of the colours."""
    srgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(srgb > 0.04045, ((srgb + 0.055) / 1.055) ** 2.4, srgb / 12.92)
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    x, y, z = np.cbrt((linear @ np.transpose(vision)).clip(0, 1) @ to_xyz.T / to_xyz.sum(axis=1)).T
    lab = np.c_[116 * y, 500 * (x - y), 200 * (y - z)]
    return np.linalg.norm(lab[:, None] - lab, axis=2)[np.triu_indices(len(lab), 1)].min()


def test_both_themes_can_be_read_with_any_colour_vision(show, naive):
    page = show(naive)
    read = "names => names.map(name => getComputedStyle(document.body).getPropertyValue(name))"
    names = [f"--{group}{suffix}" for suffix in ("", "-stall") for group in GROUPS]
    light = page.evaluate(read, names)
    page.keyboard.press("t")
    dark = page.evaluate(read, names)
    assert light == [colour.lower() for colour in (*WORK_COLOURS, *STALL_COLOURS)] != dark
    for colours in (light, dark):
        assert min(least_difference(colours, vision) for vision in VISION.values()) > 10


def index_of(report, start):
    return next(index for index, line in enumerate(report.code) if line.text.startswith(start))


def test_the_best_advice_leads_and_a_loss_to_conflicts_leads_to_it(show_reports, naive_report):
    store, read = index_of(naive_report, "global_store"), index_of(naive_report, "ds_read2")
    options = ["num_warps=8   1.9x", MARKUP]
    advice = [
        Advice("option", "transpose.hip:16", store, "too few warps", "about 1.9x faster", "use 8", options),
        Advice("bank-conflict", "transpose.hip:16", read, "32 ways", "about 1.2x", "pad", ["tile[32][33]"]),
        Advice("tail", "the launch", None, "4 workgroups", "at most 1.1x", "launch more", []),
    ]
    page = show_reports(dataclasses.replace(naive_report, advice=advice, advice_note="Not tried: strides."))
    headline = page.locator("#overview .headline")
    for words in ("transpose.hip:16", "too few warps", "about 1.9x faster", "use 8", "\n".join(options)):
        assert words in headline.inner_text()
    assert is_on_screen(headline) and "waiting for memory" not in headline.inner_text()
    assert "mono" in headline.locator("pre").evaluate("node => getComputedStyle(node).fontFamily")
    assert page.locator(".advice .pill").all_inner_texts() == ["option", "bank-conflict", "tail"]
    assert page.inner_text(".advice-note") == "Not tried: strides."

    page.click(".figures >> text=lost to bank conflicts")
    assert chosen(page) == naive_report.code[read].text and is_on_screen(page.locator("#listing .chosen"))
    assert is_on_screen(page.locator("#detail .gain", has_text="about 1.2x"))
    page.click("#detail >> text=See the advice")
    assert is_on_screen(page.locator("pre", has_text="tile[32][33]"))
    headline.locator(".where button").click()
    assert chosen(page) == naive_report.code[store].text and headline.locator("pre").is_visible()


def test_without_advice_the_bottleneck_leads(show_reports, naive_report):
    page = show_reports(dataclasses.replace(naive_report, advice=[], advice_note="Nothing to gain."))
    assert page.inner_text("#overview .headline") == naive_report.timing.bottleneck
    assert is_on_screen(page.locator(".advice-note"))
    assert "wavesim banks" in page.inner_text("#detail") and not page.locator(".no-source").count()


@pytest.fixture(scope="module")
def faulty(naive_report):
    """A race of two sites that names a third instruction, after four warnings; and those three's numbers."""
    code = naive_report.code
    write, read = index_of(naive_report, "ds_write"), index_of(naive_report, "ds_read2")
    lines = [code[read], code[read + 1], code[write]]
    first, second, other = (f"transpose.s:{each.number} (transpose.hip:{each.source.line})" for each in lines)
    message = f"too early\n  written at {other}\n  fix: wait before transpose.hip:16, not old_transpose.s:76."
    sites = (Site(lines[0].number, first, "reads"), Site(lines[1].number, second, f"also after {other}"))
    findings = [
        wavesim.Finding(f"doubt-{n}", "warning", code[n].number, "here", "a\nb" * 9) for n in range(4)
    ]
    findings.append(wavesim.Finding("lds-race", "error", lines[0].number, first, message, sites))
    stored = f"out[3] was stored at transpose.s:{code[index_of(naive_report, 'global_store')].number}"
    wrong = {"verdict": "wrong result", "ok": False, "comparisons": [stored]}
    return dataclasses.replace(naive_report, findings=findings, **wrong), [each.number for each in lines]


def test_every_cause_is_on_the_first_screen_and_every_location_is_a_link(show_reports, faulty):
    page, lines = show_reports(faulty[0]), faulty[1]
    causes = page.locator("#overview .finding")
    assert causes.count() == 5 and is_on_screen(causes.last)
    assert causes.first.inner_text().startswith("error[lds-race]")
    unlinked = """main => {
        const copy = main.cloneNode(true);
        for (const link of copy.querySelectorAll("button.link")) link.remove();
        return copy.textContent;
    }"""
    left = re.findall(r"\w*transpose\.\w+:\d+", page.locator("main").evaluate(unlinked))
    assert set(left) == {"old_transpose.s:76"}

    page.click("#limits summary")
    for number in lines:
        page.locator("#limits button.link", has_text=f"transpose.s:{number} ").last.click()
        assert chosen_number(page) == number and is_on_screen(page.locator("#detail .finding"))
    page.get_by_role("button", name="transpose.hip:16", exact=True).last.click()
    assert chosen_number(page) == lines[0]


def test_next_and_previous_go_round_the_instructions_of_a_finding(show_reports, faulty):
    page, lines = show_reports(faulty[0]), faulty[1]
    visited = [chosen_number(page)]
    for _ in lines:
        page.click("#detail .next")
        visited.append(chosen_number(page))
    assert visited == [*lines, lines[0]]
    page.keyboard.press("[")
    assert chosen_number(page) == lines[-1] and "3 of 3 instructions" in page.inner_text(".stepper")


def test_code_without_source_lines_asks_for_them(show_reports, naive_report):
    code = [dataclasses.replace(line, source=None) for line in naive_report.code]
    page = show_reports(dataclasses.replace(naive_report, code=code, sources=[]))
    assert "compile with -g" in page.inner_text("#overview") and "compile with -g" in page.inner_text("#code")


def test_a_link_a_reload_and_back_keep_the_instruction_the_range_and_the_theme(show, naive):
    def state():
        settle(page)
        theme, unit = page.get_attribute("html", "data-theme"), page.input_value("select")
        return page.inner_text("#detail"), view(page), theme, unit

    page = show(naive)
    states, bare = [state()], page.url
    for act in (
        lambda: page.select_option("select", index=2),
        lambda: page.locator(".stalls button").first.click(),
        lambda: press(page, "w", "w"),
        lambda: press(page, "t"),
    ):
        act()
        assert state() not in states
        states.append(state())
    page.wait_for_url(re.compile("theme=dark"))
    address = page.url
    page.reload()
    page.wait_for_selector("body[aria-busy=false]")
    assert state() == states[-1]
    for earlier in reversed(states[:-1]):
        page.go_back()
        assert state() == earlier
    assert is_on_screen(page.locator("h1"))

    page.goto("about:blank")
    page.goto(address)
    page.wait_for_selector("body[aria-busy=false]")
    assert state() == states[-1] and is_on_screen(page.locator("#listing .chosen"))
    page.goto(f"{bare}#part=keys&run=7&units=x&instruction=-1e9&step=99999999&cycles=9-3&theme=blue")
    assert state() == states[0]


def test_search_finds_locations_labels_and_findings(show_reports, show, faulty, gemm, kernels):
    page, lines = show_reports(faulty[0]), faulty[1]
    for words in ("transpose.s:76", "transpose.s:76 (transpose.hip:11)"):
        page.fill("#search", words)
        assert (page.inner_text("#matches"), chosen_number(page)) == ("1 of 1", 76)
    page.fill("#search", "lds-race")
    assert (page.inner_text("#matches"), chosen_number(page)) == ("1 of 3", min(lines))

    page, assembly = show(gemm), (kernels / "bench" / "gemm_f16.gfx942.s").read_text()
    label = re.search(r"^\.LBB\w+:", assembly, re.MULTILINE)
    instruction = re.compile(r"^\t[a-z]", re.MULTILINE).search(assembly, label.end())
    page.fill("#search", label[0])
    assert chosen_number(page) == assembly.count("\n", 0, instruction.start()) + 1
    assert label[0] in page.inner_text("#listing .chosen")


def test_typing_keeps_the_zoom_and_escape_clears_the_marks(show, naive):
    page = show(naive)
    press(page, "w", "w", "w", "/")
    zoomed = view(page)
    page.keyboard.type("s_load_dwordx4")
    assert view(page) == zoomed and chosen(page).startswith("s_load_dwordx4")
    page.keyboard.press("Enter")
    assert view(page)[0] <= issues(page)[0] <= view(page)[1] < zoomed[0]
    assert np.diff(view(page)) == pytest.approx(np.diff(zoomed), abs=1)
    assert page.locator(".match").count()
    page.keyboard.press("Escape")
    assert not page.locator(".match").count()
    assert page.input_value("#search") == page.inner_text("#matches") == ""


@pytest.mark.parametrize("is_paired", [False, True])
def test_no_code_is_cut_off_however_the_panes_are_sized(show, naive, padded, example, is_paired):
    def drag(pane, right, down):
        splitter = page.locator(f".splitter[aria-controls={pane}]")
        x, y, width, height = splitter.bounding_box().values()
        x, y = x + width / 2, min(y + height / 2, 400) if down else 400
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + right, y + down)
        page.mouse.up()
        settle(page)

    page = show(naive, against=padded if is_paired else None, sources=example)
    page.fill("#search", "offset1:24")
    page.click("nav >> text=Code")
    sizes = [page.locator(pane).bounding_box() for pane in ("#detail", "#source")]
    drag("source", 0, -60)
    drag("detail", -350, 0)
    assert page.locator("#detail").bounding_box()["width"] == pytest.approx(sizes[0]["width"] + 350, abs=1)
    assert page.locator("#source").bounding_box()["height"] == pytest.approx(sizes[1]["height"] - 60, abs=1)
    texts = page.locator("#code .row:not(.head) .text")
    assert not any(texts.evaluate_all("all => all.map(each => each.scrollWidth > each.clientWidth)"))
    shown = page.locator("#listing .chosen .text").first
    assert is_on_screen(shown) and chosen(page) not in shown.inner_text()
    assert "".join(chosen(page).split()) in "".join(shown.inner_text().split())


def test_lane_numbers_can_be_read_and_the_detail_starts_at_its_top(show, naive):
    page = show(naive)
    page.fill("#search", "ds_read2_b32")
    fits = "each => [parseFloat(getComputedStyle(each).fontSize), each.scrollWidth <= each.clientWidth]"
    assert page.locator(".request").last.evaluate(fits) == [11, True]
    assert page.locator("#detail").evaluate("pane => (pane.scrollTop = 200, pane.scrollTop)") > 0
    page.keyboard.press("Enter")
    assert page.locator("#detail").evaluate("pane => pane.scrollTop") == 0


def test_the_hot_loop_is_a_mean_and_its_button_says_why_it_is_off(show, naive, gemm):
    page = show(naive)
    assert page.is_disabled("#zoom-loop") and "No loop" in page.inner_text("#no-trip")
    page = show(gemm)
    assert page.is_enabled("#zoom-loop") and not page.inner_text("#no-trip")
    assert "mean trip of the hot loop" in page.inner_text(".figures")
    page = show(gemm, cycles=(5000, 5500))
    assert page.is_disabled("#zoom-loop") and "No whole trip" in page.inner_text("#no-trip")


def test_keys_work_while_the_list_of_units_has_the_focus(show, naive):
    page = show(naive)
    page.focus("select")
    page.keyboard.press("ArrowDown")
    assert page.input_value("select") == "Compute unit 1"
    before = view(page)
    page.keyboard.press("w")
    assert np.diff(view(page)) == pytest.approx(np.diff(before) / 2, abs=1)


def test_the_last_stores_are_a_stall_in_the_tooltip(show, naive):
    page, timeline = show(naive), naive.profile.timelines[0]
    last = timeline.entries[timeline.entries["wave"] == 0][-1]
    page.mouse.move(*point_of(page, (last["end"] + last["done"]) / 2, timeline.waves[0][2]))
    assert f"{last['done'] - last['end']:,} cycles (wait memory, for its last stores)" in page.inner_text(
        "#tooltip"
    )
