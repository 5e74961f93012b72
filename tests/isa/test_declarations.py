"""Types and variables, from source, from assembly and from code objects."""

import struct
import subprocess

import numpy as np
import pytest

import wavesim
from wavesim.arch import load_arch
from wavesim.isa import hip_source
from wavesim.isa.loader import assemble, load_program
from wavesim.isa.mangling import demangle
from wavesim.isa.program import LOAD_ADDRESS
from wavesim.isa.signatures import parameter_types, scalar_types

SOURCE = """
#include <hip/hip_fp16.h>
#include <hip/hip_bf16.h>
struct Pair { int a; float b; };
struct Built { int a = 0; };
enum class Mode : short { A, B };
typedef float real;
typedef float three __attribute__((ext_vector_type(3)));
namespace ns { __constant__ float4 weights[8]; extern __constant__ int size[2]; }
__constant__ int ns::size[2] = {};
__constant__ real zero = 0, none;
__constant__ Pair unset, braced{};
__constant__ Built built;
static __constant__ float hidden[4];
template <class T> __constant__ T each[3];
__device__ const int fixed[4] = {1, 2, 3, 4};
__device__ __half table[64][2];
__device__ three padded;
__device__ __half* pointer = &table[1][0];
__attribute__((managed)) int managed = 4;

extern "C" __global__ void plain(real* out, const real a, Mode mode, Pair pair, bool flag, __half h,
                                 __hip_bfloat16 b, uchar4 v, const float4* __restrict__ in, size_t) {
  static int calls;
  int i = threadIdx.x, local[5] = {1, 5, 7, 9, 11};
  out[i] = hidden[i] + each<int>[i] + fixed[i] + local[i] + "text"[i] + managed + ++calls;
}
namespace ns {
template <class T> struct Box { T a; };
template <class T, int N, class... More>
__global__ void generic(T (*rows)[4], const T* const* lists, T a, Box<T> box, float2 c, three d, More... e) {}
template __global__ void generic<float, 3, double, float*>(
    float (*)[4], const float* const*, float, Box<float>, float2, three, double, float*);
}
"""
GENERIC = [
    *("float (*)[4]", "const float *const *", "float", "ns::Box<float>"),
    *("float2", "float3", "double", "float *"),
]
# size, constant, dtype, shape, initialised, settable
VARIABLES = {
    "ns::weights": (128, True, "float32", (8, 4), False, True),
    "ns::size": (8, True, "int32", (2,), True, True),
    "zero": (4, True, "float32", (), True, True),
    "none": (4, True, "float32", (), False, True),
    "unset": (8, True, None, (), False, True),
    "braced": (8, True, None, (), True, True),
    "built": (4, True, None, (), None, True),
    "hidden": (16, True, "float32", (4,), False, True),
    "each<int>": (12, True, "int32", (3,), False, True),
    "fixed": (16, True, "int32", (4,), True, False),
    "table": (256, False, "float16", (64, 2), True, True),
    "padded": (16, False, "float32", (4,), True, True),
    "pointer": (8, False, "uint64", (), True, True),
    "managed": (4, False, "int32", (), True, True),
    "plain::calls": (4, False, "int32", (), True, True),
}


@pytest.fixture
def compiled(tmp_path, llvm_tool, monkeypatch):
    monkeypatch.setenv("WAVESIM_HIP_COMPILER", llvm_tool("clang"))

    def run(text):
        (tmp_path / "k.hip").write_text(text)
        return hip_source.compiled(tmp_path / "k.hip", load_arch("gfx942"), None)

    return run


def word_at(program, address):
    segment = next(each for each in program.segments if 0 <= address - each.address < len(each.data))
    return struct.unpack_from("<Q", segment.data, address - segment.address)[0]


def test_source_gives_the_types_of_parameters_and_variables(compiled, rocm_headers):
    program = load_program(compiled(SOURCE))
    plain, generic = program.kernels
    assert parameter_types(plain) == [
        *("float *", "float", "short", "Pair", "bool", "__half", "__hip_bfloat16", "uchar4"),
        *("const float4 *", "unsigned long"),
    ]
    names = [each.name for each in plain.arguments if not each.hidden]
    assert names == ["out", "a", "mode", "pair", "flag", "h", "b", "v", "in", None]
    assert [each.type_name for each in generic.arguments if not each.hidden] == GENERIC
    assert {each.name: each[3:] for each in program.variables} == VARIABLES


