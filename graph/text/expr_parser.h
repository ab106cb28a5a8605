// Reads the expressions of a graph's text form, and keeps the names in scope.
#ifndef MECHFUSE_GRAPH_TEXT_EXPR_PARSER_H_
#define MECHFUSE_GRAPH_TEXT_EXPR_PARSER_H_

#include <string>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/graph/text/lexer.h"
#include "mechfuse/graph/text/syntax.h"

namespace mechfuse {

class ExprParser {
 public:
  // A container, or the value of a symbol or a `let`.
  using Meaning = std::variant<DataId, ExprId>;

  ExprParser(GraphLexer& lexer, Graph& graph) : lexer_(lexer), graph_(graph) {}

  // No name hides another. Forget(mark) ends those declared since Mark().
  absl::Status Declare(const GraphLexer::Token& name, Meaning meaning);
  size_t Mark() const { return declared_.size(); }
  void Forget(size_t mark);

  // Refuses loads of `data` until the tasklet ends, as they would not see the
  // store that is written above them.
  void NoteStore(DataId data) { stored_.insert(data); }
  void EndTasklet() { stored_.clear(); }

  absl::StatusOr<ExprId> Parse();
  // Stops before a comparison, such as the `==` of a declaration.
  absl::StatusOr<ExprId> ParseNumeric();
  // The same, but a literal becomes a `type` if it can.
  absl::StatusOr<ExprId> ParseAs(DataType type);
  // Expressions between commas, up to and including `closing`.
  absl::StatusOr<ExprList> ParseList(absl::string_view closing);
  absl::StatusOr<Memlet> ParseMemlet();

 private:
  using Token = GraphLexer::Token;

  absl::StatusOr<ExprId> ParseBinary(Precedence at_least);
  absl::StatusOr<ExprId> ParseUnary();
  absl::StatusOr<ExprId> ParsePrimary();
  absl::StatusOr<ExprId> ParseNumber(bool negative);
  absl::StatusOr<ExprId> ParseCall();
  absl::StatusOr<Meaning> Resolve(const Token& name) const;
  absl::StatusOr<ExprId> Apply(const Token& at, Op op,
                               const ExprList& operands);
  ExprId Adapt(ExprId id, DataType type);

  GraphLexer& lexer_;
  Graph& graph_;
  absl::flat_hash_map<std::string, Meaning> meanings_;
  std::vector<std::string> declared_;
  absl::flat_hash_set<DataId> stored_;
  int depth_ = 0;
};

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_TEXT_EXPR_PARSER_H_
