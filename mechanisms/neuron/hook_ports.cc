#include "mechfuse/mechanisms/neuron/hook_ports.h"

#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/map_builder.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::nrn {

using fusion::Source;

HookPorts::HookPorts(lowering::Model model, Block body,
                     std::map<DataId, fusion::Port> ports)
    : model_(std::move(model)),
      body_(std::move(body)),
      ports_(std::move(ports)) {
  Block one_instance;
  ForEachNode(body_, [&](const Node& node) {
    if (const auto* map = node.As<Map>()) {
      lowering::Extend(one_instance, map->body);
    }
  });
  flow_ = lowering::AnalyzeFlow(model_.graph, one_instance);
}

absl::Status HookPorts::Adapt(absl::Span<const Ingredient> members,
                              const lowering::DataSet& carried,
                              const lowering::Sites& sites) {
  MF_RETURN_IF_ERROR(RefuseUnbound());
  if (sites.may_repeat()) MF_RETURN_IF_ERROR(RefuseSharedIons());
  for (const auto& [data, port] : ports_) {
    if (!flow_.inputs.contains(data) && !flow_.written.contains(data)) continue;
    if (port.source == Source::kGlobal) {
      MF_RETURN_IF_ERROR(AdaptShared(data, *members[port.member].source,
                                     carried.contains(data)));
    } else if (port.source == Source::kPointer) {
      AdaptPointer(data);
    }
  }
  Redirect(model_.graph, absl::MakeSpan(body_),
           [&](const Memlet& memlet) -> std::optional<Memlet> {
             if (!model_.graph.data(memlet.data).shape.empty()) {
               return std::nullopt;
             }
             return Memlet{memlet.data};
           });
  sites.Connect(model_.graph, body_);
  return absl::OkStatus();
}

absl::Status HookPorts::AdaptShared(DataId data, const StepSource& source,
                                    bool is_carried) {
  fusion::Port& port = ports_.at(data);
  const nmodl::Variable& variable = source.module().variables[port.index];
  const auto refuse = [&](absl::string_view why) {
    const auto read = flow_.inputs.find(data);
    return RefusalAt(read != flow_.inputs.end() && read->second.known()
                         ? read->second
                         : variable.location,
                     absl::StrCat("'", variable.name, "' ", why));
  };
  const bool is_written = flow_.written.contains(data);
  if (is_written && flow_.inputs.contains(data)) {
    return refuse(
        "is shared, so an instance may read what the one before it has left");
  }
  if (source.has_protect && source.exposure.assigned.contains(variable.name)) {
    return refuse("may be shared among threads, under PROTECT");
  }
  if (variable.kind == nmodl::VariableKind::kFileLocal) {
    if (!is_carried && !source.exposure.wanted.contains(variable.name)) {
      MakeTransient(model_.graph, data);
      return absl::OkStatus();
    }
    if (!source.module().is_thread_safe) {
      return refuse(
          "passes from block to block in a C variable, which cannot be "
          "reached; declare it in ASSIGNED");
    }
  }
  if (is_written) {
    port.source = flow_.always_written.contains(data) ? Source::kLastValue
                                                      : Source::kLastWritten;
  } else {
    model_.graph.data(data).shape.clear();
  }
  return absl::OkStatus();
}

void HookPorts::AdaptPointer(DataId data) {
  if (IsOnlyAddedTo(data)) {
    ports_.at(data).source = Source::kPointerSum;
  } else if (!flow_.inputs.contains(data) &&
             flow_.always_written.contains(data) &&
             absl::c_all_of(CollectAccesses(model_.graph, body_),
                            [&](const Access& access) {
                              return access.memlet.data != data ||
                                     access.writes();
                            })) {
    ports_.at(data).source = Source::kPointerStore;
  }
}

// Whether each access is part of a statement such as `total = total + x`.
bool HookPorts::IsOnlyAddedTo(DataId data) const {
  const ExprPool& exprs = model_.graph.exprs();
  const auto is_target = [&](ExprId id) {
    return exprs[id].op == Op::kLoad && exprs[id].data() == data;
  };
  const auto adds = [&](ExprId term, ExprId target) {
    return is_target(target) && !ReadsAny(model_.graph, term, {data});
  };
  int additions = 0;
  ForEachNode(body_, [&](const Node& node) {
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr || tasklet->stores.size() != 1) return;
    const Store& store = tasklet->stores.front();
    const Expr& sum = exprs[store.value];
    if (store.target.data != data ||
        (sum.op != Op::kAdd && sum.op != Op::kSub)) {
      return;
    }
    if (adds(sum.operands[1], sum.operands[0]) ||
        (sum.op == Op::kAdd && adds(sum.operands[0], sum.operands[1]))) {
      ++additions;
    }
  });
  return absl::c_count_if(CollectAccesses(model_.graph, body_),
                          [&](const Access& access) {
                            return access.memlet.data == data;
                          }) == 2 * additions;
}

// Point processes on one node may all add to an ion's variable, or all read it.
absl::Status HookPorts::RefuseSharedIons() const {
  for (const Access& access : CollectAccesses(model_.graph, body_)) {
    const auto port = ports_.find(access.memlet.data);
    if (port != ports_.end() &&
        TraitsOf(port->second.source).indexing == fusion::Indexing::kByIon &&
        access.kind != AccessKind::kAccumulate &&
        flow_.written.contains(port->first)) {
      return RefusalAt(
          access.location,
          absl::StrCat("instances on one node would see each other's '",
                       model_.graph.data(port->first).name, "'"));
    }
  }
  return absl::OkStatus();
}

// Lowering keeps data of its own where a result depends on how often NEURON's
// solver has run a block before. NEURON's count cannot be reached.
absl::Status HookPorts::RefuseUnbound() const {
  for (const Access& access : CollectAccesses(model_.graph, body_)) {
    const Data& data = model_.graph.data(access.memlet.data);
    if (data.storage == Storage::kArgument &&
        !ports_.contains(access.memlet.data) &&
        absl::c_none_of(model_.failure_sites, [&](const auto& site) {
          return site.flag == data.name;
        })) {
      return RefusalAt(
          access.location,
          "this block keeps a value from one run to the next, and NEURON's "
          "solver runs it a varying number of times");
    }
  }
  return absl::OkStatus();
}

void MakeTransient(Graph& graph, DataId data) {
  graph.data(data).storage = Storage::kTransient;
  graph.data(data).default_value.reset();
}

}  // namespace mechfuse::nrn
