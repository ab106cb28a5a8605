#include "mechfuse/mechanisms/lowering/kernel.h"

#include <iterator>

#include "absl/strings/str_cat.h"

namespace mechfuse::lowering {

Memlet Kernel::Local(absl::string_view name, DataType type) {
  locals_.push_back(graph_.AddData({.name = absl::StrCat(label_, ".", name),
                                    .type = type,
                                    .storage = Storage::kLocal}));
  return {locals_.back()};
}

Memlet Kernel::Local(absl::string_view name, Term value) {
  Memlet local = Local(name, value.type());
  Set(local, value);
  return local;
}

void Kernel::SetAll(absl::Span<const Update> updates) {
  if (updates.empty()) return;
  Tasklet tasklet;
  for (const auto& [target, value] : updates) {
    tasklet.stores.push_back({target, value.id(), false, location_});
  }
  block_.push_back({std::move(tasklet), location_});
}

void Kernel::Accumulate(const Memlet& target, Term value) {
  block_.push_back(StoreNode({target, value.id(), true, location_}));
}

void Kernel::If(Term condition, Emitter then, Emitter otherwise) {
  Branch branch{condition.id()};
  branch.then_body = CaptureNested(then);
  branch.else_body = CaptureNested(otherwise);
  if (branch.then_body.empty() && branch.else_body.empty()) return;
  block_.push_back({std::move(branch), location_});
}

void Kernel::While(Term condition, Emitter body) {
  Block nodes = Repeated(body);
  block_.push_back(
      {mechfuse::While{condition.id(), std::move(nodes)}, location_});
}

void Kernel::For(const Range& range, Emitter body) {
  Block nodes = Repeated(body);
  block_.push_back({Loop{range, std::move(nodes)}, location_});
}

Block Kernel::Capture(Emitter emit) {
  Block outer = std::exchange(block_, {});
  const SourceLocation location = location_;
  emit();
  location_ = location;
  return std::exchange(block_, std::move(outer));
}

void Kernel::Append(Block nodes) { Extend(block_, std::move(nodes)); }

Block Kernel::Finish(const Range& range, absl::string_view name) && {
  if (block_.empty()) return {};
  State state{absl::StrCat(label_, ".", name)};
  state.body.push_back(
      {Map{{range}, std::move(locals_), std::move(block_), {label_}},
       location_});
  Block states;
  states.push_back({std::move(state)});
  return states;
}

Block Kernel::CaptureNested(Emitter emit) {
  ++depth_;
  Block nodes = Capture(emit);
  --depth_;
  return nodes;
}

Block Kernel::Repeated(Emitter emit) {
  ++loops_;
  Block nodes = CaptureNested(emit);
  --loops_;
  return nodes;
}

void Extend(Block& block, Block more) {
  block.insert(block.end(), std::make_move_iterator(more.begin()),
               std::make_move_iterator(more.end()));
}

}  // namespace mechfuse::lowering
