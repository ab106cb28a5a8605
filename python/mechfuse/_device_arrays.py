"""Arrays in a GPU's memory, through DLPack or `__cuda_array_interface__`. Nothing is copied."""

import contextlib
import dataclasses
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from mechfuse import _core
from mechfuse._errors import InputError

_CUDA_DEVICE_TYPES = (2, 13)  # DLPack's kDLCUDA and kDLCUDAManaged.
_LEGACY_STREAM = 1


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
    address, type_name, shape, strides, writable = _core.read_dlpack(capsule)
    if writable is None:
        # DLPack 0 has no flags, and JAX exports its immutable arrays in it.
        writable = interface is not None
    dtype = np.dtype(type_name)
    return DeviceArray(
        address,
        dtype,
        tuple(shape),
        tuple(strides) or _dense_strides(shape, dtype),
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


def _dense_strides(shape: Sequence[int], dtype: np.dtype[Any]) -> tuple[int, ...]:
    return tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
