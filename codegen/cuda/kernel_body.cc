#include "mechfuse/codegen/cuda/kernel_body.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/common/reduced_scalars.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cuda/device_emitter.h"
#include "mechfuse/graph/analysis/affine.h"

namespace mechfuse {
namespace {

// An index may end in a constant up to this, which the load then adds itself.
constexpr int64_t kMaxDisplacement = 1024;

std::string Trips(const Limits& limits) {
  return absl::StrCat("mf::trips(", limits.begin, ", ", limits.end, ")");
}

SumMethods SumsOfKernel(const Graph& graph, const Node& node,
                        const KernelPlan& plan) {
  const auto* map = node.As<Map>();
  if (map == nullptr || (plan.grid_ranges.empty() && plan.team == 1)) return {};
  SumMethods sums = ChooseSumMethods(graph, *map);
  ForEachNode(map->body, [&](const Node& inner) {
    if (!plan.on_lanes.contains(inner.As<Map>())) return;
    for (const auto& [id, method] : ChooseSumMethods(graph, *inner.As<Map>())) {
      sums[id] = method;
    }
  });
  return sums;
}

class GridEmitter final : public DeviceEmitter {
 public:
  GridEmitter(SourceFile& file, CodeWriter& out, const Scope& scope,
              const KernelPlan& plan, SumMethods sums)
      : DeviceEmitter(file, out, scope, std::move(sums)), plan_(plan) {}

  bool Emit(const Node& node, const KernelSignature& signature) {
    const auto* map = node.As<Map>();
    if (map == nullptr) {
      EmitTasklet(node, *node.As<Tasklet>());
      return false;
    }
    const absl::flat_hash_set<DataId> written = WrittenData(map->body);
    for (const DataId id : signature.data) {
      if (!written.contains(id)) AddInput(id);
    }
    if (plan_.team > 1) out().Line("const mf::Team<", plan_.team, "> team;");
    const std::vector<ReducedScalar> totals = ReducedScalars(graph(), *map);
    DeclarePartials(totals);
    strides_ = !totals.empty() || !plan_.workspace.empty();
    EmitGrid(*map, signature.limits);
    for (const auto& [id, reduction] : totals) {
      out().Line("mf::warp_atomic(", file().name(id), ", ", Partial(id), ", ",
                 Combiner(reduction), ");");
    }
    return strides_;
  }

 private:
  // Neighbouring threads take neighbouring points of the last range.
  void EmitGrid(const Map& map, absl::Span<const Limits> all_limits) {
    std::vector<Range> ranges;
    std::vector<Limits> limits;
    for (const size_t i : plan_.grid_ranges) {
      ranges.push_back(map.ranges[i]);
      limits.push_back(all_limits[i]);
    }
    const size_t rank = ranges.size();
    if (rank > 2) {
      OpenOuterRanges(ranges, absl::MakeSpan(limits).first(rank - 2));
    }
    if (rank > 1) {
      OpenAxis("y", Trips(limits[rank - 2]));
      DefineIterator(ranges[rank - 2], limits[rank - 2], "y");
    }
    OpenAxis("x", rank > 0 ? Trips(limits.back()) : "1");
    out().Line("#pragma unroll");
    out().Open("for (unsigned tile = 0; tile < tiling_factor; ++tile)");
    out().Line("const u64 point = x + tile * (blockDim.x / ", plan_.team, ");");
    out().Line("if (point >= x_count) break;");
    if (rank > 0) DefineIterator(ranges.back(), limits.back(), "point");
    for (const Range& range : ranges) EnterRange(range);
    EmitSequentialRanges(map, all_limits);
    out().Close();
    for (size_t axis = 0; axis < std::clamp<size_t>(rank, 1, 3); ++axis) {
      if (!strides_) out().Line("if (MF_COMPACT) break;");
      out().Close();
    }
  }

  void EmitSequentialRanges(const Map& map, absl::Span<const Limits> limits) {
    for (size_t i = 0; i < limits.size(); ++i) {
      if (absl::c_linear_search(plan_.grid_ranges, i)) continue;
      OpenFor(map.ranges[i], limits[i]);
    }
    DeclareLocals(map);
    EmitBlock(map.body);
    for (size_t i = plan_.grid_ranges.size(); i < limits.size(); ++i) {
      CloseRange();
    }
  }

