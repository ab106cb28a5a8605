#include "mechfuse/graph/dot.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/analysis/dataflow.h"
#include "mechfuse/graph/printer.h"

namespace mechfuse {
namespace {

constexpr size_t kMaxListed = 8;

// Lines of a label. They come from valid names and the text form's operators,
// none of which can end a string.
std::string Listing(std::vector<std::string> lines) {
  if (lines.size() > kMaxListed) {
    const size_t more = lines.size() - kMaxListed + 1;
    lines.resize(kMaxListed);
    lines.back() = absl::StrCat("and ", more, " more");
  }
  return absl::StrJoin(lines, "\\n");
}

class DotWriter {
 public:
  explicit DotWriter(const Graph& graph) : graph_(graph) {}

  std::string Write() && {
    Line("digraph \"", graph_.name(), "\" {");
    Line("compound=true; fontname=Helvetica; labeljust=l; ranksep=0.3;");
    Line("node [fontname=Helvetica, fontsize=11];");
    Line("edge [fontname=Helvetica, fontsize=9];");
    WriteControl(graph_.body());
    Line("}");
    return std::move(out_);
  }

 private:
  // Control edges join invisible points at the top and bottom of clusters.
  struct Cluster {
    int id;
    std::string Entry() const { return absl::StrCat("entry", id); }
    std::string Exit() const { return absl::StrCat("exit", id); }
  };

  template <typename... Parts>
  void Line(const Parts&... parts) {
    absl::StrAppend(&out_, parts..., "\n");
  }

  Cluster Open(absl::string_view label, absl::string_view colour) {
    const Cluster cluster{next_id_++};
    Line("subgraph cluster", cluster.id, " {");
    Line("label=\"", label, "\"; style=\"rounded,filled\"; fillcolor=\"",
         colour, "\";");
    for (const std::string& point : {cluster.Entry(), cluster.Exit()}) {
      Line(point, " [shape=point, style=invis];");
    }
    Hold(cluster.Entry(), cluster.Exit());
    return cluster;
  }

  void Hold(absl::string_view above, absl::string_view below) {
    Line(above, " -> ", below, " [style=invis];");
  }

  std::vector<Cluster> WriteControl(const Block& block) {
    std::vector<Cluster> clusters;
    for (const Node& node : block) {
      const Cluster next = std::visit(
          [&](const auto& kind) { return WriteBlock(kind); }, node.kind);
      if (!clusters.empty()) {
        Line(clusters.back().Exit(), " -> ", next.Entry(), " [ltail=cluster",
             clusters.back().id, ", lhead=cluster", next.id,
             ", color=blue, penwidth=2, minlen=2];");
      }
      clusters.push_back(next);
    }
    return clusters;
  }

  Cluster WriteRegion(absl::string_view label, const Block& body) {
    const Cluster region = Open(label, "white");
    if (const std::vector<Cluster> inner = WriteControl(body); !inner.empty()) {
      Hold(region.Entry(), inner.front().Entry());
      Hold(inner.back().Exit(), region.Exit());
    }
    Line("}");
    return region;
  }

  Cluster WriteBlock(const Loop& loop) {
    return WriteRegion("for " + ToString(graph_, {loop.range}), loop.body);
  }

  Cluster WriteBlock(const While& loop) {
    return WriteRegion("while " + ToString(graph_, loop.condition), loop.body);
  }

  Cluster WriteBlock(const InterstateEdge& edge) {
    return WriteRegion(absl::StrCat("edge ", graph_.symbol(edge.variable).name,
                                    " = ", ToString(graph_, edge.value)),
                       {});
  }

  Cluster WriteBlock(const Branch& branch) {
    if (!branch.callee.empty()) {
      return WriteRegion("call " + branch.callee, branch.then_body);
    }
    const std::string label = "if " + ToString(graph_, branch.condition);
    if (branch.else_body.empty()) return WriteRegion(label, branch.then_body);
    const Cluster both = Open(label, "white");
    for (const Cluster arm : {WriteRegion("then", branch.then_body),
                              WriteRegion("else", branch.else_body)}) {
      Hold(both.Entry(), arm.Entry());
      Hold(arm.Exit(), both.Exit());
    }
    Line("}");
    return both;
  }

