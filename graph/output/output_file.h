// The one way in which mechfuse writes a file for its user.
//
//   OutputFile file("run.json", kTraceOutput);  // Before the long work.
//   file.Write(text);
//   file.Commit();
//   if (!file.error().empty()) ...
//
// It never replaces an input, nor a file that holds another kind of thing. The
// bytes go to a draft that has no name, so the old file stays until Commit, and
// a killed process leaves nothing behind. Links are followed, and the old
// file's mode is kept. A stream, such as a pipe or /dev/stderr, is appended to.
//
// Uses only the standard library and POSIX, because built catalogues carry a
// copy. output_status.h turns its errors into absl::Status.
#ifndef MECHFUSE_GRAPH_OUTPUT_OUTPUT_FILE_H_
#define MECHFUSE_GRAPH_OUTPUT_OUTPUT_FILE_H_

#include <string>
#include <string_view>
#include <vector>

#include "mechfuse/graph/output/output_kinds.h"

namespace mechfuse {

// After the first failure nothing more is written.
class OutputFile {
 public:
  OutputFile(std::string path, const OutputKind& kind,
             std::vector<std::string> inputs = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() { Close(); }

  // Keeps other claims off the path until Close, and returns false if there is
  // one already. A lock needs a file, so a missing one is made of `stand_in`.
  bool Claim(std::string_view stand_in);

  // Calls `on_signal` whenever a signal may have ended a wait for a pipe.
  void Write(std::string_view bytes, void (*on_signal)() = nullptr);

  // Puts the draft in the file's place. The file may then grow as a log does:
  // Write appends to it, and each further Commit waits for the disk.
  void Commit();

  // Drops a draft that was not committed.
  void Close();
  // Likewise for a forked child, which must leave the claim to its parent.
  void Abandon();

  bool is_stream() const { return target_.empty(); }
  const std::string& error() const { return error_; }  // The first; or empty.
  // The errno of a failure, or 0 if the file was refused as not ours to write.
  int error_number() const { return error_number_; }

 private:
  void Open();
  void OpenStream(int descriptor);
  void OpenDraft();
  bool SparesTheInputs();
  bool MayReplace();
  bool NameDraft(const std::string& name);
  std::string SpareName() const;
  void Refuse(std::string_view what);
  void Fail(int error_number);

  std::string path_;    // As given.
  std::string target_;  // Absolute and without links; empty for a stream.
  const OutputKind* kind_;
  std::vector<std::string> inputs_;
  int descriptor_ = -1;
  int claim_ = -1;
  bool is_committed_ = false;
  std::string error_;
  int error_number_ = 0;
};

// Whether `path` leads to a plain file of this kind.
bool HoldsKind(const std::string& path, const OutputKind& kind);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_OUTPUT_OUTPUT_FILE_H_
