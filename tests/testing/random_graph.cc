#include "mechfuse/testing/random_graph.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/testing/random_nests.h"
#include "mechfuse/testing/random_scope.h"

namespace mechfuse {
namespace {

using Container = RandomScope::Container;
using Iterator = RandomScope::Iterator;

// Writes a graph's text. It draws each map afresh until the validator takes
// it. No expression here holds two draws, whose order would be unspecified.
class Generator {
 public:
  Generator(uint64_t seed, Numerics numerics)
      : dice_(seed),
        call_dice_(~seed),
        nest_dice_(3 * seed + 1),
        numerics_(numerics) {
    scope_.integers = {"n", "m", "steps", "v"};
  }

  std::string Generate() {
    NestText nests;
    const bool is_simulation = dice_.Chance(20);
    std::string body =
        ControlFlow(is_simulation ? dice_.Below(3) : dice_.Between(2, 7), 0);
    if (is_simulation) body += TimeLoop();
    if (!is_simulation && nest_dice_.Chance(40)) {
      nests = RandomNests(nest_dice_, numerics_);
    }
    for (const Container& container : std::vector(scope_.containers)) {
      if (container.keyword == "transient" &&
          dice_.Chance(container.is_read ? 10 : 85)) {
        body += Copy(container, "array");
      }
    }
    return scope_.Declarations(body) + nests.declarations + body + nests.body;
  }

 private:
  struct Formula {
    Sort sort;
    std::string text;
    std::string place;
  };

  // Takes back, when it ends, the names that were bound since it began.
  class Nested {
   public:
    explicit Nested(Generator& generator)
        : scope_(generator.scope_),
          iterators_(scope_.iterators.size()),
          integers_(scope_.integers.size()),
          place_(generator.place_),
          outer_place_(place_) {}
    ~Nested() {
      scope_.iterators.resize(iterators_);
      scope_.integers.resize(integers_);
      place_ = outer_place_;
    }

   private:
    RandomScope& scope_;
    const size_t iterators_;
    const size_t integers_;
    std::string& place_;
    const std::string outer_place_;
  };

  bool Mischief() { return dice_.Chance(mischief_); }

  int Several() { return is_pipeline_ ? 1 : dice_.Pick({1, 1, 1, 2, 3}); }

  Sort RandomSort() {
    if (!dice_.Chance(mixed_types_)) return Sort::kReal;
    if (dice_.Chance(10)) return Sort::kBool;
    return dice_.Pick({Sort::kSingle, Sort::kDyadic, Sort::kInteger});
  }

  // One element for each iteration of the maps around, or of some of them.
  std::vector<Extent> ShapeHere(int keep_percent) {
    std::vector<Extent> shape;
    for (const Iterator& iterator : scope_.iterators) {
      if (!dice_.Chance(iterator.is_parallel ? keep_percent : 60)) continue;
      const int padding = Mischief() ? dice_.Between(1, 2) : 0;
      shape.push_back(
          {iterator.end.axis, std::max(iterator.end.offset, 0) + padding});
    }
    if (shape.size() > 1 && Mischief()) std::swap(shape.front(), shape.back());
    if (shape.size() > 3) shape.resize(3);
    return shape;
  }

  // Prefers what was written last.
  size_t RecentContainer() {
    const size_t count = scope_.containers.size();
    const size_t window = dice_.Pick<size_t>({1, 2, 4, count});
    return count - 1 - dice_.Below(std::min(window, count));
  }

