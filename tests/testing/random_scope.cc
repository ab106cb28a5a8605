#include "mechfuse/testing/random_scope.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace mechfuse {
namespace {

using Iterator = RandomScope::Iterator;

struct IndexArray {
  const char* name;
  Axis axis;
  const char* description;
};

constexpr IndexArray kIndexArrays[] = {
    {"any", Axis::kN, "i32[n]"},
    {"perm", Axis::kN, "i64[n] unique"},
    {"runs", Axis::kN, "i32[n] sorted in 0:n"},
    {"node", Axis::kM, "i32[m] sorted"},
    {"peer", Axis::kM, "i64[m] in 0:max(n, 1)"},
    {"part", Axis::kHalf, "i32[n // 2] unique sorted"}};

std::string Plus(const std::string& text, int offset) {
  if (offset == 0) return text;
  return absl::StrCat(text, offset < 0 ? " - " : " + ", std::abs(offset));
}

// An index that stays within begin:end.
struct Span {
  std::string text;
  int begin;
  Extent end;
};

Span SpanOf(const Iterator& iterator) {
  return {iterator.name, iterator.begin, iterator.end};
}

// `span` moved into `extent`: as little as need be, or else by any amount.
std::optional<std::string> Fit(Dice& dice, const Span& span, Extent extent,
                               bool stray) {
  const int least = -span.begin;
  const int most = extent.offset - span.end.offset;
  if (span.end.axis != extent.axis || least > most) return std::nullopt;
  return Plus(span.text, stray ? dice.Between(least, most) : std::min(most, 0));
}

// How many elements `extent` is known to have where `iterators` are.
int KnownElements(Extent extent, const std::vector<Iterator>& iterators) {
  int size = extent.axis == Axis::kThree ? 3 : 0;
  for (const Iterator& iterator : iterators) {
    if (iterator.end.axis == extent.axis) {
      size = std::max(size, iterator.begin + 1 - iterator.end.offset);
    }
  }
  return size + extent.offset;
}

std::optional<std::string> StrayIndex(Dice& dice, const RandomScope& scope,
                                      Extent extent) {
  const int known = KnownElements(extent, scope.iterators);
  const int kind = scope.iterators.empty() ? dice.Below(2) : dice.Below(9);
  if (kind == 0 && known > 0) {
    const int index = dice.Below(known);
    return dice.Chance(70)
               ? absl::StrCat(index)
               : Extent{extent.axis, extent.offset - 1 - index}.Text();
  }
  if (kind == 1 && known > 0) {
    const std::string integer = dice.Pick(scope.integers);
    return dice.Chance(50) ? absl::StrCat(integer, " % (", extent.Text(), ")")
                           : absl::StrCat("max(0, min(", integer, ", ",
                                          Plus(extent.Text(), -1), "))");
  }
  if (kind < 2) return std::nullopt;
  Span span = SpanOf(dice.Pick(scope.iterators));
  if (kind < 5 && extent.axis == Axis::kN) {
    const std::optional<std::string> gather = scope.Gather(dice);
    if (gather) span = {*gather, 0, {Axis::kN}};
  } else if (kind == 5) {
    const Extent last = {span.end.axis, span.end.offset + span.begin - 1};
    span.text = absl::StrCat(last.Text(), " - ", span.text);
  } else if (span.end == Extent{Axis::kHalf} && extent.axis == Axis::kN) {
    span = {Plus("2*" + span.text, dice.Below(2)), 0, {Axis::kN}};
  } else if (kind == 6 && span.end.axis == extent.axis && known > 0) {
    return absl::StrCat("min(", span.text, " + 1, ", Plus(extent.Text(), -1),
                        ")");
  }
  return Fit(dice, span, extent, /*stray=*/kind > 5);
}

std::string RandomStrides(Dice& dice, const std::vector<Extent>& shape) {
  std::vector<std::string> strides = {dice.Pick({"1", "1", "2"})};
  for (size_t i = 0; i + 1 < shape.size(); ++i) {
    const Extent padded = {shape[i].axis, shape[i].offset + dice.Below(2)};
    strides.push_back(absl::StrCat(strides.back(), "*(", padded.Text(), ")"));
  }
  return absl::StrCat(" strides [", absl::StrJoin(strides, ", "), "]");
}

const char* RandomType(Dice& dice, Sort sort) {
  if (sort == Sort::kBool) return "bool";
  if (sort == Sort::kInteger) return dice.Pick({"i32", "i64"});
  if (sort == Sort::kDyadic) return dice.Pick({"f64", "f64", "f32"});
  return sort == Sort::kSingle ? "f32" : "f64";
}

}  // namespace

