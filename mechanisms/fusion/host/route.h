// Gathers chosen elements of an array into consecutive places, and scatters
// them back. The vector moves are planned once, since the indices never change.
#ifndef MECHFUSE_MECHANISMS_FUSION_HOST_ROUTE_H_
#define MECHFUSE_MECHANISMS_FUSION_HOST_ROUTE_H_

#include <cstdint>
#include <vector>

namespace mechfuse::fusion {

class Route {
 public:
  // The elements that the dense array must have beyond its last.
  static constexpr int kSlack = 8;

  // `positions` rise. With 4 or 8 `lanes`, it uses AVX2 or AVX-512.
  Route(const std::vector<int>& positions, int lanes);

  // Neither touches `sparse` beyond the last position.
  void Gather(const double* sparse, double* dense) const;
  // May write other elements as they were.
  void Scatter(const double* dense, double* sparse) const;

  struct Move {
    int sparse;
    uint16_t dense;
    uint8_t bits;  // Of a vector: the elements from `sparse` on that move.
  };

 private:
  int lanes_;
  std::vector<Move> vectors_;
  std::vector<Move> singles_;
};

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_HOST_ROUTE_H_
