#include "mechfuse/mechanisms/lowering/translate/translator.h"

#include <cmath>
#include <variant>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/solvers/solvers.h"

namespace mechfuse::lowering {
namespace {

template <typename Kind>
bool Is(const nmodl::Statement& statement) {
  return std::holds_alternative<Kind>(statement.node);
}

// The search counts towards the limit on growth. A body may be searched at
// every call, even if its statements are never lowered.
bool AnyStatement(const nmodl::Body& body, Diagnostics& diagnostics,
                  absl::FunctionRef<bool(const nmodl::Statement&)> matches) {
  bool found = false;
  nmodl::ForEachStatement(body, [&](const nmodl::Statement& statement) {
    found |= diagnostics.Grow(1, statement.location) && matches(statement);
  });
  return found;
}

bool ReturnsEarly(const nmodl::Body& body, Diagnostics& diagnostics) {
  return AnyStatement(
      body, diagnostics, [&](const nmodl::Statement& statement) {
        return Is<nmodl::Return>(statement) && &statement != &body.back();
      });
}

// Errs towards yes, as it knows nothing of scopes.
bool MayAssign(const nmodl::Body& body, const std::string& name,
               Diagnostics& diagnostics) {
  return AnyStatement(
      body, diagnostics, [&](const nmodl::Statement& statement) {
        const auto* assignment =
            std::get_if<nmodl::Assignment>(&statement.node);
        return assignment != nullptr && assignment->target.name == name;
      });
}

}  // namespace

Translator::Translator(Instance& instance, MapBuilder& builder,
                       const Occasion& occasion)
    : instance_(instance), builder_(builder), occasion_(occasion) {
  Define("v", {{builder.Local("v", instance.compartment().LoadShared("v"))}});
  const nmodl::Variable* time = instance.module().FindVariable("t");
  Define("t", time != nullptr && time->used
                  ? Slot{{builder.Local("t", occasion.t)}}
                  : Slot{.value = occasion.t});
  frames_.emplace_back();
}

void Translator::ShiftTime(Term by) {
  const Slot& t = private_.at("t");
  if (!t.value) builder_.Set(Place(t, 0), time() + by);
}

void Translator::Define(const std::string& name, Slot slot) {
  slot.variable = instance_.module().FindVariable(name);
  private_[name] = std::move(slot);
}

void Translator::Run(const nmodl::Body& body, Names names,
                     Interceptor interceptor) {
  RunFrame(body, {{std::move(names)}, std::move(interceptor)});
}

Term Translator::Inline(const nmodl::Block& callee, std::vector<Slot> arguments,
                        Interceptor interceptor) {
  Frame frame{{Names()}, std::move(interceptor)};
  if (callee.kind == nmodl::BlockKind::kFunction) {
    frame.result = builder_.Local(callee.name.text);
    declared_[frame.result->data] = callee.name;
    frame.scopes[0][callee.name.text] = {{*frame.result}};
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    frame.scopes[0][callee.arguments[i].text] = std::move(arguments[i]);
  }
  const Term result =
      frame.result ? builder_.Load(*frame.result) : builder_.Real(0);
  RunFrame(callee.body, std::move(frame));
  return result;
}

Slot Translator::Argument(const nmodl::Block& callee, size_t position,
                          Term value, bool by_name) {
  const std::string& name = callee.arguments[position].text;
  // Constants stay constants, for they may index an array.
  const std::optional<double> constant = ConstantValue(value);
  if ((constant || by_name) && !MayAssign(callee.body, name, diagnostics())) {
    return {.value = constant ? builder_.Real(*constant) : value};
  }
  return {{builder_.Local(name, value)}};
}

void Translator::WithNames(Names names, MapBuilder::Emitter emit) {
  frames_.back().scopes.push_back(std::move(names));
  emit();
  frames_.back().scopes.pop_back();
}

void Translator::InGlobalScope(MapBuilder::Emitter emit) {
  frames_.emplace_back();
  emit();
  frames_.pop_back();
}

Translator::Sandbox Translator::InSandbox(MapBuilder::Emitter emit) {
  sandboxes_.emplace_back();
  Block code = builder_.Capture(emit);
  Sandbox sandbox = std::move(sandboxes_.back());
  sandboxes_.pop_back();
  sandbox.code = std::move(code);
  return sandbox;
}

void Translator::Repeat(const Block& code) {
  int64_t size = 0;
  ForEachNode(code, [&](const Node&) { ++size; });
  if (diagnostics().Grow(size, builder_.location())) builder_.Append(code);
}

void Translator::RunFrame(const nmodl::Body& body, Frame frame) {
  const SourceLocation caller = builder_.location();
  if (ReturnsEarly(body, diagnostics())) {
    frame.returned = builder_.Local("returned", builder_.Bool(false));
  }
  frames_.push_back(std::move(frame));
  RunBody(body);
  frames_.pop_back();
  builder_.set_location(caller);
}

void Translator::RunBody(const nmodl::Body& body) {
  WithNames({}, [&] {
    for (const nmodl::Statement& statement : body) {
      if (!Enter(statement.location)) return;
      const SourceLocation outer = builder_.location();
      builder_.set_location(statement.location);
      if (const Frame& frame = frames_.back(); frame.may_have_returned) {
        builder_.If(Not(builder_.Load(*frame.returned)),
                    [&] { RunStatement(statement); });
      } else {
        RunStatement(statement);
      }
      builder_.set_location(outer);
      --depth_;
      if (Is<nmodl::Return>(statement)) return;
    }
  });
}

void Translator::RunStatement(const nmodl::Statement& statement) {
  const Interceptor& interceptor = frames_.back().interceptor;
  if (interceptor && interceptor(statement)) return;
  std::visit(
      Overloaded{
          [&](const nmodl::Assignment& assignment) {
            Assign(assignment.target, Value(assignment.value));
          },
          [&](const nmodl::CallStatement& call) { Value(call.call); },
          [&](const nmodl::Local& local) { Declare(local); },
          [&](const nmodl::If& branch) { RunIf(branch); },
          [&](const nmodl::While& loop) {
            RunLoop([&] { return Condition(loop.condition); },
                    [&] { RunBody(loop.body); });
          },
          [&](const nmodl::FromLoop& loop) { RunFrom(loop); },
          [&](const nmodl::Scope& scope) { RunBody(scope.body); },
          [&](const nmodl::Solve& solve) { Solve(*this, solve); },
          [&](const nmodl::Return& exit) { RunReturn(exit); },
          [&](const nmodl::IonReload& reload) { Reload(reload.variable); },
          // These act elsewhere than where they stand.
          [](const nmodl::Table&) {}, [](const nmodl::Conductance&) {},
          [](const nmodl::ConnectionInitial&) {},
          [&](const auto&) {
            diagnostics().Refuse(statement.location,
                                 "this statement has a meaning only where its "
                                 "block is the subject of a SOLVE");
          }},
      statement.node);
}

void Translator::Declare(const nmodl::Local& local) {
  for (const auto& [name, length] : local.names) {
    if (!diagnostics().Grow(length.value_or(1), name.location)) return;
    Slot slot;
    for (int k = 0; k < length.value_or(1); ++k) {
      slot.elements.push_back(
          builder_.Local(length ? absl::StrCat(name.text, ".", k) : name.text));
      declared_[slot.elements.back().data] = name;
    }
    frames_.back().scopes.back()[name.text] = std::move(slot);
  }
}

void Translator::RunIf(const nmodl::If& branch) {
  const Term condition = Condition(branch.condition);
  // In an unrolled loop the other arm may well index out of bounds.
  if (const std::optional<double> known = ConstantValue(condition)) {
    RunBody(*known != 0 ? branch.then : branch.otherwise);
    return;
  }
  builder_.If(
      condition, [&] { RunBody(branch.then); },
      [&] { RunBody(branch.otherwise); });
}

void Translator::RunFrom(const nmodl::FromLoop& loop) {
  const std::string& name = loop.index.text;
  const auto step_value = [&] {
    return loop.step ? Integer(*loop.step) : builder_.Real(1);
  };
  const Term start = Integer(loop.first);
  std::optional<double> last;
  std::optional<double> step;
  builder_.CaptureNested([&] {
    last = ConstantValue(Integer(loop.last));
    step = ConstantValue(step_value());
  });
  if (step && *step <= 0) {
    diagnostics().Refuse(loop.step->location,
                         "the step of a FROM loop must be at least 1");
    return;
  }

  const std::optional<double> first = ConstantValue(start);
  if (first && last && step && !MayAssign(loop.body, name, diagnostics())) {
    for (double k = *first;
         k <= *last && diagnostics().Grow(1, builder_.location()); k += *step) {
      WithNames({{name, {.value = builder_.Real(k)}}},
                [&] { RunBody(loop.body); });
    }
    return;
  }
  const Memlet index = builder_.Local(name, start);
  RunLoop(
      [&] { return Call(Op::kLe, builder_.Load(index), Integer(loop.last)); },
      [&] {
        WithNames({{name, {{index}}}}, [&] { RunBody(loop.body); });
        builder_.Set(index,
                     Call(Op::kFloor, builder_.Load(index)) + step_value());
      });
}

// A loop that never ends would hang its host, so passes are counted.
void Translator::RunLoop(absl::FunctionRef<Term()> condition,
                         MapBuilder::Emitter body) {
  if (!loop_passes_) loop_passes_ = builder_.Local("passes");
  const Term passes = builder_.Load(*loop_passes_);
  const Memlet again = builder_.Local("again", condition());
  Term goes_on = And(builder_.Load(again), Not(instance_.HasFailed(builder_)));
  if (const std::optional<Memlet>& returned = frames_.back().returned) {
    goes_on = And(goes_on, Not(builder_.Load(*returned)));
  }
  builder_.While(goes_on, [&] {
    body();
    builder_.Set(again, condition());
    builder_.Set(*loop_passes_, passes + 1.0);
    builder_.If(Greater(passes, kMaxLoopPasses), [&] {
      instance_.Fail(builder_, absl::StrCat("this loop did not end within ",
                                            kMaxLoopPasses, " passes"));
    });
  });
}

void Translator::RunReturn(const nmodl::Return& exit) {
  Frame& frame = frames_.back();
  if (frame.result) builder_.Set(*frame.result, builder_.Real(exit.value));
  if (frame.returned) {
    builder_.Set(*frame.returned, builder_.Bool(true));
    frame.may_have_returned = true;
  }
}

void Translator::Reload(const nmodl::Identifier& name) {
  const Slot* slot = instance_.Find(name.text);
  if (slot == nullptr || slot->variable == nullptr || !slot->variable->ion) {
    diagnostics().Refuse(
        name.location,
        absl::StrCat("'", name.text, "' is not an ion's variable"));
    return;
  }
  const Memlet shared =
      instance_.ions().Array(instance_.mechanism(), *slot->variable->ion);
  builder_.Set(Place(*slot, 0), builder_.Load(shared));
}

// If this succeeds, the caller decrements `depth_` when it is done.
bool Translator::Enter(const SourceLocation& location) {
  if (depth_ >= kMaxInlinedDepth || builder_.depth() >= kMaxControlDepth) {
    diagnostics().Halt(location,
                       "once calls are inlined, this is nested too deeply",
                       "use fewer nested calls, branches or ELSE IFs");
  }
  if (!diagnostics().Grow(1, location)) return false;
  ++depth_;
  return true;
}

}  // namespace mechfuse::lowering
