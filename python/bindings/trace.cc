#include "mechfuse/runtime/trace.h"

#include <filesystem>
#include <tuple>
#include <vector>

#include "mechfuse/graph/trace/shared_recorder.h"
#include "module.h"
#include "pybind11/stl/filesystem.h"
#include "text.h"
#include "work.h"

namespace mechfuse::python {
namespace {

// The fields of trace::Summary, in order.
using RowFields =
    std::tuple<Text, Text, std::vector<Text>, Text, int64_t, double, int64_t>;
using EdgeFields = std::tuple<int, int, int64_t>;

py::tuple FieldsOf(const trace::Summary& summary) {
  std::vector<RowFields> rows;
  for (const trace::Row& row : summary.rows) {
    rows.emplace_back(row.category, row.name,
                      std::vector<Text>(row.members.begin(), row.members.end()),
                      row.detail, row.runs, row.seconds, row.amount);
  }
  std::vector<EdgeFields> edges;
  for (const auto& [from, to, count] : summary.edges) {
    edges.emplace_back(from, to, count);
  }
  return py::make_tuple(rows, edges, summary.dropped);
}

Text ShowTrace(const std::vector<RowFields>& rows,
               const std::vector<EdgeFields>& edges, int64_t dropped,
               bool as_dot) {
  trace::Summary summary{.dropped = dropped};
  for (const auto& [category, name, members, detail, runs, seconds, amount] :
       rows) {
    summary.rows.push_back(
        {{category, name, Strings(members), detail}, runs, seconds, amount});
  }
  for (const auto& [from, to, count] : edges) {
    summary.edges.push_back({from, to, count});
  }
  return Text(as_dot ? ToDot(summary) : ToString(summary));
}

}  // namespace

void BindTrace(py::module_& module) {
  module.attr("default_max_runs") = trace::kDefaultMaxRuns;
  py::class_<Trace>(module, "Trace")
      .def(py::init([](const std::filesystem::path& path, int64_t max_runs) {
        return Check(WithoutGil([&] { return Trace::Start(path, max_runs); }));
      }))
      .def("finish", [](Trace& self) {
        return FieldsOf(Check(WithoutGil([&] { return self.Finish(); })));
      });
  module.def("show_trace", &ShowTrace);
}

}  // namespace mechfuse::python
