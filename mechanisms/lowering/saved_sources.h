// Makes a mechanism again from its texts, when its files may have changed or
// be on another machine.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SAVED_SOURCES_H_
#define MECHFUSE_MECHANISMS_LOWERING_SAVED_SOURCES_H_

#include <map>
#include <string>

#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse {

// As CheckFile, from the `file` and `sources` of an nmodl::Module.
CheckResult CheckSources(const std::string& file,
                         const std::map<std::string, std::string>& sources,
                         const LoadOptions& options);

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_LOWERING_SAVED_SOURCES_H_
