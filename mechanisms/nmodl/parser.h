// The top level of a file: its blocks, DEFINEs and INCLUDEs.
#ifndef MECHFUSE_MECHANISMS_NMODL_PARSER_H_
#define MECHFUSE_MECHANISMS_NMODL_PARSER_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/cursor.h"
#include "mechfuse/mechanisms/nmodl/units.h"

namespace mechfuse::nmodl {

// Builds one program from a file and those it includes.
class Parser {
 public:
  // Given the quoted path of an INCLUDE, hands that file's text to Parse.
  using Includer = absl::FunctionRef<void(const Token& path)>;

  Parser(Program& program, Reporter& reporter)
      : program_(program), reporter_(reporter) {}

  // `text` is as DecodeSource returns it.
  void Parse(absl::string_view text, const std::string& file, Includer include);

  const ParseState& state() const { return state_; }

 private:
  void ParseItem(Cursor& cursor, absl::string_view text, Includer include);
  bool ParseDeclarations(Cursor& cursor);
  void ParseDefine(Cursor& cursor);
  void ParseFileLocals(Cursor& cursor);
  void AddBlock(Block block);

  Program& program_;
  Reporter& reporter_;
  ParseState state_;
  UnitTable units_;
  absl::flat_hash_set<std::string> declared_;
  // Where in the program the blocks are of which there can be only one.
  absl::flat_hash_map<BlockKind, size_t> single_blocks_;
  absl::flat_hash_set<BlockKind> enclosed_blocks_;
};

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_PARSER_H_
