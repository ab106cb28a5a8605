#include "mechfuse/mechanisms/nmodl/statement_parser.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/nmodl/expression_parser.h"
#include "mechfuse/mechanisms/nmodl/verbatim.h"

namespace mechfuse::nmodl {
namespace {

using Node = decltype(Statement::node);

constexpr char kStatementKeywords[] =
    "LOCAL IF WHILE FROM SOLVE TABLE CONSERVE COMPARTMENT CONDUCTANCE PROTECT "
    "UNITSON UNITSOFF VERBATIM COMMENT";

class StatementParser {
 public:
  StatementParser(Cursor& cursor, BlockKind block)
      : cursor_(cursor), reporter_(cursor.reporter()), block_(block) {}

  Body ParseBody() {
    Body body;
    bool first = true;
    cursor_.TakeBraces([&] {
      if (!std::exchange(first, false) && cursor_.At("LOCAL")) {
        reporter_.NotInNeuron(cursor_.location(),
                              "LOCAL after the start of a block");
      }
      ParseInto(body);
    });
    return body;
  }

 private:
  void ParseInto(Body& body) {
    const SourceLocation start = cursor_.location();
    if (cursor_.At(TokenKind::kVerbatim)) {
      for (Statement& statement : ParseVerbatim(cursor_)) {
        body.push_back(std::move(statement));
      }
    } else if (cursor_.AtOneOf("MUTEXLOCK MUTEXUNLOCK PROTECT")) {
      const Token keyword = cursor_.Take();
      reporter_.NotInArbor(start, keyword.text, Bearing::kCosmetic);
      if (keyword.text == "PROTECT") {
        cursor_.state().protected_names.emplace(cursor_.token().text);
      }
    } else if (!cursor_.Accept("UNITSON") && !cursor_.Accept("UNITSOFF")) {
      Node node = ParseNode(start);
      if (!cursor_.failed()) body.push_back({start, std::move(node)});
    }
  }

  Node ParseNode(const SourceLocation& start) {
    if (cursor_.AtName()) return ParseAssignmentOrCall();
    if (cursor_.At("{")) return Scope{ParseBody()};
    if (cursor_.Accept("LOCAL")) return ParseLocal();
    if (AcceptIf()) return ParseIf();
    if (cursor_.Accept("WHILE") || cursor_.Accept("while")) {
      return While{ParseCondition(), ParseBody()};
    }
    if (cursor_.Accept("FROM")) return ParseFromLoop();
    if (cursor_.Accept("SOLVE")) return ParseSolve();
    if (cursor_.Accept("TABLE")) return ParseTable();
    if (cursor_.Accept("CONDUCTANCE")) return ParseConductance();
    if (cursor_.Accept("CONSERVE")) return ParseConserve();
    if (cursor_.Accept("COMPARTMENT")) return ParseCompartment();
    if (cursor_.Accept("INITIAL")) return ConnectionInitial{ParseBody()};
    if (cursor_.Accept("~")) return ParseTilde(start);
    if (cursor_.AtOneOf("WATCH FOR_NETCONS LONGITUDINAL_DIFFUSION LAG")) {
      cursor_.FailUnsupported(start, cursor_.token().text);
    }
    cursor_.FailExpecting("a statement",
                          cursor_.At(")") ? "it has no '(' to match" : "");
    return Scope{};
  }

  Node ParseAssignmentOrCall() {
    Expression target = ParseReference(cursor_);
    if (target.kind == ExpressionKind::kCall) {
      RequireLineEndInArbor("a call");
      return CallStatement{std::move(target)};
    }
    if (!cursor_.Accept("=")) {
      const std::string keyword =
          SuggestWord(target.name, kStatementKeywords, "");
      if (!keyword.empty()) cursor_.state().lost_declarations = true;
      cursor_.FailExpecting(
          "'='",
          keyword.empty()
              ? "a statement that starts with a name is 'x = ...' or 'f(...)'"
              : keyword);
    }
    return Assignment{std::move(target), ParseExpression(cursor_)};
  }

  void RequireLineEndInArbor(absl::string_view what) {
    if (cursor_.token().starts_line) return;
    reporter_.NotInArbor(cursor_.location(),
                         absl::StrCat("more text on the line of ", what),
                         Bearing::kCosmetic);
  }

  Local ParseLocal() {
    Local local;
    do {
      local.names.push_back(
          {cursor_.TakeVariableName(), cursor_.TakeOptionalLength()});
    } while (cursor_.Accept(","));
    if (cursor_.failed()) cursor_.state().lost_declarations = true;
    return local;
  }

  bool AcceptIf() { return cursor_.Accept("IF") || cursor_.Accept("if"); }

  If ParseIf() {
    If branch{ParseCondition(), ParseBody()};
    if (!cursor_.Accept("ELSE") && !cursor_.Accept("else")) return branch;
    const SourceLocation start = cursor_.location();
    if (AcceptIf()) {
      const Cursor::Nested nested(cursor_);
      branch.otherwise.push_back({start, ParseIf()});
    } else {
      branch.otherwise = ParseBody();
    }
    return branch;
  }

  Expression ParseCondition() {
    cursor_.Expect("(", "a condition stands in parentheses");
    Expression condition = ParseExpression(cursor_);
    cursor_.Expect(")", cursor_.At("=") ? "compare with '=='" : "");
    return condition;
  }

