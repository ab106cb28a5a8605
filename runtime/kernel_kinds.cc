#include "mechfuse/runtime/kernel_kinds.h"

#include <functional>
#include <string>

#include "absl/strings/str_cat.h"

namespace mechfuse {

const ProgramKinds* LazyKinds::Get(const Graph& graph,
                                   const GeneratedSource& source) {
  if (!trace::IsOn()) return nullptr;
  std::call_once(once_, [&] {
    // Two programs of one name, say before and after optimising, stay apart.
    const auto hash =
        static_cast<uint32_t>(std::hash<std::string>()(source.text));
    const std::string code =
        absl::StrCat("code ", absl::Hex(hash, absl::kZeroPad8));
    kinds_ = {trace::Kind("call", graph.name(), {}, code)};
    for (size_t k = 0; k < source.kernel_names.size(); ++k) {
      kinds_->kernels.emplace_back(
          trace::kKernel,
          absl::StrCat(graph.name(), " ", source.kernel_names[k]),
          source.kernel_labels[k], code);
    }
  });
  return &*kinds_;
}

}  // namespace mechfuse
