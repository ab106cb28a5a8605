"""Arrays in a GPU's memory, through DLPack or `__cuda_array_interface__`. Nothing is copied."""

import contextlib
import ctypes
import dataclasses
import math
import sys
from typing import Any

import numpy as np

from mechfuse._errors import InputError

_CUDA_DEVICE_TYPES = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged.
_LEGACY_STREAM = 1
_TYPE_KINDS = {0: "int", 1: "uint", 2: "float"}
_READ_ONLY = 1
_IS_A_COPY = 2


@dataclasses.dataclass(frozen=True)
class DeviceArray:
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    writable: bool
    stream: int | None
    """Its work must end before the array is used."""
    owner: object
    """Keeps the memory alive."""


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def view(what: str, value: Any) -> DeviceArray | None:
    """None if `value` is no array on a GPU."""
    try:
        # DLPack first: PyTorch's other interface does not say which stream is at work.
        if (
            hasattr(value, "__dlpack_device__")
            and value.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES
        ):
            return _from_dlpack(value)
        interface = getattr(value, "__cuda_array_interface__", None)
        return None if interface is None else _from_interface(interface, value)
    except (BufferError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"cannot use {what} where it lies on the GPU: {error}") from error


def _from_dlpack(value: Any) -> DeviceArray:
    """The capsule is never marked as consumed, so it frees the export when it goes."""
    with _on_its_device(value):
        try:
            capsule = value.__dlpack__(stream=_LEGACY_STREAM, max_version=(1, 0))
        except TypeError:
            capsule = value.__dlpack__(stream=_LEGACY_STREAM)
        interface = getattr(value, "__cuda_array_interface__", None)
    name = _capsule_name(capsule)
    address = _capsule_address(capsule, name)
    if name == b"dltensor":
        # This version of DLPack has no flags, and JAX exports its immutable arrays in it.
        tensor, writable = _Tensor.from_address(address), interface is not None
    elif name == b"dltensor_versioned" and _VersionedTensor.from_address(address).major == 1:
        managed = _VersionedTensor.from_address(address)
        tensor, writable = managed.tensor, not managed.flags & (_READ_ONLY | _IS_A_COPY)
    else:
        raise ValueError("it is exported in a version of DLPack other than 0 or 1")
    if tensor.lanes != 1 or tensor.code not in _TYPE_KINDS:
        raise ValueError("arrays hold float64, float32, int64 or int32")
    dtype = np.dtype(f"{_TYPE_KINDS[tensor.code]}{tensor.bits}")
    shape = tuple(tensor.shape[axis] for axis in range(tensor.rank))
    if tensor.strides:
        # CuPy up to 14.2 exports a stride of -1 float64 as 2**61 - 1. In bytes and cut to 64
        # bits, that is the right -8 again.
        elements = tensor.strides[: tensor.rank]
        strides = tuple(ctypes.c_int64(stride * dtype.itemsize).value for stride in elements)
    else:
        strides = _dense_strides(shape, dtype)
    return DeviceArray(
        (tensor.data or 0) + tensor.byte_offset,
        dtype,
        shape,
        strides,
        writable and (interface is None or not interface["data"][1]),
        None,  # The exporter has made the legacy stream wait, and every call waits for that.
        capsule,
    )


def _on_its_device(value: Any) -> contextlib.AbstractContextManager[object]:
    """PyTorch exports only the tensors of its current GPU, and CuPy orders only its streams."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    _, ordinal = value.__dlpack_device__()
    context: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
    if torch is not None and isinstance(value, torch.Tensor):
        context = torch.cuda.device(ordinal)
    elif cupy is not None and isinstance(value, cupy.ndarray):
        context = cupy.cuda.Device(ordinal)
    return context


def _from_interface(interface: dict[str, Any], owner: object) -> DeviceArray:
    if interface["version"] > 3:
        raise ValueError(f"its interface has version {interface['version']}, and 3 is the latest")
    if interface.get("mask") is not None:
        raise ValueError("it is a masked array, and its mask would be ignored")
    stream = interface.get("stream")
    if stream is not None and not 0 < stream < 2**64:
        raise ValueError(f"its interface names the stream {stream}, which is not allowed")
    address, read_only = interface["data"]
    if not 0 <= (address or 0) < 2**64:
        raise ValueError(f"its interface gives the address {address}")
    dtype = np.dtype(interface["typestr"])
    shape = tuple(interface["shape"])
    strides = interface.get("strides")
    if strides is not None and len(strides) != len(shape):
        raise ValueError(f"it has the shape {shape}, but the strides {strides}")
    strides = _dense_strides(shape, dtype) if strides is None else tuple(strides)
    return DeviceArray(address or 0, dtype, shape, strides, not read_only, stream, owner)


def _dense_strides(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
    return tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
