#include "mechfuse/graph/trace/trace_file.h"

namespace mechfuse::trace {

TraceFile::TraceFile(const std::string& path)
    : path_(path),
      file_(path, kTraceOutput),
      is_taken_(!file_.Claim("{\"traceEvents\":[]}\n")) {}

void TraceFile::Close() {
  file_.Commit();
  file_.Close();
}

std::string TraceFile::error() const {
  if (!is_taken_) return file_.error();
  return "cannot write " + path_ +
         ": another trace is being recorded there; give each its own file";
}

std::string Tagged(const std::string& path, const std::string& tag) {
  const size_t dot = path.rfind('.');
  const size_t name = path.rfind('/') + 1;
  const size_t at = dot != std::string::npos && dot > name ? dot : path.size();
  return std::string(path).insert(at, "." + tag);
}

}  // namespace mechfuse::trace
