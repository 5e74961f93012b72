"""Shared layouts, drawings, mistakes, and the manual's examples."""

import doctest
from xml.etree import ElementTree

import numpy as np
import pytest

import wavesim.layout as wl
from tests.paths import ROOT
from wavesim.layout import Layout, LayoutError, Swizzle

ROW_MAJOR = Layout((4, 8), (8, 1))


@pytest.mark.parametrize("vec, per_phase, max_phase", [(1, 1, 4), (2, 2, 2), (4, 1, 8), (8, 2, 4), (1, 1, 1)])
def test_a_swizzled_layout_follows_gluons_rule(vec, per_phase, max_phase):
    row, column = np.indices((16, 16))
    expected = row * 16 + ((column // vec ^ row // per_phase % max_phase) * vec + column % vec) % 16
    assert np.array_equal(wl.make_swizzled_layout((16, 16), vec, per_phase, max_phase).table(), expected)
    assert np.array_equal(
        wl.make_swizzled_layout((16, 16), vec, per_phase, max_phase, (0, 1)).table(), expected.T
    )


def test_paddings_add_up():
    padded = wl.make_padded_layout(Layout(8), [(2, 1), (4, 2)])
    assert padded.table().tolist() == [0, 1, 3, 4, 8, 9, 11, 12]
    assert wl.cosize(padded) == 13


@pytest.mark.parametrize("piece", [ROW_MAJOR, wl.make_padded_layout(ROW_MAJOR, [(8, 2)])])
def test_pieces_alternate_between_partitions(piece):
    footprint = piece.table().max() + 1
    expected = np.vstack([piece.table() + start for start in (0, 1000, footprint, 1000 + footprint)])
    assert np.array_equal(wl.make_partitioned_layout(piece, 2, 2, 0, 1000).table(), expected)


@pytest.mark.parametrize("inner", [Swizzle(2, 1, 2), wl.Padding((8, 2))])
def test_a_composed_layout_keeps_its_places_when_divided_or_recast(inner):
    shared = wl.composition(inner, ROW_MAJOR)
    tile = wl.zipped_divide(shared, (2, 4))((None, None), (1, 1))
    assert np.array_equal(tile.table(), shared.table()[2:, 4:])
    assert np.array_equal(wl.recast(shared, 16, 32).table(), shared.table()[:, ::2] // 2)
    assert np.array_equal(wl.recast(shared, 16, 8).table()[:, ::2], shared.table() * 2)
    twice = wl.make_composed_layout(Swizzle(1, 0, 3), 4, shared)
    assert np.array_equal(twice.table(), Swizzle(1, 0, 3)(shared.table() + 4))


def test_a_block_with_gaps_repeats_without_overlap():
    repeated = wl.logical_product(Layout((2, 2), (1, 5)), 6).table()
    assert len(np.unique(repeated)) == 24


def test_an_atom_repeats_to_a_shape():
    expected = np.block(
        [[ROW_MAJOR.table() + 32 * (down + 2 * across) for across in (0, 1)] for down in (0, 1)]
    )
    assert np.array_equal(wl.tile_to_shape(ROW_MAJOR, (8, 16)).table(), expected)


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda: Layout((4, 8), (1,)), "(4,8):(1) is not a layout"),
        (lambda: Layout((4, 0)), "at least 1"),
        (lambda: Layout((4, 2.0)), "2.0 is not an integer"),
        (lambda: ROW_MAJOR(1, 2, 3), "(4,8):(8,1): the coordinate (1,2,3) does not fit"),
        (lambda: ROW_MAJOR[2], "(4,8):(8,1) has no mode 2"),
        (lambda: wl.zipped_divide(ROW_MAJOR, (2, 2, 2)), "zipped_divide((4,8):(8,1), (2, 2, 2))"),
        (lambda: wl.logical_divide(ROW_MAJOR, 6), "6 elements do not divide into runs of 4"),
        (lambda: wl.logical_divide(Layout(20), Layout((2, 2), (1, 5))), "cannot fill the gaps"),
        (lambda: wl.composition(ROW_MAJOR, Layout((3, 3), (1, 1))), "run over a mode"),
        (lambda: wl.complement(Layout((4, 4), (1, 2))), "(4,4):(1,2) has no complement"),
        (lambda: wl.left_inverse(Layout((4, 4), (1, 2))), "(4,4):(1,2) has no left inverse"),
        (lambda: wl.recast(Layout((4, 8), (9, 1)), 16, 32), "9 is not a multiple of 2"),
        (lambda: wl.recast(wl.composition(Swizzle(2, 0, 3), ROW_MAJOR), 16, 32), "tear"),
        (lambda: wl.make_layout_tv(Layout((2, 2), (1, 4)), Layout(2)), "without a gap"),
        (lambda: wl.make_partitioned_layout(ROW_MAJOR, 2, 2, 0, 60), "do not fit"),
        (lambda: Swizzle(2, 1, 0), "cannot be 0"),
        (lambda: wl.Padding((0, 1)), "interval > 0"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises(LayoutError) as caught:
        mistake()
    assert message in str(caught.value)


def test_a_notebook_gets_every_cell():
    def labels(drawn):
        return [node.text for node in ElementTree.fromstring(drawn._repr_svg_()) if node.tag.endswith("text")]

    assert labels(Layout((2, 2), (10, 7))) == ["(2,2):(10,7)", "0", "1", "0", "0", "7", "1", "10", "17"]
    assert labels(wl.draw_tv((2, 1), Layout((2, 2), (0, 1))))[-3:] == ["T0V0+", "1", "T0V1+"]
    assert Layout((4096, 4096))._repr_html_() is None


def test_the_manual_shows_real_output():
    page = (ROOT / "docs/layouts.md").read_text().replace("```", "")
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(page, {}, "layouts.md", None, 0)
    )
    assert outcome.attempted and not outcome.failed
