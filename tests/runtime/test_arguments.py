import ctypes
import struct

import ml_dtypes
import numpy as np
import pytest

from wavesim import InputError
from wavesim.isa.program import Argument, KernelInfo
from wavesim.isa.signatures import INTEGER, plain_name, scalar_types
from wavesim.runtime.arguments import pack_arguments

POINTER = Argument(0, 8, "global_buffer")
PAIR = np.dtype([("count", "<i4"), ("scale", "<f8")], align=True)


class Pair(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int32), ("scale", ctypes.c_double))


def value(size, type_name=None):
    return Argument(0, size, "by_value", type_name=type_name)


def kernel_of(parameters, name="k", kernarg_bytes=64):
    return KernelInfo(name, 0, {}, parameters, kernarg_bytes, 64, 8, 0, 16, 0, 0)


def pack(parameter, given, reachable=()):
    [(_, packed)] = pack_arguments(kernel_of((parameter,)), [given], dict(enumerate(reachable)))
    return packed


@pytest.mark.parametrize(
    ("parameter", "given", "layout", "expected"),
    [
        (value(4), -5, "<i", -5),
        (value(4), 2**32 - 1, "<I", 2**32 - 1),
        (value(8), -5, "<q", -5),
        (value(1), True, "<B", 1),
        (value(2), np.int64(-300), "<h", -300),
        (value(8), np.int32(-1), "<q", -1),
        (value(2), 0.1, "<e", 0.1),
        (value(4), 0.1, "<f", 0.1),
        (value(8), 0.1, "<d", 0.1),
        (value(4), np.float64(0.1), "<f", 0.1),
        (value(8), np.float32(1.5), "<d", 1.5),
        (value(4), np.array(1.5), "<f", 1.5),
        (value(4), float("-inf"), "<f", float("-inf")),
        (value(2), ml_dtypes.bfloat16(1.5), "<H", 0x3FC0),
        (value(4), ml_dtypes.bfloat16(1.5), "<f", 1.5),
        (value(1), ml_dtypes.float8_e4m3fn(1.5), "<B", 0x3C),
        (value(4, "float"), 2, "<f", 2.0),
        (value(1, "bool"), 2, "<B", 1),
        (POINTER, None, "<Q", 0),
        (POINTER, np.uint64(0x1234), "<Q", 0x1234),
    ],
)
def test_scalars_are_packed_to_the_size_of_their_parameter(parameter, given, layout, expected):
    assert pack(parameter, given) == struct.pack(layout, expected)


def test_a_struct_is_bytes_a_structured_scalar_or_ctypes():
    expected = struct.pack("<i4xd", 3, 0.25)
    record = np.zeros((), PAIR)
    record["count"], record["scale"] = 3, 0.25
    for given in (expected, bytearray(expected), record, record[()], Pair(3, 0.25)):
        assert pack(value(16), given) == expected


def test_an_array_is_used_in_place():
    array = np.zeros((4, 4))
    assert np.shares_memory(pack(POINTER, array[1:]), array)


def test_an_int_is_a_pointer_if_it_points_into_a_known_array():
    strided = np.zeros((4, 4)).T
    assert pack(POINTER, strided.ctypes.data + 8, [strided]) == struct.pack("<Q", strided.ctypes.data + 8)


@pytest.mark.parametrize(
    ("parameter", "given", "cause"),
    [
        (value(4), 2**32, "does not fit"),
        (value(4), -(2**31) - 1, "does not fit"),
        (value(1), np.int32(256), "does not fit"),
        (value(4), 1e39, "does not fit in a float32"),
        (value(2), 70000.0, "does not fit in a float16"),
        (value(1), 0.5, "8-bit float"),
        (value(4, "int"), 2.0, "takes a 4-byte integer, not the number 2.0"),
        (value(8, "float2"), 2.0, "is a float2, not one number"),
        (value(4), "5", "not a str"),
        (value(8), None, "not a null pointer"),
        (value(8), np.zeros(4), "not an array"),
        (value(16), 1, "pass a struct as bytes"),
        (value(16), bytes(12), "not 12 bytes"),
        (value(4), np.zeros((), [("a", ">i4")])[()], "big-endian"),
        (POINTER, 100, "no address within"),
        (POINTER, 1.5, "is a pointer"),
        (POINTER, [1, 2], "not a list"),
        (POINTER, np.zeros(8)[::2], "not C-contiguous"),
        (POINTER, np.zeros((2, 3)).T, "not C-contiguous"),
        (POINTER, np.zeros(4, ">f4"), "big-endian"),
        (POINTER, np.zeros(4, [("a", "<i4"), ("b", ">i4")]), "big-endian"),
        (POINTER, np.zeros(4, object), "Python objects"),
        (Argument(0, 8, "image"), None, "does not support"),
    ],
)
def test_wrong_arguments_are_refused(parameter, given, cause):
    with pytest.raises(InputError, match=rf"args\[0\] of k .*{cause}"):
        pack(parameter, given)


def test_the_count_leaves_out_hidden_parameters():
    kernel = kernel_of((value(4), POINTER, POINTER, Argument(24, 4, "hidden_block_count_x")))
    with pytest.raises(InputError, match=r"takes 3 arguments \(4-byte value, pointer, pointer\), not 1"):
        pack_arguments(kernel, [1], {})


def test_without_metadata_values_speak_for_themselves():
    packed = pack_arguments(kernel_of(None), [7, 0.5, np.int64(7), None], {})
    expected = [struct.pack("<i", 7), struct.pack("<f", 0.5), struct.pack("<q", 7), bytes(8)]
    assert [data for _, data in packed] == expected
    with pytest.raises(InputError, match="takes 8 bytes of arguments, not 12"):
        pack_arguments(kernel_of(None, kernarg_bytes=8), [None, 1], {})


@pytest.mark.parametrize(
    ("symbol", "name", "types"),
    [
        ("_Z5saxpyifPKfPf", "saxpy", [INTEGER, "float32", None, None]),
        ("_ZN2ns4fillEPDF16_DF16bdm", "fill", [None, "bfloat16", "float64", INTEGER]),
        ("_Z4copyP4BodyS0_6Paramsj", "copy", [None, None, None, INTEGER]),
        ("_Z5scaleIfEvPT_S0_i", "scale", [None, "float32", INTEGER]),
        ("plain", "plain", [None]),
    ],
)
def test_a_mangled_name_gives_types(symbol, name, types):
    assert plain_name(symbol) == name
    assert scalar_types(kernel_of((value(4),) * len(types), symbol)) == types