  void OpenOuterRanges(absl::Span<const Range> ranges,
                       absl::Span<const Limits> limits) {
    std::string count = Trips(limits.front());
    for (const Limits& inner : limits.subspan(1)) {
      count = Let("u64",
                  absl::StrCat("mf::times(", count, ", ", Trips(inner), ")"));
    }
    OpenAxis("z", count);
    std::string rest = "z";
    for (size_t i = limits.size() - 1; i > 0; --i) {
      const std::string trips = Trips(limits[i]);
      DefineIterator(ranges[i], limits[i], absl::StrCat(rest, " % ", trips));
      rest = Let("u64", absl::StrCat(rest, " / ", trips));
    }
    DefineIterator(ranges.front(), limits.front(), rest);
  }

  void OpenAxis(absl::string_view axis, absl::string_view count) {
    const std::string team =
        axis == "x" && plan_.team > 1 ? absl::StrCat(plan_.team) : "";
    out().Line("const u64 ", axis, "_count = ", count, ";");
    out().Open("for (u64 ", axis, " = mf::", axis, "_start(", team, "); ", axis,
               " < ", axis, "_count; ", axis, " += mf::", axis, "_reach(", team,
               "))");
  }

  void DefineIterator(const Range& range, const Limits& limits,
                      absl::string_view offset) {
    out().Line("const i64 ", file().name(range.iterator), " = i64(",
               limits.begin, " + ", offset, ");");
  }

  // A lane whose bounds check fails waits for the others, which would otherwise
  // combine their results with those of a lane that has gone.
  void EmitMap(const Node& node, const Map& map) override {
    if (!plan_.on_lanes.contains(&map)) return BlockEmitter::EmitMap(node, map);
    const std::vector<Limits> limits = EvaluateLimits(node);
    std::vector<ReducedScalar> reduced = ReducedScalars(graph(), map);
    std::erase_if(reduced, [&](const ReducedScalar& scalar) {
      return !IsVariable(scalar.data);
    });
    out().Open();
    DeclarePartials(reduced);
    out().Line("team.sync();");
    out().Line("bool failed = false;");
    lanes_end_ = out().NewName("joined");
    EmitLoopNest(map, limits);
    out().Line(std::exchange(lanes_end_, ""), ":");
    out().Line("if (MF_CAN_FAIL && team.any(failed)) return;");
    out().Line("team.sync();");
    for (const auto& [id, reduction] : reduced) {
      partials_.erase(id);
      const std::string total =
          Let("auto", absl::StrCat("team.combine(", Partial(id), ", ",
                                   Combiner(reduction), ")"));
      // NOLINTNEXTLINE(bugprone-parent-virtual-call): a plain store.
      BlockEmitter::Assign({id, {"0L"}}, {total}, reduction);
    }
    out().Close();
  }

  void EmitLastRange(const Map& map, const Limits& limits) override {
    if (!plan_.on_lanes.contains(&map)) {
      return DeviceEmitter::EmitLastRange(map, limits);
    }
    const std::string step = out().NewName("step");
    OverlapTrips(map.body);
    out().Open("for (u64 ", step, " = team.lane; ", step, " < ", Trips(limits),
               "; ", step, " += ", plan_.team, ")");
    DefineIterator(map.ranges.back(), {Enclosed(limits.begin)}, step);
    EnterRange(map.ranges.back());
    EmitIteration(map);
  }

  std::string Leave(int status) const override {
    if (lanes_end_.empty()) return DeviceEmitter::Leave(status);
    return absl::StrCat("{ mf::fail(error, ", status, "); failed = true; goto ",
                        lanes_end_, "; }");
  }

  void DeclarePartials(absl::Span<const ReducedScalar> scalars) {
    for (const auto& [id, reduction] : scalars) {
      const DataType type = ComputeType(graph().data(id).type);
      out().Line(TypeName(type), " ", Partial(id), " = ",
                 Literal(IdentityOf(reduction, type)), ";");
      partials_.insert(id);
    }
  }