def test_code_alone_gives_variables_and_pointers(compiled, build):
    text = compiled(SOURCE).read_text().partition("; wavesim declarations")[0]
    for program in (assemble(text), *map(load_program, build(text, "gfx942"))):
        found = {each.name: each for each in program.variables}
        assert {name: each[3:5] for name, each in found.items()} == {
            name: facts[:2] for name, facts in VARIABLES.items()
        }
        assert [found[name].initialised for name in ("zero", "none", "fixed", "table")] == [
            None,
            None,
            True,
            True,
        ]
        assert parameter_types(program.kernels[1]) == GENERIC
        pointers = {place: word_at(program, place) - LOAD_ADDRESS for place in program.relocations}
        assert pointers[found["pointer"].address] == found["table"].address + 4
        assert pointers[program.symbols["managed"]] == found["managed"].address
        assert set(pointers.values()) <= {found["table"].address + 4, *program.symbols.values()}


@pytest.mark.parametrize("use", ["s_mov_b32 s0, x@abs32@lo", ".data\n.long x@abs32@hi"])
def test_a_part_of_an_address_pins_the_image(use, build, tmp_path):
    text = f"s_endpgm\n{use}\n.data\n.globl x\nx: .quad x\n"
    assert assemble(text, "gfx942").relocations is None
    with pytest.raises(subprocess.CalledProcessError):  # the linker refuses it
        build(text, "gfx942")
    assert load_program(tmp_path / "k.o").relocations is None


def test_the_structs_of_rocms_headers_are_numbers(compiled):
    text = """struct __half { unsigned short __x; }; struct __hip_bfloat16 { unsigned short __x; };
    struct __half2 { __half x, y; };
    template <class T, unsigned N> struct HIP_vector_base { union { T data[N]; struct { T x, y; }; }; };
    template <class T, unsigned N> struct HIP_vector_type : HIP_vector_base<T, N> {};
    __attribute__((device)) HIP_vector_type<short, 2> vectors[3];
    __attribute__((device)) __half2 pairs[5];
    extern "C" __attribute__((global)) void k(__half a, __hip_bfloat16 b) {}"""
    program = load_program(compiled(text))
    assert [each[5:7] for each in program.variables] == [("int16", (3, 2)), ("float16", (5, 2))]
    assert scalar_types(program.kernels[0]) == ["float16", "bfloat16"]


def test_a_python_integer_becomes_the_float_that_the_source_declares(compiled):
    path = compiled("""
    extern "C" __global__ void extern_c(float* x, float a) { x[threadIdx.x] *= a; }
    template <class T> __global__ void templated(T* x, T a) { x[threadIdx.x] *= a; }
    template __global__ void templated<float>(float*, float);
    __global__ void vectors(float4* x, float a) { ((float*)x)[threadIdx.x] *= a; }
    """)
    for name in ("extern_c", "templated", "vectors"):
        x = np.ones(64, np.float32)
        wavesim.load(path, name).run(1, 64, [x, 2], timing=False)
        assert (x == 2).all()


def test_damaged_declarations_are_an_error_with_their_line():
    with pytest.raises(wavesim.InputError, match="<text>:2: the declarations are damaged"):
        assemble("s_endpgm\n; wavesim declarations: [{\n", "gfx942")


# The types are those that llvm-cxxfilt gives.
@pytest.mark.parametrize(
    ("symbol", "plain", "parameters"),
    [
        ("_Z1kv", "k", ()),
        ("_Z5scaleIfEvPT_S0_i", "scale", ("float *", "float", "int")),
        ("_Z1kPKfS0_Pff", "k", ("const float *", "const float *", "float *", "float")),
        ("_Z1kP15HIP_vector_typeIfLj4EES0_S_IjLj2EEd", "k", ("float4 *", "float4", "uint2", "double")),
        ("_ZN12_GLOBAL__N_11kEPDv8_DF16_S0_6__half", "k", ("half8 *", "half8", "__half")),
        ("_ZN1a1b1kILb1EdEEvNS0_1SET0_PS2_S3_", "k", ("a::b::S", "double", "a::b::S *", "double")),
        (
            "_Z1kISt7complexIfEEvT_NS2_10value_typeE",
            "k",
            ("std::complex<float>", "std::complex<float>::value_type"),
        ),
        ("_Z1kIZ4mainEUliE_EvT_f", "k", ("main::(lambda)", "float")),
        ("_ZL1kPU3AS1Kff.intern.5f3a", "k", ("const float *", "float")),
        ("_Z1kILi2EENSt9enable_ifIXgtT_Li1EEvE4typeEf", "k", None),
        ("_Z1kS9_", "k", None),
        ("_Z1k" + "P" * 5000 + "f", "k", None),
        ("_Z99k", "_Z99k", None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_symbol_gives_its_parameters_or_nothing(symbol, plain, parameters):
    assert (demangle(symbol).plain, demangle(symbol).parameters) == (plain, parameters)
