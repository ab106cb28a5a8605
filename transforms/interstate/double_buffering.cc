// Double buffering: a loop that computes an array's next values into a buffer,
// and then copies them back, takes two steps at a time and copies nothing.
//
//   for t { new = f(u); u = new }
//     =>  other = u; for pair { other = f(u); u = f(other) }
//         if the steps are odd { other = f(u); u = other }
//
// Exact.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/term.h"
#include "mechfuse/transforms/common/buffer_removal.h"
#include "mechfuse/transforms/common/indices.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

// The copy may leave out a boundary of this many elements along each axis.
// Otherwise the first, whole copy could outweigh all the steps.
constexpr int64_t kWidestBoundary = 16;

bool CopiesNearlyAll(Graph& graph, const Definition& copy) {
  const std::vector<Range>& ranges = copy.node->As<Map>()->ranges;
  const auto is_spanned = [&](ExprId index, ExprId extent) {
    const Range& range = *ShiftedRange(graph, index, ranges);
    const ExprId points = Difference(graph, range.end, range.begin);
    const ExprId shift =
        Difference(graph, index, graph.exprs().Symbol(range.iterator));
    return IsKnownAtCall(graph, shift) &&
           Distance(graph, points, extent).value_or(INT64_MAX) <=
               kWidestBoundary;
  };
  return absl::c_equal(copy.to.indices, graph.data(copy.to.data).shape,
                       is_spanned);
}

// Builds what takes the place of one loop.
class Alternation {
 public:
  Alternation(Graph& graph, const Node& loop, BufferPlan plan)
      : graph_(graph),
        location_(loop.location),
        range_(loop.As<Loop>()->range),
        body_(loop.As<Loop>()->body[0].As<State>()->body),
        plan_(std::move(plan)),
        array_(std::get<Memlet>(plan_.replacement).data) {
    const Data data = graph.data(array_);
    other_ = graph.AddData(
        {data.name + ".other", data.type, Storage::kTransient, data.shape});
  }

  Block Nodes() {
    ExprPool& exprs = graph_.exprs();
    const Term begin(exprs, range_.begin);
    const Term end(exprs, range_.end);
    const Term steps = Call(Op::kMax, end, begin) - begin;
    const Term count = Call(Op::kFloorDiv, steps, steps.Like(2));
    const Range pairs{
        graph_.AddSymbol(graph_.symbol(range_.iterator).name + ".pair",
                         SymbolKind::kIterator),
        exprs.Int(0), count.id()};
    const Term first = begin + Term(exprs, exprs.Symbol(pairs.iterator)) * 2;
    Map whole = MapOverElements(graph_, graph_.data(array_).shape);
    const ExprList point = IteratorsOf(graph_, whole.ranges);
    whole.body = {StoreNode({{other_, point}, graph_.Load({array_, point})})};
    const Block even = {AsState({{std::move(whole), location_}}),
                        {Loop{pairs,
                              {AsState(Step(first, array_, other_)),
                               AsState(Step(first + 1, other_, array_))}},
                         location_}};

    Block odd = Step(end - 1, array_, other_);
    Store& back = odd.emplace_back(body_.back())
                      .As<Map>()
                      ->body[0]
                      .As<Tasklet>()
                      ->stores[0];
    back.value = graph_.Load({other_, back.target.indices});
    return {{Branch{Call(Op::kGt, count, count.Like(0)).id(), even}, location_},
            {Branch{Call(Op::kGt, steps, count * 2).id(),
                    {AsState(std::move(odd))}},
             location_}};
  }

 private:
  Node AsState(Block body) const {
    return {State{.body = std::move(body)}, location_};
  }

