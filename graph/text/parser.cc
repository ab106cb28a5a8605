#include "mechfuse/graph/parser.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/text/breaks.h"
#include "mechfuse/graph/text/expr_parser.h"
#include "mechfuse/graph/text/lexer.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/graph/validator.h"

namespace mechfuse {
namespace {

using Kind = GraphLexer::Kind;
using Token = GraphLexer::Token;

class Parser {
 public:
  explicit Parser(GraphLexer lexer) : lexer_(std::move(lexer)) {}

  absl::StatusOr<Graph> Parse() && {
    MF_RETURN_IF_ERROR(ParseHeader());
    // A store to a container named "array" has no name after that word.
    while (lexer_.Peek().kind == Kind::kName && !AtCall() && !AtExtremum(1) &&
           (lexer_.Peek(1).kind == Kind::kName ||
            IsKeyword(lexer_.Peek(1).text))) {
      MF_RETURN_IF_ERROR(ParseDeclaration());
      MF_RETURN_IF_ERROR(EndStatement());
    }
    MF_RETURN_IF_ERROR(ParseNodes(graph_.body()));
    if (lexer_.Peek().kind != Kind::kEnd) {
      return lexer_.Unexpected("a statement");
    }
    AddImplicitStates(graph_.body());
    if (version_ == 1) MarkGuards();
    return std::move(graph_);
  }

 private:
  // Version 1 has no likelihood, and a guard is known there by its condition.
  void MarkGuards() {
    ForEachNode(graph_.body(), [&](Node& node) {
      auto* branch = node.As<Branch>();
      if (branch == nullptr || branch->likelihood != Likelihood::kUnknown) {
        return;
      }
      branch->likelihood = Likelihood::kUnlikely;
      if (!RiskOfGuard(graph_, node)) branch->likelihood = Likelihood::kUnknown;
    });
  }

  // "call" is no keyword, so that a container may have that name.
  bool AtCall() const {
    return lexer_.Peek().kind == Kind::kName && lexer_.Peek().text == "call" &&
           lexer_.Peek(1).kind == Kind::kName && !AtExtremum(1);
  }

  // Nor is "break".
  bool AtBreak() const {
    const Kind next = lexer_.Peek(1).kind;
    return lexer_.Peek().kind == Kind::kName && lexer_.Peek().text == "break" &&
           (next == Kind::kSeparator || next == Kind::kEnd ||
            lexer_.At("}", 1) || lexer_.At("@", 1));
  }

  // "min=" and "max=" are a name and a sign.
  bool AtExtremum(size_t ahead) const {
    const Token& word = lexer_.Peek(ahead);
    return word.kind == Kind::kName && lexer_.At("=", ahead + 1) &&
           (word.text == "min" || word.text == "max");
  }

  absl::Status ParseHeader() {
    lexer_.SkipSeparators();
    if (!lexer_.AcceptWord("mechfuse") ||
        !absl::SimpleAtoi(lexer_.Peek().text, &version_) || version_ < 1) {
      return lexer_.Unexpected(
          "the format's version",
          absl::StrCat("a graph starts with the line 'mechfuse ",
                       kGraphFormatVersion, "'"));
    }
    if (version_ > kGraphFormatVersion) {
      return lexer_.Error(
          lexer_.Peek(),
          absl::StrCat("this graph has format ", version_,
                       ", and this release reads up to ", kGraphFormatVersion),
          "upgrade mechfuse");
    }
    lexer_.Take();
    MF_RETURN_IF_ERROR(EndStatement());
    if (!lexer_.AcceptWord("graph")) return absl::OkStatus();
    MF_ASSIGN_OR_RETURN(const Token name,
                        lexer_.ExpectName("the graph's name"));
    graph_ = Graph(std::string(name.text));
    return EndStatement();
  }

  absl::Status EndStatement() {
    const Kind next = lexer_.Peek().kind;
    if (next != Kind::kSeparator && next != Kind::kEnd && !lexer_.At("}")) {
      return lexer_.Unexpected("the end of the statement");
    }
    lexer_.SkipSeparators();
    return absl::OkStatus();
  }

