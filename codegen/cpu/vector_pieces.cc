// The part of VectorEmitter that cuts long tasklets into pieces (pieces.h).
// What a piece cannot hold, such as an index or a gather, is written out
// between *stretches* of pieces.
#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cpu/vector_emitter.h"
#include "mechfuse/codegen/cpu/vector_syntax.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

// A tasklet of fewer terms is quicker to compile than to call.
constexpr size_t kMinTermsInPieces = 24;

bool FitsTheFrame(DataType type) {
  return type == DataType::kFloat64 || type == DataType::kBool;
}

// The frame holds a mask as the bits of a vector.
std::string FromFrame(DataType type, absl::string_view place) {
  return type == DataType::kBool ? CallText("BitCast<Mask>", place)
                                 : std::string(place);
}

std::string ToFrame(DataType type, absl::string_view value) {
  return type == DataType::kBool ? CallText("BitCast<F64>", value)
                                 : std::string(value);
}

}  // namespace

class VectorEmitter::TaskletInPieces {
 public:
  TaskletInPieces(VectorEmitter& emitter, const Node& node,
                  const Tasklet& tasklet)
      : emitter_(emitter),
        pieces_(*emitter.pieces_),
        exprs_(emitter.graph().exprs()),
        node_(node),
        tasklet_(tasklet) {}

  void Emit(const std::vector<Step>& steps) {
    Survey(steps);
    std::vector<std::vector<const Step*>> stretches;
    for (const Step& step : steps) {
      if (!step.expr) continue;
      const size_t stretch = terms_.at(*step.expr).stretch;
      stretches.resize(std::max(stretches.size(), stretch + 1));
      stretches[stretch].push_back(&step);
    }
    for (const std::vector<const Step*>& stretch : stretches) {
      for (const Step* step : stretch) {
        if (!terms_.at(*step->expr).is_in_piece) WriteOut(*step);
      }
      for (const Step* step : stretch) {
        if (terms_.at(*step->expr).is_in_piece) Record(*step->expr);
      }
      Flush();
    }
    for (const Store& store : tasklet_.stores) EmitStore(store);
    Flush();
  }

 private:
  struct Term {
    bool is_in_piece = false;
    bool is_stored = false;
    // It loads a variable that is written before it is stored itself.
    bool is_overtaken = false;
    int uses = 0;
    int uses_in_pieces = 0;
    // Written-out code that needs a piece's result starts the next.
    size_t stretch = 0;
    Pieces::Value value = 0;
  };

  const SourceLocation& LocationOf(const Store& store) const {
    return store.location.known() ? store.location : node_.location;
  }

  // Whether a piece can reach `memlet` as the lanes' own elements of an array.
  bool IsOwnElement(const Memlet& memlet) const {
    const Graph& graph = emitter_.graph();
    const Data& data = graph.data(memlet.data);
    if (data.type != DataType::kFloat64 || data.shape.size() != 1 ||
        !data.strides.empty() || !emitter_.file().SlotOf(memlet.data)) {
      return false;
    }
    const Expr& index = exprs_[memlet.indices[0]];
    return index.op == Op::kSymbol &&
           index.symbol() == emitter_.lane_iterator_ &&
           (emitter_.file().is_embedded() ||
            IsProvablyBelow(graph, memlet.indices[0], data.shape[0],
                            emitter_.scope()));
  }

  bool FitsAPiece(const Expr& expr) const {
    if (expr.op == Op::kLoad) {
      return emitter_.in_frame_.contains(expr.data()) ||
             IsOwnElement(MemletOf(expr)) ||
             (expr.type == DataType::kFloat64 && expr.operands.empty() &&
              emitter_.file().SlotOf(expr.data()));
    }
    if (expr.op == Op::kConstant) return expr.type == DataType::kFloat64;
    return FitsTheFrame(expr.type) &&
           absl::c_all_of(expr.operands, [&](ExprId x) {
             return FitsTheFrame(exprs_[x].type);
           });
  }

  bool FitsAPiece(const Store& store) const {
    return !store.accumulates && stores_to_.at(store.target.data) == 1 &&
           (emitter_.in_frame_.contains(store.target.data) ||
            IsOwnElement(store.target));
  }