  std::string Partial(DataId id) const { return file().name(id) + "partial"; }

  bool IsOwn(DataId data) const override {
    return !partials_.contains(data) && DeviceEmitter::IsOwn(data);
  }

  void Assign(const Element& element, const Operand& value,
              Reduction reduction) override {
    const bool is_for_one_lane =
        plan_.team > 1 && lanes_end_.empty() && !IsInRegisters(element.data);
    if (is_for_one_lane) {
      out().Line("team.sync();");
      out().Open("if (team.lane == 0)");
    }
    if (partials_.contains(element.data)) {
      const std::string partial = Partial(element.data);
      out().Line(partial, " = ", Combiner(*reduction), "(", partial, ", ",
                 value.text, ");");
    } else {
      DeviceEmitter::Assign(element, value, reduction);
    }
    if (is_for_one_lane) {
      out().Close();
      out().Line("team.sync();");
    }
  }

  bool IsInRegisters(DataId data) const {
    return graph().data(data).storage == Storage::kLocal &&
           !IsInWorkspace(data);
  }

  bool IsInWorkspace(DataId data) const override {
    return absl::c_linear_search(plan_.workspace, data);
  }

  // A team's elements lie together. Those of single threads interleave, so that
  // a warp's accesses coalesce.
  void DeclareInWorkspace(DataId local, bool needs_zeros) override {
    const std::string& name = file().name(local);
    const std::string count = ElementCount(local);
    const bool is_shared = plan_.team > 1;
    out().Line("auto* const ", name, " = ", name, "room + ",
               is_shared ? absl::StrCat("mf::thread() / ", plan_.team, " * ",
                                        Enclosed(count))
                         : "mf::thread()",
               ";");
    if (!needs_zeros) return;
    if (is_shared) out().Line("team.sync();");
    out().Line("for (i64 k = ", is_shared ? "team.lane" : "0", "; k < ", count,
               "; k += ", plan_.team, ") ", name, "[k",
               is_shared ? "" : " * mf::threads()", "] = 0;");
    if (is_shared) out().Line("team.sync();");
  }

  // The compiler computes only the bits of an offset that mf::offset keeps. A
  // constant at the end of an index stays outside, so that a[j - 1], a[j] and
  // a[j + 1] share one address.
  Element Locate(const Memlet& memlet, const Values& values,
                 const SourceLocation& location) override {
    Element element = BlockEmitter::Locate(memlet, values, location);
    std::string& offset = element.offset.text;
    if (graph().data(memlet.data).storage == Storage::kLocal) {
      if (plan_.team == 1 && IsInWorkspace(memlet.data)) {
        offset = absl::StrCat(Enclosed(offset), " * mf::threads()");
      }
    } else if (const int64_t shift = DisplacementOf(memlet); shift != 0) {
      offset = absl::StrCat("mf::offset(mf::sub(", offset, ", ", shift,
                            "L)) + ", shift, "L");
    } else if (!memlet.indices.empty()) {
      offset = absl::StrCat("mf::offset(", offset, ")");
    }
    return element;
  }

  int64_t DisplacementOf(const Memlet& memlet) const {
    const ExprPool& exprs = graph().exprs();
    const ExprList& strides = graph().data(memlet.data).strides;
    for (size_t axis = memlet.indices.size(); axis-- > 0;) {
      if (!strides.empty() &&
          exprs.AsConstant(strides[axis]) != Value::Int(1)) {
        continue;
      }
      const int64_t shift = Affine::Of(exprs, memlet.indices[axis]).constant;
      return std::abs(shift) <= kMaxDisplacement ? shift : 0;
    }
    return 0;
  }

  const KernelPlan& plan_;
  bool strides_ = false;
  absl::flat_hash_set<DataId> partials_;
  std::string lanes_end_;  // A label, while a map on lanes is being written.
};

}  // namespace

bool WriteKernelBody(SourceFile& file, CodeWriter& out, const Node& node,
                     const Scope& scope, const KernelSignature& signature,
                     const KernelPlan& plan) {
  return GridEmitter(file, out, scope, plan,
                     SumsOfKernel(file.graph(), node, plan))
      .Emit(node, signature);
}

}  // namespace mechfuse
