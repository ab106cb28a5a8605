#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "mechfuse/graph/output/output_status.h"
#include "module.h"
#include "pybind11/stl/filesystem.h"
#include "text.h"
#include "work.h"

namespace mechfuse::python {
namespace {

void RaiseIfFailed(const OutputFile& file) {
  if (file.error_number() == EPIPE) {
    py::set_error(PyExc_BrokenPipeError, py::cast(Text(file.error())));
    throw py::error_already_set();
  }
  Check(StatusOf(file));
}

std::unique_ptr<OutputFile> OpenOutput(
    const std::filesystem::path& path, const std::string& kind_name,
    const std::vector<std::filesystem::path>& inputs) {
  const OutputKind* const kind = OutputKindNamed(kind_name);
  if (kind == nullptr) throw py::key_error(kind_name);
  auto file = WithoutGil([&] {
    return std::make_unique<OutputFile>(
        path, *kind, std::vector<std::string>(inputs.begin(), inputs.end()));
  });
  RaiseIfFailed(*file);
  return file;
}

void WriteToOutput(OutputFile& file, const py::bytes& data) {
  const std::string_view bytes = data;
  WithoutGil([&] {
    file.Write(bytes, [] {
      const py::gil_scoped_acquire gil;
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    });
  });
  RaiseIfFailed(file);
}

}  // namespace

void BindOutput(py::module_& module) {
  py::class_<OutputFile>(module, "OutputFile")
      .def(py::init(&OpenOutput))
      .def("is_stream", &OutputFile::is_stream)
      .def("write", &WriteToOutput)
      .def("commit",
           [](OutputFile& file) {
             WithoutGil([&] { file.Commit(); });
             RaiseIfFailed(file);
           })
      .def("close", &OutputFile::Close);
}

}  // namespace mechfuse::python
