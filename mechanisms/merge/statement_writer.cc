#include "mechfuse/mechanisms/merge/statement_writer.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/mechanisms/merge/expression_printer.h"
#include "mechfuse/mechanisms/merge/table_calls.h"

namespace mechfuse::merge {
namespace {

constexpr size_t kLongestTerm = 72;
constexpr size_t kCitationColumn = 88;
// The arms of selects that nest deeper are computed ahead of their IFs.
constexpr int kMaxArmDepth = 6;

// Collects the lines and the names of one block.
class Page {
 public:
  Page(const Draft& draft, const Routine& routine, Names& names)
      : draft_(draft), routine_(routine), names_(names) {}

  std::string NewLocal(absl::string_view wanted) {
    return result_.locals.emplace_back(names_.Take(wanted));
  }

  // `origin` names a container that a pass has made up.
  const std::string& Spell(DataId data, const Origin* origin = nullptr) {
    const auto [entry, is_new] = spellings_.try_emplace(data);
    std::string& name = entry->second;
    if (!is_new) return name;
    if (const auto known = draft_.spellings.find(data);
        known != draft_.spellings.end()) {
      name = known->second;
      if (draft_.block_results.contains(data)) result_.locals.push_back(name);
      return name;
    }
    const bool is_made_up = Index(data) >= draft_.graph.data_capacity();
    name = names_.Take(
        origin != nullptr && is_made_up
            ? origin->name
            : WantedName(draft_.graph, routine_.graph.data(data).name));
    (routine_.cached.contains(data) ? result_.cached : result_.locals)
        .push_back(name);
    return name;
  }

  // A blank line sets off the statements of another file.
  void TurnTo(const SourceLocation& location) {
    if (location.known() && std::exchange(file_, location.file) != file_ &&
        !result_.lines.empty() && !absl::EndsWith(result_.lines.back(), "{")) {
      result_.lines.emplace_back();
    }
  }

  void Line(absl::string_view text, const SourceLocation& location = {}) {
    std::string line(4 * depth_, ' ');
    // Only conditions have no bound on their length.
    const std::vector<absl::string_view> words = absl::StrSplit(text, ' ');
    for (size_t k = 0; k < words.size(); ++k) {
      if (k > 0) line += ' ';
      absl::StrAppend(&line, words[k]);
      if ((words[k] == "||" || words[k] == "&&") &&
          line.size() > kLongestTerm) {
        result_.lines.push_back(
            std::exchange(line, std::string(4 * depth_ + 3, ' ')));
      }
    }
    if (location.known()) {
      line.resize(std::max(line.size() + 2, kCitationColumn), ' ');
      const auto& headings = draft_.headings;
      const bool is_heading = std::find(headings.begin(), headings.end(),
                                        location) != headings.end();
      absl::StrAppend(
          &line, ": ",
          Cite(is_heading ? SourceLocation{location.file} : location));
    }
    result_.lines.push_back(std::move(line));
  }

  void Nested(absl::FunctionRef<void()> write) {
    ++depth_;
    write();
    --depth_;
  }

  Statements Finish() && { return std::move(result_); }

 private:
  const Draft& draft_;
  const Routine& routine_;
  Names& names_;
  std::map<DataId, std::string> spellings_;
  Statements result_;
  std::string file_;
  size_t depth_ = 0;
};

// Writes the stores of one tasklet, or the condition of a branch or a loop.
class NodeWriter {
 public:
  NodeWriter(const ExprPool& exprs, const Origins& origins, const Node& node,
             Page& page)
      : exprs_(exprs), origins_(origins), node_(node), page_(page) {}

  std::string Condition(ExprId condition) {
    Plan({condition});
    for (const ExprId id : arms_.front().terms) Write(id);
    return AsTest(PhraseOf(condition)).text;
  }

  void Stores(absl::Span<const Store> stores) {
    std::vector<ExprId> roots;
    for (const Store& store : stores) roots.push_back(store.value);
    Plan(roots);
    const std::vector<ExprId>& terms = arms_.front().terms;
    size_t next = 0;
    for (size_t k = 0; k < stores.size(); ++k) {
      const Store& store = stores[k];
      page_.TurnTo(store.location);
      for (; next < terms.size() && uses_[terms[next]].first_root == k &&
             terms[next] != store.value;
           ++next) {
        Write(terms[next]);
      }
      const Origin* origin = OriginOf(store.value);
      const std::string target = page_.Spell(store.target.data, origin);
      if (const auto read = last_reads_.find(store.target.data);
          read != last_reads_.end() && read->second > k) {
        const std::string old = page_.NewLocal("old_" + target);
        page_.Line(absl::StrCat(old, " = ", target));
        saved_[store.target.data] = old;
      }
      const bool is_new = next < terms.size() && terms[next] == store.value;
      if (is_new) ++next;
      Assign(target, store.value, store.location);
      if (is_new) phrases_[store.value] = {target};
    }
  }

