#include "mechfuse/mechanisms/nmodl/reader.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <string>
#include <system_error>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/mechanisms/nmodl/checker.h"
#include "mechfuse/mechanisms/nmodl/dialects.h"
#include "mechfuse/mechanisms/nmodl/effects.h"
#include "mechfuse/mechanisms/nmodl/parser.h"
#include "mechfuse/mechanisms/nmodl/source_text.h"
#include "mechfuse/mechanisms/nmodl/thread_safety.h"
#include "mechfuse/mechanisms/nmodl/variables.h"

namespace mechfuse::nmodl {
namespace {

namespace fs = std::filesystem;

// Stops a little past the size limit, however large the file is.
absl::StatusOr<std::string> ReadBytes(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) return absl::NotFoundError(error.message());
  if (!fs::is_regular_file(status)) {
    return absl::InvalidArgumentError("it is not a plain file");
  }
  std::ifstream stream(path, std::ios::binary);
  if (!stream) return absl::PermissionDeniedError("it cannot be opened");
  std::string bytes;
  std::string chunk(size_t{1} << 14U, '\0');
  while (stream && bytes.size() <= kMaxSourceBytes) {
    stream.read(chunk.data(), static_cast<std::streamsize>(chunk.size()));
    bytes.append(chunk, 0, stream.gcount());
  }
  if (stream.bad()) return absl::DataLossError("reading it failed");
  return bytes;
}

// The file's stem, made into a name.
std::string DefaultName(const std::string& file) {
  std::string name = fs::path(file).stem().string();
  std::replace_if(
      name.begin(), name.end(), [](char c) { return !absl::ascii_isalnum(c); },
      '_');
  return name.empty() || !absl::ascii_isalpha(name.front()) ? "mod" + name
                                                            : name;
}

class Reader {
 public:
  // If there are `saved` texts, they stand for the files of their names.
  explicit Reader(absl::string_view file,
                  const std::map<std::string, std::string>* saved = nullptr)
      : saved_(saved) {
    module_.file = std::string(file);
  }

  // `wanted_at` is where to report a file that cannot be read.
  void AddFile(const fs::path& path, const SourceLocation& wanted_at) {
    const std::string file = path.string();
    const absl::StatusOr<std::string> bytes = BytesOf(file);
    if (!bytes.ok()) {
      return Refuse(
          wanted_at,
          absl::StrCat("cannot read '", file, "': ", bytes.status().message()),
          open_files_.empty() ? ""
                              : "INCLUDE looks beside the file that says it");
    }
    open_files_.push_back(path);
    AddText(*bytes, file);
    open_files_.pop_back();
  }

  void AddText(absl::string_view bytes, const std::string& file) {
    total_bytes_ += bytes.size();
    if (total_bytes_ > kMaxSourceBytes) {
      return Refuse({file},
                    absl::StrCat("the text is larger than the limit of ",
                                 kMaxSourceBytes, " bytes"),
                    "the limit counts included files too");
    }
    const absl::StatusOr<std::string> text = DecodeSource(bytes);
    if (!text.ok()) {
      return Refuse({file}, text.status().message(), "save it as UTF-8 text");
    }
    module_.sources[file] = *text;
    if (const size_t mark = absl::string_view(*text).find_first_of(kEndMarks);
        mark != std::string::npos) {
      return RefuseEndMark(file, absl::string_view(*text).substr(0, mark + 1));
    }
    parser_.Parse(*text, file, [&](const Token& path) { Include(path); });
  }

  const std::string& file() const { return module_.file; }

  Module Finish() && {
    if (complete_ && !parser_.state().lost_declarations) Check();
    reporter_.Finish();
    return std::move(module_);
  }

  Step ReadStep(absl::string_view text) && {
    reporter_.set_defers(true);
    AddText(text, file());
    reporter_.set_defers(false);
    Step step{.whole = module_.program,
              .unparsed = parser_.state().unparsed,
              .has_protect = !parser_.state().protected_names.empty()};
    KeepStep();
    step.module = std::move(*this).Finish();
    return step;
  }

