#include "call.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/cuda/device.h"
#include "work.h"

namespace mechfuse::python {
namespace {

absl::StatusOr<DataType> ElementType(const std::string& name,
                                     const py::dtype& dtype) {
  for (const DataType type :
       {DataType::kFloat64, DataType::kFloat32, DataType::kInt64,
        DataType::kInt32, DataType::kBool}) {
    if (dtype.equal(NumPyType(type))) return type;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", name, "' has dtype ", std::string(py::str(dtype)),
                   "; arrays hold float64, float32, int64, int32 or bool, in "
                   "native byte order"));
}

// `buffer` comes with its strides in bytes.
absl::StatusOr<Buffer> Typed(const std::string& name, const py::dtype& dtype,
                             Buffer buffer) {
  MF_ASSIGN_OR_RETURN(buffer.type, ElementType(name, dtype));
  for (size_t axis = 0; axis < buffer.shape.size(); ++axis) {
    if (buffer.shape[axis] > 1 &&
        buffer.strides[axis] % dtype.itemsize() != 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", name,
                       "' has a stride that is no whole number of elements; "
                       "pass a copy"));
    }
    buffer.strides[axis] /= dtype.itemsize();
  }
  return buffer;
}

absl::StatusOr<Buffer> ViewArray(const std::string& name,
                                 const py::array& array) {
  return Typed(name, array.dtype(),
               {.data = const_cast<void*>(array.data()),
                .shape = {array.shape(), array.shape() + array.ndim()},
                .strides = {array.strides(), array.strides() + array.ndim()},
                .writable = array.writeable()});
}

}  // namespace

py::dtype NumPyType(DataType type) {
  switch (type) {
    case DataType::kBool:
      return py::dtype::of<bool>();
    case DataType::kInt32:
      return py::dtype::of<int32_t>();
    case DataType::kInt64:
      return py::dtype::of<int64_t>();
    case DataType::kFloat32:
      return py::dtype::of<float>();
    case DataType::kFloat64:
      break;
  }
  return py::dtype::of<double>();
}

Arguments ViewArguments(const Arrays& arrays, const Symbols& symbols) {
  Arguments arguments{.symbols = ByName<int64_t>(symbols)};
  for (const auto& [name, array] : arrays) {
    arguments.buffers[name] = Check(ViewArray(name, array));
  }
  return arguments;
}

void AddDeviceArrays(const DeviceArrays& arrays, Arguments& arguments) {
  for (const auto& [name, array] : arrays) {
    void* const data = cuda::AsPointer(array.attr("address").cast<uintptr_t>());
    arguments.buffers[name] = Check(
        Typed(name, array.attr("dtype").cast<py::dtype>(),
              {.data = data,
               .shape = array.attr("shape").cast<std::vector<int64_t>>(),
               .strides = array.attr("strides").cast<std::vector<int64_t>>(),
               .writable = array.attr("writable").cast<bool>()}));
    const auto stream = array.attr("stream").cast<std::optional<uintptr_t>>();
    if (stream && data != nullptr) {
      Check(WithoutGil([&] { return cuda::AwaitStream(data, *stream); }));
    }
  }
}

}  // namespace mechfuse::python
