// Turns NMODL statements into the body of a map. Calls are inlined and constant
// FROM loops unrolled; every assignment becomes one tasklet.
#ifndef MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_TRANSLATOR_H_
#define MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_TRANSLATOR_H_

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mechfuse/mechanisms/lowering/instance.h"
#include "mechfuse/mechanisms/lowering/map_builder.h"
#include "mechfuse/mechanisms/nmodl/ast.h"

namespace mechfuse::lowering {

// When in a simulation a map runs: its time, and what it may do then.
struct Occasion {
  Term t;
  Term dt;
  bool may_send_events = false;
  bool may_jump_states = true;    // Whether state_discontinuity acts.
  bool initializes = false;       // Whether all steps and events come later.
  bool is_variable_step = false;  // Whether NEURON's CVODE is the caller.
  // For NEURON's `secondorder`: `dt` is half a step, and every method but cnexp
  // goes on for as long again with the rates that it has found.
  bool extrapolates = false;
};

class Translator {
 public:
  using Names = std::map<std::string, Slot>;
  // Is offered each statement of one block, and returns true if it has lowered
  // the statement itself. This is how a solver gives equations their meaning.
  using Interceptor = std::function<bool(const nmodl::Statement&)>;

  // Code that runs on private copies of the instance's variables, as the block
  // of a TABLE does while the table is filled.
  struct Sandbox {
    struct Copy {
      Memlet original;
      Memlet local;
      const nmodl::Variable* variable;
      size_t index;  // Of the variable's element.
    };
    Block code;
    std::map<DataId, Copy>
        copies;  // By the original; `code` does not set them.
  };

  // Emits the loads of the map's private `v` and `t`.
  Translator(Instance& instance, MapBuilder& builder, const Occasion& occasion);

  Instance& instance() const { return instance_; }
  MapBuilder& builder() const { return builder_; }
  Diagnostics& diagnostics() const { return instance_.diagnostics(); }
  Occasion& occasion() { return occasion_; }
  const Memlet& voltage() const { return private_.at("v").elements.front(); }
  Term time() { return Load(private_.at("t"), 0); }

  // Moves the map's private `t`.
  void ShiftTime(Term by);

  // Gives a built-in name a meaning in this map, callees included.
  void Define(const std::string& name, Slot slot);
  void Undefine(const std::string& name) { private_.erase(name); }

  // Runs a block's body, where of all local names only `names` are in scope.
  void Run(const nmodl::Body& body, Names names = {},
           Interceptor interceptor = nullptr);
  // Runs a PROCEDURE or FUNCTION, ignoring any TABLE, and returns its result.
  Term Inline(const nmodl::Block& callee, std::vector<Slot> arguments,
              Interceptor interceptor = nullptr);
  // Runs `emit` with further names in scope.
  void WithNames(Names names, MapBuilder::Emitter emit);
  // Runs `emit` with no local names in scope.
  void InGlobalScope(MapBuilder::Emitter emit);
  Sandbox InSandbox(MapBuilder::Emitter emit);
  bool in_sandbox() const { return !sandboxes_.empty(); }
  // Emits a copy of code that was captured from this map.
  void Repeat(const Block& code);

  // These return formulas, whose loads happen where the term is used. To keep
  // the present value, use MapBuilder::Pin.
  Term Value(const nmodl::Expression& expression);
  Term Condition(const nmodl::Expression& expression);
  // A value passed to argument `position` of `callee`. If `by_name`, and the
  // callee does not assign to the argument, no copy is made.
  Slot Argument(const nmodl::Block& callee, size_t position, Term value,
                bool by_name = false);

  // Null, after an error, if the name has no meaning here.
  const Slot* Find(const std::string& name, const SourceLocation& location);
  // The container of an element, which in a sandbox is a copy.
  Memlet Place(const Slot& slot, size_t index);
  // The container of `x` or `x[k]`. If k is no constant, this reports an error
  // and returns nothing.
  std::optional<Memlet> Element(const nmodl::Expression& reference);
  void Assign(const nmodl::Expression& target, Term value);

  // The containers of LOCALs and of FUNCTIONs' results, which start unset.
  const std::map<DataId, nmodl::Identifier>& declared() const {
    return declared_;
  }

 private:
  struct Frame {
    std::deque<Names> scopes;
    Interceptor interceptor;
    std::optional<Memlet> result;
    std::optional<Memlet>
        returned;  // Set by a `return` that is not the last statement.
    bool may_have_returned = false;
  };

  // In translator.cc.
  void RunFrame(const nmodl::Body& body, Frame frame);
  void RunBody(const nmodl::Body& body);
  void RunStatement(const nmodl::Statement& statement);
  void Declare(const nmodl::Local& local);
  void RunIf(const nmodl::If& branch);
  void RunFrom(const nmodl::FromLoop& loop);
  void RunLoop(absl::FunctionRef<Term()> condition, MapBuilder::Emitter body);
  void RunReturn(const nmodl::Return& exit);
  void Reload(const nmodl::Identifier& name);
  bool Enter(const SourceLocation& location);

  // In translator_expressions.cc.
  Term Compute(const nmodl::Expression& expression);
  Term Arithmetic(const nmodl::Expression& expression);
  Term Logic(const nmodl::Expression& expression);
  void RefuseMisfolding(const nmodl::Expression& operation, Term left,
                        Term right);
  Term CallValue(const nmodl::Expression& call);
  Term Integer(const nmodl::Expression& expression);
  Term Load(const Slot& slot, size_t index);
  Term Read(const nmodl::Expression& reference);
  // Calls `visit` for each element that `reference` may be, with the condition
  // under which it is, unless that is certain.
  void ForEachCandidate(
      const nmodl::Expression& reference, const Slot& slot,
      absl::FunctionRef<void(size_t, std::optional<Term>)> visit);

  Instance& instance_;
  MapBuilder& builder_;
  Occasion occasion_;
  Names private_;
  Slot time_step_;
  std::deque<Frame> frames_;
  std::deque<Sandbox> sandboxes_;
  std::map<DataId, nmodl::Identifier> declared_;
  std::optional<Memlet> loop_passes_;
  int depth_ = 0;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_TRANSLATOR_H_
