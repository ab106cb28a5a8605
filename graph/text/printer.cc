#include "mechfuse/graph/printer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/text/syntax.h"

namespace mechfuse {
namespace {

// In a tasklet, a term longer than this gets a name, so that lines stay short.
constexpr size_t kLongTerm = 72;
// In a message, a term longer than this is cut.
constexpr size_t kLongMessageTerm = 100;

std::string Escaped(absl::string_view name) {
  return IsKeyword(name) ? absl::StrCat("`", name, "`") : std::string(name);
}

// Renders expressions bottom-up, each from the text of its operands.
class ExprText {
 public:
  explicit ExprText(const Graph& graph) : graph_(graph) {}

  // Renders `id`, whose operands have been rendered.
  const std::string& Render(ExprId id) {
    Rendered rendered = Spell(graph_.exprs()[id]);
    return (rendered_[id] = std::move(rendered)).text;
  }

  // From now on `id` is written as `name`.
  void Abbreviate(ExprId id, std::string name) {
    rendered_[id] = {std::move(name), Precedence::kAtom};
  }

  const std::string& operator[](ExprId id) const {
    return rendered_.at(id).text;
  }

  std::string Element(DataId data, const ExprList& indices) const {
    std::string name = Escaped(graph_.data(data).name);
    return indices.empty() ? name : absl::StrCat(name, "[", List(indices), "]");
  }

  std::string List(const ExprList& ids) const {
    return absl::StrJoin(ids, ", ", [&](std::string* out, ExprId id) {
      absl::StrAppend(out, (*this)[id]);
    });
  }

 private:
  struct Rendered {
    std::string text;
    Precedence precedence = Precedence::kAtom;
  };

  std::string Operand(ExprId id, Precedence at_least) const {
    const Rendered& operand = rendered_.at(id);
    return operand.precedence < at_least ? absl::StrCat("(", operand.text, ")")
                                         : operand.text;
  }

  Rendered Spell(const Expr& expr) const {
    switch (expr.op) {
      case Op::kConstant:
        return {ToString(expr.constant())};
      case Op::kSymbol:
        return {Escaped(graph_.symbol(expr.symbol()).name)};
      case Op::kLoad:
        return {Element(expr.data(), expr.operands)};
      case Op::kCast:
        return {absl::StrCat(Name(expr.type), "(", List(expr.operands), ")")};
      case Op::kNot:
        return {"not " + Operand(expr.operands[0], Precedence::kNot),
                Precedence::kNot};
      case Op::kNeg:
        // "-1.0" would read back as a constant.
        if (graph_.exprs().AsConstant(expr.operands[0])) break;
        return {"-" + Operand(expr.operands[0], Precedence::kAtom),
                Precedence::kNeg};
      default:
        break;
    }
    const std::optional<InfixOperator> infix = InfixFor(expr.op);
    if (!infix) {
      return {absl::StrCat(Name(expr.op), "(", List(expr.operands), ")")};
    }
    const char* space = expr.op == Op::kMul || expr.op == Op::kDiv ? "" : " ";
    return {absl::StrCat(Operand(expr.operands[0], infix->precedence), space,
                         infix->spelling, space,
                         Operand(expr.operands[1], Tighter(infix->precedence))),
            infix->precedence};
  }

  const Graph& graph_;
  absl::flat_hash_map<ExprId, Rendered> rendered_;
};

ExprText RenderAll(const Graph& graph, absl::Span<const ExprId> roots,
                   size_t longest = std::string::npos) {
  ExprText text(graph);
  for (const ExprId id : graph.exprs().PostOrder(roots)) {
    if (const std::string& whole = text.Render(id); whole.size() > longest) {
      text.Abbreviate(id, whole.substr(0, longest) + "...");
    }
  }
  return text;
}

std::string RangeList(const Graph& graph, absl::Span<const Range> ranges,
                      size_t longest = std::string::npos) {
  return absl::StrJoin(ranges, ", ", [&](std::string* out, const Range& range) {
    const ExprText text = RenderAll(graph, {range.begin, range.end}, longest);
    absl::StrAppend(out, Escaped(graph.symbol(range.iterator).name), " in ",
                    text[range.begin], ":", text[range.end],
                    Name(range.schedule).empty() ? "" : " ",
                    Name(range.schedule));
  });
}

std::string Citation(const SourceLocation& location) {
  if (!location.known() || location.in_graph_text) return "";
  return absl::StrCat(" @ \"", absl::CEscape(location.file),
                      "\":", location.line);
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph), exprs_(graph.exprs()) {}

