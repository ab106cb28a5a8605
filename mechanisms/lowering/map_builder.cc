#include "mechfuse/mechanisms/lowering/map_builder.h"

#include <iterator>

#include "absl/strings/str_cat.h"

namespace mechfuse::lowering {

Memlet MapBuilder::Local(absl::string_view name, DataType type) {
  locals_.push_back(graph_.AddData({.name = absl::StrCat(label_, ".", name),
                                    .type = type,
                                    .storage = Storage::kLocal}));
  return {locals_.back()};
}

Memlet MapBuilder::Local(absl::string_view name, Term value) {
  Memlet local = Local(name, value.type());
  Set(local, value);
  return local;
}

void MapBuilder::SetAll(absl::Span<const Update> updates) {
  if (updates.empty()) return;
  Tasklet tasklet;
  for (const auto& [target, value] : updates) {
    tasklet.stores.push_back({target, value.id(), false, location_});
  }
  block_.push_back({std::move(tasklet), location_});
}

void MapBuilder::Accumulate(const Memlet& target, Term value) {
  block_.push_back(StoreNode({target, value.id(), true, location_}));
}

void MapBuilder::If(Term condition, Emitter then, Emitter otherwise) {
  Branch branch{condition.id()};
  branch.then_body = CaptureNested(then);
  branch.else_body = CaptureNested(otherwise);
  if (branch.then_body.empty() && branch.else_body.empty()) return;
  block_.push_back({std::move(branch), location_});
}

void MapBuilder::While(Term condition, Emitter body) {
  Block nodes = Repeated(body);
  block_.push_back(
      {mechfuse::While{condition.id(), std::move(nodes)}, location_});
}

void MapBuilder::For(const Range& range, Emitter body) {
  Block nodes = Repeated(body);
  block_.push_back({Loop{range, std::move(nodes)}, location_});
}

Block MapBuilder::Capture(Emitter emit) {
  Block outer = std::exchange(block_, {});
  const SourceLocation location = location_;
  emit();
  location_ = location;
  return std::exchange(block_, std::move(outer));
}

void MapBuilder::Append(Block nodes) { Extend(block_, std::move(nodes)); }

Block MapBuilder::Finish(const Range& range, absl::string_view name) && {
  if (block_.empty()) return {};
  State state{absl::StrCat(label_, ".", name)};
  state.body.push_back(
      {Map{{range}, std::move(locals_), std::move(block_), {label_}},
       location_});
  Block states;
  states.push_back({std::move(state)});
  return states;
}

Block MapBuilder::CaptureNested(Emitter emit) {
  ++depth_;
  Block nodes = Capture(emit);
  --depth_;
  return nodes;
}

Block MapBuilder::Repeated(Emitter emit) {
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
