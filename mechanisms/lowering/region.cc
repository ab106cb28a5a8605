#include "mechfuse/mechanisms/lowering/region.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/sharing.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::lowering {

std::string SitesOf(int region, const std::string& point_process) {
  return absl::StrCat("region.", region, ".", point_process, ".site");
}

std::string PortOf(int region, const std::string& point_process) {
  return absl::StrCat(point_process, " in region ", region);
}

RegionLowering::RegionLowering(Model& model, const Region& region, int number,
                               const LowerOptions& options)
    : model_(model),
      graph_(model.graph),
      region_(region),
      number_(number),
      next_data_(graph_.data_capacity()),
      first_variable_(model.variables.size()),
      driver_(model, options, absl::StrCat("region.", number, ".sites"),
              "site") {
  model.sizes[graph_.symbol(graph_.exprs()[sites().id()].symbol()).name] =
      region.nodes;
}

absl::Status RegionLowering::Start() {
  MF_RETURN_IF_ERROR(driver_.Start(region_.mechanisms, IonKeeper::kGraph, {},
                                   region_.ion_styles));
  for (const char* name : {"v_init", "cm"}) compartment().Shared(name);
  diagonal_ = compartment().AddArray("diagonal");
  residual_ = compartment().AddArray("residual");
  NoteNewData();
  for (size_t k = first_variable_; k < model_.variables.size(); ++k) {
    model_.variables[k].region = number_;
  }
  return absl::OkStatus();
}

void RegionLowering::NoteNewData() {
  for (; next_data_ < graph_.data_capacity(); ++next_data_) {
    data_.push_back(static_cast<DataId>(next_data_));
  }
}

Piece RegionLowering::SetUpRows() {
  return {compartment().MapOverCells("rows", [&](MapBuilder& builder) {
    const auto load = [&](const char* name) {
      return compartment().LoadShared(name);
    };
    const Term inward = compartment().HasShared("i_electrode")
                            ? load("i_electrode") - load("i")
                            : -load("i");
    builder.SetAll({{diagonal_, 1e-3 / load("dt") * load("cm") + load("g")},
                    {residual_, inward}});
  })};
}

absl::StatusOr<RegionLowering::Code> RegionLowering::Lower(Term phase,
                                                           Term midpoint) {
  next_data_ = graph_.data_capacity();
  const size_t first_variable = model_.variables.size();
  const size_t first_port = model_.event_ports.size();
  Phases phases(driver_);
  const Term t = compartment().LoadShared("t");
  Code code;
  code.values = phases.InitialValues(t);
  code.values.insert(
      code.values.begin(),
      {compartment().MapOverCells("start", [&](MapBuilder& builder) {
        builder.Set(compartment().Shared("v"),
                    compartment().LoadShared("v_init"));
      })});
  code.initial_currents = phases.InitialCurrents(t);
  code.currents = phases.Currents(midpoint);
  code.currents.push_back(SetUpRows());
  code.states = phases.States(t);
  code.events = phases.Events(t);
  for (Instance& instance : driver_.instances()) {
    TableCode tables = LowerTables(instance, phase);
    // FindSharing looks at the fills, which LowerTables has taken away.
    instance.table_states = tables.fills;
    code.fills.push_back({std::move(tables.fills), &instance});
    code.refresh.push_back({std::move(tables.refresh), &instance});
  }
  MF_RETURN_IF_ERROR(driver_.Errors());
  driver_.Settle(InTurn({Joined(code.refresh), Joined(code.values),
                         Joined(code.initial_currents), Joined(code.currents),
                         Joined(code.states), Joined(code.events)}));
  NoteSharing(code);
  NoteNewData();
  for (size_t k = first_variable; k < model_.variables.size(); ++k) {
    model_.variables[k].region = number_;
  }
  for (size_t k = first_port; k < model_.event_ports.size(); ++k) {
    model_.event_ports[k].mechanism =
        PortOf(number_, model_.event_ports[k].mechanism);
  }
  // A point process writes only some of the elements of an ion's array.
  for (const Pieces* pieces :
       {&code.values, &code.currents, &code.states, &code.events}) {
    for (const Piece& piece : *pieces) {
      if (piece.instance == nullptr ||
          !region_.point_instances.contains(piece.instance->mechanism().name)) {
        continue;
      }
      for (const Access& access : CollectAccesses(graph_, piece.code)) {
        if (access.kind == AccessKind::kWrite &&
            graph_.data(access.memlet.data).owner.empty()) {
          lasting_.insert(access.memlet.data);
        }
      }
    }
  }
  return code;
}

void RegionLowering::NoteSharing(const Code& code) {
  for (const Instance& instance : driver_.instances()) {
    const auto own = [&](const Pieces& pieces) {
      Block block;
      for (const Piece& piece : pieces) {
        if (piece.instance == &instance) Extend(block, piece.code);
      }
      return block;
    };
    for (const Sharing& sharing :
         FindSharing(instance, own(code.values),
                     InTurn({own(code.events), own(code.currents)}),
                     own(code.states))) {
      lasting_.insert(sharing.data);
      model_.shared_by_instances.push_back(
          {instance.mechanism().name, graph_.data(sharing.data).name,
           ToString(instance.module().Diagnose(Severity::kError,
                                               sharing.location,
                                               sharing.problem, sharing.hint)),
           sharing.kept_by_initial || sharing.kept_by_steps ||
               sharing.equal_for_currents || sharing.equal_for_states});
    }
  }
}

