// What the double's driver remembers, and the steps that its functions share.
#ifndef MECHFUSE_TESTS_CUDA_DOUBLE_STATE_H_
#define MECHFUSE_TESTS_CUDA_DOUBLE_STATE_H_

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "device.h"

namespace cuda_double {

inline constexpr int kInvalidValue = 1;
inline constexpr int kOutOfMemory = 2;
inline constexpr int kNotInitialized = 3;
inline constexpr int kDeinitialized = 4;
inline constexpr int kInvalidDevice = 101;
inline constexpr int kInvalidImage = 200;
inline constexpr int kInvalidContext = 201;
inline constexpr int kNoBinary = 209;
inline constexpr int kInvalidHandle = 400;
inline constexpr int kNotFound = 500;

inline constexpr int kDevices = 2;
inline constexpr int kMaxGridX = 5;
inline constexpr int kMajor = 75;
inline constexpr int kMinor = 76;

// Handles are numbers, so that a stale one is seen. A context is its device's
// number plus one, and 0 to 2 are the default streams.
using Handle = uintptr_t;
using Work = std::vector<std::function<void()>>;

enum class Kind { kModule, kFunction, kStream, kGraph, kReplay, kEvent };

struct Object {
  Kind kind;
  int device;
  void* pointer = nullptr;  // A module's library, or a function's kernel.
  Handle module = 0;        // Of a function.
  Work work;                // That waits in a stream, or that a graph holds.
  // Of an event: its stream, and when that got to it.
  Handle stream = 0;
  std::shared_ptr<std::optional<std::chrono::steady_clock::time_point>> time;
};

// What CudaDoubleReset restores. The attributes are those of an H100.
struct Settings {
  std::map<int, int> attributes = {{kMaxGridX, 0x7fffffff},
                                   {6, 65535},
                                   {7, 65535},
                                   {16, 132},
                                   {kMajor, 9},
                                   {kMinor, 0}};
  int release = 13000;
  std::map<std::string, int64_t> counts;
  std::string failing;
  int64_t skipped = 0;
  int result = 0;
};

struct Driver : Settings {
  std::mutex mutex;
  bool initialized = false;
  std::atomic<bool> has_shut_down = false;
  DeviceMemory memory;
  std::map<Handle, Object> objects;
  Handle next_handle = 100;
  std::array<std::array<Object, 2>, kDevices> default_streams{};
};

extern Driver& driver;

// A thread's stack of contexts, as the numbers of their devices. It has no
// destructor, since exit handlers run after those of the thread's objects.
class Contexts {
 public:
  bool empty() const { return size_ == 0; }
  int back() const { return devices_.at(size_ - 1); }
  void push_back(int device) { devices_.at(size_++) = device; }
  void pop_back() { --size_; }

 private:
  std::array<int, 64> devices_{};
  size_t size_ = 0;
};

extern thread_local Contexts contexts;

// Prints and counts a broken rule, and returns `result`.
int Violation(int result, const char* rule);

enum class Needs { kNothing, kInit, kContext };

// Counts a call and runs it under the lock, unless it is to fail or lacks what
// it needs, which by default is a context.
int Serve(const char* function, Needs needs, const std::function<int()>& body);
int Serve(const char* function, const std::function<int()>& body);

// Serves a call that destroys an object.
int Destroy(const char* function, Handle handle, Kind kind);

// The rest are for the body of a call.

Object& Create(Handle* handle, Kind kind);

// Null unless it is alive, of this kind and in the current context.
Object* Find(Handle handle, Kind kind);

// Runs `body` on what Find gives; a violation if that is null.
int With(Handle handle, Kind kind, const std::function<int(Object&)>& body);

int Enqueue(Handle stream, const std::function<void()>& step);
void Drain(Object& stream);

// Whether the bytes lie in one allocation of the current context.
bool IsOnDevice(const char* address, size_t bytes);

}  // namespace cuda_double

#endif  // MECHFUSE_TESTS_CUDA_DOUBLE_STATE_H_
