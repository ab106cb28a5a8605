// Reads the tensor that an array's `__dlpack__` exports, for _device_arrays.py.
#include "dlpack/dlpack.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "module.h"
#include "pybind11/stl.h"

namespace mechfuse::python {
namespace {

std::string NumPyName(const DLDataType& type) {
  const std::string bits = std::to_string(type.bits);
  if (type.lanes == 1 && type.code == kDLFloat) return "float" + bits;
  if (type.lanes == 1 && type.code == kDLInt) return "int" + bits;
  if (type.lanes == 1 && type.code == kDLUInt) return "uint" + bits;
  if (type.lanes == 1 && type.code == kDLBool && type.bits == 8) return "bool";
  throw py::value_error("arrays hold float64, float32, int64, int32 or bool");
}

py::tuple TensorFields(const DLTensor& tensor, std::optional<bool> writable) {
  std::vector<int64_t> strides;  // In bytes; none if the tensor is dense.
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis) {
    // CuPy up to 14.2 exports a stride of -1 float64 as 2**61 - 1. The unsigned
    // product wraps around to the right -8.
    strides.push_back(static_cast<uint64_t>(tensor.strides[axis]) *
                      (tensor.dtype.bits / 8));
  }
  return py::make_tuple(
      reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset,
      NumPyName(tensor.dtype),
      std::vector(tensor.shape, tensor.shape + tensor.ndim), strides, writable);
}

py::tuple ReadCapsule(const py::capsule& capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    return TensorFields(capsule.get_pointer<DLManagedTensor>()->dl_tensor, {});
  }
  const auto* managed = capsule.get_pointer<DLManagedTensorVersioned>();
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0 ||
      managed->version.major != 1) {
    throw py::value_error("its version of DLPack is neither 0 nor 1");
  }
  constexpr uint64_t kNotWritable =
      DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED;
  return TensorFields(managed->dl_tensor, (managed->flags & kNotWritable) == 0);
}

}  // namespace

void BindDlpack(py::module_& module) {
  module.def("read_dlpack", &ReadCapsule);
}

}  // namespace mechfuse::python