  // The frame's values are vectors, and these may have to be the same in all
  // lanes.
  absl::flat_hash_set<ExprId> KeptOutOfPieces(
      const std::vector<Step>& steps) const {
    std::vector<ExprId> roots;
    for (const Step& step : steps) {
      if (step.expr) {
        if (exprs_[*step.expr].op == Op::kLoad) {
          absl::c_copy(exprs_[*step.expr].operands, std::back_inserter(roots));
        }
        continue;
      }
      absl::c_copy(step.store->target.indices, std::back_inserter(roots));
      if (emitter_.uniform_locals_.contains(step.store->target.data)) {
        roots.push_back(step.store->value);
      }
    }
    const std::vector<ExprId> kept = exprs_.PostOrder(roots);
    return {kept.begin(), kept.end()};
  }

  void Survey(const std::vector<Step>& steps) {
    for (const Store& store : tasklet_.stores) ++stores_to_[store.target.data];
    const absl::flat_hash_set<ExprId> kept = KeptOutOfPieces(steps);
    for (const Step& step : steps) {
      if (!step.expr) {
        Term& value = terms_.at(step.store->value);
        value.is_stored = true;
        ++value.uses;
        if (FitsAPiece(*step.store)) ++value.uses_in_pieces;
        continue;
      }
      const Expr& expr = exprs_[*step.expr];
      Term term{.is_in_piece = !kept.contains(*step.expr) && FitsAPiece(expr)};
      if (!term.is_in_piece || expr.op != Op::kLoad) {
        for (const ExprId x : expr.operands) {
          Term& operand = terms_.at(x);
          ++operand.uses;
          if (term.is_in_piece) ++operand.uses_in_pieces;
          const bool waits = operand.is_in_piece && !term.is_in_piece;
          term.stretch =
              std::max(term.stretch, operand.stretch + (waits ? 1 : 0));
        }
      }
      terms_[*step.expr] = term;
    }
    // Stores that are written out come before those in pieces.
    absl::flat_hash_set<DataId> written;
    for (const Store& store : tasklet_.stores) {
      if (!FitsAPiece(store)) written.insert(store.target.data);
    }
    for (const Store& store : tasklet_.stores) {
      const Expr& value = exprs_[store.value];
      if (value.op == Op::kLoad && written.contains(value.data())) {
        terms_.at(store.value).is_overtaken = true;
      }
      written.insert(store.target.data);
    }
  }

  // Gives written-out code a copy of a value, if that is in the frame.
  void Fetch(ExprId id) {
    const Term& term = terms_.at(id);
    if (!term.is_in_piece) return;
    const DataType type = exprs_[id].type;
    values_[id] = {
        .text = emitter_.Let(VectorTypeName(type),
                             FromFrame(type, pieces_.PlaceOf(term.value))),
        .is_vector = true};
    pieces_.Release(term.value);
  }

  void WriteOut(const Step& step) {
    const ExprId id = *step.expr;
    for (const ExprId x : exprs_[id].operands) Fetch(x);
    emitter_.Define(id, values_, LocationOf(*step.store));
    Term& term = terms_.at(id);
    if (term.uses_in_pieces == 0) return;
    term.value = pieces_.AddInput(term.uses_in_pieces);
    emitter_.out().Line(pieces_.PlaceOf(term.value), " = ",
                        ToFrame(exprs_[id].type, AsVector(values_.at(id))),
                        ";");
  }

  // A constant is no operation of its own, nor is a product with one use.
  bool IsTakenIn(ExprId id) const {
    const Term& term = terms_.at(id);
    const Expr& expr = exprs_[id];
    if (term.is_stored || term.uses_in_pieces != term.uses) return false;
    return expr.op == Op::kConstant ||
           (expr.op == Op::kMul && term.uses == 1 &&
            absl::c_none_of(expr.operands, [&](ExprId x) {
              return exprs_[x].op == Op::kMul && taken_in_.contains(x);
            }));
  }

