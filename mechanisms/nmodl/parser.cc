#include "mechfuse/mechanisms/nmodl/parser.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/nmodl/declaration_parser.h"
#include "mechfuse/mechanisms/nmodl/statement_parser.h"
#include "mechfuse/mechanisms/nmodl/verbatim.h"

namespace mechfuse::nmodl {
namespace {

std::optional<BlockKind> TakeBlockKind(Cursor& cursor) {
  if (!cursor.At(TokenKind::kWord)) return std::nullopt;
  const std::string prefix = cursor.AtOneOf("BEFORE AFTER")
                                 ? absl::StrCat(cursor.Take().text, " ")
                                 : "";
  const std::string keyword = absl::StrCat(prefix, cursor.token().text);
  for (int i = 0; i <= static_cast<int>(BlockKind::kDestructor); ++i) {
    const auto kind = static_cast<BlockKind>(i);
    if (Keyword(kind) == keyword && cursor.Take().kind == TokenKind::kWord) {
      return kind;
    }
  }
  if (!prefix.empty()) {
    cursor.FailExpecting("a phase",
                         "there are BEFORE INITIAL, AFTER INITIAL, BEFORE "
                         "BREAKPOINT, AFTER SOLVE and BEFORE STEP");
  }
  return std::nullopt;
}

std::vector<Identifier> ParseArguments(Cursor& cursor) {
  std::vector<Identifier> arguments;
  if (cursor.At("{")) {
    cursor.reporter().NotInNeuron(cursor.location(), "a missing argument list",
                                  Bearing::kCosmetic);
    return arguments;
  }
  cursor.Expect("(");
  if (cursor.Accept(")")) return arguments;
  do {
    arguments.push_back(cursor.TakeVariableName());
    cursor.TakeOptionalUnit();
  } while (cursor.Accept(","));
  cursor.Expect(")", "arguments need commas between them");
  return arguments;
}

Block ParseBlock(Cursor& cursor, BlockKind kind, const SourceLocation& start) {
  Block block{kind, start};
  switch (kind) {
    case BlockKind::kDerivative:
      block.name = cursor.TakeName();
      break;
    case BlockKind::kKinetic:
    case BlockKind::kLinear:
    case BlockKind::kNonlinear:
      block.name = cursor.TakeName();
      if (cursor.Accept("SOLVEFOR")) block.solve_for = cursor.TakeNames();
      break;
    case BlockKind::kProcedure:
    case BlockKind::kFunction:
    case BlockKind::kFunctionTable:
      block.name = cursor.TakeName();
      [[fallthrough]];
    case BlockKind::kNetReceive:
    case BlockKind::kPostEvent:
      block.arguments = ParseArguments(cursor);
      cursor.TakeOptionalUnit();
      break;
    default:
      break;
  }
  if (!block.name.text.empty() && cursor.At("(")) {
    cursor.reporter().NotInNeuron(cursor.Take().location,
                                  "an argument list here", Bearing::kCosmetic);
    cursor.Expect(")", "only a FUNCTION or PROCEDURE has arguments");
  }
  if (kind != BlockKind::kFunctionTable) block.body = ParseBody(cursor, kind);
  block.end = cursor.location();
  return block;
}

// The whole lines of `text` on which the block stands.
absl::string_view LinesOf(const Block& block, absl::string_view text) {
  size_t begin = 0;
  size_t end = 0;
  for (int line = 1; line <= block.end.line && end < text.size(); ++line) {
    if (line == block.location.line) begin = end;
    end = std::min(text.find('\n', end), text.size() - 1) + 1;
  }
  return text.substr(begin, end - begin);
}

// Keeps the LOCALs of `body` from reaching what is put after it.
void Enclose(Body& body) {
  const auto local =
      std::find_if(body.begin(), body.end(), [](const Statement& statement) {
        return std::holds_alternative<Local>(statement.node);
      });
  if (local == body.end()) return;
  Statement scope{local->location, Scope{}};
  std::get<Scope>(scope.node).body.swap(body);
  body.push_back(std::move(scope));
}

}  // namespace

void Parser::Parse(absl::string_view text, const std::string& file,
                   Includer include) {
  Cursor cursor(text, file, state_, reporter_);
  while (!cursor.At(TokenKind::kEnd)) {
    const SourceLocation start = cursor.location();
    cursor.StartItem();
    ParseItem(cursor, text, include);
    // What is unsupported in a declaration cannot be left to anyone else.
    for (const Diagnostic& error : reporter_.TakeDeferred()) {
      reporter_.Error(error.location, error.message, error.hint);
    }
    if (!cursor.failed()) continue;
    state_.lost_declarations = true;
    if (cursor.location() == start) cursor.Take();
    cursor.RecoverAtTopLevel();
  }
}

void Parser::ParseItem(Cursor& cursor, absl::string_view text,
                       Includer include) {
  const SourceLocation start = cursor.location();
  if (cursor.Accept("UNITSON") || cursor.Accept("UNITSOFF")) return;
  if (const size_t known = program_.declarations.size();
      ParseDeclarations(cursor)) {
    for (size_t i = known; i < program_.declarations.size(); ++i) {
      declared_.insert(program_.declarations[i].name.text);
    }
  } else if (cursor.At("TITLE")) {
    const absl::string_view title = cursor.TakeRestOfLine();
    if (absl::StrContains(title, "..")) {
      reporter_.NotInArbor(start, "'..' in TITLE", Bearing::kCosmetic);
    }
  } else if (cursor.Accept("DEFINE")) {
    reporter_.NotInArbor(start, "DEFINE", Bearing::kCosmetic);
    ParseDefine(cursor);
  } else if (cursor.Accept("INCLUDE")) {
    reporter_.NotInArbor(start, "INCLUDE", Bearing::kCosmetic);
    if (cursor.At(TokenKind::kString)) return include(cursor.Take());
    cursor.FailExpecting("a file's name in double quotes");
  } else if (cursor.At(TokenKind::kVerbatim)) {
    for (const Statement& statement : ParseVerbatim(cursor)) {
      reporter_.Error(statement.location, "this statement is outside any block",
                      "remove it");
    }
    reporter_.TakeDeferred();  // Such C code runs only if a block calls it.
  } else if (cursor.AtOneOf("DISCRETE PARTIAL STEPPED TERMINAL MATCH PLOT")) {
    cursor.FailUnsupported(start, cursor.token().text);
  } else if (const std::optional<BlockKind> kind = TakeBlockKind(cursor)) {
    const size_t pieces = state_.unparsed.pieces;
    Block block = ParseBlock(cursor, *kind, start);
    block.unsupported = reporter_.TakeDeferred();
    if (pieces + block.unsupported.size() > state_.unparsed.pieces) {
      state_.unparsed.Add(LinesOf(block, text));
    }
    AddBlock(std::move(block));
  } else {
    cursor.FailExpecting(
        "a block such as PARAMETER or BREAKPOINT",
        cursor.At("}")
            ? "it has no '{' to match"
            : SuggestWord(
                  cursor.token().text,
                  absl::StrCat(kTopLevelKeywords,
                               " INITIAL LOCAL COMMENT UNITSON UNITSOFF"),
                  "start a comment with ':'"));
  }
}

bool Parser::ParseDeclarations(Cursor& cursor) {
  static constexpr std::pair<absl::string_view, Section> kSections[] = {
      {"PARAMETER", Section::kParameter},
      {"ASSIGNED", Section::kAssigned},
      {"STATE", Section::kState},
      {"CONSTANT", Section::kConstant},
      {"INDEPENDENT", Section::kIndependent},
      {"WHITE_NOISE", Section::kWhiteNoise}};
  for (const auto& [keyword, section] : kSections) {
    if (!cursor.At(keyword)) continue;
    const SourceLocation start = cursor.Take().location;
    if (section == Section::kIndependent) {
      reporter_.NotInArbor(start, keyword, Bearing::kCosmetic);
    }
    if (section == Section::kWhiteNoise) {
      reporter_.NotInNeuron(start, keyword, Bearing::kCosmetic);
    }
    ParseVariableBlock(cursor, section, program_.declarations);
    return true;
  }
  if (cursor.Accept("NEURON")) {
    ParseNeuronBlock(cursor, program_.interface);
  } else if (cursor.Accept("UNITS")) {
    ParseUnitsBlock(cursor, units_, program_.declarations);
  } else if (cursor.At("LOCAL")) {
    reporter_.NotInArbor(cursor.Take().location, "LOCAL outside a block",
                         Bearing::kCosmetic);
    ParseFileLocals(cursor);
  } else {
    return false;
  }
  return true;
}

void Parser::ParseDefine(Cursor& cursor) {
  const Identifier name = cursor.TakeName();
  const int sign = cursor.Accept("-") ? -1 : 1;
  const int value = cursor.TakeInteger("a DEFINE's value", 0,
                                       std::numeric_limits<int>::max());
  if (declared_.contains(name.text)) {
    cursor.Fail(name.location,
                absl::StrCat(Quote(name.text), " is already a variable"),
                "rename one of them");
  }
  if (!cursor.failed()) state_.defines[name.text] = sign * value;
}

// In NEURON such a LOCAL hides a variable of its name from the later blocks.
void Parser::ParseFileLocals(Cursor& cursor) {
  do {
    Declaration local{Section::kLocal, cursor.TakeName(),
                      cursor.TakeOptionalLength()};
    if (std::string& name = local.name.text;
        !cursor.failed() && declared_.contains(name)) {
      reporter_.Warn(local.name.location,
                     absl::StrCat("this LOCAL hides the earlier ", Quote(name),
                                  " from all later blocks"),
                     "rename or remove one of them");
      name = state_.renamed[name] = absl::StrCat(name, "__local");
    }
    program_.declarations.push_back(std::move(local));
  } while (cursor.Accept(","));
}

// NEURON runs several INITIAL or BREAKPOINT blocks as one.
void Parser::AddBlock(Block block) {
  const bool joins =
      block.kind == BlockKind::kInitial || block.kind == BlockKind::kBreakpoint;
  const bool single = joins || block.kind == BlockKind::kNetReceive ||
                      block.kind == BlockKind::kPostEvent;
  if (!single ||
      single_blocks_.emplace(block.kind, program_.blocks.size()).second) {
    program_.blocks.push_back(std::move(block));
    return;
  }
  const std::string second =
      absl::StrCat("a second ", Keyword(block.kind), " block");
  if (!joins) {
    reporter_.Error(block.location, absl::StrCat("this is ", second),
                    "merge the two");
    return;
  }
  reporter_.NotInArbor(block.location, second);
  Block& first = program_.blocks[single_blocks_.at(block.kind)];
  first.unsupported.insert(first.unsupported.end(), block.unsupported.begin(),
                           block.unsupported.end());
  Body& joined = first.body;
  if (enclosed_blocks_.insert(block.kind).second) Enclose(joined);
  Enclose(block.body);
  for (Statement& statement : block.body) {
    joined.push_back(std::move(statement));
  }
}

}  // namespace mechfuse::nmodl