  std::string Leaf(Sort sort) {
    for (int attempt = 0; attempt < 4 && !dice_.Chance(10); ++attempt) {
      if (dice_.Chance(sort == Sort::kInteger ? 40 : 6)) {
        const std::string integer = dice_.Pick(scope_.integers);
        return *Converted(numerics_, integer, Sort::kInteger, sort);
      }
      size_t chosen = 0;
      if (scope_.containers.empty() || dice_.Chance(12)) {
        const Sort stored = RandomSort();
        const char* keyword = dice_.Chance(5) ? "transient" : "array";
        scope_.Declare(dice_, keyword, stored,
                       scalars_only_ ? std::vector<Extent>() : ShapeHere(75));
        std::rotate(scope_.containers.begin(), scope_.containers.end() - 1,
                    scope_.containers.end());
      } else {
        chosen = RecentContainer();
      }
      Container& container = scope_.containers[chosen];
      if (scalars_only_ && !container.shape.empty()) continue;
      auto text = scope_.Element(dice_, container, mischief_);
      if (text) text = Converted(numerics_, *text, container.sort, sort);
      if (!text) continue;
      container.is_read = true;
      return *text;
    }
    return absl::StrCat("(", RandomConstant(dice_, numerics_, sort), ")");
  }

  // Now and then repeats an earlier formula, whose inputs may have changed.
  std::string Value(Sort sort, int depth) {
    if (depth == 0 || dice_.Chance(15)) return Leaf(sort);
    if (!formulas_.empty() && !scalars_only_ && dice_.Chance(25)) {
      const Formula earlier = dice_.Pick(formulas_);
      if (earlier.sort == sort && absl::StartsWith(place_, earlier.place)) {
        return earlier.text;
      }
    }
    std::string text = RandomOperation(dice_, numerics_, sort, [&](Sort part) {
      return Value(part, depth - 1);
    });
    formulas_.push_back({sort, text, place_});
    return text;
  }

  std::string ControlValue(Sort sort) {
    scalars_only_ = true;
    std::string text = Value(sort, 1);
    scalars_only_ = false;
    return text;
  }

  // The two sides of a store.
  std::pair<std::string, std::string> RandomStore() {
    const bool is_shared_sum = dice_.Chance(sums_);
    std::optional<Container> target;
    std::optional<std::string> element;
    for (int i = 0; i < 3 && !element && !scope_.containers.empty(); ++i) {
      const bool is_anywhere = dice_.Chance(50);
      target =
          scope_.containers[is_anywhere ? dice_.Below(scope_.containers.size())
                                        : RecentContainer()];
      if (is_shared_sum ? IsSummable(target->sort)
                        : target->keyword == "local" || dice_.Chance(reuse_)) {
        element =
            scope_.Element(dice_, *target, is_shared_sum ? 60 : mischief_);
      }
    }
    Sort sort = element ? target->sort : RandomSort();
    if (is_shared_sum && !IsSummable(sort)) sort = Sort::kDyadic;
    std::string value = Value(sort, dice_.Pick({0, 1, 1, 2, 2, 3}));
    if (element) {
      std::stable_partition(
          scope_.containers.begin(), scope_.containers.end(),
          [&](const Container& other) { return other.name != target->name; });
    }
    while (!element) {
      std::vector<Extent> shape = ShapeHere(is_shared_sum ? 60 : 100);
      if (shape.empty() && dice_.Chance(30)) shape = {{Axis::kThree}};
      const char* keyword = dice_.Chance(65) ? "transient" : "array";
      target = scope_.Declare(dice_, keyword, sort, shape);
      element = scope_.Element(dice_, *target, is_shared_sum ? 60 : mischief_);
    }
    if (target->type == "f32" && sort != Sort::kSingle) {
      value = "f32(" + value + ")";
    }
    const bool may_add = IsSummable(sort) || (sort != Sort::kBool &&
                                              numerics_ != Numerics::kSmooth);
    const bool adds = is_shared_sum || (may_add && dice_.Chance(10));
    return {*element + (adds ? Reduction(*target) : " = "), value};
  }

  // A product of integers is exact in any order, and so is any extremum.
  const char* Reduction(const Container& target) {
    if (target.type == "i32" || dice_.Chance(65)) return " += ";
    if (target.sort == Sort::kInteger && dice_.Chance(40)) return " *= ";
    return dice_.Pick({" min= ", " max= "});
  }