 private:
  // The whole node, or one arm of a select.
  struct Arm {
    size_t parent = 0;
    int depth = 0;
    std::vector<ExprId> terms;  // Those computed here, operands first.
  };

  struct Use {
    int count = 0;
    size_t arm = 0;
    size_t first_root = 0;
    std::array<size_t, 2> own_arms = {};  // Of a select; 0 if it has none.
  };

  bool IsLeaf(ExprId id) const { return mechfuse::IsLeaf(exprs_[id].op); }

  void Plan(absl::Span<const ExprId> roots) {
    const auto needs = FirstNeeds(exprs_, roots);
    arms_.emplace_back();
    for (size_t k = 0; k < roots.size(); ++k) AddUse(roots[k], 0, k);
    for (auto need = needs.rbegin(); need != needs.rend(); ++need) {
      const auto [id, root] = *need;
      if (IsLeaf(id)) continue;
      Use& use = uses_[id];
      use.first_root = root;
      const Expr& expr = exprs_[id];
      for (size_t k = 0; k < expr.operands.size(); ++k) {
        size_t arm = use.arm;
        if (expr.op == Op::kSelect && k > 0 &&
            arms_[arm].depth < kMaxArmDepth) {
          arms_.push_back({arm, arms_[arm].depth + 1});
          arm = use.own_arms[k - 1] = arms_.size() - 1;
        }
        AddUse(expr.operands[k], arm, root);
      }
    }
    for (const auto& [id, root] : needs) {
      if (!IsLeaf(id)) arms_[uses_[id].arm].terms.push_back(id);
    }
  }

  // A term is computed in the innermost arm that holds all of its uses.
  void AddUse(ExprId id, size_t arm, size_t root) {
    if (exprs_[id].op == Op::kLoad) {
      size_t& last = last_reads_[exprs_[id].data()];
      last = std::max(last, root);
    }
    Use& use = uses_[id];
    if (use.count++ == 0) use.arm = arm;
    while (use.arm != arm) {
      size_t& deeper = arms_[use.arm].depth > arms_[arm].depth ? use.arm : arm;
      deeper = arms_[deeper].parent;
    }
  }

  const Origin* OriginOf(ExprId id) const {
    const auto found = origins_.find({&node_, id});
    return found == origins_.end() ? nullptr : &found->second;
  }

  Phrase PhraseOf(ExprId id) {
    if (const auto known = phrases_.find(id); known != phrases_.end()) {
      return known->second;
    }
    const Expr& expr = exprs_[id];
    if (expr.op == Op::kConstant) return Literal(expr.constant());
    if (expr.op == Op::kLoad) {
      const auto saved = saved_.find(expr.data());
      return {saved == saved_.end() ? page_.Spell(expr.data()) : saved->second};
    }
    if (expr.op == Op::kNot) {
      // modcc has no '!'.
      if (PhraseOf(expr.operands[0]).rank != Rank::kAtom) {
        Keep(expr.operands[0]);
      }
      return {PhraseOf(expr.operands[0]).text + " == 0", Rank::kComparison};
    }
    return ComposeWithinLimit(expr);
  }

  Phrase ComposeWithinLimit(const Expr& expr) {
    const bool is_logic = expr.op == Op::kAnd || expr.op == Op::kOr;
    while (true) {
      std::vector<Phrase> operands;
      std::optional<size_t> longest;
      for (const ExprId id : expr.operands) {
        const Phrase phrase = PhraseOf(id);
        if (!IsLeaf(id) &&
            phrase.text.find_first_of("( */") != std::string::npos &&
            (!longest || phrase.text.size() > operands[*longest].text.size())) {
          longest = operands.size();
        }
        operands.push_back(is_logic ? AsTest(phrase) : phrase);
      }
      Phrase whole = Compose(expr.op, operands);
      if (whole.text.size() <= kLongestTerm || is_logic || !longest) {
        return whole;
      }
      Keep(expr.operands[*longest]);
    }
  }

  void Write(ExprId id) {
    const Use& use = uses_[id];
    if (use.count > 1 || exprs_[id].op == Op::kSelect ||
        OriginOf(id) != nullptr) {
      Keep(id);
    } else {
      Phrase phrase = PhraseOf(id);
      phrases_[id] = std::move(phrase);
    }
  }

