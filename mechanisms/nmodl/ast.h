// The syntax tree of an NMODL file, in either dialect. It is plain data. By the
// time a tree exists, INCLUDEs are spliced in, DEFINEd names are numbers, and
// units on literals (which never rescale) are gone. Its depth is bounded
// (limits.h), so it is safe to walk by recursion.
//
// Subscripts and the bounds of FROM are ordinary expressions here, though
// NEURON computes them in integers.
#ifndef MECHFUSE_MECHANISMS_NMODL_AST_H_
#define MECHFUSE_MECHANISMS_NMODL_AST_H_

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "mechfuse/graph/diagnostic.h"

namespace mechfuse::nmodl {

struct Identifier {
  std::string text;
  SourceLocation location;
};

enum class ExpressionKind {
  kNumber,      // `number`; never negative, unless a DEFINE made it so.
  kString,      // `name` is the text between the quotes, escapes as written.
  kVariable,    // `name`, or `name[operands[0]]`.
  kDerivative,  // `name'`, or `name'[operands[0]]`.
  kCall,        // `name(operands...)`.
  // One operand.
  kNegate,
  kNot,
  // Two operands.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kPower,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kEqual,
  kNotEqual,
  kAnd,
  kOr,
};

struct Expression {
  ExpressionKind kind = ExpressionKind::kNumber;
  SourceLocation location;  // Of the operator, where there is one.
  double number = 0;
  std::string name;
  std::vector<Expression> operands;
  bool parenthesized = false;
};

struct Statement;
using Body = std::vector<Statement>;

// `x = e`, `x[i] = e` or `x' = e`. In a FUNCTION, `x` may be its name.
struct Assignment {
  Expression target;  // kVariable or kDerivative.
  Expression value;
};

struct CallStatement {
  Expression call;
};

struct LocalName {
  Identifier name;
  std::optional<int> length;
};

// In scope from here to the end of the enclosing body; hides outer names.
struct Local {
  std::vector<LocalName> names;
};

// ELSE IF is an `otherwise` that holds one If.
struct If {
  Expression condition;
  Body then;
  Body otherwise;
};

struct While {
  Expression condition;
  Body body;
};

// `FROM index = first TO last BY step`; `last` is included. The index needs no
// declaration: it is a new variable, in scope in `body` only.
struct FromLoop {
  Identifier index;
  Expression first;
  Expression last;
  std::optional<Expression> step;
  Body body;
};

// Bare braces.
struct Scope {
  Body body;
};

// `SOLVE block`, `SOLVE block METHOD m` or `SOLVE block STEADYSTATE m`.
struct Solve {
  Identifier block;
  std::optional<Identifier> method;
  bool steady_state = false;
};

// `CONDUCTANCE variable USEION ion`.
struct Conductance {
  Identifier variable;
  std::optional<Identifier> ion;
};

// `TABLE variables DEPEND depends FROM from TO to WITH intervals`. A FUNCTION
// lists no variables: its result is tabulated.
struct Table {
  std::vector<Identifier> variables;
  std::vector<Identifier> depends;
  Expression from;
  Expression to;
  int intervals = 0;
};

// `2 A`, in a reaction or a CONSERVE.
struct Reactant {
  int count = 1;
  Expression species;  // kVariable; need not be a STATE.
};

// `~ left <-> right (forward, backward)`, or `~ left -> right (forward)`.
// Either side may be empty.
struct Reaction {
  std::vector<Reactant> left;
  std::vector<Reactant> right;
  Expression forward;
  std::optional<Expression> backward;
};

// `~ species << (rate)`.
struct Flux {
  Expression species;
  Expression rate;
};

struct Conserve {
  std::vector<Reactant> terms;
  Expression total;
};

// `COMPARTMENT index, volume {species}`. With an index, which is in scope in
// `volume`, the species are arrays.
struct Compartment {
  std::optional<Identifier> index;
  Expression volume;
  std::vector<Identifier> species;
};

// `~ left = right`, in a LINEAR or NONLINEAR block.
struct Equation {
  Expression left;
  Expression right;
};

// INITIAL inside NET_RECEIVE.
struct ConnectionInitial {
  Body body;
};

// A VERBATIM block becomes any number of the next two statements: none if it
// holds only comments, standard #includes and strings such as a version. Other
// C is an error.

// `return 0;`: leaves the enclosing block. A FUNCTION then yields `value`,
// whatever was assigned to its name.
struct Return {
  double value = 0;
};

// `cai = _ion_cai;`: loads the mechanism's copy of an ion variable again.
struct IonReload {
  Identifier variable;
};

// PROTECT is dropped from its statement. UNITSON, UNITSOFF, MUTEXLOCK and
// MUTEXUNLOCK leave no statement. WATCH, FOR_NETCONS and the like are errors.
struct Statement {
  SourceLocation location;
  std::variant<Assignment, CallStatement, Local, If, While, FromLoop, Scope,
               Solve, Conductance, Table, Reaction, Flux, Conserve, Compartment,
               Equation, ConnectionInitial, Return, IonReload>
      node;
};

enum class BlockKind {
  kInitial,
  kBreakpoint,
  kDerivative,
  kKinetic,
  kLinear,
  kNonlinear,
  kProcedure,
  kFunction,
  kFunctionTable,  // Has arguments and no body; the host supplies the values.
  kNetReceive,
  kPostEvent,
  kBeforeInitial,
  kAfterInitial,
  kBeforeBreakpoint,
  kAfterSolve,
  kBeforeStep,
  kConstructor,
  kDestructor,
};

// As written in a file: "BEFORE STEP".
absl::string_view Keyword(BlockKind kind);

// A block of statements at the top level.
struct Block {
  BlockKind kind = BlockKind::kInitial;
  SourceLocation location;
  Identifier name;  // Empty text for the kinds that have none.
  std::vector<Identifier> arguments;
  std::vector<Identifier> solve_for;  // SOLVEFOR, on a system of equations.
  Body body;
  SourceLocation end;  // Of the first text after the block.
  // The statements that `body` lacks, such as C code. Only ReadStep (reader.h)
  // lets a block have any.
  std::vector<Diagnostic> unsupported;
};

enum class Section {
  kParameter,
  kAssigned,
  kState,
  kConstant,
  kUnits,  // `FARADAY = (faraday) (coulomb)`, with its value worked out.
  kIndependent,
  kLocal,  // LOCAL at the top level.
  kWhiteNoise,
};

// `<low, high>`.
struct Bounds {
  double low;
  double high;
};

struct Declaration {
  Section section = Section::kParameter;
  Identifier name;
  std::optional<int> length;
  std::optional<double> value;  // `= value`, or a STATE's START; all digits.
  std::string unit;             // Without its parentheses.
  std::optional<Bounds> bounds;
  // Whether NEURON, which pastes the literal into C, would get another number:
  // `010` is octal there, and an integer of over 64 bits wraps.
  bool differs_in_c = false;
};

enum class MechanismKind {
  kDensity,  // SUFFIX
  kPointProcess,
  kArtificialCell,
  kJunctionProcess,
  kVoltageProcess,
};

struct IonUse {
  Identifier ion;
  std::vector<Identifier> reads;
  std::vector<Identifier> writes;
  std::optional<double> valence;
  std::optional<Identifier> valence_variable;  // Arbor's `VALENCE zca`.
};

// The contents of all NEURON blocks.
struct Interface {
  MechanismKind kind = MechanismKind::kDensity;
  Identifier name;  // The file's stem, if the file gives none.
  std::vector<IonUse> ions;
  std::vector<Identifier> nonspecific_currents;
  std::vector<Identifier> electrode_currents;
  std::vector<Identifier> ranges;
  std::vector<Identifier> globals;
  std::vector<Identifier> pointers;
  bool thread_safe = false;  // Whether the file says THREADSAFE.
};

// Every list is in the order of the text.
struct Program {
  Interface interface;
  std::vector<Declaration> declarations;
  std::vector<Block> blocks;
};

// Visits every statement, nested ones too, in the order of the text.
void ForEachStatement(const Body& body,
                      absl::FunctionRef<void(const Statement&)> visit);

// Visits `expression` and everything in it, parents first.
void ForEachSubexpression(const Expression& expression,
                          absl::FunctionRef<void(const Expression&)> visit);

// The same for each expression of one statement, or of all statements of a
// body.
void ForEachSubexpression(const Statement& statement,
                          absl::FunctionRef<void(const Expression&)> visit);
void ForEachSubexpression(const Body& body,
                          absl::FunctionRef<void(const Expression&)> visit);

// Whether it is a comparison, && or ||.
bool IsRelation(ExpressionKind kind);
bool IsBeforeOrAfter(BlockKind kind);

// The whole expressions of one statement, targets included, but not those of
// the statements nested in it.
std::vector<const Expression*> ExpressionsOf(const Statement& statement);

// The bodies nested directly in a statement.
std::vector<const Body*> BodiesOf(const Statement& statement);

// The block's TABLE statement, or null.
const Table* TableOf(const Block& block);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_AST_H_