  static bool IsSummable(Sort sort) {
    return sort == Sort::kDyadic || sort == Sort::kInteger;
  }

  std::string Tasklet() {
    const int stores = Several();
    std::string lets;
    std::string lines;
    for (int i = 0; i < stores; ++i) {
      const auto [target, value] = RandomStore();
      absl::StrAppend(&lets, "let x", i, " = ", value, "; ");
      absl::StrAppend(&lines, target, "x", i, "; ");
    }
    return absl::StrCat("tasklet { ", lets, lines, "}\n");
  }

  std::string Bind(Iterator iterator, std::string range = "") {
    if (range.empty()) {
      range = absl::StrCat(iterator.begin, ":", iterator.end.Text());
    }
    iterator.name = absl::StrCat(iterator.name, scope_.iterators.size());
    scope_.iterators.push_back(iterator);
    scope_.integers.push_back(iterator.name);
    range = absl::StrCat(iterator.name, " in ", range);
    absl::StrAppend(&place_, range, ";");
    return range;
  }

  // Binds an iterator. At most two long ranges nest, so that runs are short.
  std::string Range(Axis axis, bool is_parallel, bool is_first = true) {
    const auto is_long = [](const Iterator& outer) {
      return outer.end.axis != Axis::kThree;
    };
    if (std::count_if(scope_.iterators.begin(), scope_.iterators.end(),
                      is_long) > 1) {
      axis = Axis::kThree;
    }
    Iterator iterator{"i", 0, {axis}, is_parallel};
    if (Mischief()) iterator.name = "j";
    if (Mischief()) {
      iterator.begin = dice_.Pick({0, 1, 1, 2});
      iterator.end.offset = dice_.Pick({0, 0, -1, -1, -2, 1});
    }
    if (!is_first || !Mischief() || dice_.Chance(50)) return Bind(iterator);
    std::string limit = dice_.Pick(scope_.integers);
    if (dice_.Chance(40)) limit = ControlValue(Sort::kInteger);
    if (in_map_ && dice_.Chance(40)) limit = scope_.Gather(dice_).value_or("2");
    const std::string end = iterator.end.Text();
    return Bind(
        iterator,
        dice_.Chance(70)
            ? absl::StrCat(iterator.begin, ":min(", limit, ", ", end, ")")
            : absl::StrCat("max(", limit, ", ", iterator.begin, "):", end));
  }

  Axis RandomAxis() {
    return dice_.Pick(
        {Axis::kN, Axis::kM, Axis::kM, Axis::kHalf, Axis::kThree});
  }

  std::string MapRanges() {
    if (in_map_) return Range(RandomAxis(), true);
    if (dice_.Chance(mischief_ / 2)) {
      const int point = dice_.Below(3);
      return Bind({"i", point, {Axis::kThree, point - 2}, true});
    }
    std::vector<Axis> axes = axes_;
    if (axes.size() > 1 && dice_.Chance(40)) axes.pop_back();
    if (Mischief()) std::reverse(axes.begin(), axes.end());
    if (Mischief()) axes.back() = RandomAxis();
    std::vector<std::string> ranges;
    for (const Axis axis : axes) {
      ranges.push_back(Range(axis, true, ranges.empty()));
    }
    return absl::StrJoin(ranges, ", ");
  }