  // The loop's body without the copy.
  Block Step(const Term& step, DataId from, DataId to) {
    Block nodes;
    for (size_t i = 0; i + 1 < body_.size(); ++i) {
      nodes.push_back(Clone(graph_, body_[i]));
    }
    Substitute(graph_, absl::MakeSpan(nodes), {{range_.iterator, step.id()}});
    Redirect(graph_, absl::MakeSpan(nodes),
             [&](const Memlet& memlet) -> std::optional<Memlet> {
               if (memlet.data != array_) return std::nullopt;
               return Memlet{from, memlet.indices};
             });
    std::get<Memlet>(plan_.replacement).data = to;
    ReplaceBuffer(graph_, plan_, RangesOf(body_.back()), nodes);
    return nodes;
  }

  Graph& graph_;
  const SourceLocation location_;
  const Range range_;
  const Block& body_;
  BufferPlan plan_;
  const DataId array_;
  DataId other_ = {};
};

std::optional<Decision<NestPlan>> PlanAlternation(Graph& graph,
                                                  const Node& node) {
  const auto* loop = node.As<Loop>();
  const State* state = loop != nullptr && loop->body.size() == 1
                           ? loop->body[0].As<State>()
                           : nullptr;
  if (state == nullptr || state->body.size() < 2) return std::nullopt;
  const std::vector<Definition> last = DefinitionsIn(graph, state->body.back());
  const std::optional<Value> begin =
      graph.exprs().AsConstant(loop->range.begin);
  if (last.empty() || !last[0].source || !begin || begin->integer() < 0 ||
      !IsKnownAtCall(graph, loop->range.end) ||
      graph.data(last[0].source->data).storage != Storage::kTransient ||
      IsPinned(state->body) || !CopiesNearlyAll(graph, last[0])) {
    return std::nullopt;
  }
  const Definition& copy = last[0];
  const absl::Span<const Node> life =
      Lives(graph, state->body).Of(copy.source->data);
  const std::string subject =
      absl::StrCat("let '", graph.data(copy.to.data).name,
                   "' take turns with a second buffer");
  const Refuser refuse{"cannot " + subject,
                       {node.location, copy.node->location}};
  Decision<BufferPlan> writing =
      PlanWritingDestination(graph, life, copy, /*may_be_read=*/true);
  if (const auto* refusal = std::get_if<Refusal>(&writing)) {
    return refuse(refusal->reason, refusal->message);
  }
  if (WrittenData({state->body.data(), state->body.size() - 1})
          .contains(copy.to.data)) {
    return refuse(Reason::kSourceChanges, "more than the copy writes it");
  }
  const Cost cost = std::get<BufferPlan>(writing).proposal.before;
  NestPlan plan{
      {subject + ", and drop the copy",
       refuse.locations,
       cost,
       {.bytes = cost.bytes / kTypicalSteps}},
      Alternation(graph, node, std::get<BufferPlan>(std::move(writing)))
          .Nodes()};
  if (const auto race = DescribeAnyRace(graph, plan.nodes)) {
    return refuse(Reason::kRace, *race);
  }
  return plan;
}

void AlternateBuffers(Graph& graph, PassContext& context) {
  ForEachControlBlock(graph, [&](Block& block, const Scope&) {
    RebuildNodes(graph, block, context, [&](const Node& node) {
      return PlanAlternation(graph, node);
    });
  });
  if (context.changed()) RemoveUnusedData(graph);
}

Work WorkOfDoubleBuffering(const Census& c, const PassSettings&) {
  if (c.loops == 0 || c.copies == 0) return InPlace(Walks(1, c), 0, c);
  // Three steps and two copies. Indices gain the copy's shift and the step.
  Census after = Copied(Rewritten(c, 2), 3);
  after.index_terms = 3 * c.index_terms + 4;
  after.depth += 1;
  after.text += 8;
  return Each(c.loops, WorkOfAccesses(c)) + WorkOfRebuilding(after, 1);
}

}  // namespace

Pass DoubleBuffering() {
  return MakePass("double-buffering", PassKind::kInterstate,
                  "swaps two buffers in place of copying one back",
                  AlternateBuffers, WorkOfDoubleBuffering);
}

}  // namespace mechfuse
