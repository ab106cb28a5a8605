// Marks work for the traces that are being recorded (docs/tracing.md). With
// none, a mark costs one load and a branch.
//
//   static const trace::Kind kSolve("kernel", "solve");
//   const trace::Scope scope(kSolve);
//
// This folder uses only the standard library, because a built catalogue carries
// a copy of it.
#ifndef MECHFUSE_GRAPH_TRACE_SPAN_H_
#define MECHFUSE_GRAPH_TRACE_SPAN_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

namespace mechfuse::trace {

// Kinds of this category make up the graph of kernels.
inline constexpr char kKernel[] = "kernel";

bool IsOn();

// A kind of work. Any thread may make one; equal arguments give the same kind,
// which stays registered until the process ends. Cheap to copy.
class Kind {
 public:
  // `members` are what was fused into it. `detail` tells namesakes apart.
  Kind(std::string category, std::string name,
       std::vector<std::string> members = {}, std::string detail = "");

  bool is_on() const { return is_on_->load(std::memory_order_relaxed); }
  const std::string& name() const { return *name_; }
  uint32_t index() const { return index_; }

 private:
  const std::atomic<bool>* is_on_;
  const std::string* name_;
  uint32_t index_;
};

// One run, on this thread, that lasts as long as the object. `amount` counts
// what it handles: bytes of a copy, instances of a kernel.
class Scope {
 public:
  explicit Scope(const Kind& kind, int64_t amount = 0)
      : kind_(kind.index()), amount_(amount) {
    if (kind.is_on()) Begin();
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    if (begin_ != 0) End();
  }

 private:
  void Begin();
  void End() const;

  uint32_t kind_;
  int64_t amount_;
  uint64_t begin_ = 0;
};

// One run that may overlap others, and may be moved to another thread.
class Span {
 public:
  explicit Span(const Kind& kind, int64_t amount = 0);
  Span(Span&& other) noexcept;
  Span& operator=(Span&& other) noexcept;
  ~Span() { End(); }

  void End();  // Only the first call counts.

 private:
  uint32_t kind_;
  int64_t amount_;
  int thread_ = 0;
  uint64_t begin_ = 0;
};

}  // namespace mechfuse::trace

#endif  // MECHFUSE_GRAPH_TRACE_SPAN_H_
