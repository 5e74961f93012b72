import ml_dtypes
import numpy as np
import pytest

import wavesim.compiler as wc
from tests.compiler.targets import TARGETS
from tests.instructions.case import packed_bits
from wavesim.arch import load_arch
from wavesim.semantics.matrix.lane_forms import read_form

TYPES = {"f64": wc.Float64, "f32": wc.Float32, "f16": wc.Float16, "bf16": wc.BFloat16, "i32": wc.Int32}
TYPES |= {"i8": wc.Int8, "iu8": wc.Int8, "fp4": wc.Float4E2M1FN}


def host(dtype):
    return getattr(ml_dtypes, dtype.name, None) or np.dtype(dtype.name)


def packed(values, dtype):
    """The bytes of each row, low bits first."""
    raw = values.astype(host(dtype)).view(np.uint8)
    return packed_bits(raw.reshape(len(values), -1), min(dtype.bits, 8))


def operations(target):
    """One for each instruction of the target that the language reaches."""
    arch = load_arch(target)
    eight = (
        (wc.Float8E4M3FNUZ, wc.Float8E5M2FNUZ) if arch.has("fp8_fnuz") else (wc.Float8E4M3FN, wc.Float8E5M2)
    )
    types = TYPES | dict(zip(("fp8", "bf8"), eight, strict=True))
    for name in arch.matrix.cycles:
        form = read_form(name, {})
        is_sparse_result = target in ("gfx1100", "gfx1151") and form.d_type in ("f16", "bf16")
        if form.blocks > 1 or form.scale_block == 16 or form.c_type != form.d_type or is_sparse_result:
            continue
        if form.a_type in types:
            pairs = [(types[form.a_type], wc.Uint8 if form.a_type == "iu8" else types[form.b_type])]
            if form.chooses_formats:
                pairs = [(wc.Float6E2M3FN, wc.Float8E5M2), (wc.Float4E2M1FN, wc.Float6E3M2FN)]
            for pair in pairs:
                options = {"sparse": form.sparse, "scaled": bool(form.scale_block)}
                yield name, wc.MMA(form.m, form.n, form.k, pair, types[form.d_type], **options)