 private:
  void KeepStep() {
    std::vector<const Block*> reached;
    for (const Block& block : module_.program.blocks) {
      if (IsInStep(block.kind)) reached.push_back(&block);
    }
    reached = BlocksReachedFrom(module_, std::move(reached));
    std::vector<Block> kept;
    for (const Block& block : module_.program.blocks) {
      if (!absl::c_linear_search(reached, &block)) continue;
      kept.push_back(block);
      for (const Diagnostic& error : block.unsupported) {
        Refuse(error.location, error.message, error.hint);
      }
    }
    module_.program.blocks = std::move(kept);
  }

  absl::StatusOr<std::string> BytesOf(const std::string& file) const {
    if (saved_ == nullptr) return ReadBytes(file);
    const auto found = saved_->find(file);
    if (found == saved_->end()) return absl::NotFoundError("it was not saved");
    return found->second;
  }

  // `text` runs from the start of the file to the mark.
  void RefuseEndMark(const std::string& file, absl::string_view text) {
    const auto line = 1 + std::count(text.begin(), text.end(), '\n');
    const size_t column = text.size() - (text.rfind('\n') + 1);
    Refuse({file, static_cast<int>(line), static_cast<int>(column)},
           absl::StrCat("NEURON ends the file at this Ctrl-",
                        text.back() == '\x1A' ? "Z" : "D",
                        " byte, and ignores the text after it"),
           "delete the byte, or else all that follows it");
  }

  void Include(const Token& name) {
    if (open_files_.empty()) {
      return Refuse(
          name.location, "text that is not in a file cannot INCLUDE",
          "save it beside the file it includes, and load it from there");
    }
    if (open_files_.size() > kMaxIncludeDepth || ++includes_ > kMaxIncludes) {
      return Refuse(name.location, "too many INCLUDEs",
                    absl::StrCat("the limits are ", kMaxIncludeDepth,
                                 " deep and ", kMaxIncludes, " in all"));
    }
    const fs::path path =
        open_files_.back().parent_path() / std::string(name.text);
    for (const fs::path& open : open_files_) {
      if (std::error_code error;
          saved_ == nullptr && fs::equivalent(open, path, error)) {
        return Refuse(name.location,
                      absl::StrCat(Quote(name.text), " includes itself"),
                      "remove this INCLUDE");
      }
    }
    AddFile(path, name.location);
  }

  void Refuse(const SourceLocation& location, absl::string_view message,
              absl::string_view hint) {
    complete_ = false;
    reporter_.Error(location, message, hint);
  }

  void Check() {
    Program& program = module_.program;
    if (Identifier& name = program.interface.name; name.text.empty()) {
      if (program.declarations.empty() && program.blocks.empty() &&
          module_.ok()) {
        return reporter_.Error({file()}, "the file holds no mechanism",
                               "start with NEURON { SUFFIX name }");
      }
      name = {DefaultName(file()), {file(), 1, 1}};
      reporter_.NotInArbor(name.location, "a mechanism with no name");
    }
    VariableTable variables(module_, reporter_);
    CheckBlocks(program, variables, reporter_);
    if (!module_.ok()) return;
    JudgeDialects(program, variables, reporter_);
    JudgeThreadSafety(parser_.state(), module_);
  }

  const trace::Scope traced_{trace::Kind("parse", "NMODL")};
  const std::map<std::string, std::string>* saved_;
  Module module_;
  Reporter reporter_{module_};
  Parser parser_{module_.program, reporter_};
  std::vector<fs::path> open_files_;
  size_t total_bytes_ = 0;
  int includes_ = 0;
  bool complete_ = true;
};

}  // namespace

Module ReadFile(const fs::path& path) {
  Reader reader(path.string());
  reader.AddFile(path, {reader.file()});
  return std::move(reader).Finish();
}

Module ReadText(absl::string_view text, absl::string_view file) {
  Reader reader(file);
  reader.AddText(text, reader.file());
  return std::move(reader).Finish();
}

Module ReadSources(const std::string& file,
                   const std::map<std::string, std::string>& sources) {
  Reader reader(file, &sources);
  reader.AddFile(file, {file});
  return std::move(reader).Finish();
}

Step ReadStep(absl::string_view text, absl::string_view file) {
  return Reader(file).ReadStep(text);
}

bool IsInStep(BlockKind kind) {
  return kind == BlockKind::kBreakpoint ||
         kind == BlockKind::kBeforeBreakpoint ||
         kind == BlockKind::kAfterSolve || kind == BlockKind::kBeforeStep;
}

}  // namespace mechfuse::nmodl