void RegionLowering::Widen(const Home& home) {
  home_.emplace(home);
  ExprPool& exprs = graph_.exprs();
  stand_ins_ = {{compartment().Shared("v").data, home.solver.v()},
                {diagonal_.data, home.solver.diagonal()},
                {residual_.data, home.solver.residual()}};
  if (&home.clock != &compartment()) {
    for (const char* name : {"t", "dt"}) {
      stand_ins_[compartment().Shared(name).data] =
          home.clock.Shared(name).data;
    }
  }
  for (const auto& [name, count] : region_.point_instances) {
    const std::string sites = SitesOf(number_, name);
    const ExprId instances = AddArgumentSymbol(graph_, sites + ".count").id();
    model_.sizes[sites + ".count"] = count;
    points_[name] = {instances, graph_.AddData({.name = sites,
                                                .shape = {instances},
                                                .default_value = 0})};
  }
  for (const DataId id : data_) {
    Data& data = graph_.data(id);
    if (data.shape != ExprList{sites().id()}) continue;
    const auto points = points_.find(data.owner);
    const ExprId rows = compartment().IsPerCell(id) ? exprs.Int(1)
                        : points != points_.end()   ? points->second.count
                                                    : sites().id();
    data.shape = {home.cells.tiles->end, rows, home.cells.lanes.end};
  }
}

// `points` are those whose instances the site's iterator counts, if any.
Memlet RegionLowering::Placed(const Memlet& memlet,
                              const Points* points) const {
  const Compartment& compartment = driver_.compartment();
  const auto stand_in = stand_ins_.find(memlet.data);
  const DataId data =
      stand_in == stand_ins_.end() ? memlet.data : stand_in->second;
  Term row = compartment.cell();
  if (memlet.indices != ExprList{row.id()}) return {data, memlet.indices};
  if (compartment.IsPerCell(data)) {
    return home_->instruments.At(data, row.Like(0));
  }
  if (points != nullptr && graph_.data(data).owner.empty()) {
    row = Cast(DataType::kInt64,
               {graph_.exprs(), graph_.Load({points->sites, {row.id()}})});
  }
  return home_->instruments.At(
      data, data == memlet.data ? row : home_->first_node + row);
}

Block RegionLowering::Spread(const Pieces& pieces) const {
  const Range& sites = driver_.compartment().cells();
  const CellRanges& cells = home_->cells;
  Block all;
  for (const Piece& piece : pieces) {
    const auto found = piece.instance == nullptr
                           ? points_.end()
                           : points_.find(piece.instance->mechanism().name);
    const Points* points = found == points_.end() ? nullptr : &found->second;
    Block code = piece.code;
    Redirect(graph_, absl::MakeSpan(code), [&](const Memlet& memlet) {
      return std::optional(Placed(memlet, points));
    });
    std::vector<Node*> maps;
    ForEachNode(code, [&](Node& node) {
      if (node.As<Map>() != nullptr &&
          node.As<Map>()->ranges.front() == sites) {
        maps.push_back(&node);
      }
    });
    for (Node* node : maps) {
      Map& map = *node->As<Map>();
      if (points == nullptr && !piece.is_sequential) {
        map.ranges = {*cells.tiles, sites, cells.lanes};
        continue;
      }
      map.ranges = {*cells.tiles, cells.lanes, sites};
      if (points != nullptr) map.ranges.back().end = points->count;
      map = Nested(*node, 2);
      // It cannot fail, since lowering makes no local arrays.
      MakeInnerMapsLoops(graph_, map);
    }
    Extend(all, std::move(code));
  }
  return all;
}

Pieces RegionLowering::CheckFlags(const Instruments& instruments, Term t) {
  next_data_ = graph_.data_capacity();
  Pieces pieces;
  for (Instance& instance : driver_.instances()) {
    const std::optional<Memlet> flag = instance.failure_flag();
    if (!flag) continue;
    const std::string name = instrument::CauseIn(compartment().NameOf(*flag));
    if (!graph_.FindData(name)) {
      instance.AddData(
          {.name = name, .shape = {sites().id()}, .default_value = 0});
    }
    const Memlet cause{*graph_.FindData(name), flag->indices};
    pieces.push_back({.code = instance.MapOverSites(
                          "observe",
                          [&](MapBuilder& builder) {
                            instruments.CheckFlag(builder, t, *flag, cause,
                                                  compartment().Shared("v"));
                          }),
                      .instance = &instance,
                      .is_sequential = true});
  }
  NoteNewData();
  return pieces;
}

void RegionLowering::RemoveStandIns() {
  for (const auto& [stand_in, real] : stand_ins_) {
    std::erase_if(model_.variables, [&](const ModelVariable& variable) {
      return variable.data == graph_.data(stand_in).name;
    });
    std::erase(model_.carried_over, graph_.data(stand_in).name);
    graph_.RemoveData(stand_in);
  }
}

}  // namespace mechfuse::lowering
