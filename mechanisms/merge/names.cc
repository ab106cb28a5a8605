#include "mechfuse/mechanisms/merge/names.h"

#include <cmath>
#include <map>
#include <numbers>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/evaluation.h"
#include "mechfuse/graph/expr.h"
#include "mechfuse/mechanisms/nmodl/builtins.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::merge {
namespace {

using Values = std::map<ExprId, Value>;

// Of `roots` and all below them. Symbols are left at zero.
Values ValuesOf(const ExprPool& exprs, absl::Span<const ExprId> roots,
                absl::FunctionRef<Value(const Expr&)> load) {
  Values values;
  for (const ExprId id : exprs.PostOrder(roots)) {
    const Expr& expr = exprs[id];
    std::vector<Value> operands;
    for (const ExprId operand : expr.operands) {
      operands.push_back(values.at(operand));
    }
    Value& value = values[id];
    if (expr.op == Op::kLoad) {
      value = load(expr);
    } else if (expr.op != Op::kSymbol) {
      value = ValueFrom(expr, operands);
    }
  }
  return values;
}

// Keeps lines far below the 511 characters that older nocmodls read.
constexpr size_t kLongestName = 80;
constexpr double kSameValue = 1e-11;

// Words of either compiler, or of the C++ that it writes, that `x_m` may spell.
constexpr char kReserved[] =
    "v t dt celsius diam area v_peer f_flux b_flux first_time after_cvode "
    "cvode_t cvode_t_v exp_pade_11 exp_pade_22 advance_state compute_currents "
    "write_ions apply_events post_event net_receive node_index delta_t size_t "
    "wchar_t static_cast const_cast dynamic_cast static_assert thread_local "
    "and_eq not_eq or_eq xor_eq co_await co_return co_yield simd_cast "
    "simd_value simd_index simd_mask";

using Memory = std::map<DataId, Value>;
using Visitor = absl::FunctionRef<void(const Node&, const Values&)>;

// Runs both arms of each branch, and each loop once.
class Sampler {
 public:
  Sampler(const Graph& graph, Visitor visit) : graph_(graph), visit_(visit) {}

  void Run(const Block& block, Memory& memory) const {
    for (const Node& node : block) {
      const Values values = Compute(Roots(node), memory);
      visit_(node, values);
      if (const auto* tasklet = node.As<Tasklet>()) {
        for (const Store& store : tasklet->stores) {
          memory[store.target.data] = values.at(store.value);
        }
      } else if (const auto* branch = node.As<Branch>()) {
        const bool holds = values.at(branch->condition).boolean();
        Memory discarded = memory;
        Run(branch->then_body, holds ? memory : discarded);
        Run(branch->else_body, holds ? discarded : memory);
      } else {
        for (const Block* body : Bodies(node)) Run(*body, memory);
      }
    }
  }

 private:
  // Near the default, but equal to no other input.
  Value Input(DataId id) const {
    const Data& data = graph_.data(id);
    if (data.storage != Storage::kArgument) return Value::Zero(data.type);
    const double share =
        std::fmod(static_cast<double>(Index(id) + 1) * std::numbers::phi, 1);
    const double usual = data.default_value.value_or(0);
    return Value::Real(usual == 0 ? 0.1 + 0.8 * share
                                  : usual * (1 - 0.25 * share));
  }

  Values Compute(absl::Span<const ExprId> roots, const Memory& memory) const {
    return ValuesOf(graph_.exprs(), roots, [&](const Expr& load) {
      const auto stored = memory.find(load.data());
      return stored == memory.end() ? Input(load.data()) : stored->second;
    });
  }

  const Graph& graph_;
  Visitor visit_;
};

void Sample(const Graph& graph, const Block& block, Visitor visit) {
  Memory memory;
  Sampler(graph, visit).Run(block, memory);
}

// Whether a value is rare enough to identify a term, unlike 0 or 1.
bool IsTelling(Value value) {
  return value.type() == DataType::kFloat64 && std::isnormal(value.real()) &&
         std::abs(std::abs(value.real()) - 1) > kSameValue;
}

struct Candidate {
  Origin origin;
  size_t order;
};

// One of `file` if there is any; of those the last, which a FUNCTION's caller
// has named.
const Origin* BestMatch(const std::multimap<double, Candidate>& candidates,
                        double value, const std::string& file) {
  const auto rank = [&](const Candidate& candidate) {
    return std::pair(candidate.origin.location.file == file, candidate.order);
  };
  const double margin = kSameValue * std::abs(value);
  const Candidate* best = nullptr;
  for (auto it = candidates.lower_bound(value - margin);
       it != candidates.end() && it->first <= value + margin; ++it) {
    if (best == nullptr || rank(it->second) > rank(*best)) best = &it->second;
  }
  return best == nullptr ? nullptr : &best->origin;
}

}  // namespace

