// The nodes of one or more cells, and the matrix of their cable equations.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_FOREST_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_FOREST_H_

namespace mechfuse::nrn {

// Two ranges of a thread's nodes: the cells' roots, and all their other nodes.
// A node's parent has a lower index than the node.
struct Forest {
  int roots_begin = 0;
  int roots_end = 0;
  int begin = 0;
  int end = 0;

  bool operator==(const Forest&) const = default;
};

// A node that is not a root, with its parent.
struct Link {
  int node;
  int parent;
};

// A thread's arrays, by node. Row i has d[i] on the diagonal and b[i] in the
// column of i's parent. The parent's row has a[i] in column i.
struct Matrix {
  const double* a;
  const double* b;
  double* d;
  double* rhs;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_FOREST_H_