  std::string Print() && {
    Line("mechfuse ", kGraphFormatVersion);
    Line("graph ", Escaped(graph_.name()));
    if (graph_.target() != Target::kCpu) Line("target ", Name(graph_.target()));
    Line();
    PrintSymbols("symbol", SymbolKind::kArgument);
    PrintSymbols("variable", SymbolKind::kVariable);
    for (const Storage storage : {Storage::kArgument, Storage::kTransient}) {
      for (const DataId id : graph_.DataIds(storage)) PrintData(id);
    }
    Line();
    PrintBlock(graph_.body());
    return std::move(out_);
  }

 private:
  template <typename... Parts>
  void Line(const Parts&... parts) {
    out_.append(2 * depth_, ' ');
    absl::StrAppend(&out_, parts..., "\n");
  }

  std::string Whole(ExprId id) const { return RenderAll(graph_, {id})[id]; }

  void PrintSymbols(absl::string_view keyword, SymbolKind kind) {
    std::vector<std::string> names;
    for (const SymbolId id : graph_.SymbolIds(kind)) {
      const Symbol& symbol = graph_.symbol(id);
      names.push_back(Escaped(symbol.name));
      if (const auto& range = symbol.value_range) {
        absl::StrAppend(&names.back(), " in ", range->first, ":",
                        range->second);
      }
      if (symbol.fixed_value) {
        absl::StrAppend(&names.back(), " == ", *symbol.fixed_value);
      }
    }
    if (!names.empty()) Line(keyword, " ", absl::StrJoin(names, ", "));
  }

  void PrintData(DataId id) {
    const Data& data = graph_.data(id);
    const char* keyword = data.shape.empty() ? "scalar" : "array";
    if (data.storage == Storage::kTransient) keyword = "transient";
    if (data.storage == Storage::kLocal) keyword = "local";
    std::string type(Name(data.type));
    const auto append = [&](absl::string_view opening, const ExprList& sizes) {
      if (sizes.empty()) return;
      absl::StrAppend(&type, opening, RenderAll(graph_, sizes).List(sizes),
                      "]");
    };
    append("[", data.shape);
    append(" strides [", data.strides);
    if (data.unique) type += " unique";
    if (data.sorted) type += " sorted";
    if (const ExprList& range = data.value_range; !range.empty()) {
      absl::StrAppend(&type, " in ", Whole(range[0]), ":", Whole(range[1]));
    }
    if (data.default_value) {
      absl::StrAppend(&type, data.fixed ? " == " : " = ",
                      ToString(Value::Real(*data.default_value)));
    }
    if (!data.owner.empty()) {
      absl::StrAppend(&type, " of ", Escaped(data.owner));
    }
    Line(keyword, " ", Escaped(data.name), ": ", type);
  }

  void PrintBlock(const Block& block) {
    for (const Node& node : block) {
      std::visit(
          [&](const auto& kind) { Print(kind, Citation(node.location)); },
          node.kind);
    }
  }

  void PrintBody(const Block& body, absl::Span<const DataId> locals = {}) {
    ++depth_;
    for (const DataId local : locals) PrintData(local);
    PrintBlock(body);
    --depth_;
  }

  void PrintBraced(const std::string& header, const Block& body,
                   absl::Span<const DataId> locals = {}) {
    Line(header, " {");
    PrintBody(body, locals);
    Line("}");
  }

  void Print(const State& state, const std::string& citation) {
    PrintBraced(absl::StrCat("state", state.name.empty() ? "" : " ",
                             Escaped(state.name), citation),
                state.body);
  }

  void Print(const InterstateEdge& edge, const std::string& citation) {
    Line("edge ", Escaped(graph_.symbol(edge.variable).name), " = ",
         Whole(edge.value), citation);
  }

  void Print(const Loop& loop, const std::string& citation) {
    PrintBraced("for " + RangeList(graph_, {loop.range}) + citation, loop.body);
  }

  void Print(const While& loop, const std::string& citation) {
    PrintBraced("while " + Whole(loop.condition) + citation, loop.body);
  }

  void Print(const Branch& branch, const std::string& citation,
             absl::string_view opening = "if ") {
    if (!branch.callee.empty()) {
      Line("call ", Escaped(branch.callee), citation, " {");
    } else {
      Line(opening, Whole(branch.condition),
           branch.likelihood == Likelihood::kLikely ? " likely" : "",
           branch.likelihood == Likelihood::kUnlikely ? " unlikely" : "",
           citation, " {");
    }
    PrintBody(branch.then_body);
    const Block& rest = branch.else_body;
    if (rest.size() == 1 && rest[0].As<Branch>() &&
        rest[0].As<Branch>()->callee.empty()) {
      Print(*rest[0].As<Branch>(), Citation(rest[0].location), "} else if ");
      return;
    }
    if (!rest.empty()) {
      Line("} else {");
      PrintBody(rest);
    }
    Line("}");
  }

