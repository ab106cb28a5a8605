#include "mechfuse/mechanisms/nmodl/call_graph.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"

namespace mechfuse::nmodl {
namespace {

class CallGraphChecker {
 public:
  CallGraphChecker(const std::vector<Block>& blocks,
                   const std::vector<std::vector<CallSite>>& calls,
                   Reporter& reporter)
      : blocks_(blocks),
        calls_(calls),
        reporter_(reporter),
        heights_(blocks.size()) {}

  // Returns false at the first fault.
  bool Visit(size_t block) {
    if (heights_[block] > 0) return true;
    path_.push_back(block);
    int height = 1;
    for (const CallSite& call : calls_[block]) {
      if (!CheckCall(call) || !Visit(call.callee)) return false;
      height = std::max(height, heights_[call.callee] + 1);
    }
    path_.pop_back();
    heights_[block] = height;
    return true;
  }

 private:
  bool CheckCall(const CallSite& call) {
    const std::string& name = blocks_[call.callee].name.text;
    if (auto open = std::find(path_.begin(), path_.end(), call.callee);
        open != path_.end()) {
      std::string cycle;
      for (; open != path_.end(); ++open) {
        absl::StrAppend(&cycle, blocks_[*open].name.text, " -> ");
      }
      reporter_.Unsupported(call.location,
                            absl::StrCat("recursion (", cycle, name, ")"),
                            "write it as a loop");
      return false;
    }
    if (static_cast<int>(path_.size()) + std::max(heights_[call.callee], 1) >
        kMaxCallDepth) {
      reporter_.Error(
          call.location,
          absl::StrCat("calls nest deeper than the limit of ", kMaxCallDepth),
          "merge some of the functions");
      return false;
    }
    return true;
  }

  const std::vector<Block>& blocks_;
  const std::vector<std::vector<CallSite>>& calls_;
  Reporter& reporter_;
  std::vector<int>
      heights_;  // Of the longest chain from each block; 0 until known.
  std::vector<size_t> path_;
};

}  // namespace

void CheckCallGraph(const std::vector<Block>& blocks,
                    const std::vector<std::vector<CallSite>>& calls,
                    Reporter& reporter) {
  CallGraphChecker checker(blocks, calls, reporter);
  for (size_t block = 0; block < blocks.size(); ++block) {
    if (!checker.Visit(block)) return;
  }
}

}  // namespace mechfuse::nmodl
