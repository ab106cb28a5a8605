"""Arrays on a GPU as arguments: stand-ins that follow the two protocols, and real libraries."""

import contextlib
import ctypes
import shutil
import sys
import types

import numpy as np
import pytest

import mechfuse as mf
from cuda_double import VARIABLES, DlpackArray, Driver, InterfaceArray, compiled
from support import AXPY

GATHER = """mechfuse 1
symbol n, m, row, column
array at: i32[n] sorted
array x: f64[n]
array y: f64[n, m] strides [row, column]
map i in 0:n, j in 0:m { y[i, j] += x[at[i]]*f64(j + 1) }
"""

STRIDED = """mechfuse 1
symbol n, step
array x: f64[n] strides [step]
array y: f64[n]
map i in 0:n { y[i] = 2*x[i] }
"""


@pytest.fixture
def gather(driver):
    return compiled(mf.Graph.parse(GATHER))


def gathered(at, x, y):
    return y + np.outer(x[at], np.arange(1, y.shape[1] + 1))


AT = np.array([0, 0, 1, 4, 4], np.int32)
X = np.arange(5.0) + 1


@pytest.mark.gpu("arrays")
def test_host_arrays_may_have_gaps_and_run_backwards(gather):
    whole = np.arange(60.0).reshape(10, 6)
    expected = whole.copy()
    expected[::-2, 1::2] = gathered(AT, X, whole[::-2, 1::2])
    gather(at=AT, x=X, y=whole[::-2, 1::2])
    np.testing.assert_array_equal(whole, expected)


@pytest.mark.gpu("arrays")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (InterfaceArray, {}),
        (DlpackArray, {}),
        (DlpackArray, {"versioned": False, "interface": True}),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_device_arrays_are_used_in_place_after_their_streams(driver, gather, kind, options, order):
    start = np.arange(15.0).reshape(5, 3).copy(order)
    y = kind(driver, start, **options)
    gather(at=kind(driver, AT, **options), x=X, y=y)
    np.testing.assert_array_equal(y.get(), gathered(AT, X, start))


def test_device_arrays_are_not_copied(double):
    x, y = InterfaceArray(double, X), InterfaceArray(double, X)
    before = double.count("uploaded")
    compiled(mf.Graph.parse(AXPY))(x=x, y=y, a=2)
    assert (double.count("uploaded") - before, double.count("downloaded")) == (8, 0)
    np.testing.assert_array_equal(y.get(), 3 * X)


@pytest.mark.gpu("arrays")
def test_bad_device_arrays_are_refused(driver, gather):
    y = np.zeros((5, 2))
    shared = InterfaceArray(driver, y)
    for changes, message in [
        ({"at": InterfaceArray(driver, AT[::-1])}, "declared sorted"),
        ({"x": InterfaceArray(driver, X.astype("f4"))}, "must be f64"),
        ({"x": DlpackArray(driver, X.astype("c16"))}, "arrays hold float64"),
        ({"x": InterfaceArray(driver, X[:4])}, "has shape"),
        ({"x": InterfaceArray(driver, X, mask=X)}, "mask"),
        ({"x": InterfaceArray(driver, X, stream=0)}, "stream 0"),
        ({"x": InterfaceArray(driver, X, strides=(8, 8))}, "strides"),
        ({"y": DlpackArray(driver, y, read_only=True)}, "writable"),
        ({"y": shared, "x": InterfaceArray(driver, X, data=(shared.address, True))}, "overlap"),
    ]:
        with pytest.raises(mf.InputError, match=message):
            gather(**{"at": AT, "x": X, "y": y} | changes)
    with pytest.raises(mf.RunError, match="out of bounds for 'x'"):
        gather(at=InterfaceArray(driver, AT + 1), x=X, y=y)
    with pytest.raises(mf.InputError, match="is on a GPU"):
        gather.graph.interpret(at=AT, x=InterfaceArray(driver, X), y=y)


def test_a_call_runs_on_the_gpu_that_holds_its_arrays(double):
    program = compiled(mf.Graph.parse(AXPY))
    y = np.zeros(5)
    program(x=InterfaceArray(double, X, device=1), y=y, a=2)
    np.testing.assert_array_equal(y, 2 * X)
    with pytest.raises(mf.InputError, match="on GPU 1 and 'y' on GPU 0"):
        program(x=InterfaceArray(double, X, device=1), y=InterfaceArray(double, y), a=2)