  std::string Map(int depth) {
    const Nested nested(*this);
    std::string text = absl::StrCat("map ", MapRanges());
    if (dice_.Chance(schedules_)) {
      text += in_map_
                  ? dice_.Pick({" lanes", " lanes", " sequential"})
                  : dice_.Pick({" lanes", " sequential", " grid", " threads"});
    }
    text += " {\n";
    const bool was_in_map = std::exchange(in_map_, true);
    std::vector<std::string> locals;
    while (dice_.Chance(nesting_)) {
      const Sort sort = dice_.Chance(15) ? Sort::kBool : RandomSort();
      const bool is_array = dice_.Chance(30);
      const Extent extent{dice_.Chance(50) ? Axis::kThree : RandomAxis()};
      const Container& local = scope_.Declare(
          dice_, "local", sort, std::vector<Extent>(is_array, extent));
      text += local.Declaration();
      locals.push_back(local.name);
      place_ += local.name + ";";
    }
    const std::string body = Body(depth, locals.size());
    const std::string counter = absl::StrCat("count", depth);
    if (absl::StrContains(body, counter)) {
      absl::StrAppend(&text, "local ", counter, ": i64\n");
    }
    std::erase_if(scope_.containers, [&](const Container& container) {
      return std::count(locals.begin(), locals.end(), container.name) > 0;
    });
    in_map_ = was_in_map;
    return absl::StrCat(text, body, "}\n");
  }

  // Now and then makes `nodes` the body of an opaque call.
  std::string PerhapsCalled(const std::string& nodes) {
    if (!call_dice_.Chance(calls_)) return nodes;
    return absl::StrCat("call f", call_dice_.Below(9), " {\n", nodes, "}\n");
  }

  // For the map at `depth`, or for a loop or a branch in it.
  std::string Body(int depth, int extra = 0) {
    std::string text;
    for (int i = Several() + extra; i > 0; --i) {
      ++levels_;
      text += PerhapsCalled(
          levels_ < 4 && dice_.Chance(nesting_) ? Compound(depth) : Tasklet());
      --levels_;
    }
    return text;
  }

  std::string Compound(int depth) {
    const Nested nested(*this);
    std::string header;
    std::string footer = "}\n";
    switch (dice_.Below(7)) {
      case 0:
        return Map(depth + 1);
      case 1:
      case 2:
        header = "for " + Range(RandomAxis(), false);
        if (dice_.Chance(15)) {
          footer = Break(Value(Sort::kBool, 1)) + Tasklet() + footer;
        }
        break;
      case 3:
        header = absl::StrCat("while count", depth, " < 3 and ",
                              Value(Sort::kBool, 1));
        footer = absl::StrCat("count", depth, " += 1\n}\n");
        break;
      case 4:
        header = "if " + Guard();
        break;
      default:
        header = "if " + Value(Sort::kBool, 1);
        if (dice_.Chance(40)) footer = "} else {\n" + Body(depth) + footer;
    }
    return absl::StrCat(header, " {\n", Body(depth), footer);
  }

  static std::string Break(const std::string& condition) {
    return absl::StrCat("if ", condition, " { break }\n");
  }

  // A condition under which one more index is in 0:n.
  std::string Guard() {
    const std::string base =
        scope_.Gather(dice_).value_or(scope_.integers.back());
    const std::string index =
        absl::StrCat("(", base, dice_.Pick({" - 1", " + 2", "*2 - 3"}), ")");
    scope_.iterators.push_back({index, 0, {Axis::kN}});
    place_ += index + ";";
    return absl::StrCat(index, " >= 0 and ", index, " < n");
  }

  // A map that copies all or part of `source` to a new container.
  std::string Copy(Container source, const char* keyword) {
    source.is_retired = false;
    const Nested nested(*this);
    std::vector<std::string> ranges;
    for (const Extent& extent : source.shape) {
      ranges.push_back(Bind({"i", Mischief() ? 1 : 0, extent, true}));
    }
    std::vector<Container> alike;
    for (Container& other : scope_.containers) {
      if (other.name == source.name) {
        other.is_read = true;
      } else if (other.type == source.type && other.sort == source.sort &&
                 other.shape == source.shape && other.keyword != "transient") {
        alike.push_back(other);
      }
    }
    if (alike.empty() || dice_.Chance(60)) {
      Container& fresh =
          scope_.Declare(dice_, keyword, source.sort, source.shape);
      fresh.type = source.type;
      alike = {fresh};
    }
    RandomScope own;
    own.iterators.assign(scope_.iterators.end() - ranges.size(),
                         scope_.iterators.end());
    const Container target = dice_.Pick(alike);
    std::string store = *own.Element(dice_, target, 0);
    store += " = " + *own.Element(dice_, source, 0);
    if (ranges.empty()) return store + "\n";
    return absl::StrCat("map ", absl::StrJoin(ranges, ", "), " { ", store,
                        " }\n");
  }

