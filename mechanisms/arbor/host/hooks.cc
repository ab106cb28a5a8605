#include "mechfuse/mechanisms/arbor/host/hooks.h"

#include "mechfuse/mechanisms/arbor/host/registry.h"

namespace mechfuse::arbor {
namespace {

// The same on every machine, since the padding is part of a checkpoint.
constexpr uint32_t kPartitionWidth = 8;
constexpr uint32_t kAlignment = 64;

template <Hook kHook>
void RunHook(abi::Pack* pack) {
  CellGroup::Run(LinkOf(pack), kHook);
}

void ApplyEvents(abi::Pack* pack, abi::EventStream* events) {
  CellGroup::Deliver(LinkOf(pack), *events);
}

}  // namespace

void Initialize(const Type& type, abi::Pack* pack) {
  if (pack->link[0] == nullptr) {
    pack->link[0] = &Register({&type, pack}, pack);
  } else {
    LinkOf(pack).cell_group->Close();
  }
  try {
    CellGroup::Initialize(LinkOf(pack));
  } catch (...) {
    // Arbor drops the simulation, and another may get its addresses.
    LinkOf(pack).cell_group->Close();
    throw;
  }
}

abi::Interface CpuInterface(abi::Method* initialize) {
  return {abi::Backend::kCpu, kPartitionWidth,     kAlignment,
          initialize,         RunHook<kCurrents>,  ApplyEvents,
          RunHook<kStates>,   RunHook<kWriteIons>, RunHook<kPostEvent>};
}

}  // namespace mechfuse::arbor
