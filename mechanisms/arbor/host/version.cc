#include "mechfuse/mechanisms/arbor/host/version.h"

#include <dlfcn.h>

#include <fstream>

namespace mechfuse::arbor {

std::string RefusalOfRelease(const std::string& release) {
  if (release.starts_with("0.11.") || release.starts_with("0.12.")) return "";
  return "mechfuse supports Arbor 0.11 and 0.12, but this is Arbor " + release +
         ", whose mechanism interface may differ without Arbor noticing; "
         "install one of those: pip install 'arbor>=0.11,<0.13'";
}

std::string ReleaseAt(const void* address) {
  Dl_info info{};
  if (dladdr(address, &info) == 0 || info.dli_fname == nullptr) return "";
  const std::string path = info.dli_fname;
  const size_t name = path.rfind("/_arbor.");
  if (name == std::string::npos) return "";
  std::string release;
  std::ifstream(path.substr(0, name) + "/VERSION") >> release;
  return release;
}

}  // namespace mechfuse::arbor
