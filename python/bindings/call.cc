#include "call.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "work.h"

namespace mechfuse::python {
namespace {

absl::StatusOr<DataType> ElementType(const std::string& name,
                                     const py::dtype& dtype) {
  for (const DataType type : {DataType::kFloat64, DataType::kFloat32,
                              DataType::kInt64, DataType::kInt32}) {
    if (dtype.equal(NumPyType(type))) return type;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "'", name, "' has dtype ", std::string(py::str(dtype)),
      "; arrays hold float64, float32, int64 or int32, in native byte order"));
}

absl::StatusOr<Buffer> ViewArray(const std::string& name,
                                 const py::array& array) {
  Buffer buffer{.data = const_cast<void*>(array.data()),
                .writable = array.writeable()};
  MF_ASSIGN_OR_RETURN(buffer.type, ElementType(name, array.dtype()));
  for (py::ssize_t axis = 0; axis < array.ndim(); ++axis) {
    if (array.shape(axis) > 1 && array.strides(axis) % array.itemsize() != 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", name,
                       "' has a stride that is no whole number of elements; "
                       "pass a copy"));
    }
    buffer.shape.push_back(array.shape(axis));
    buffer.strides.push_back(array.strides(axis) / array.itemsize());
  }
  return buffer;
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

}  // namespace mechfuse::python
