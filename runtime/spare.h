// Keeps the object that was given back last, for the next thread that needs
// one. It has no lock, which a fork could leave held.
#ifndef MECHFUSE_RUNTIME_SPARE_H_
#define MECHFUSE_RUNTIME_SPARE_H_

#include <atomic>
#include <memory>

namespace mechfuse {

template <typename T>
class Spare {
 public:
  ~Spare() { Give(nullptr); }

  // Null if there is none.
  std::unique_ptr<T> Take() {
    return std::unique_ptr<T>(kept_.exchange(nullptr));
  }
  void Give(std::unique_ptr<T> object) {
    object.reset(kept_.exchange(object.release()));
  }

 private:
  std::atomic<T*> kept_ = nullptr;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_SPARE_H_
