// A report, as the fields of the class Report in _report.py.
#ifndef MECHFUSE_PYTHON_BINDINGS_REPORT_H_
#define MECHFUSE_PYTHON_BINDINGS_REPORT_H_

#include <cstdint>
#include <map>
#include <string>

#include "mechfuse/transforms/report.h"
#include "module.h"
#include "text.h"

namespace mechfuse::python {

inline py::tuple ReportFields(const Report& report) {
  return py::make_tuple(Text(Summary(report)), Text(ToString(report)),
                        ToJson(report));
}

inline py::dict CountsByLine(const std::map<std::string, int64_t>& counts) {
  py::dict result;
  for (const auto& [line, count] : counts) result[py::cast(Text(line))] = count;
  return result;
}

}  // namespace mechfuse::python

#endif  // MECHFUSE_PYTHON_BINDINGS_REPORT_H_