  absl::Status ParseDeclaration() {
    const Token& word = lexer_.Take();
    if (word.text == "symbol") return ParseSymbols(SymbolKind::kArgument);
    if (word.text == "variable") return ParseSymbols(SymbolKind::kVariable);
    if (word.text == "transient") {
      return ParseData(Storage::kTransient).status();
    }
    if (word.text == "target") {
      const absl::StatusOr<Target> target = TargetNamed(lexer_.Peek().text);
      if (!target.ok()) return lexer_.Unexpected("'cpu' or 'cuda'");
      lexer_.Take();
      graph_.set_target(*target);
      return absl::OkStatus();
    }
    if (word.text != "array" && word.text != "scalar") {
      return lexer_.Error(
          word, absl::StrCat("'", word.text, "' starts no declaration"),
          DidYouMean(word.text, {"symbol", "variable", "array", "scalar",
                                 "transient", "target", "state", "map"}));
    }
    MF_ASSIGN_OR_RETURN(const DataId id, ParseData(Storage::kArgument));
    if (graph_.data(id).shape.empty() == (word.text == "scalar")) {
      return absl::OkStatus();
    }
    return lexer_.Error(word, "an array has a shape, and a scalar has none",
                        "write 'array a: f64[n]' or 'scalar s: f64'");
  }

  absl::Status ParseSymbols(SymbolKind kind) {
    do {
      MF_ASSIGN_OR_RETURN(const Token name, lexer_.ExpectName("a name"));
      const SymbolId id = graph_.AddSymbol(name.text, kind);
      MF_RETURN_IF_ERROR(Declare(name, id));
      if (kind == SymbolKind::kArgument && lexer_.Accept("in")) {
        MF_ASSIGN_OR_RETURN(const int64_t begin, ParseWholeNumber());
        MF_RETURN_IF_ERROR(lexer_.Expect(":"));
        MF_ASSIGN_OR_RETURN(const int64_t end, ParseWholeNumber());
        if (end <= begin) return lexer_.Error(name, "its range is empty");
        graph_.LimitSymbol(id, begin, end);
      }
      if (kind == SymbolKind::kArgument && lexer_.Accept("==")) {
        MF_ASSIGN_OR_RETURN(const int64_t value, ParseWholeNumber());
        graph_.FixSymbol(id, value);
      }
    } while (lexer_.Accept(","));
    return absl::OkStatus();
  }

  absl::StatusOr<int64_t> ParseWholeNumber() {
    const Token& at = lexer_.Peek();
    MF_ASSIGN_OR_RETURN(const Value value, ParseLiteral());
    if (value.type() == DataType::kInt64) return value.integer();
    return lexer_.Error(at, "a symbol is a whole number");
  }

  absl::StatusOr<Value> ParseLiteral() {
    const Token& at = lexer_.Peek();
    MF_ASSIGN_OR_RETURN(const ExprId value, exprs_.ParseNumeric());
    const std::optional<Value> literal = graph_.exprs().AsConstant(value);
    if (!literal) return lexer_.Error(at, "this must be a plain number");
    return *literal;
  }

  absl::Status Declare(const Token& name, SymbolId symbol) {
    return exprs_.Declare(name, graph_.exprs().Symbol(symbol));
  }

