"""The algebra against its defining laws, and against tensor-layouts as an independent implementation."""

import operator

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import wavesim.layout as wl
from tests.processes import python
from wavesim.layout import Layout, LayoutError, Swizzle, cosize, size

examples = settings(max_examples=50, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
ANY_EXTENT = st.sampled_from([1, 2, 3, 4, 6, 8])
POWER_OF_TWO = st.sampled_from([2, 4, 8])


@st.composite
def layouts(draw, extent=ANY_EXTENT, gap=None, least=1, most=4):
    """Arbitrary strides; or, with `gap`, modes in any order that leave gaps and never overlap."""
    shape = draw(st.lists(extent, min_size=least, max_size=most))
    if gap is None:
        stride = [draw(st.sampled_from([0, 1, 2, 3, 4, 6, 8, 12, 16, 48])) for _ in shape]
    else:
        stride, covered = [0] * len(shape), 1
        for mode in draw(st.permutations(range(len(shape)))):
            stride[mode] = covered * draw(gap)
            covered = stride[mode] * shape[mode]
    layout = Layout(shape, stride)
    return wl.group_modes(layout, 0, 2) if len(shape) > 2 and draw(st.booleans()) else layout


injective = layouts(gap=st.sampled_from([1, 1, 2, 3]))
compact = layouts(gap=st.just(1), most=3)
binary = layouts(POWER_OF_TWO, st.sampled_from([1, 2]), least=2)
small_binary = layouts(st.sampled_from([2, 4]), st.sampled_from([1, 2]), most=2)
pairs = layouts(POWER_OF_TWO, st.just(1), least=2, most=2)


def offsets(layout):
    return layout(np.arange(size(layout))).tolist()


@pytest.fixture(scope="module")
def oracle():
    return pytest.importorskip("tensor_layouts", reason="the oracle comes with the test extra")


def assert_as_oracle(oracle, name, *operands):
    def translated(value):
        if isinstance(value, tuple):
            return tuple(map(translated, value))
        return oracle.Layout(value.shape, value.stride) if isinstance(value, Layout) else value

    ours = getattr(wl, name)(*operands)
    theirs = getattr(oracle, {"composition": "compose"}.get(name, name))(*map(translated, operands))
    assert offsets(ours) == [theirs(i) for i in range(oracle.size(theirs))]
    return ours, theirs


@examples
@given(layouts())
def test_offsets_and_sizes_match_the_oracle(oracle, layout):
    theirs = oracle.Layout(layout.shape, layout.stride)
    assert offsets(layout) == [theirs(i) for i in range(oracle.size(theirs))]
    assert cosize(layout) == oracle.cosize(theirs) == max(offsets(layout)) + 1
    assert wl.idx2crd(size(layout) // 2, layout.shape) == oracle.idx2crd(size(layout) // 2, layout.shape)


@examples
@given(layouts())
def test_coalescing_keeps_the_function(oracle, layout):
    ours, theirs = assert_as_oracle(oracle, "coalesce", layout)
    assert offsets(ours) == offsets(layout)
    assert (ours.shape, ours.stride) == (theirs.shape, theirs.stride)


@settings(examples, max_examples=250)
@given(layouts(least=2), layouts(most=2))
def test_a_composition_is_right_or_refused(a, b):
    assume(cosize(b) <= size(a))
    try:
        result = wl.composition(a, b)
    except LayoutError as error:
        assert str(a) in str(error) and str(b) in str(error)
    else:
        assert offsets(result) == [a(offset) for offset in offsets(b)]
        assert [size(mode) for mode in result] == [size(mode) for mode in b]


@examples
@given(binary, small_binary)
def test_composition_and_division_match_the_oracle(oracle, a, b):
    assume(cosize(b) <= size(a))
    assert_as_oracle(oracle, "composition", a, b)
    divided, _ = assert_as_oracle(oracle, "logical_divide", a, b)
    assert sorted(offsets(divided)) == sorted(offsets(a))


@examples
@given(injective, st.integers(1, 500))
def test_a_complement_fills_the_gaps_in_order(oracle, layout, cotarget):
    rest, _ = assert_as_oracle(oracle, "complement", layout, cotarget)
    whole = wl.make_layout(layout, rest)
    assert sorted(offsets(whole)) == list(range(size(whole)))
    assert size(whole) >= cotarget
    assert offsets(rest) == sorted(offsets(rest))


@examples
@given(injective)
def test_inverses_invert(oracle, layout):
    right, _ = assert_as_oracle(oracle, "right_inverse", layout)
    assert [layout(i) for i in offsets(right)] == list(range(size(right)))
    assert size(right) not in offsets(layout)
    used = np.array(offsets(layout))
    assert wl.left_inverse(layout)(used).tolist() == list(range(size(layout)))
    assert np.all(layout(wl.idx2crd(used, layout)) == used)


@pytest.mark.parametrize("kind", ["logical", "zipped", "tiled", "flat"])
@settings(examples, max_examples=25)
@given(binary, st.sampled_from([1, 2]), st.sampled_from([1, 2]))
def test_dividing_by_mode_matches_the_oracle(oracle, kind, layout, m, n):
    # Given a bare extent of 1 for a nested mode, the oracle's own zipped and logical divides disagree.
    ours, theirs = assert_as_oracle(oracle, f"{kind}_divide", layout, (Layout(m), Layout(n)))
    assert getattr(wl, f"{kind}_divide")(layout, (m, n)) == ours
    assert [size(mode) for mode in ours] == [oracle.size(mode) for mode in theirs.shape]


@pytest.mark.parametrize("kind", ["logical", "zipped", "tiled", "flat", "blocked", "raked"])
@settings(examples, max_examples=25)
@given(pairs, pairs)
def test_products_match_the_oracle(oracle, kind, block, arrangement):
    ours, _ = assert_as_oracle(oracle, f"{kind}_product", block, arrangement)
    assert sorted(offsets(ours)) == list(range(size(block) * size(arrangement)))


@examples
@given(compact, st.data())
def test_a_slice_and_its_offset_give_the_same_elements(layout, data):
    point = tuple(data.draw(st.none() | st.integers(0, size(mode) - 1)) for mode in layout)
    for whole in (layout, wl.composition(Swizzle(2, 0, 2), layout)):
        kept, start = wl.slice_and_offset(point, whole)
        expected = whole.table()[tuple(slice(None) if item is None else item for item in point)]
        assert np.array_equal(kept.table() + start, expected)


@examples
@given(st.integers(0, 3), st.integers(0, 3), st.sampled_from([-4, -3, 3, 4]))
def test_a_swizzle_is_its_own_inverse_and_matches_the_oracle(oracle, bits, base, shift):
    swizzle, index = Swizzle(bits, base, shift), np.arange(1024)
    assert np.array_equal(swizzle(swizzle(index)), index)
    assert swizzle(index).tolist() == list(map(oracle.Swizzle(bits, base, shift), range(1024)))


@examples
@given(injective, st.sampled_from([4, 8, 16, 24, 32]), st.sampled_from([4, 8, 16, 24, 32]))
def test_a_recast_covers_the_same_bits_or_is_refused(layout, old, new):
    def nibbles(view, width):
        return {offset * width // 4 + part for offset in offsets(view) for part in range(width // 4)}

    try:
        result = wl.recast(layout, old, new)
    except LayoutError as error:
        assert str(layout) in str(error)
    else:
        assert nibbles(result, new) == nibbles(layout, old)


@examples
@given(pairs, pairs)
def test_each_thread_holds_one_block_of_the_tile(threads, values):
    tile, layout_tv = wl.make_layout_tv(threads, values)
    row, column = np.indices(tile)
    height, width = values.shape
    owner = threads(row // height, column // width), values(row % height, column % width)
    assert np.array_equal(layout_tv(owner), row + column * tile[0])


class Traced:
    """A compiler's integer: it has arithmetic, and fails if anything asks for its value."""

    def __init__(self, value):
        self.value = value

    def _refuse(self, *_):
        raise AssertionError("looked at a run-time value")

    __bool__ = __eq__ = __lt__ = __gt__ = __le__ = __ge__ = __index__ = __hash__ = _refuse


def concrete(value):
    if isinstance(value, Layout):
        return Layout(concrete(value.shape), concrete(value.stride))
    return tuple(map(concrete, value)) if isinstance(value, tuple) else getattr(value, "value", value)


for _name in ("add", "mul", "floordiv", "mod", "xor", "and", "lshift", "rshift"):
    _apply = getattr(operator, f"__{_name}__")
    setattr(Traced, f"__{_name}__", lambda a, b, apply=_apply: Traced(apply(a.value, concrete(b))))
    setattr(Traced, f"__r{_name}__", lambda a, b, apply=_apply: Traced(apply(b, a.value)))


@examples
@given(st.integers(1, 20), st.integers(1, 20), st.integers(0, 3), POWER_OF_TWO, POWER_OF_TWO)
def test_run_time_matrices_divide_into_tiles_ragged_or_not(rows, columns, slack, height, width):
    pitch = columns + slack
    tiles = wl.zipped_divide(Layout((Traced(rows), Traced(columns)), (Traced(pitch), 1)), (height, width))
    assert tiles.shape[0] == (height, width)
    down, across = concrete(tiles.shape[1])
    assert (down, across) == (-(-rows // height), -(-columns // width))
    last, start = wl.slice_and_offset(((None, None), (Traced(down - 1), Traced(across - 1))), tiles)
    assert concrete(start) == (down - 1) * height * pitch + (across - 1) * width
    assert concrete(last) == Layout((height, width), (pitch, 1))


@examples
@given(binary, small_binary, st.integers(0, 3))
def test_run_time_values_give_what_constants_give(a, b, index):
    assume(cosize(b) <= size(a))
    flat = wl.flatten(a)
    traced = Layout(tuple(map(Traced, flat.shape)), tuple(map(Traced, flat.stride)))
    assert offsets(concrete(wl.composition(traced, b))) == offsets(wl.composition(a, b))
    assert concrete(cosize(traced)) == cosize(a)
    assert concrete(wl.idx2crd(Traced(a(index)), traced)) == wl.idx2crd(index, flat.shape)
    for inner in (Swizzle(2, 0, 2), wl.Padding((4, 1))):
        assert concrete(wl.composition(inner, traced)(Traced(index))) == inner(a(index))


def test_the_algebra_loads_nothing_of_the_simulator():
    script = "import sys, wavesim.layout; print(*sys.modules)"
    [loaded] = python(script)
    others = {name for name in loaded.split() if name.startswith(("wavesim.", "numba", "matplotlib"))}
    assert {name for name in others if not name.startswith("wavesim.layout")} == {
        "wavesim.base",
        "wavesim.base.errors",
        "wavesim.base.version",
    }