  // A valid graph has these only in states.
  Cluster WriteBlock(const Map& /*map*/) { return WriteRegion("map", {}); }
  Cluster WriteBlock(const Tasklet& /*tasklet*/) {
    return WriteRegion("tasklet", {});
  }

  Cluster WriteBlock(const State& state) {
    const Cluster cluster = Open("state " + state.name, "#eef4fb");
    const auto name = [&](size_t node) {
      return absl::StrCat("node", cluster.id, "_", node);
    };
    for (size_t i = 0; i < state.body.size(); ++i) {
      Line(name(i), " [", Attributes(state.body[i]), "];");
    }
    const Dataflow dataflow(graph_, state.body);
    for (const AccessNode& version : dataflow.access_nodes()) {
      const std::string access = WriteAccessNode(version.data);
      if (version.writer) {
        WriteMemlet(name(*version.writer), access,
                    dataflow.footprint(*version.writer), version.data, true);
      } else {
        Hold(cluster.Entry(), access);
      }
      for (const size_t reader : version.readers) {
        WriteMemlet(access, name(reader), dataflow.footprint(reader),
                    version.data, false);
      }
      if (version.readers.empty()) Hold(access, cluster.Exit());
    }
    absl::flat_hash_set<std::pair<size_t, size_t>> ordered;
    for (const DataflowEdge& edge : dataflow.edges()) {
      if (edge.kind == EdgeKind::kOrdering &&
          ordered.emplace(edge.from, edge.to).second) {
        Line(name(edge.from), " -> ", name(edge.to), " [style=dashed];");
      }
    }
    Line("}");
    return cluster;
  }

  std::string Attributes(const Node& node) const {
    std::vector<std::string> lines;
    if (const auto* map = node.As<Map>()) {
      lines = map->labels;
      lines.insert(lines.begin(), "map " + ToString(graph_, map->ranges));
    } else {
      for (const Store& store : node.As<Tasklet>()->stores) {
        lines.push_back(
            absl::StrCat(ToString(graph_, store.target), " ",
                         AssignmentSign(store.accumulates, store.reduction),
                         " ", ToString(graph_, store.value)));
      }
    }
    return absl::StrCat("label=\"", Listing(std::move(lines)),
                        "\", style=filled, fillcolor=\"#fdf3d0\", shape=",
                        node.As<Map>() ? "box3d" : "octagon");
  }

  std::string WriteAccessNode(DataId id) {
    const Data& data = graph_.data(id);
    std::string name = absl::StrCat("access", next_id_++);
    Line(name, " [label=\"", data.name, "\", fillcolor=white, style=\"filled,",
         data.storage == Storage::kArgument ? "bold" : "dotted", "\"];");
    return name;
  }

  void WriteMemlet(absl::string_view from, absl::string_view to,
                   const Footprint& footprint, DataId data, bool writes) {
    std::vector<std::string> elements;
    for (const Access& access : footprint.Find(data)->accesses) {
      if (access.writes() != writes) continue;
      std::string element = ToString(graph_, access.memlet);
      element.erase(0, std::min(element.find('['), element.size()));
      if (access.kind == AccessKind::kAccumulate) {
        absl::StrAppend(&element, " ", AssignmentSign(true, access.reduction));
      }
      elements.push_back(std::move(element));
    }
    Line(from, " -> ", to, " [label=\"", Listing(std::move(elements)), "\"];");
  }

  const Graph& graph_;
  std::string out_;
  int next_id_ = 0;
};

}  // namespace

std::string ToDot(const Graph& graph) { return DotWriter(graph).Write(); }

}  // namespace mechfuse