  absl::StatusOr<DataId> ParseData(Storage storage) {
    MF_ASSIGN_OR_RETURN(const Token name, lexer_.ExpectName("a name"));
    MF_RETURN_IF_ERROR(lexer_.Expect(":"));
    const std::optional<DataType> type = DataTypeNamed(lexer_.Peek().text);
    if (!type) return lexer_.Unexpected("f64, f32, i64, i32 or bool");
    lexer_.Take();
    Data data{.name = std::string(name.text),
              .type = *type,
              .storage = storage,
              .location = lexer_.Locate(name)};
    if (lexer_.Accept("[")) {
      MF_ASSIGN_OR_RETURN(data.shape, exprs_.ParseList("]"));
    }
    if (lexer_.AcceptWord("strides")) {
      MF_RETURN_IF_ERROR(lexer_.Expect("["));
      MF_ASSIGN_OR_RETURN(data.strides, exprs_.ParseList("]"));
    }
    data.sorted = lexer_.AcceptWord("sorted");
    data.unique = lexer_.AcceptWord("unique");
    data.sorted = lexer_.AcceptWord("sorted") || data.sorted;
    if (lexer_.Accept("in")) {
      MF_ASSIGN_OR_RETURN(data.value_range.emplace_back(), exprs_.Parse());
      MF_RETURN_IF_ERROR(lexer_.Expect(":"));
      MF_ASSIGN_OR_RETURN(data.value_range.emplace_back(),
                          exprs_.ParseNumeric());
    }
    data.fixed = lexer_.Accept("==");
    if (data.fixed || lexer_.Accept("=")) {
      MF_ASSIGN_OR_RETURN(const Value value, ParseLiteral());
      data.default_value = Convert(value, DataType::kFloat64).real();
    }
    if (lexer_.AcceptWord("of")) {
      MF_ASSIGN_OR_RETURN(const Token owner,
                          lexer_.ExpectName("its owner's name"));
      data.owner = std::string(owner.text);
    }
    const DataId id = graph_.AddData(std::move(data));
    MF_RETURN_IF_ERROR(exprs_.Declare(name, id));
    return id;
  }

  absl::Status ParseNodes(Block& block) {
    while (lexer_.Peek().kind != Kind::kEnd && !lexer_.At("}")) {
      MF_RETURN_IF_ERROR(ParseNode(block));
      MF_RETURN_IF_ERROR(EndStatement());
    }
    return absl::OkStatus();
  }

  absl::Status ParseNode(Block& block) {
    if (++depth_ > kMaxNodeDepth) {
      return lexer_.Error(lexer_.Peek(), absl::StrCat("nodes nest more than ",
                                                      kMaxNodeDepth, " deep"));
    }
    const size_t names = exprs_.Mark();
    block.push_back({.location = lexer_.Locate(lexer_.Peek())});
    const bool is_loop = lexer_.At("for") || lexer_.At("while");
    std::optional<LoopExit> exit;
    const Enclosure outer = around_;
    if (is_loop) around_.exit = &exit;
    const absl::Status parsed = ParseKind(block.back());
    around_ = outer;
    MF_RETURN_IF_ERROR(parsed);
    if (exit) exit->RewriteLastLoop(block);
    exprs_.Forget(names);
    --depth_;
    return absl::OkStatus();
  }

  absl::Status ParseKind(Node& node) {
    if (lexer_.Accept("map")) return ParseMap(node);
    if (lexer_.Accept("if")) return ParseBranch(node);
    if (lexer_.Accept("edge")) return ParseEdge(node);
    if (AtBreak()) return ParseBreak(node);
    if (AtCall()) {
      around_.exit = nullptr;
      lexer_.Take();
      node.kind =
          Branch{.condition = graph_.exprs().Constant(Value::Bool(true)),
                 .callee = std::string(lexer_.Take().text)};
      return ParseBody(node, node.As<Branch>()->then_body);
    }
    if (lexer_.Accept("state")) {
      State& state = node.kind.emplace<State>();
      if (lexer_.Peek().kind == Kind::kName) {
        state.name = std::string(lexer_.Take().text);
      }
      return ParseBody(node, state.body);
    }
    if (lexer_.Accept("for")) {
      Loop& loop = node.kind.emplace<Loop>();
      MF_ASSIGN_OR_RETURN(loop.range, ParseRange());
      return ParseBody(node, loop.body);
    }
    if (lexer_.Accept("while")) {
      While& loop = node.kind.emplace<While>();
      MF_ASSIGN_OR_RETURN(loop.condition, exprs_.Parse());
      return ParseBody(node, loop.body);
    }
    if (lexer_.At("local") || lexer_.At("let") ||
        (lexer_.Peek(1).kind == Kind::kName && !AtExtremum(1))) {
      return lexer_.Unexpected(
          "a statement",
          "declarations come before all statements, locals first in a map, "
          "and 'let' inside a tasklet");
    }
    return ParseTasklet(node);
  }