  // A producer of one dimension, and a consumer with one more.
  std::string Broadcast() {
    const Nested nested(*this);
    const std::string outer = Range(axes_[0], true);
    const std::string value = Value(Sort::kReal, 2);
    Container& stored =
        scope_.Declare(dice_, "transient", Sort::kReal, ShapeHere(100));
    const Container line = stored;
    stored.is_read = true;
    stored.is_retired = !Mischief();
    std::string text = absl::StrCat(
        "map ", outer, " { ", *scope_.Element(dice_, line, 0), " = ", value);
    text += " }\nmap " + outer + ", " + Range(axes_[1], true, false) + " {\n";
    const std::string element = *scope_.Element(dice_, line, mischief_);
    const std::string other = Value(Sort::kReal, 1);
    const Container& plane =
        scope_.Declare(dice_, "array", Sort::kReal, ShapeHere(100));
    absl::StrAppend(&text, *scope_.Element(dice_, plane, 0), " = (", element,
                    " + ", other, ")/2\n");
    return text + (dice_.Chance(50) ? Tasklet() : "") + "}\n";
  }

  // Whether `node` is valid here, and shares only sums that are exact.
  bool IsAcceptable(const std::string& node) const {
    std::string text = node;
    for (const std::string& integer : scope_.integers) {
      if (integer[0] == 'i' || integer[0] == 'j' || integer[0] == 'k') {
        text = absl::StrCat("for ", integer, " in 0:n {\n", text, "}\n");
      }
    }
    text = scope_.Declarations(text) + text;
    const absl::StatusOr<Graph> graph = ParseGraph("mechfuse 1;" + text);
    if (!graph.ok()) {
      const absl::string_view message = graph.status().message();
      if (!absl::StrContains(message, "(rule 6)") &&
          !absl::StrContains(message, "(rule 8)") &&
          !absl::StrContains(message, "(rule 11)")) {
        Parse(text);  // The generator's own mistake.
      }
      return false;
    }
    bool is_exact = true;
    ForEachNode(graph->body(), [&](const Node& inner) {
      if (inner.As<mechfuse::Map>() == nullptr) return;
      for (const DataId id :
           ContendedData(*graph, *inner.As<mechfuse::Map>())) {
        is_exact = is_exact && HoldsExactSums(graph->data(id));
      }
    });
    return is_exact;
  }

  bool HoldsExactSums(const Data& data) const {
    for (const Container& container : scope_.containers) {
      if (container.name == data.name) return IsSummable(container.sort);
    }
    return !IsFloat(data.type) && !absl::StartsWith(data.name, "count");
  }

  std::string Dataflow() {
    while (true) {
      const RandomScope scope = scope_;
      const size_t formulas = formulas_.size();
      std::string node;
      if (!scope.containers.empty() && dice_.Chance(12)) {
        const Container& source = scope.containers[RecentContainer()];
        node = Copy(source, dice_.Pick({"array", "transient"}));
      } else if (axes_.size() > 1 && dice_.Chance(6)) {
        node = Broadcast();
      } else {
        node = dice_.Chance(10) ? Tasklet() : Map(0);
      }
      if (IsAcceptable(node)) {
        for (Container& container : scope_.containers) {
          container.is_retired |= is_pipeline_ && container.is_read &&
                                  container.keyword == "transient";
        }
        return node;
      }
      scope_ = scope;
      formulas_.resize(formulas);
    }
  }

