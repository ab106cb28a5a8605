// Views a Python call's NumPy arrays as a graph's arguments. Nothing is copied
// or converted: an array that cannot be used as it lies is refused.
#ifndef MECHFUSE_PYTHON_BINDINGS_CALL_H_
#define MECHFUSE_PYTHON_BINDINGS_CALL_H_

#include <cstdint>
#include <map>

#include "mechfuse/graph/arguments.h"
#include "module.h"
#include "pybind11/numpy.h"
#include "text.h"

namespace mechfuse::python {

using Doubles = py::array_t<double, py::array::c_style>;
using Arrays = std::map<Text, py::array>;
// Of the class DeviceArray, in _device_arrays.py.
using DeviceArrays = std::map<Text, py::object>;
using Symbols = std::map<Text, int64_t>;

py::dtype NumPyType(DataType type);

// `arrays` must outlive the result.
Arguments ViewArguments(const Arrays& arrays, const Symbols& symbols);

// Adds arrays that lie on a GPU, and waits for the streams that they name. Call
// it on Python's thread, since a stream may be that thread's default stream.
void AddDeviceArrays(const DeviceArrays& arrays, Arguments& arguments);

}  // namespace mechfuse::python

#endif  // MECHFUSE_PYTHON_BINDINGS_CALL_H_
