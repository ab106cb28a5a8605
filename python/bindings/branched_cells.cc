// Branched cells, as a Simulation whose arguments Python fills by their names.
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/branched_cell.h"
#include "mechfuse/mechanisms/population/simulation.h"
#include "pybind11/numpy.h"
#include "simulation.h"
#include "text.h"
#include "work.h"

namespace mechfuse::python {
namespace {

// Its nodes, its mechanisms, the instances of each point process, and each
// ion's cinit, einit and eadvance.
using RegionFields =
    std::tuple<int64_t, std::vector<Mechanism>, std::map<std::string, int64_t>,
               std::map<std::string, std::tuple<bool, bool, bool>>>;
using Names = std::set<std::string>;

class BranchedCells {
 public:
  BranchedCells(const std::vector<RegionFields>& regions, int64_t tile_width,
                const Names& without_tables, const Names& per_cell,
                const Names& kept, const py::kwargs& given) {
    const PopulationOptions options = PopulationOptionsOf(given);
    options_ = {options.lowering, tile_width};
    options_.lowering.without_tables = without_tables;
    for (const auto& [nodes, mechanisms, points, styles] : regions) {
      lowering::Region& region =
          regions_.emplace_back(lowering::Region{nodes, mechanisms, points});
      for (const auto& [ion, style] : styles) {
        region.ion_styles[ion] = {std::get<0>(style), std::get<1>(style),
                                  std::get<2>(style)};
      }
    }
    lowering::Model model = Lower(per_cell, kept);
    simulation_ = Check(WithoutGil(
        [&] { return Simulation::Create(std::move(model), options); }));
  }

  Simulation& simulation() { return *simulation_; }
  Engine& engine() { return simulation_->engine(); }

  lowering::Model Lower(const Names& per_cell, const Names& kept) const {
    lowering::BranchedOptions options = options_;
    options.lowering.per_cell = per_cell;
    options.kept = kept;
    return Check(WithoutGil(
        [&] { return lowering::LowerBranchedCell(regions_, options); }));
  }

 private:
  std::vector<lowering::Region> regions_;
  lowering::BranchedOptions options_;
  std::unique_ptr<Simulation> simulation_;
};

py::list Variables(BranchedCells& cells) {
  const Engine& engine = cells.engine();
  py::list variables;
  for (const lowering::ModelVariable& variable : engine.model().variables) {
    variables.append(py::make_tuple(
        variable.name, variable.data,
        py::bytes(variable.unit).attr("decode")("utf-8", "backslashreplace"),
        variable.region, engine.written().contains(variable.data),
        variable.computed, variable.read_by_initialization,
        variable.read_by_steps, variable.set_by_initialization));
  }
  return variables;
}

// It is valid until the next call that changes the cells' arguments.
py::array ViewArgument(const py::object& self, const std::string& data,
                       bool to_write) {
  const Engine& engine = self.cast<BranchedCells&>().engine();
  const absl::Span<double> values =
      to_write ? engine[data] : engine.Locate(data);
  engine.Refresh(values);
  Check(engine.status());
  std::vector<int64_t> shape = engine.buffer(data).shape;
  // Tiles that share their values show as one.
  const std::vector<int64_t>& strides = engine.buffer(data).strides;
  if (!strides.empty() && strides[0] == 0) {
    shape[0] = std::min<int64_t>(shape[0], 1);
  }
  return Doubles(std::move(shape), values.data(), self);
}

py::list SharedByInstances(BranchedCells& cells) {
  py::list found;
  for (const lowering::SharedByInstances& one :
       cells.engine().model().shared_by_instances) {
    found.append(py::make_tuple(one.mechanism, one.data, Text(one.error),
                                one.needs_single_instance));
  }
  return found;
}

py::tuple RunCells(
    BranchedCells& cells, int64_t steps,
    const std::vector<std::vector<std::pair<std::string, int64_t>>>& places,
    int64_t every, std::optional<std::vector<int64_t>> recorded_cells,
    const py::function& on_progress) {
  const RecordOptions options{.every = every,
                              .cells = std::move(recorded_cells)};
  Probes probes;
  for (const auto& list : places) {
    probes.emplace_back();
    for (const auto& [data, row] : list) probes.back().push_back({data, row});
  }
  return Record(
      [&](RunControl& control) -> absl::StatusOr<Recording> {
        MF_ASSIGN_OR_RETURN(
            Recorder recorder,
            Recorder::Create(options, steps, cells.engine(), probes));
        return cells.simulation().Run(steps, std::move(recorder), control);
      },
      on_progress);
}

py::bytes TransferCells(BranchedCells& cells,
                        const std::optional<std::string>& saved) {
  Archive archive = saved ? Archive(*saved) : Archive();
  Check(cells.simulation().Transfer(archive));
  if (saved && !(archive.ok() && archive.is_used_up())) {
    Check(absl::InvalidArgumentError(
        "the saved state is not that of a population like this one"));
  }
  return archive.TakeBytes();
}

}  // namespace

void BindBranchedCells(py::module_& module) {
  module.def("sites_of", &lowering::SitesOf);
  module.def("port_of", &lowering::PortOf);
  py::class_<BranchedCells>(module, "BranchedCells")
      .def(py::init<const std::vector<RegionFields>&, int64_t, const Names&,
                    const Names&, const Names&, const py::kwargs&>())
      .def("simulation", &BranchedCells::simulation,
           py::return_value_policy::reference_internal)
      .def("lower_again",
           [](BranchedCells& cells, const Names& per_cell, const Names& kept) {
             Check(cells.engine().Adopt(cells.Lower(per_cell, kept)));
           })
      .def("variables", &Variables)
      .def("hidden",
           [](BranchedCells& cells) { return cells.engine().model().hidden; })
      .def("written",
           [](BranchedCells& cells) { return cells.engine().written(); })
      .def("carried_over",
           [](BranchedCells& cells) {
             return cells.engine().model().carried_over;
           })
      .def("shared_by_instances", &SharedByInstances)
      .def("argument", &ViewArgument)
      .def("unshare",
           [](BranchedCells& cells, const std::string& data) {
             Check(cells.engine().Unshare(data));
           })
      .def("initialize",
           [](BranchedCells& cells) {
             Check(WithoutGil([&] { return cells.engine().Compile(); }));
             RunControl control;
             RunInterruptibly(
                 [&] { return cells.simulation().Initialize(control); },
                 control.stop);
           })
      .def("run", &RunCells)
      .def("save",
           [](BranchedCells& cells) {
             return TransferCells(cells, std::nullopt);
           })
      .def("restore", [](BranchedCells& cells, const std::string& saved) {
        TransferCells(cells, saved);
      });
}

}  // namespace mechfuse::python
