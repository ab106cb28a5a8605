// What each block does to the file's variables, through all its calls. The
// program is unchecked, so a block may be missing, call itself or hold C code.
#ifndef MECHFUSE_MECHANISMS_NEURON_TRAFFIC_H_
#define MECHFUSE_MECHANISMS_NEURON_TRAFFIC_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/nmodl/ast.h"

namespace mechfuse::nrn {

using Names = std::set<std::string>;

// An array never counts as set.
struct Traffic {
  Names inputs;  // What it may read before it sets it.
  Names sure;    // What it is sure to set, and the blocks it is sure to call.
  Names writes;
  Names calls;
};

class TrafficFinder {
 public:
  explicit TrafficFinder(const nmodl::Program& program);

  const Traffic& Of(const nmodl::Block& block);

 private:
  struct Walk {
    bool has_gaps = false;  // Unparsed code, which may skip any statement.
    Traffic traffic;
    std::vector<Names> returns;  // What is sure at each.
  };

  void Visit(const nmodl::Body& body, Names bound, Walk& walk);
  void VisitNested(const nmodl::Statement& statement, const Names& bound,
                   Walk& walk);
  void Assign(const nmodl::Assignment& assignment, const Names& bound,
              Traffic& traffic);
  void Read(const nmodl::Expression& expression, const Names& bound,
            bool is_sure, Traffic& traffic);
  void Enter(const std::string& name, bool is_sure, Traffic& traffic);

  std::map<std::string, const nmodl::Block*> named_;
  std::map<const nmodl::Block*, Traffic> known_;
};

bool Lists(const std::vector<nmodl::Identifier>& names,
           const std::string& name);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_TRAFFIC_H_