std::string Extent::Text() const {
  if (axis == Axis::kThree) return absl::StrCat(3 + offset);
  if (axis == Axis::kHalf) return Plus("n // 2", offset);
  return Plus(axis == Axis::kN ? "n" : "m", offset);
}

std::string RandomScope::Container::Declaration() const {
  std::vector<std::string> extents;
  for (const Extent& extent : shape) extents.push_back(extent.Text());
  return absl::StrCat(keyword, " ", name, ": ", type, shape.empty() ? "" : "[",
                      absl::StrJoin(extents, ", "), shape.empty() ? "" : "]",
                      strides, "\n");
}

RandomScope::Container& RandomScope::Declare(Dice& dice, std::string keyword,
                                             Sort sort,
                                             std::vector<Extent> shape) {
  if (keyword == "array" && shape.empty()) keyword = "scalar";
  Container container{absl::StrCat(keyword.substr(0, 1), ++names), sort,
                      RandomType(dice, sort), std::move(shape), keyword};
  if (keyword != "local" && !container.shape.empty() &&
      dice.Chance(container.shape.size() > 1 ? 25 : 4)) {
    container.strides = RandomStrides(dice, container.shape);
  }
  return containers.emplace_back(std::move(container));
}

std::optional<std::string> RandomScope::Element(Dice& dice,
                                                const Container& container,
                                                int mischief) const {
  if (container.is_retired) return std::nullopt;
  if (container.shape.empty()) return container.name;
  std::vector<Iterator> unused = iterators;
  std::vector<std::string> indices;
  for (const Extent& extent : container.shape) {
    std::optional<std::string> index;
    if (dice.Chance(mischief)) index = StrayIndex(dice, *this, extent);
    for (size_t i = 0; !index && i < unused.size(); ++i) {
      index = Fit(dice, SpanOf(unused[i]), extent, /*stray=*/false);
      if (index) unused.erase(unused.begin() + i);
    }
    for (int i = 0; !index && i < 3; ++i) {
      index = StrayIndex(dice, *this, extent);
    }
    if (!index) return std::nullopt;
    indices.push_back(*index);
  }
  return absl::StrCat(container.name, "[", absl::StrJoin(indices, ", "), "]");
}

std::optional<std::string> RandomScope::Gather(Dice& dice) const {
  std::vector<std::string> gathers;
  for (const IndexArray& array : kIndexArrays) {
    for (const Iterator& iterator : iterators) {
      if (const auto index = Fit(dice, SpanOf(iterator), {array.axis}, false)) {
        gathers.push_back(absl::StrCat(array.name, "[", *index, "]"));
      }
    }
  }
  if (gathers.empty()) return std::nullopt;
  const std::string gather = dice.Pick(gathers);
  return dice.Chance(8) ? absl::StrCat("perm[", gather, "]") : gather;
}

std::string RandomScope::Declarations(const std::string& body) const {
  std::string text = "symbol n, m in 0:1000, steps\nvariable v, w0, w1\n";
  for (const IndexArray& array : kIndexArrays) {
    if (absl::StrContains(body, array.name)) {
      absl::StrAppend(&text, "array ", array.name, ": ", array.description,
                      "\n");
    }
  }
  for (const Container& container : containers) {
    if (container.keyword != "local") text += container.Declaration();
  }
  return text;
}

}  // namespace mechfuse