  // The formula of `id`, whose operands it appends.
  std::string FormulaOf(ExprId id, std::vector<Pieces::Value>& operands) const {
    const Expr& expr = exprs_[id];
    if (expr.op == Op::kConstant) {
      return CallText("Broadcast", Literal(expr.constant()));
    }
    std::vector<std::string> texts;
    for (const ExprId x : expr.operands) {
      if (taken_in_.contains(x)) {
        texts.push_back(FormulaOf(x, operands));
        continue;
      }
      operands.push_back(terms_.at(x).value);
      texts.push_back(
          FromFrame(exprs_[x].type, absl::StrCat("$", operands.size())));
    }
    return CallText(VectorFunction(expr.op, expr.type),
                    absl::StrJoin(texts, ", "));
  }

  void Record(ExprId id) {
    const Expr& expr = exprs_[id];
    Term& term = terms_.at(id);
    Pieces::Operation operation;
    if (expr.op == Op::kLoad && emitter_.in_frame_.contains(expr.data())) {
      term.value = emitter_.in_frame_.at(expr.data());
      if (!term.is_overtaken) return;
      operation = {"$1", {term.value}};
    } else if (expr.op == Op::kLoad) {
      operation = {
          expr.operands.empty() ? "Broadcast(*$0)" : "Load($0 + at, mask)",
          {},
          emitter_.file().SlotOf(expr.data())};
    } else if (IsTakenIn(id)) {
      taken_in_.insert(id);
      return;
    } else {
      operation.formula = ToFrame(expr.type, FormulaOf(id, operation.operands));
    }
    term.value = pieces_.Compute(std::move(operation), term.uses);
  }

  void EmitStore(const Store& store) {
    const DataId target = store.target.data;
    if (!FitsAPiece(store)) {
      Fetch(store.value);
      return emitter_.Assign(
          emitter_.Locate(store.target, values_, LocationOf(store)),
          values_.at(store.value),
          store.accumulates ? store.reduction : Reduction());
    }
    const Pieces::Value value = terms_.at(store.value).value;
    if (!emitter_.in_frame_.contains(target)) {
      return pieces_.Perform(
          {"Store($0 + at, $1, mask)", {value}, emitter_.file().SlotOf(target)},
          std::nullopt);
    }
    const Pieces::Value variable = emitter_.in_frame_.at(target);
    pieces_.Perform(
        emitter_.active_.divergent
            ? Pieces::Operation{"Select(mask, $1, $2)", {value, variable}}
            : Pieces::Operation{"$1", {value}},
        variable);
  }

  void Flush() {
    pieces_.Flush(emitter_.file().name(emitter_.lane_iterator_),
                  emitter_.Mask(), emitter_.out());
  }

  VectorEmitter& emitter_;
  Pieces& pieces_;
  const ExprPool& exprs_;
  const Node& node_;
  const Tasklet& tasklet_;
  absl::flat_hash_map<ExprId, Term> terms_;
  absl::flat_hash_set<ExprId> taken_in_;
  absl::flat_hash_map<DataId, int> stores_to_;
  Values values_;  // What written-out code has.
};

bool VectorEmitter::EmitInPieces(const Node& node, const Tasklet& tasklet) {
  const std::vector<Step> steps = DepthFirst(graph().exprs(), tasklet);
  if (steps.size() < kMinTermsInPieces) return false;
  TaskletInPieces(*this, node, tasklet).Emit(steps);
  return true;
}

void VectorEmitter::BeginPieces(const Map& map) {
  pieces_.emplace(file());
  frame_size_ = file().NewFunctionName("frame_size");
  for (const DataId local : map.locals) {
    if (IsVariable(local) && varying_locals_.contains(local) &&
        graph().data(local).type == DataType::kFloat64) {
      in_frame_[local] = pieces_->AddVariable();
    }
  }
  // A simulator's thread may have too small a stack for it.
  out().Line("static thread_local F64 own_frame[", frame_size_, "];");
  out().Line("F64* frame = own_frame;");
  out().Line(
      R"(asm("" : "+r"(frame));  // Or its address is looked up at each use.)");
}

void VectorEmitter::EndPieces() {
  CodeWriter size;
  size.Line("constexpr int ", frame_size_, " = ",
            std::max(pieces_->places(), 1), ";");
  file().AddFunction(size);
}

}  // namespace mechfuse
