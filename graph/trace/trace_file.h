// The file of a trace, which is claimed before the work starts.
#ifndef MECHFUSE_GRAPH_TRACE_TRACE_FILE_H_
#define MECHFUSE_GRAPH_TRACE_TRACE_FILE_H_

#include <string>
#include <string_view>

#include "mechfuse/graph/output/output_file.h"

namespace mechfuse::trace {

class TraceFile {
 public:
  // Until Close, an earlier trace stays, and a new file holds no events.
  explicit TraceFile(const std::string& path);

  void Append(std::string_view text) { file_.Write(text); }
  void Close();
  // For a forked child: leaves the file and its lock to the parent.
  void Abandon() { file_.Abandon(); }

  std::string error() const;                   // The first; or empty.
  bool is_taken() const { return is_taken_; }  // By another trace.

 private:
  std::string path_;
  OutputFile file_;
  bool is_taken_;
};

// "run.json" and "rank3" give "run.rank3.json".
std::string Tagged(const std::string& path, const std::string& tag);

}  // namespace mechfuse::trace

#endif  // MECHFUSE_GRAPH_TRACE_TRACE_FILE_H_
