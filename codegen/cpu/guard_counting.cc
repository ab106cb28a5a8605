#include "mechfuse/codegen/cpu/guard_counting.h"

#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "mechfuse/graph/analysis/guard.h"

namespace mechfuse {
namespace {

// $0 is kRiskLimit. The formula inverts RiskBlaming.
constexpr absl::string_view kCounting = R"(
namespace mf {

struct Listener {
  void (*hear)(void* context, int line, int count);
  void* context;
};

// `values` has a vector for the risk, and then one for each quick result. If the
// risk blames none, the first that is not finite is to blame.
[[gnu::noinline, gnu::cold, maybe_unused]] static void CountFailures(
    const Listener* listener, int first_line, int results, const void* values,
    int width, unsigned lanes) {
  const auto at = [&](int row, int lane) {
    return static_cast<const double*>(values)[row * width + lane];
  };
  int line = 0, count = 0;
  for (; lanes != 0; lanes &= lanes - 1, ++count) {
    const int lane = __builtin_ctz(lanes);
    const double code = at(0, lane) / $0 - 1.5;
    int blamed = code >= 0 && code < results ? int(code) : -1;
    for (int k = 0; blamed < 0; ++k) {
      if (k == results || !__builtin_isfinite(at(1 + k, lane))) blamed = k % results;
    }
    if (count > 0 && first_line + blamed != line) {
      listener->hear(listener->context, line, count);
      count = 0;
    }
    line = first_line + blamed;
  }
  if (count > 0) listener->hear(listener->context, line, count);
}

}  // namespace mf
)";

}  // namespace

std::string GuardCountingPrelude() {
  return absl::Substitute(kCounting, kRiskLimit);
}

std::string CountingOf(SourceFile& file, const Node& node,
                       absl::string_view type, absl::string_view lanes,
                       absl::FunctionRef<std::string(DataId)> value_of) {
  const Graph& graph = file.graph();
  const std::optional<DataId> risk = RiskOfGuard(graph, node);
  if (!risk) return "";
  const Block& body = node.As<Branch>()->then_body;
  const Tasklet* plain = body.empty() ? nullptr : body.front().As<Tasklet>();
  if (plain == nullptr || plain->stores.empty()) return "";
  std::vector<std::string> values = {value_of(*risk)};
  for (const Store& store : plain->stores) {
    const Data& result = graph.data(store.target.data);
    // What no line computes, such as the time of a failure, may be infinite.
    const bool is_alike =
        store.location.known() && result.storage == Storage::kLocal &&
        result.shape.empty() && result.type == DataType::kFloat64;
    values.push_back(is_alike ? value_of(store.target.data) : "{}");
  }
  return absl::StrCat("{ const ", type, " values[] = {",
                      absl::StrJoin(values, ", "), "}; mf::CountFailures(",
                      kListenerName, ", ",
                      file.GuardLinesOf(plain->stores, node.location), ", ",
                      plain->stores.size(), ", values, sizeof(", type,
                      ") / 8, ", lanes, "); }");
}

}  // namespace mechfuse
