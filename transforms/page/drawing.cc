#include "mechfuse/transforms/page/drawing.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "mechfuse/graph/analysis/dataflow.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/cost_model.h"

namespace mechfuse {
namespace {

constexpr int kMaxDrawn = 400;  // Rows and frames.
constexpr int kMaxEdges = 2000;
constexpr size_t kMaxLines = 4;     // Of each list in a box.
constexpr size_t kMaxElements = 2;  // Of one container, in a box.
constexpr size_t kMaxTooltip = 40;  // Lines.

// In pixels.
constexpr int kCharacter = 6;
constexpr int kLine = 13;
constexpr int kPad = 7;
constexpr int kHeading = 21;
constexpr int kGap = 18;  // Between boxes that an arrow joins.
constexpr int kDataWidth = 158;
constexpr int kNodeWidth = 176;
constexpr int kNodeLeft = kDataWidth + kGap;
constexpr int kNodeMiddle = kNodeLeft + (kNodeWidth / 2);
constexpr int kWritesLeft = kNodeLeft + kNodeWidth + kGap;
constexpr int kRowWidth = kWritesLeft + kDataWidth;
constexpr int kLaneWidth = 5;
constexpr int kMaxLanes = 24;  // Further edges share the last.

constexpr absl::string_view kStyle = R"(<style>
.mechfuse{background:#fff;font:10px ui-monospace,Menlo,Consolas,monospace}
.mechfuse text{fill:#1c2430;white-space:pre}
.mechfuse rect{stroke:#b6c0cd;fill:#fff}
.mechfuse path{stroke:#66748a;fill:none;stroke-linejoin:round}
.mechfuse .state{fill:#eef4fb;stroke:#b9cfe8}
.mechfuse .node{fill:#fdf3d0;stroke:#cfae45}
.mechfuse .heading{font-weight:bold}
.mechfuse .note{fill:#5d6878}
.mechfuse .transient{fill:#b4480b;font-style:italic}
.mechfuse .memlet{stroke:#2563c9}
.mechfuse .ordering{stroke-dasharray:3 2}
.mechfuse .memlet:hover,.mechfuse .ordering:hover{stroke-width:3}
</style>)";

// Texts are valid names and pieces of the text form, and so ASCII.
std::string Escaped(absl::string_view text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

// Cuts out the middle, as names often differ only at their ends.
std::string Shortened(std::string text, size_t length) {
  if (text.size() > length) {
    text.replace(length / 3, text.size() - length + 2, "..");
  }
  return text;
}

size_t CharactersIn(int width) { return (width - (2 * kPad)) / kCharacter; }

struct Label {
  std::string text;
  absl::string_view style;
};
using Labels = std::vector<Label>;

Labels AtMost(size_t count, Labels labels) {
  if (labels.size() > count) {
    const size_t more = labels.size() - count + 1;
    labels.resize(count);
    labels.back() = {absl::StrCat("and ", more, " more"), "note"};
  }
  return labels;
}

std::string Tooltip(const Labels& labels) {
  std::string lines;
  for (const Label& label : AtMost(kMaxTooltip, labels)) {
    absl::StrAppend(&lines, Escaped(Shortened(label.text, 100)), "&#10;");
  }
  return absl::StrCat("<title>", lines, "</title>");
}

std::string Text(int x, int y, int width, const Label& label) {
  return absl::StrFormat(R"(<text x="%d" y="%d" class="%s">%s</text>)",
                         x + kPad, y, label.style,
                         Escaped(Shortened(label.text, CharactersIn(width))));
}

int HeightOf(const Labels& labels) {
  return (static_cast<int>(labels.size()) * kLine) + kPad;
}

// Centred on y = 0.
std::string Box(int x, int width, absl::string_view style, const Labels& shown,
                const Labels& all) {
  const int height = HeightOf(shown);
  int y = -height / 2;
  std::string svg = absl::StrFormat(
      R"(<g>%s<rect x="%d" y="%d" width="%d" height="%d" rx="%d" class="%s"/>)",
      Tooltip(all), x, y, width, height, style.empty() ? 10 : 2, style);
  for (const Label& label : shown) svg += Text(x, y += kLine, width, label);
  return svg + "</g>";
}

std::string ArrowRight(int x) {
  return absl::StrFormat(R"(<path d="M%d 0h%dm-4-3l4 3l-4 3"/>)", x, kGap);
}

// The end of a path that points down.
constexpr absl::string_view kArrowhead = "m-3-4l3 4l3-4";

class Drawing {
 public:
  explicit Drawing(const Graph& graph) : graph_(graph) {}

  std::string Finish() && {
    const int width = DrawControl(graph_.body(), kPad) + kPad;
    if (drawn_ > kMaxDrawn) DrawHeading("Further nodes are not drawn.", 0);
    if (edges_ > kMaxEdges) DrawHeading("Further edges are not drawn.", 0);
    return absl::StrFormat(
        R"(<svg xmlns="http://www.w3.org/2000/svg" class="mechfuse" )"
        R"(role="img" width="%1$d" height="%2$d" viewBox="0 0 %1$d %2$d">)"
        "\n%3$s\n%4$s\n</svg>",
        width, y_ + kPad, kStyle, absl::StrJoin(elements_, "\n"));
  }

 private:
  struct Row {
    int top;  // Of its map or tasklet; the data beside that may reach further.
    int bottom;
    int above;  // Where a line can pass the whole row.
    int below;
  };

  void Add(std::string element) { elements_.push_back(std::move(element)); }

  bool HasRoom() { return ++drawn_ <= kMaxDrawn; }

  // Each Draw starts at y_ and advances it, and returns its right edge.

  int DrawControl(const Block& block, int x) {
    int right = x + kRowWidth;
    for (const Node& node : block) {
      if (!HasRoom()) break;
      if (&node != &block.front()) {
        Add(absl::StrFormat(R"(<path d="M%d %dv%d%s"/>)",
                            x + kPad + kNodeMiddle, y_, kLine, kArrowhead));
        y_ += kLine;
      }
      right = std::max(right, DrawFrame(node, x));
    }
    return right;
  }

  int DrawFrame(const Node& node, int x) {
    const size_t frame = elements_.size();
    Add("");  // It lies under its contents, whose size is not yet known.
    const int top = y_;
    DrawHeading(Heading(node), x);
    const int inside = x + kPad;
    int right = inside + kRowWidth;
    if (const auto* state = node.As<State>()) {
      right = DrawState(state->body, inside);
    } else if (const auto* branch = node.As<Branch>()) {
      right = DrawArms(*branch, x);
    } else if (const auto bodies = Bodies(node); !bodies.empty()) {
      right = DrawControl(*bodies.front(), inside);
    }
    right += kPad;
    y_ += kPad;
    elements_[frame] = absl::StrFormat(
        R"(<rect x="%d" y="%d" width="%d" height="%d" rx="5" class="%s"/>)", x,
        top, right - x, y_ - top, node.As<State>() ? "state" : "");
    return right;
  }

  void DrawHeading(std::string text, int x) {
    y_ += kHeading;
    Add(Text(x, y_ - kPad, kRowWidth, {std::move(text), "heading"}));
  }

  int DrawArms(const Branch& branch, int x) {
    const int right = DrawControl(branch.then_body, x + kPad);
    const Block& rest = branch.else_body;
    if (rest.empty()) return right;
    if (rest.size() == 1 && rest.front().As<Branch>() &&
        !IsCall(rest.front()) && HasRoom()) {
      DrawHeading("else " + Heading(rest.front()), x);
      return std::max(right, DrawArms(*rest.front().As<Branch>(), x));
    }
    DrawHeading("else", x);
    return std::max(right, DrawControl(rest, x + kPad));
  }

  int DrawState(const Block& body, int x) {
    const Dataflow dataflow(graph_, body);
    std::vector<Row> rows;
    for (size_t i = 0; i < body.size(); ++i) {
      if (!HasRoom()) break;
      if (i > 0) y_ += kGap;
      rows.push_back(DrawRow(body[i], dataflow.footprint(i), x));
    }
    return DrawEdges(dataflow, rows, x);
  }

  Row DrawRow(const Node& node, const Footprint& footprint, int x) {
    const Labels contents = Contents(node);
    Labels shown = AtMost(kMaxLines + 1, contents);
    const Cost cost = CostOf(graph_, absl::MakeConstSpan(&node, 1));
    shown.push_back({absl::StrFormat("%.0f B, %.0f ops, %.0f live", cost.bytes,
                                     cost.operations, cost.live_values),
                     "note"});
    std::string boxes = Box(kNodeLeft, kNodeWidth, "node", shown, contents);
    int height = HeightOf(shown);
    for (const bool writes : {false, true}) {
      const Labels memlets = Memlets(footprint, writes, SIZE_MAX);
      if (memlets.empty()) continue;
      const Labels few = AtMost(std::max(kMaxLines, shown.size()),
                                Memlets(footprint, writes, kMaxElements));
      absl::StrAppend(
          &boxes, Box(writes ? kWritesLeft : 0, kDataWidth, "", few, memlets),
          ArrowRight(writes ? kWritesLeft - kGap : kDataWidth));
      height = std::max(height, HeightOf(few));
    }
    const int middle = y_ + (height / 2);
    // Apart, so that a page stores a row once however often it moves.
    Add(absl::StrFormat(
        R"svg(<g class="row" data-map="%d" transform="translate(%d %d)">)svg",
        node.As<Map>() ? maps_ : -1, x, middle));
    Add(boxes + "</g>");
    ForEachNode(absl::MakeConstSpan(&node, 1),
                [&](const Node& inner) { maps_ += inner.As<Map>() ? 1 : 0; });
    const int above = y_ - kPad;
    y_ += height;
    const int half = HeightOf(shown) / 2;
    return {middle - half, middle + half, above, y_ + (kPad / 2)};
  }

  // One line for each pair of rows. Neighbours are joined directly; any other
  // line runs down a lane on the right, which is its first row's alone.
  int DrawEdges(const Dataflow& dataflow, const std::vector<Row>& rows, int x) {
    std::map<std::pair<size_t, size_t>, Labels> pairs;
    for (const DataflowEdge& edge : dataflow.edges()) {
      if (edge.to >= rows.size()) continue;
      Labels& data = pairs[{edge.from, edge.to}];
      const bool flows = edge.kind == EdgeKind::kMemlet;
      data.insert(flows ? data.begin() : data.end(),
                  {graph_.data(edge.data).name + (flows ? "" : " (order)"),
                   flows ? "memlet" : "ordering"});
    }
    std::vector<std::pair<size_t, size_t>> lanes;  // The last pair in each.
    for (const auto& [pair, data] : pairs) {
      if (++edges_ > kMaxEdges) break;
      const Row& from = rows[pair.first];
      const Row& to = rows[pair.second];
      std::string path =
          absl::StrFormat("M%d %d", x + kNodeMiddle, from.bottom);
      if (pair.second != pair.first + 1) {
        const int lane = TakeLane(lanes, pair);
        path = absl::StrFormat("M%d %dV%dH%dV%dH%d",
                               x + kWritesLeft - (2 * kGap), from.bottom,
                               from.below, x + kRowWidth + LaneOffset(lane),
                               to.above, x + kNodeMiddle + kGap);
      }
      Add(absl::StrFormat(R"(<path class="%s" d="%sV%d%s">%s</path>)",
                          data.front().style, path, to.top, kArrowhead,
                          Tooltip(data)));
    }
    const int used = static_cast<int>(lanes.size());
    return x + kRowWidth + (used > 0 ? LaneOffset(used - 1) : 0);
  }

  static int LaneOffset(int lane) { return kPad + (lane * kLaneWidth); }

  static int TakeLane(std::vector<std::pair<size_t, size_t>>& lanes,
                      const std::pair<size_t, size_t>& pair) {
    auto lane = std::find_if(lanes.begin(), lanes.end(), [&](const auto& last) {
      return last.first == pair.first;
    });
    if (lane == lanes.end()) {
      lane = std::find_if(lanes.begin(), lanes.end(), [&](const auto& last) {
        return last.second <= pair.first;
      });
    }
    if (lane == lanes.end()) {
      if (lanes.size() < kMaxLanes) lanes.emplace_back();
      lane = lanes.end() - 1;
    }
    *lane = pair;
    return static_cast<int>(lane - lanes.begin());
  }

  std::string Heading(const Node& node) const {
    const auto text = [&](const auto& part) { return ToString(graph_, part); };
    if (const auto* state = node.As<State>()) return "state " + state->name;
    if (node.As<Map>()) return "map " + text(RangesOf(node));
    if (node.As<Loop>()) return "for " + text(RangesOf(node));
    if (const auto* loop = node.As<While>()) {
      return "while " + text(loop->condition);
    }
    if (const auto* branch = node.As<Branch>()) {
      if (IsCall(node)) return "call " + branch->callee;
      return absl::StrCat(
          "if ", text(branch->condition),
          branch->likelihood == Likelihood::kLikely ? " likely" : "",
          branch->likelihood == Likelihood::kUnlikely ? " unlikely" : "");
    }
    if (const auto* edge = node.As<InterstateEdge>()) {
      return absl::StrCat("edge ", graph_.symbol(edge->variable).name, " = ",
                          text(edge->value));
    }
    return "tasklet";
  }

  // Its heading; then a map's inner loops, calls and guards, and its labels.
  Labels Contents(const Node& node) const {
    Labels labels = {{Heading(node), "heading"}};
    if (const auto* map = node.As<Map>()) {
      if (labels.front().text.size() > CharactersIn(kNodeWidth)) {
        labels.clear();
        for (const Range& range : map->ranges) {
          const std::string start = labels.empty() ? "map " : "    ";
          labels.push_back({start + ToString(graph_, {range}), "heading"});
        }
      }
      ForEachNode(map->body, [&](const Node& inner) {
        const bool is_plain_branch =
            inner.As<Branch>() && !IsCall(inner) && !IsRare(inner);
        if (inner.As<Tasklet>() || is_plain_branch) return;
        labels.push_back({" " + Heading(inner), "heading"});
      });
      for (const std::string& label : map->labels) labels.push_back({label});
    }
    return labels;
  }

  // Transients come first, since passes are there to remove them, then arrays.
  // A container with more than `most` memlets gets just their number.
  Labels Memlets(const Footprint& footprint, bool writes, size_t most) const {
    Labels labels;
    Labels arrays;
    Labels scalars;
    for (const Footprint::Entry& entry : footprint.entries()) {
      const Data& data = graph_.data(entry.data);
      const bool transient = data.storage == Storage::kTransient;
      Labels& others = data.shape.empty() ? scalars : arrays;
      Labels& kind = transient ? labels : others;
      const size_t first = kind.size();
      const absl::string_view style = transient ? "transient" : "";
      for (const Access& access : entry.accesses) {
        if (access.writes() != writes) continue;
        std::string text = ToString(graph_, access.memlet);
        if (access.kind == AccessKind::kAccumulate) {
          absl::StrAppend(&text, " ", AssignmentSign(true, access.reduction));
        }
        if (!kind.empty() && kind.back().text == text) continue;
        kind.push_back({std::move(text), style});
      }
      if (const size_t count = kind.size() - first; count > most) {
        kind.resize(first);
        kind.push_back({absl::StrCat(data.name, ", ", count, " times"), style});
      }
    }
    labels.insert(labels.end(), arrays.begin(), arrays.end());
    labels.insert(labels.end(), scalars.begin(), scalars.end());
    return labels;
  }

  const Graph& graph_;
  std::vector<std::string> elements_;
  int y_ = kPad;
  int maps_ = 0;  // Those passed so far, in the order of the text form.
  int drawn_ = 0;
  int edges_ = 0;
};

}  // namespace

std::string ToSvg(const Graph& graph) { return Drawing(graph).Finish(); }

}  // namespace mechfuse
