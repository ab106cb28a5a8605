// Owns the cell groups. Arbor never says that a simulation has ended, but two
// live objects cannot share memory: once a new pack or its arrays lie where an
// old one's did, the old one's cell group is gone, and is freed.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_REGISTRY_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_REGISTRY_H_

#include <cstddef>

#include "mechfuse/mechanisms/arbor/host/cell_group.h"

namespace mechfuse::arbor {

// Adds a pack that is new to the open cell group with its voltages, or to a new
// one. `original` is Arbor's pack, of which the member's may be a copy.
Link& Register(const Member& member, const abi::Pack* original);

// Closes the cell group that is open for these voltages, if there is one.
void CloseCellGroupOf(const double* voltages);

size_t CountCellGroups();

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_REGISTRY_H_