  absl::Status ParseCitation(SourceLocation& location) {
    if (!lexer_.Accept("@")) return absl::OkStatus();
    location = {};
    if (lexer_.Peek().kind != Kind::kString ||
        !absl::CUnescape(lexer_.Peek().text, &location.file) ||
        !lexer_.At(":", 1) ||
        !absl::SimpleAtoi(lexer_.Peek(2).text, &location.line) ||
        !location.known()) {
      return lexer_.Unexpected("a place such as \"hh.mod\":41");
    }
    for (int i = 0; i < 3; ++i) lexer_.Take();
    return absl::OkStatus();
  }

  absl::Status ParseBody(Node& node, Block& body) {
    MF_RETURN_IF_ERROR(ParseCitation(node.location));
    MF_RETURN_IF_ERROR(lexer_.Expect("{"));
    lexer_.SkipSeparators();
    while (node.As<Map>() && lexer_.Accept("local")) {
      MF_ASSIGN_OR_RETURN(const DataId local, ParseData(Storage::kLocal));
      node.As<Map>()->locals.push_back(local);
      MF_RETURN_IF_ERROR(EndStatement());
    }
    MF_RETURN_IF_ERROR(ParseNodes(body));
    return lexer_.Expect("}");
  }

  absl::StatusOr<Range> ParseRange() {
    MF_ASSIGN_OR_RETURN(const Token name, lexer_.ExpectName("an iterator"));
    MF_RETURN_IF_ERROR(lexer_.Expect("in"));
    Range range{graph_.Iterator(name.text)};
    MF_ASSIGN_OR_RETURN(range.begin, exprs_.Parse());
    MF_RETURN_IF_ERROR(lexer_.Expect(":"));
    MF_ASSIGN_OR_RETURN(range.end, exprs_.Parse());
    if (lexer_.At(":")) {
      return lexer_.Error(lexer_.Peek(), "a range has no step",
                          "scale the index instead: a[2*i], a[n - 1 - i]");
    }
    for (const RangeSchedule schedule :
         {RangeSchedule::kSequential, RangeSchedule::kThreads,
          RangeSchedule::kLanes, RangeSchedule::kGrid}) {
      if (!lexer_.AcceptWord(Name(schedule))) continue;
      range.schedule = schedule;
      break;
    }
    MF_RETURN_IF_ERROR(Declare(name, range.iterator));
    return range;
  }

  absl::Status ParseMap(Node& node) {
    Map& map = node.kind.emplace<Map>();
    around_ = {&map};
    do {
      MF_ASSIGN_OR_RETURN(const Range range, ParseRange());
      map.ranges.push_back(range);
    } while (lexer_.Accept(","));
    for (bool more = lexer_.Accept("as"); more; more = lexer_.Accept(",")) {
      MF_ASSIGN_OR_RETURN(const Token label, lexer_.ExpectName("a label"));
      map.labels.emplace_back(label.text);
    }
    return ParseBody(node, map.body);
  }

  absl::Status ParseBranch(Node& node) {
    Branch& branch = node.kind.emplace<Branch>();
    MF_ASSIGN_OR_RETURN(branch.condition, exprs_.Parse());
    if (lexer_.AcceptWord("likely")) {
      branch.likelihood = Likelihood::kLikely;
    } else if (lexer_.AcceptWord("unlikely")) {
      branch.likelihood = Likelihood::kUnlikely;
    }
    MF_RETURN_IF_ERROR(ParseBody(node, branch.then_body));
    if (lexer_.At("else", 1) && lexer_.Peek().kind == Kind::kSeparator) {
      lexer_.Take();
    }
    if (!lexer_.Accept("else")) return absl::OkStatus();
    return lexer_.At("if") ? ParseNode(branch.else_body)
                           : ParseBody(node, branch.else_body);
  }

  absl::Status ParseBreak(Node& node) {
    const Token& word = lexer_.Take();
    if (around_.exit == nullptr) {
      return lexer_.Error(word, "this 'break' has no loop to end",
                          "it ends a 'for' or a 'while', and cannot leave a "
                          "map or a call");
    }
    if (!*around_.exit) around_.exit->emplace(graph_, around_.map);
    MF_RETURN_IF_ERROR(ParseCitation(node.location));
    node.kind = (*around_.exit)->Break().kind;
    return absl::OkStatus();
  }

