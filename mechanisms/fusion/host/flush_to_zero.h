// States that decay reach the subnormal numbers, on which some processors take
// a hundred times as long. So steps flush them to zero, where adr/0004 allows.
#ifndef MECHFUSE_MECHANISMS_FUSION_HOST_FLUSH_TO_ZERO_H_
#define MECHFUSE_MECHANISMS_FUSION_HOST_FLUSH_TO_ZERO_H_

namespace mechfuse::fusion {

// While it lives and is `on`, the calling thread flushes subnormal results. It
// does nothing but on x86.
class FlushToZero {
 public:
#ifdef __SSE2__
  explicit FlushToZero(bool on)
      : before_(on ? __builtin_ia32_stmxcsr() : 0), on_(on) {
    if (on_) __builtin_ia32_ldmxcsr(before_ | kFlushBit);
  }
  ~FlushToZero() {
    if (on_) __builtin_ia32_ldmxcsr(before_);
  }

 private:
  static constexpr unsigned kFlushBit = 0x8000;
  unsigned before_;
  bool on_;
#else
  explicit FlushToZero(bool) {}
#endif
};

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_HOST_FLUSH_TO_ZERO_H_