  FromLoop ParseFromLoop() {
    constexpr char kForm[] = "write FROM i = first TO last { ... }";
    FromLoop loop{cursor_.TakeVariableName()};
    cursor_.Expect("=", kForm);
    loop.first = ParseExpression(cursor_);
    cursor_.Expect("TO", kForm);
    loop.last = ParseExpression(cursor_);
    if (cursor_.Accept("BY")) loop.step = ParseExpression(cursor_);
    loop.body = ParseBody();
    return loop;
  }

  Solve ParseSolve() {
    Solve solve{cursor_.TakeName()};
    solve.steady_state = cursor_.Accept("STEADYSTATE");
    if (solve.steady_state || cursor_.Accept("METHOD")) {
      solve.method = cursor_.TakeName();
    }
    if (cursor_.At("IFERROR")) {
      cursor_.FailUnsupported(cursor_.location(), "IFERROR");
    }
    RequireLineEndInArbor("a SOLVE");
    return solve;
  }

  Table ParseTable() {
    constexpr char kForm[] =
        "write TABLE a, b DEPEND c FROM low TO high WITH n";
    Table table;
    if (cursor_.AtName()) table.variables = cursor_.TakeNames();
    if (cursor_.Accept("DEPEND")) table.depends = cursor_.TakeNames();
    cursor_.Expect("FROM", kForm);
    table.from = ParseExpression(cursor_);
    cursor_.Expect("TO", kForm);
    table.to = ParseExpression(cursor_);
    cursor_.Expect("WITH", kForm);
    table.intervals =
        cursor_.TakeInteger("a TABLE's size", 1, kMaxTableIntervals);
    return table;
  }

  Conductance ParseConductance() {
    Conductance conductance{cursor_.TakeVariableName()};
    if (cursor_.Accept("USEION")) conductance.ion = cursor_.TakeName();
    return conductance;
  }

  Conserve ParseConserve() {
    Conserve conserve{ParseReactants()};
    cursor_.Expect("=", "write CONSERVE a + b = total");
    conserve.total = ParseExpression(cursor_);
    return conserve;
  }

  Compartment ParseCompartment() {
    Compartment compartment{.volume = ParseExpression(cursor_)};
    if (const Expression& first = compartment.volume;
        first.kind == ExpressionKind::kVariable && first.operands.empty() &&
        cursor_.Accept(",")) {
      compartment.index = {first.name, first.location};
      compartment.volume = ParseExpression(cursor_);
    }
    cursor_.TakeBraces([&] {
      Identifier species = cursor_.TakeVariableName();
      if (!cursor_.failed()) compartment.species.push_back(std::move(species));
    });
    return compartment;
  }

  Node ParseTilde(const SourceLocation& start) {
    if (block_ == BlockKind::kKinetic) return ParseReaction(start);
    if (block_ != BlockKind::kLinear && block_ != BlockKind::kNonlinear) {
      cursor_.Fail(
          start, absl::StrCat("'~' cannot stand in ", Keyword(block_)),
          "reactions belong in KINETIC, equations in LINEAR or NONLINEAR");
    }
    Equation equation{ParseExpression(cursor_)};
    cursor_.Expect("=", "write ~ left = right");
    equation.right = ParseExpression(cursor_);
    return equation;
  }

  Node ParseReaction(const SourceLocation& start) {
    constexpr char kForm[] =
        "write ~ a <-> b (forward, backward), ~ a -> (rate) or ~ a << (flux)";
    Reaction reaction;
    if (!cursor_.AtOneOf("<-> -")) reaction.left = ParseReactants();
    if (cursor_.Accept("<")) {
      cursor_.Expect("<", kForm);
      return ParseFlux(start, std::move(reaction.left));
    }
    const bool reversible = cursor_.Accept("<->");
    if (!reversible && !(cursor_.Accept("-") && cursor_.Accept(">"))) {
      cursor_.FailExpecting("'<->'", kForm);
    }
    if (!cursor_.At("(")) reaction.right = ParseReactants();
    cursor_.Expect("(", kForm);
    reaction.forward = ParseExpression(cursor_);
    if (reversible) {
      cursor_.Expect(",", kForm);
      reaction.backward = ParseExpression(cursor_);
    }
    cursor_.Expect(")", kForm);
    return reaction;
  }

  Flux ParseFlux(const SourceLocation& start, std::vector<Reactant> left) {
    if (left.size() != 1 || left.front().count != 1) {
      cursor_.Fail(start, "'<<' takes one species, with no count",
                   "write one line for each species");
      return {};
    }
    cursor_.Expect("(", "a flux stands in parentheses");
    Flux flux{std::move(left.front().species), ParseExpression(cursor_)};
    cursor_.Expect(")");
    return flux;
  }

  std::vector<Reactant> ParseReactants() {
    std::vector<Reactant> reactants;
    do {
      const int count =
          cursor_.AtNumber()
              ? cursor_.TakeInteger("a species' count", 1, kMaxReactantCount)
              : 1;
      reactants.push_back({count, ParseSpecies(cursor_)});
    } while (cursor_.Accept("+"));
    return reactants;
  }

  Cursor& cursor_;
  Reporter& reporter_;
  BlockKind block_;
};

}  // namespace

Body ParseBody(Cursor& cursor, BlockKind block) {
  return StatementParser(cursor, block).ParseBody();
}

}  // namespace mechfuse::nmodl
