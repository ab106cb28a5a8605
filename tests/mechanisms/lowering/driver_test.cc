#include "mechfuse/mechanisms/lowering/driver.h"

#include <map>
#include <string>
#include <vector>

#include "../bench.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/mechanisms/lowering/phases.h"
#include "mechfuse/mechanisms/lowering/storage.h"

namespace mechfuse::lowering {
namespace {

Mechanism Leak(const std::string& name) {
  return Neuron("NEURON { SUFFIX " + name + R"( NONSPECIFIC_CURRENT i RANGE g }
    PARAMETER { g = 1 } ASSIGNED { v i } BREAKPOINT { i = g*v })");
}

TEST(Driver, ReachesSharedArraysFromAMechanismsOwnSites) {
  Model model{Graph("regions")};
  Graph& graph = model.graph;
  Driver driver(model, {});
  Compartment& compartment = driver.compartment();
  const Sites everywhere(compartment.cells());
  Range three = compartment.cells();
  three.end = graph.exprs().Int(3);
  Sites some(three, /*may_repeat=*/true);
  const Memlet node =
      some.AddArray(graph, {.name = "node", .type = DataType::kInt64});
  for (const char* name : {"v", "i", "g"}) {
    some.AddPort(compartment.Shared(name).data, graph.Load(node));
  }

  const std::vector<Mechanism> mechanisms = {Leak("wide"), Leak("local")};
  ASSERT_OK(driver.Start(mechanisms, IonKeeper::kGraph, {&everywhere, &some}));
  graph.body() = Joined(Phases(driver).Currents(compartment.LoadShared("t")));
  driver.Settle(graph.body());
  ASSERT_OK(driver.Errors());
  RemoveUnusedData(model);
  ASSERT_OK(Validate(graph));
  EXPECT_EQ(graph.data(*graph.FindData("local.g")).owner, "local");

  std::vector<int64_t> nodes = {1, 3, 3};
  std::map<std::string, std::vector<double>> values = {
      {"v", {1, 2, 3, 4}},
      {"i", {0, 0, 0, 0}},
      {"g", {0, 0, 0, 0}},
      {"wide.g", {1, 1, 1, 1}},
      {"local.g", {10, 100, 1000}}};
  Arguments arguments;
  arguments.buffers["node"] = {nodes.data(), DataType::kInt64, {3}};
  for (auto& [name, array] : values) {
    arguments.buffers[name] = {
        array.data(), DataType::kFloat64, {std::ssize(array)}};
  }
  std::map<std::string, double> scalars = {{"t", 0}, {"dt", 1}, {"celsius", 6}};
  for (auto& [name, value] : scalars) arguments.buffers[name] = {&value};
  ASSERT_OK(Interpret(graph, arguments));
  EXPECT_THAT(values["i"], testing::ElementsAre(1, 22, 3, 4404));
}

}  // namespace
}  // namespace mechfuse::lowering
