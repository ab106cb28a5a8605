// The memory of the double's devices, and the files that stand for cubins.
#ifndef MECHFUSE_TESTS_CUDA_DOUBLE_DEVICE_H_
#define MECHFUSE_TESTS_CUDA_DOUBLE_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace cuda_double {

bool HasAddressSanitizer();

// A new file under $TMPDIR that holds `bytes`, and goes with this object.
class ScratchFile {
 public:
  explicit ScratchFile(const std::string& bytes = "");
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// All of it faults but between Open and Close. To AddressSanitizer, all that is
// not allocated is out of bounds.
class DeviceMemory {
 public:
  DeviceMemory();

  // Null if there is not that much.
  char* Allocate(size_t bytes, int device);
  bool Free(const char* address);
  // The device of the one allocation that holds these bytes.
  std::optional<int> Owner(const char* address, size_t bytes) const;
  size_t allocations() const { return blocks_.size(); }

  void Open() const;
  void Close() const;

 private:
  struct Block {
    size_t bytes;
    int device;
  };

  char* arena_;
  size_t used_ = 0;
  std::map<const char*, Block> blocks_;
};

}  // namespace cuda_double

#endif  // MECHFUSE_TESTS_CUDA_DOUBLE_DEVICE_H_