  void Print(const Map& map, const std::string& citation) {
    std::string header = "map " + RangeList(graph_, map.ranges);
    for (size_t i = 0; i < map.labels.size(); ++i) {
      absl::StrAppend(&header, i == 0 ? " as " : ", ", Escaped(map.labels[i]));
    }
    PrintBraced(header + citation, map.body, map.locals);
  }

  void Print(const Tasklet& tasklet, const std::string& /*citation*/) {
    const absl::flat_hash_set<ExprId> named = TermsToName(tasklet);
    const std::vector<ExprId> roots = Roots(tasklet);
    const absl::flat_hash_set<ExprId> is_root(roots.begin(), roots.end());
    ExprText text(graph_);
    std::vector<std::string> lines;
    int last_name = 0;
    for (const ExprId id : exprs_.PostOrder(roots)) {
      const std::string& term = text.Render(id);
      const bool too_long = term.size() > kLongTerm && !is_root.contains(id) &&
                            !exprs_[id].operands.empty();
      if (named.contains(id) || too_long) {
        std::string name = UnusedName(last_name);
        lines.push_back(absl::StrCat("let ", name, " = ", term));
        text.Abbreviate(id, std::move(name));
      }
    }
    for (const Store& store : tasklet.stores) {
      lines.push_back(
          absl::StrCat(text.Element(store.target.data, store.target.indices),
                       " ", AssignmentSign(store.accumulates, store.reduction),
                       " ", text[store.value], Citation(store.location)));
    }
    if (lines.size() == 1) return Line(lines[0]);
    Line("tasklet {");
    for (const std::string& line : lines) Line("  ", line);
    Line("}");
  }

  // Shared computations, and loads that would otherwise stand below a store to
  // their container, where they would seem to see it.
  absl::flat_hash_set<ExprId> TermsToName(const Tasklet& tasklet) const {
    absl::flat_hash_set<DataId> stored_early;
    for (size_t i = 0; i + 1 < tasklet.stores.size(); ++i) {
      stored_early.insert(tasklet.stores[i].target.data);
    }
    absl::flat_hash_set<ExprId> named;
    absl::flat_hash_set<ExprId> used;
    const auto use = [&](ExprId id) {
      if (!used.insert(id).second && !IsTrivial(id)) named.insert(id);
    };
    const std::vector<ExprId> roots = Roots(tasklet);
    std::for_each(roots.begin(), roots.end(), use);
    for (const ExprId id : exprs_.PostOrder(roots)) {
      const Expr& expr = exprs_[id];
      std::for_each(expr.operands.begin(), expr.operands.end(), use);
      if (expr.op == Op::kLoad && stored_early.contains(expr.data())) {
        named.insert(id);
      }
    }
    return named;
  }

  // A leaf, `i + 1`, or a load with such indices: clearer repeated than named.
  bool IsTrivial(ExprId id) const {
    const auto is_plain_index = [&](ExprId index) {
      const Expr& expr = exprs_[index];
      return expr.operands.empty() ||
             (expr.type == DataType::kInt64 &&
              std::all_of(
                  expr.operands.begin(), expr.operands.end(),
                  [&](ExprId x) { return exprs_[x].operands.empty(); }));
    };
    const Expr& expr = exprs_[id];
    return expr.op == Op::kLoad
               ? std::all_of(expr.operands.begin(), expr.operands.end(),
                             is_plain_index)
               : is_plain_index(id);
  }

  std::string UnusedName(int& last) const {
    while (true) {
      std::string name = absl::StrCat("_", ++last);
      if (!graph_.FindData(name) && !graph_.FindSymbol(name)) return name;
    }
  }

  const Graph& graph_;
  const ExprPool& exprs_;
  std::string out_;
  size_t depth_ = 0;
};

}  // namespace

std::string ToString(const Graph& graph) { return Printer(graph).Print(); }

std::string ToString(const Graph& graph, ExprId expr) {
  return RenderAll(graph, {expr}, kLongMessageTerm)[expr];
}

std::string ToString(const Graph& graph, const Memlet& memlet) {
  return RenderAll(graph, memlet.indices, kLongMessageTerm)
      .Element(memlet.data, memlet.indices);
}

std::string ToString(const Graph& graph, absl::Span<const Range> ranges) {
  return RangeList(graph, ranges, kLongMessageTerm);
}

}  // namespace mechfuse
