// A dense kernel wants one element for each instance, also of the voltage.
// Where Arbor's are not consecutive, this copies them in before a call and out
// after.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_STAGING_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_STAGING_H_

#include <cstddef>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/batches.h"
#include "mechfuse/mechanisms/fusion/host/route.h"

namespace mechfuse::arbor {

class Staging {
 public:
  Staging() = default;
  // `data` has each array as a kernel with indices would take it for the
  // batch's first run. Those that need no copy get their final address.
  Staging(const Kernel& kernel, const Packs& members, const Batch& batch,
          void** data);

  bool empty() const { return copies_.empty(); }

  // A thread has one set of copies, so nothing may come between these two but
  // the call.
  void CopyIn(void** data) const;
  void CopyOut(void* const* data) const;

 private:
  struct Copy {
    int slot;
    int route;
    double* home;
    bool is_written;
  };

  size_t stride_ = 0;
  std::vector<fusion::Route> routes_;
  std::vector<Copy> copies_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_STAGING_H_
