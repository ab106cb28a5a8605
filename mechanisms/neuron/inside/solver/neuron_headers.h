// The headers that NEURON installs, in an order in which they compile.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_NEURON_HEADERS_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_NEURON_HEADERS_H_

// clang-format off
#include <cassert>
#include <cstdio>

#include "hocdec.h"
#include "membfunc.h"
#include "multicore.h"
#include "nrn_ansi.h"
#include "nrncvode.h"
#include "nrniv_mf.h"
#include "section_fwd.hpp"
// clang-format on

namespace mechfuse::nrn {

// While a token lives, none of NEURON's arrays moves.
using Token = ::neuron::model_sorted_token;

// A mechanism's variables, each from the first instance in `list` on.
class Columns {
 public:
  Columns(int type, const Memb_list& list)
      : columns_(::neuron::mechanism::get_data_ptrs<double>(type)),
        offset_(list.get_storage_offset()) {}

  double* operator[](int column) const { return columns_[column] + offset_; }

 private:
  double* const* columns_;
  size_t offset_;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_NEURON_HEADERS_H_