  // For a term that is no variable of the source.
  std::string Describe(const Expr& expr) {
    if (expr.type == DataType::kBool) return "test";
    const bool adds = expr.op == Op::kAdd;
    if (adds || expr.op == Op::kSub) {
      if (!IsLeaf(expr.operands[0]) || !IsLeaf(expr.operands[1]) ||
          exprs_[expr.operands[0]].op == Op::kConstant) {
        return adds ? "sum" : "difference";
      }
      const std::string left = PhraseOf(expr.operands[0]).text;
      return absl::StrCat(left, adds ? "_plus_" : "_minus_",
                          PhraseOf(expr.operands[1]).text);
    }
    if (expr.op == Op::kExp || expr.op == Op::kExpm1) return "exponential";
    if (expr.op == Op::kMul) return "product";
    if (expr.op == Op::kDiv) return "quotient";
    return expr.op == Op::kSelect ? "choice" : "term";
  }

  // Computes the term into a new LOCAL.
  void Keep(ExprId id) {
    const Origin* origin = OriginOf(id);
    const std::string name =
        page_.NewLocal(origin == nullptr ? Describe(exprs_[id]) : origin->name);
    Assign(name, id, origin == nullptr ? SourceLocation() : origin->location);
    phrases_[id] = {name};
  }

  void Assign(const std::string& target, ExprId id,
              const SourceLocation& location) {
    const Expr& expr = exprs_[id];
    if (expr.op == Op::kSelect && !phrases_.contains(id)) {
      AssignChoice(target, id, location);
      return;
    }
    const Phrase value = PhraseOf(id);
    page_.Line(value.rank > Rank::kComparison
                   ? absl::StrCat(target, " = ", value.text)
                   : absl::StrCat("if (", value.text, ") { ", target,
                                  " = 1 } else { ", target, " = 0 }"),
               location);
  }

  void AssignChoice(const std::string& target, ExprId id,
                    const SourceLocation& location) {
    const Expr& select = exprs_[id];
    page_.Line(
        absl::StrCat("if (", AsTest(PhraseOf(select.operands[0])).text, ") {"),
        location);
    for (size_t k = 0; k < 2; ++k) {
      if (k == 1) page_.Line("} else {");
      page_.Nested([&] {
        const ExprId result = select.operands[k + 1];
        if (const size_t arm = uses_[id].own_arms[k]; arm != 0) {
          for (const ExprId term : arms_[arm].terms) {
            if (term != result) Write(term);
          }
        }
        Assign(target, result, {});
      });
    }
    page_.Line("}");
  }

  const ExprPool& exprs_;
  const Origins& origins_;
  const Node& node_;
  Page& page_;
  std::vector<Arm> arms_;
  std::map<ExprId, Use> uses_;
  std::map<ExprId, Phrase> phrases_;
  // The last store that needs the value that a container has on entry, and
  // where that value is once the container has been overwritten.
  std::map<DataId, size_t> last_reads_;
  std::map<DataId, std::string> saved_;
};

void WriteBlock(const Draft& draft, const Graph& graph, const Origins& origins,
                const Block& block, Page& page) {
  const auto nested = [&](const Block& body) {
    page.Nested([&] { WriteBlock(draft, graph, origins, body, page); });
  };
  for (const Node& node : block) {
    NodeWriter writer(graph.exprs(), origins, node, page);
    if (const Table* table = CalledTable(node, draft.tables)) {
      page.Line(
          absl::StrCat(table->name, "(", page.Spell(table->argument.data), ")"),
          node.location);
    } else if (const auto* tasklet = node.As<Tasklet>()) {
      writer.Stores(tasklet->stores);
    } else if (const auto* loop = node.As<While>()) {
      page.Line(
          absl::StrCat("while (", writer.Condition(loop->condition), ") {"),
          node.location);
      nested(loop->body);
      page.Line("}");
    } else if (const auto* branch = node.As<Branch>()) {
      page.Line(
          absl::StrCat("if (", writer.Condition(branch->condition), ") {"),
          node.location);
      nested(branch->then_body);
      if (!branch->else_body.empty()) page.Line("} else {");
      nested(branch->else_body);
      page.Line("}");
    }
  }
}

}  // namespace

Statements WriteStatements(const Draft& draft, const Block& source,
                           const Routine& routine, Names& names) {
  Page page(draft, routine, names);
  WriteBlock(draft, routine.graph,
             TraceOrigins(draft.graph, source, routine.graph, routine.code),
             routine.code, page);
  return std::move(page).Finish();
}

std::string Cite(const SourceLocation& location) {
  std::string file = std::filesystem::path(location.file).filename().string();
  for (char& c : file) {
    if (!absl::ascii_isalnum(c) && c != '.' && c != '-') c = '_';
  }
  return location.known() ? absl::StrCat(file, ":", location.line) : file;
}

}  // namespace mechfuse::merge