@pytest.mark.parametrize("target", TARGETS)
def test_every_atom_multiplies_as_numpy_does(target, run, random):
    @wc.kernel
    def products(mmas, memory, out):
        for number, (mma, places) in enumerate(mmas):
            fragments = {}
            for operand, (start, shape) in places.items():
                elements = wc.recast(wc.make_view(memory, wc.make_layout(48), start), mma.atom.dtype(operand))
                tile = wc.make_view(elements, wc.make_ordered_layout(shape, (1, 0)))
                fragments[operand.lower().replace(" ", "_")] = tile.load(mma.layout(operand))
            a, b, c = (fragments.pop(name) for name in "abc")
            wc.gemm(mma, c, a, b, c, **fragments)
            out[number, : mma.tile_mnk[0], : mma.tile_mnk[1]] = c.to(wc.Float64)

    generator, mmas, expected, memory, names = np.random.default_rng(0), [], [], b"", []
    for number, (name, op) in enumerate(operations(target)):
        transposed = bool(number % 2) and not op.sparse and op.m == op.n
        mma = wc.make_tiled_mma(wc.make_mma_atom(op, transposed=transposed, arch=target))
        # Sums of these stay exact even in bfloat16.
        a, b, c = np.sign(random(op.m, op.k)), abs(random(op.n, op.k)), random(op.m, op.n)
        operands = {"A": a, "B": b, "C": c}
        if op.sparse:
            index = np.sort(generator.random((op.m, op.k // 4, 4)).argsort()[..., :2])
            a = a.reshape(op.m, -1, 4) * (index[..., None] == np.arange(4)).any(2)
            operands |= {"A": np.take_along_axis(a, index, 2), "index": index}
        if op.scaled:
            operands["A scale"], operands["B scale"] = (127 + random(len(x), op.k // 32) for x in (a, b))
            a, b = (x * np.exp2(operands[f"{n} scale"] - 127).repeat(32, 1) for x, n in ((a, "A"), (b, "B")))
        places = {}
        for operand, values in operands.items():
            values = values.reshape(len(values), -1)
            memory += bytes(-len(memory) % 48)
            places[operand] = len(memory), values.shape
            memory += packed(values, mma.atom.dtype(operand)).tobytes()
        mmas.append((mma, places))
        names.append(name)
        expected.append(a.reshape(op.m, -1).astype("f8") @ b.T + c)
    out = np.zeros((len(mmas), 32, 32))
    run(products(mmas, np.frombuffer(memory, np.uint8), out), target, mmas[0][0].threads)
    for name, got, want in zip(names, out, expected, strict=True):
        np.testing.assert_array_equal(got[: len(want), : want.shape[1]], want, err_msg=name)


def test_a_permuted_tile_is_retiled_at_no_cost(run, random):
    @wc.kernel
    def product(a, b, c):
        order = wc.make_layout((4, 4, 2), (1, 8, 4))
        atom = wc.make_mma_atom(wc.MFMA(16, 16, 16, wc.Float16))
        mma = wc.make_tiled_mma(atom, wc.make_layout((3, 1, 1), (1, 0, 0)), (None, 32, order))
        wide = wc.make_copy_atom(wc.BufferCopy(128), wc.Float16)
        a_frag, b_frag, acc = mma.make_fragment_A(a), mma.make_fragment_B(b), mma.make_fragment_C(c).fill(0)
        for make, tile, fragment in ((wc.make_tiled_copy_A, a, a_frag), (wc.make_tiled_copy_B, b, b_frag)):
            tiled = make(wide, mma).get_slice(wc.thread_idx.x)
            wc.copy(wide, tiled.partition_S(wc.make_buffer_tensor(tile)), tiled.retile(fragment))
        for half in wc.range_constexpr(2):
            wc.gemm(mma, acc, a_frag[None, None, (None, half)], b_frag[None, None, (None, half)], acc)
        c.store(acc)

    a, b, c = random(48, 64, dtype="f2"), random(64, 64, dtype="f2"), np.zeros((48, 64), "f4")
    run(product(a, b, c), block=192)
    np.testing.assert_array_equal(c, a.astype("f4") @ b.T)
    assembly = product(a, b, c).compile(block=192, arch="gfx942").assembly
    assert assembly.count("buffer_load_dwordx4") == 10
    assert not any(move in assembly for move in ("v_perm", "v_pack", "v_mov_b64", "scratch_"))


@pytest.mark.parametrize(
    ("arch", "dtype", "instruction"),
    [
        ("gfx942", wc.Float16, "ds_read_u16"),
        ("gfx950", wc.Float16, "ds_read_b64_tr_b16"),
        ("gfx950", wc.Int8, "ds_read_b64_tr_b8"),
        ("gfx950", wc.Float4E2M1FN, "ds_read_b64_tr_b4"),
        ("gfx1250", wc.BFloat16, "ds_load_tr16_b128"),
        ("gfx1250", wc.Int8, "ds_load_tr8_b64"),
        ("gfx1250", wc.Float4E2M1FN, "ds_load_tr4_b64"),
    ],
)
def test_an_operand_is_read_against_the_grain(arch, dtype, instruction, run, random):
    family = wc.AMDWMMALayout if arch == "gfx1250" else wc.AMDMFMALayout
    result = family((16, 16, None), dtype, (2, 1), arch=arch)

    @wc.kernel
    def product(a_by_k, b, c):
        shared = wc.alloc_shared(wc.Uint8, wc.make_ordered_layout(a_by_k.shape, (1, 0)))
        shared.store(a_by_k.load(wc.BlockedLayout((1, 16), (32, 1), (2, 1), (1, 0))))
        wc.barrier()
        left = wc.DotOperandLayout(0, result)
        a = (
            wc.load_shared_fp4_repacked(shared.T, left)
            if dtype.bits == 4
            else wc.recast(shared, dtype).T.load(left)
        )
        acc = wc.zeros(c.shape, result.mma.atom.dtype("C"), result)
        c.store(wc.mfma(a, wc.recast(b, dtype).load(wc.DotOperandLayout(1, result)), acc).to(wc.Float32))

    a, b, c = random(64, 128), random(16, 128), np.zeros((64, 16), "f4")
    call = product(packed(a.T.copy(), dtype), packed(b, dtype), c)
    run(call, arch, result.threads)
    np.testing.assert_array_equal(c, a @ b.T)
    assert instruction in call.compile(block=result.threads, arch=arch).assembly


@pytest.mark.parametrize("arch", TARGETS[2:])
@pytest.mark.parametrize("is_k_contig", [True, False])
def test_the_padded_layout_of_an_operand_has_no_conflict(arch, is_k_contig, run):
    mma = wc.make_tiled_mma(wc.make_mma_atom(wc.MMA(16, 16, None, wc.Float16), arch=arch), (2, 1), k_width=8)
    layout = wc.compute_efficient_padded_shared_layout(mma.layout("A"), (128, 64), wc.Float16, is_k_contig)

    @wc.kernel
    def through(a, out):
        shared = wc.alloc_shared(wc.Float16, layout)
        lanes = (wc.wave_size() // 8, 8) if is_k_contig else (16, wc.wave_size() // 16)
        blocked = wc.BlockedLayout(
            (1, 8) if is_k_contig else (8, 1), lanes, (1, 1), (1, 0) if is_k_contig else (0, 1)
        )
        shared.store(a.load(blocked))
        wc.barrier()
        out.store(shared.load(mma.layout("A")))

    a = np.arange(128 * 64, dtype=np.uint16).view("f2").reshape(128, 64)
    result = through(a, out := np.zeros_like(a)).launch(
        grid=1, block=mma.threads, arch=arch, timing=False, checks=False
    )
    np.testing.assert_array_equal(out, a)
    reads = [
        each
        for each in result.summary()["lds_instructions"]
        if "read" in each["mnemonic"] or "load" in each["mnemonic"]
    ]
    assert reads and not any(each["conflict_cycles"] for each in reads)
