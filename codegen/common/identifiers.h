// The C++ names of a graph's containers and symbols: "hh.m" becomes "hh_m_".
// The final underscore keeps them apart from keywords, from library names and
// from the generator's own variables.
#ifndef MECHFUSE_CODEGEN_COMMON_IDENTIFIERS_H_
#define MECHFUSE_CODEGEN_COMMON_IDENTIFIERS_H_

#include <string>
#include <vector>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

class Identifiers {
 public:
  explicit Identifiers(const Graph& graph);

  const std::string& operator[](DataId id) const { return data_[Index(id)]; }
  const std::string& operator[](SymbolId id) const {
    return symbols_[Index(id)];
  }

 private:
  std::vector<std::string> data_;
  std::vector<std::string> symbols_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_IDENTIFIERS_H_