  std::string TimeLoop() {
    const Nested nested(*this);
    const std::string name = absl::StrCat("k", scope_.integers.size());
    scope_.integers.push_back(name);
    place_ += name + ";";
    const int begin = Mischief() ? 1 : 0;
    const int nodes = dice_.Between(1, 3);
    return absl::StrCat("for ", name, " in ", begin, ":steps {\n",
                        ControlFlow(nodes, 2), "}\n");
  }

  std::string ControlFlow(int nodes, int depth) {
    std::string text;
    for (; nodes > 0; --nodes) {
      if (depth < 2 && dice_.Chance(control_)) {
        text += PerhapsCalled(ControlBlock(depth));
      } else if (dice_.Chance(control_ / 3)) {
        text += "edge v = " + ControlValue(Sort::kInteger) + "\n";
      } else {
        text += dice_.Chance(30)
                    ? PerhapsCalled("state {\n" + Dataflow() + "}\n")
                    : Dataflow();
      }
    }
    return text;
  }

  std::string ControlBlock(int depth) {
    const Nested nested(*this);
    std::string header;
    std::string footer = "}\n";
    switch (dice_.Below(6)) {
      case 0:
      case 1:
        return TimeLoop();
      case 2:
        header = "for " + Bind({"i", dice_.Below(2), {RandomAxis()}});
        if (dice_.Chance(15)) {
          footer = Break(ControlValue(Sort::kBool)) + footer;
        }
        depth = 1;
        break;
      case 3:
        header = absl::StrCat("while w", depth, " < steps and ",
                              ControlValue(Sort::kBool));
        footer = absl::StrCat("edge w", depth, " = w", depth, " + 1\n}\n");
        scope_.integers.push_back(absl::StrCat("w", depth));
        break;
      default:
        header = "if " + ControlValue(Sort::kBool);
        if (dice_.Chance(50)) {
          footer = "} else {\n" + ControlFlow(1, depth + 1) + footer;
        }
    }
    const int nodes = dice_.Between(1, 3);
    return absl::StrCat(header, " {\n", ControlFlow(nodes, depth + 1), footer);
  }

  Dice dice_;
  Dice call_dice_;  // Apart, so that calls leave the rest of a graph as it is.
  Dice nest_dice_;  // Likewise.
  const Numerics numerics_;

  // Each graph has its own temper; these are percentages.
  const int mischief_ = dice_.Pick({0, 4, 10, 20, 35});
  const int mixed_types_ = dice_.Pick({0, 20, 60});
  const int sums_ = dice_.Pick({0, 8, 25});
  const int reuse_ = dice_.Pick({5, 15, 40});
  const int nesting_ = dice_.Pick({0, 10, 30});
  const int control_ = dice_.Pick({0, 10, 25});
  const int schedules_ = dice_.Pick({0, 0, 0, 40});
  const int calls_ = call_dice_.Pick({0, 0, 0, 20});
  // Whether each transient is for one consumer, and maps are short.
  const bool is_pipeline_ = dice_.Chance(35);
  const std::vector<Axis> axes_ =
      dice_.Pick<std::vector<Axis>>({{Axis::kN},
                                     {Axis::kN},
                                     {Axis::kN},
                                     {Axis::kN, Axis::kM},
                                     {Axis::kN, Axis::kM},
                                     {Axis::kN, Axis::kN},
                                     {Axis::kN, Axis::kThree},
                                     {Axis::kM, Axis::kN, Axis::kThree}});

  RandomScope scope_;
  std::vector<Formula> formulas_;
  std::string place_;  // The ranges, guards and locals around; names a scope.
  int levels_ = 0;
  bool in_map_ = false;
  bool scalars_only_ = false;
};

}  // namespace

Graph RandomGraph(uint64_t seed, Numerics numerics) {
  return Parse(Generator(seed, numerics).Generate());
}

}  // namespace mechfuse
