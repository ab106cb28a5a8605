// The file of a trace, which is claimed before the work starts.
#ifndef MECHFUSE_GRAPH_TRACE_TRACE_FILE_H_
#define MECHFUSE_GRAPH_TRACE_TRACE_FILE_H_

#include <string>
#include <string_view>

namespace mechfuse::trace {

class TraceFile {
 public:
  // Until it is written, a regular file holds a trace with no events.
  explicit TraceFile(std::string path);
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;
  ~TraceFile() { Close(); }

  // The first call replaces what the file held.
  void Append(std::string_view text);
  void Close();
  // For a forked child: leaves the file and its lock to the parent.
  void Abandon();

  const std::string& path() const { return path_; }
  const std::string& error() const { return error_; }  // The first; or empty.
  bool is_taken() const { return is_taken_; }          // By another trace.

 private:
  void Fail(std::string_view reason);

  std::string path_;
  std::string error_;
  int descriptor_ = -1;
  bool is_taken_ = false;
  bool must_empty_ = false;
};

// "run.json" and "rank3" give "run.rank3.json".
std::string Tagged(const std::string& path, const std::string& tag);

}  // namespace mechfuse::trace

#endif  // MECHFUSE_GRAPH_TRACE_TRACE_FILE_H_