def test_a_call_makes_no_context_on_another_gpu(double_library, tmp_path, monkeypatch):
    library = shutil.copy(double_library, tmp_path)  # One that has no contexts yet.
    for name in VARIABLES:
        monkeypatch.setenv(name, library)
    double = Driver(library)
    x, y = (InterfaceArray(double, X, device=1) for _ in "xy")
    compiled(mf.Graph.parse(AXPY))(x=x, y=y, a=2)
    np.testing.assert_array_equal(y.get(), 3 * X)
    assert double.count("context 0") == double.count("violations") == 0


@pytest.mark.gpu("arrays")
@pytest.mark.parametrize(
    "options",
    [
        {"versioned": False, "interface": True, "read_only": True},  # As JAX's.
        {"versioned": False},  # Nothing says that it may be written.
    ],
)
def test_an_array_that_may_be_immutable_is_read_but_never_written(driver, options):
    program, array, y = compiled(mf.Graph.parse(AXPY)), DlpackArray(driver, X, **options), X * 0
    with pytest.raises(mf.InputError, match="writes 'y'; pass a writable array"):
        program(x=X, y=array, a=2)
    program(x=array, y=y, a=2)
    np.testing.assert_array_equal([array.get(), y], [X, 2 * X])


CAPSULE_POINTER = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class ReversedAsByCupy(DlpackArray):
    """CuPy up to 14.2 divides a negative stride in bytes by an unsigned size."""

    def __dlpack__(self, **options):
        capsule = super().__dlpack__(**options)
        # The 64-bit words of a DLManagedTensorVersioned. The fifth is `data`, and the ninth
        # `strides`.
        address = CAPSULE_POINTER(capsule, b"dltensor_versioned")
        words = (ctypes.c_uint64 * 10).from_address(address)
        words[4] += self.host.nbytes - 8
        self.stride = ctypes.c_int64((2**64 - 8) // 8)
        words[8] = ctypes.addressof(self.stride)
        return capsule


def test_cupys_wrong_stride_of_a_reversed_array_is_understood(double):
    y = np.zeros(5)
    compiled(mf.Graph.parse(STRIDED))(x=ReversedAsByCupy(double, X), y=y)
    np.testing.assert_array_equal(y, 2 * X[::-1])


def test_pytorch_exports_with_the_tensors_gpu_as_its_current_one(double, monkeypatch):
    current = [1]

    @contextlib.contextmanager
    def device(ordinal):
        current.append(ordinal)
        yield
        current.pop()

    class Tensor(DlpackArray):
        def __dlpack__(self, **options):
            if current[-1] != 0:
                raise BufferError("the tensor is not on the current device")
            return super().__dlpack__(**options)

    torch = types.SimpleNamespace(Tensor=Tensor, cuda=types.SimpleNamespace(device=device))
    monkeypatch.setitem(sys.modules, "torch", torch)
    y = Tensor(double, X)
    compiled(mf.Graph.parse(AXPY))(x=X, y=y, a=2)
    np.testing.assert_array_equal(y.get(), 3 * X)
    assert current == [1]


@pytest.mark.gpu("arrays", emulated=False)
def test_takes_cupys_arrays_reversed_too():
    cupy = pytest.importorskip("cupy")
    x, y = cupy.asarray(X), cupy.zeros(5)
    compiled(mf.Graph.parse(STRIDED))(x=x[::-1], y=y)
    assert y.tolist() == (2 * X[::-1]).tolist()


@pytest.mark.gpu("arrays", emulated=False)
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_waits_for_the_work_on_a_librarys_current_stream(name):
    library, size, additions = pytest.importorskip(name), 1 << 24, 200
    stream = library.cuda.Stream(**({"non_blocking": True} if name == "cupy" else {}))
    options = {"dtype": library.float64} | ({"device": "cuda"} if name == "torch" else {})
    program = compiled(mf.Graph.parse(AXPY))
    program(x=X, y=X.copy(), a=2)  # Loading the kernels would wait for every stream.
    with stream if name == "cupy" else library.cuda.stream(stream):
        x, y = (library.zeros(size, **options) for _ in "xy")
        for _ in range(additions):  # These take the GPU many milliseconds.
            x += 1
        program(x=x, y=y, a=2)
        assert float(y.min()) == float(y.max()) == 2 * additions


@pytest.mark.gpu("arrays", emulated=False)
def test_reads_jaxs_arrays_and_refuses_to_write_them():
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", True)
    array = jax.device_put(X, jax.devices("gpu")[0])
    program, y = compiled(mf.Graph.parse(AXPY)), np.zeros(5)
    with pytest.raises(mf.InputError, match="writes 'y'; pass a writable array"):
        program(x=X, y=array, a=2)
    program(x=array, y=y, a=2)
    np.testing.assert_array_equal([array + 0, y], [X, 2 * X])