bool Names::IsFree(const std::string& name) const {
  return !taken_.contains(name) && !nmodl::IsOneOf(name, kReserved) &&
         nmodl::FindBuiltin(name) == nullptr &&
         !nmodl::IsUnsupportedFunction(name);
}

std::string Names::Find(absl::string_view wanted, bool is_state) {
  std::string stem(wanted.substr(0, kLongestName));
  for (char& c : stem) c = absl::ascii_isalnum(c) ? c : '_';
  // The simulators' headers own these prefixes, and modcc's names end in '_'.
  if (!absl::ascii_isalpha(stem.front()) || absl::StartsWith(stem, "nrn_") ||
      absl::StartsWith(stem, "hoc_") || absl::StartsWith(stem, "arb_")) {
    stem.insert(0, "x");
  }
  if (stem.back() == '_') stem += 'x';
  std::string name = stem;
  while (!IsFree(name) ||
         (is_state && !(IsFree(name + "0") && IsFree("D" + name)))) {
    name = absl::StrCat(stem, "_", 1 + ++last_number_[stem]);
  }
  Reserve(name);
  return name;
}

std::string Names::Take(absl::string_view wanted) {
  return Find(wanted, /*is_state=*/false);
}

std::string Names::TakeForState(absl::string_view wanted) {
  std::string name = Find(wanted, /*is_state=*/true);
  Reserve(name + "0");
  Reserve("D" + name);
  return name;
}

std::string WantedName(const Graph& lowered, absl::string_view data_name) {
  const size_t number = data_name.find_last_not_of("0123456789");
  if (number + 1 < data_name.size() && data_name[number] == '_' &&
      lowered.FindData(data_name.substr(0, number))) {
    data_name = data_name.substr(0, number);
  }
  const size_t dot = data_name.find('.');
  if (dot == absl::string_view::npos) return std::string(data_name);
  return absl::StrCat(data_name.substr(dot + 1), "_", data_name.substr(0, dot));
}

Origins TraceOrigins(const Graph& lowered, const Block& source,
                     const Graph& optimized, const Block& code) {
  std::multimap<double, Candidate> candidates;
  Sample(lowered, source, [&](const Node& node, const Values& values) {
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr) return;
    for (const Store& store : tasklet->stores) {
      const Data& target = lowered.data(store.target.data);
      const Value value = values.at(store.value);
      if (target.storage == Storage::kArgument || !IsTelling(value)) continue;
      const std::string name = WantedName(lowered, target.name);
      // A shifted voltage is shared among members, and better named by its sum.
      if (absl::StartsWith(name, "v_") &&
          lowered.exprs()[store.value].op == Op::kAdd) {
        continue;
      }
      candidates.emplace(value.real(),
                         Candidate{{name, store.location}, candidates.size()});
    }
  });

  Origins origins;
  Sample(optimized, code, [&](const Node& node, const Values& values) {
    const auto* tasklet = node.As<Tasklet>();
    std::vector<ExprId> roots;
    if (tasklet == nullptr) {
      roots = Roots(node);
    } else {
      for (const Store& store : tasklet->stores) roots.push_back(store.value);
    }
    for (const auto& [id, root] : FirstNeeds(optimized.exprs(), roots)) {
      if (!IsTelling(values.at(id))) continue;
      const SourceLocation& user =
          tasklet == nullptr ? node.location : tasklet->stores[root].location;
      if (const Origin* origin =
              BestMatch(candidates, values.at(id).real(), user.file)) {
        origins[{&node, id}] = *origin;
      }
    }
  });
  return origins;
}

std::vector<std::pair<ExprId, size_t>> FirstNeeds(
    const ExprPool& exprs, absl::Span<const ExprId> roots) {
  std::vector<std::pair<ExprId, size_t>> needs;
  std::set<ExprId> seen;
  size_t root = 0;
  for (const ExprId id : exprs.PostOrder(roots)) {
    needs.emplace_back(id, root);
    seen.insert(id);
    while (root < roots.size() && seen.contains(roots[root])) ++root;
  }
  return needs;
}

}  // namespace mechfuse::merge
