#include "mechfuse/mechanisms/arbor/host/hooks.h"

#include "mechfuse/mechanisms/arbor/host/registry.h"

namespace mechfuse::arbor {
namespace {

template <Hook kHook>
void RunHook(abi::Pack* pack) {
  Link& link = LinkOf(pack);
  if (kHook == kStates) link.block->ShowInstances();
  CellGroup::Run(link, kHook);
  if (kHook == kCurrents) link.block->HideInstances();
}

void ApplyEvents(abi::Pack* pack, abi::EventStream* events) {
  CellGroup::Deliver(LinkOf(pack), *events);
}

}  // namespace

void Initialize(const Type& type, abi::Pack* pack) {
  if (pack->link[0] == nullptr) {
    pack->link[0] = &Register({&type, pack}, pack);
    LinkOf(pack).block.emplace(type, *pack);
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
  return {abi::Backend::kCpu,        kPadding,
          kPadding * sizeof(double), initialize,
          RunHook<kCurrents>,        ApplyEvents,
          RunHook<kStates>,          RunHook<kWriteIons>,
          RunHook<kPostEvent>};
}

}  // namespace mechfuse::arbor
