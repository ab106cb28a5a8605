// TABLEs and FUNCTION_TABLEs inside NEURON.
//
// NEURON's own tables cannot be reached, so the host keeps copies. As in
// NEURON, one table serves all instances, and is filled from the first. A
// kernel only looks up; the host decides when to fill (tables.h).
#ifndef MECHFUSE_MECHANISMS_NEURON_TABLE_LOWERING_H_
#define MECHFUSE_MECHANISMS_NEURON_TABLE_LOWERING_H_

#include <map>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/fusion/ports.h"
#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::nrn {

class TableLowering {
 public:
  // Takes over the look-ups of `instance`, the group's member of this number.
  TableLowering(lowering::Instance& instance, int member, fusion::Ports& ports,
                bool uses_tables);
  TableLowering(const TableLowering&) = delete;
  TableLowering& operator=(const TableLowering&) = delete;

  // Fills each table that has been looked up, unless its grid says that it is
  // filled. It takes one instance.
  const Block& fill() const { return fill_; }

 private:
  struct Arrays {
    DataId rows;  // [1, node, listed variable]
    size_t width = 0;
    Term first;
    Term scale;  // From a distance along the argument to one in intervals.
  };

  Term LookUp(lowering::Translator& translator, const nmodl::Block& callee,
              Term x);
  Term AskHost(lowering::Translator& translator, const nmodl::Block& table,
               absl::Span<const Term> point);
  Arrays Fill(const nmodl::Block& callee);
  DataId AddTable(const std::string& name, const std::vector<int64_t>& shape,
                  int id);
  int PositionOf(const nmodl::Block& block) const;

  lowering::Instance& instance_;
  const int member_;
  fusion::Ports& ports_;
  std::map<std::string, Arrays> tables_;
  Block fill_;
  int calls_ = 0;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_TABLE_LOWERING_H_