  absl::Status ParseEdge(Node& node) {
    MF_ASSIGN_OR_RETURN(const Token name, lexer_.ExpectName("a variable"));
    const std::optional<SymbolId> variable = graph_.FindSymbol(name.text);
    if (!variable) {
      return lexer_.Error(name,
                          absl::StrCat("'", name.text, "' is not a variable"),
                          absl::StrCat("declare 'variable ", name.text, "'"));
    }
    MF_RETURN_IF_ERROR(lexer_.Expect("="));
    MF_ASSIGN_OR_RETURN(const ExprId value, exprs_.Parse());
    node.kind = InterstateEdge{*variable, value};
    return ParseCitation(node.location);
  }

  absl::Status ParseTasklet(Node& node) {
    Tasklet& tasklet = node.kind.emplace<Tasklet>();
    if (lexer_.Accept("tasklet")) {
      MF_RETURN_IF_ERROR(lexer_.Expect("{"));
      lexer_.SkipSeparators();
      while (!lexer_.Accept("}")) {
        MF_RETURN_IF_ERROR(lexer_.Accept("let") ? ParseLet()
                                                : ParseStore(tasklet));
        MF_RETURN_IF_ERROR(EndStatement());
      }
    } else {
      MF_RETURN_IF_ERROR(ParseStore(tasklet));
    }
    if (!tasklet.stores.empty()) node.location = tasklet.stores[0].location;
    exprs_.EndTasklet();
    return absl::OkStatus();
  }

  absl::Status ParseLet() {
    MF_ASSIGN_OR_RETURN(const Token name, lexer_.ExpectName("a name"));
    MF_RETURN_IF_ERROR(lexer_.Expect("="));
    MF_ASSIGN_OR_RETURN(const ExprId value, exprs_.Parse());
    return exprs_.Declare(name, value);
  }

  absl::Status ParseStore(Tasklet& tasklet) {
    Store store{.location = lexer_.Locate(lexer_.Peek())};
    MF_ASSIGN_OR_RETURN(store.target, exprs_.ParseMemlet());
    store.accumulates = !lexer_.At("=");
    if (AtExtremum(0)) {
      store.reduction =
          lexer_.Take().text == "min" ? Op::kMinimum : Op::kMaximum;
    } else if (lexer_.At("*=")) {
      store.reduction = Op::kMul;
    } else if (store.accumulates && !lexer_.At("+=")) {
      return lexer_.Unexpected("'=', '+=', '*=', 'min=' or 'max='");
    }
    lexer_.Take();
    MF_ASSIGN_OR_RETURN(store.value,
                        exprs_.ParseAs(graph_.data(store.target.data).type));
    MF_RETURN_IF_ERROR(ParseCitation(store.location));
    exprs_.NoteStore(store.target.data);
    tasklet.stores.push_back(std::move(store));
    return absl::OkStatus();
  }

  struct Enclosure {
    Map* map = nullptr;  // The innermost.
    // Of the innermost loop within that. It is made by the loop's first break.
    std::optional<LoopExit>* exit = nullptr;
  };

  Enclosure around_;
  GraphLexer lexer_;
  Graph graph_;
  ExprParser exprs_{lexer_, graph_};
  int version_ = 0;
  int depth_ = 0;
};

}  // namespace

absl::StatusOr<Graph> ParseGraph(absl::string_view text,
                                 absl::string_view file) {
  static const trace::Kind parse("parse", "graph");
  const trace::Scope traced(parse);
  MF_ASSIGN_OR_RETURN(GraphLexer lexer, GraphLexer::Scan(text, file));
  MF_ASSIGN_OR_RETURN(Graph graph, Parser(std::move(lexer)).Parse());
  std::optional<Diagnostic> violation = FindViolation(graph);
  if (!violation) return graph;
  if (violation->location.in_graph_text) {
    violation->source_line = SourceLine(text, violation->location.line);
    return absl::InvalidArgumentError(ToString(*violation));
  }
  return absl::InvalidArgumentError(
      absl::StrCat(file, ": in code from ", ToString(*violation)));
}

}  // namespace mechfuse
