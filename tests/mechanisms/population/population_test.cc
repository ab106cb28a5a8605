#include "mechfuse/mechanisms/population/population.h"

#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

#include "../bench.h"
#include "mechfuse/graph/interpreter.h"

namespace mechfuse {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

constexpr char kLeak[] =
    "NEURON { SUFFIX leak NONSPECIFIC_CURRENT i RANGE g }\n"
    "PARAMETER { g = 0.001 (S/cm2)  e = -65 }\nBREAKPOINT { i = g*(v - e) }";

constexpr char kGate[] =
    "NEURON { SUFFIX gate USEION k READ ek WRITE ik RANGE m0, minf }\n"
    "PARAMETER { m0 = 0.5 }\nASSIGNED { minf }\nSTATE { m }\n"
    "BREAKPOINT { SOLVE s METHOD cnexp  ik = 0.01*m^4*(v - ek) }\n"
    "DERIVATIVE s { minf = f(v)  m' = (minf - m)/2 }\n"
    "FUNCTION f(u) { TABLE FROM -100 TO 50 WITH 150  f = 1/(1 + exp(-(u + "
    "50)/10)) }";

std::vector<double> ValuesOf(const Array& array) {
  return {array.span().begin(), array.span().end()};
}

TEST(Loading, ReadsFoldersInOrderAndRefusesTwins) {
  const std::filesystem::path folder = testing::TempDir() + "mechfuse loading";
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  EXPECT_THAT(MessageOf(LoadMechanisms({folder})), HasSubstr("no .mod files"));
  std::ofstream(folder / "b.mod") << kLeak;
  std::ofstream(folder / "a.MOD") << kGate;
  std::ofstream(folder / "notes.txt") << "not NMODL";

  const std::vector<Mechanism> loaded = OrDie(LoadMechanisms(
      {folder, folder / "b.mod"}, {.preferred = Semantics::kArbor}));
  ASSERT_EQ(loaded.size(), 2);
  EXPECT_EQ(loaded[0].semantics, Semantics::kNeuron);
  EXPECT_THAT(loaded[0].semantics_reason, HasSubstr("only NEURON accepts"));
  EXPECT_EQ(loaded[1].semantics, Semantics::kArbor);
  EXPECT_EQ(loaded[1].parameters[0].unit, "S/cm2");

  std::ofstream(folder / "c.mod") << kLeak;
  EXPECT_THAT(
      MessageOf(LoadMechanisms({folder})),
      AllOf(HasSubstr("c.mod:1:17: error: 'leak' is already defined by"),
            HasSubstr("b.mod")));
  EXPECT_THAT(MessageOf(LoadMechanisms({folder / "d.mod"})),
              HasSubstr("d.mod"));
  std::filesystem::remove_all(folder);
}

TEST(HostDrivenForm, TakesTheSameStepsAsAPopulation) {
  const std::vector<Mechanism> mechanisms = {Neuron(kGate), Arbor(kLeak)};
  const Graph graph = OrDie(Lower(mechanisms));
  Arguments arguments{.symbols = {{"n", 1}}};
  std::map<std::string, std::vector<double>> data;
  for (const DataId id : graph.DataIds(Storage::kArgument)) {
    const Layout layout = OrDie(LayoutOf(graph, id, arguments.symbols));
    std::vector<double>& values = data[graph.data(id).name];
    values.assign(layout.span, graph.data(id).default_value.value());
    arguments.buffers[graph.data(id).name] = {.data = values.data(),
                                              .shape = layout.shape};
  }
  const auto run = [&](Phase phase) {
    arguments.symbols["phase"] = static_cast<int64_t>(phase);
    ASSERT_OK(Interpret(graph, arguments));
  };
  run(Phase::kInitialize);
  for (int step = 0; step < 20; ++step) {
    run(Phase::kCurrents);
    data["v"][0] -= data["i"][0] / (1e-3 / 0.025 + data["g"][0]);
    run(Phase::kStates);
  }
  EXPECT_NEAR(data["v"][0], Bench(mechanisms).After(20)["v"], 1e-12);
  EXPECT_LT(data["v"][0], -66);
}

TEST(Population, BackEndsAgreeHoweverARunIsDivided) {
  const auto trace = [](int64_t size, Backend backend, int64_t every) {
    const Bench cells({Neuron(kGate), Arbor(kLeak)}, {.size = size}, backend);
    Clamp pulse{.start = 0.3, .duration = 1};
    for (int64_t c = 0; c < size; ++c) {
      pulse.levels.push_back(0.1 * static_cast<double>(c));
    }
    EXPECT_OK(cells->AddCurrentClamp(pulse));
    EXPECT_OK(cells->Run(80, {{"v"}, every}).status());
    return cells.All("v");
  };
  for (const int64_t size : {0, 1, 19}) {
    const std::vector<double> reference = trace(size, Backend::kInterpreter, 1);
    EXPECT_EQ(trace(size, Backend::kInterpreter, 80), reference);
    for (const Backend backend : {Backend::kUnoptimized, Backend::kOptimized}) {
      EXPECT_THAT(trace(size, backend, 80),
                  Pointwise(DoubleNear(1e-9), reference));
    }
  }
}

TEST(Population, ClampsActInTheStepsWhoseMidpointsTheyHold) {
  const Bench cells({}, {.size = 2, .dt = 1, .v_init = 0, .area = 1e5});
  ASSERT_OK(cells->AddCurrentClamp({0.5, 2, {1, 2}}));
  ASSERT_OK(cells->AddCurrentClamp({1.4, 0.2, {10}}));
  ASSERT_OK(cells->AddVoltageClamp({3, 1, {-5, -7}}));
  const Recording trace = OrDie(cells->Run(5, {{"v", "t"}, 1, {{1}}}));
  EXPECT_THAT(ValuesOf(trace.values[0]),
              Pointwise(DoubleNear(1e-12), {0, 2, 14, 14, -7, -7}));
  EXPECT_THAT(ValuesOf(trace.times), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_EQ(ValuesOf(trace.values[1]), ValuesOf(trace.times));
  ASSERT_OK(cells->Initialize());
  EXPECT_NEAR(cells.After(1)["v"], 1, 1e-12);
}

TEST(Population, HoldsAStateUntilInitialHasRun) {
  const Bench cells({Neuron("NEURON { SUFFIX s } STATE { x y }\n"
                            "INITIAL { x = 1  y = v }\n"
                            "BREAKPOINT { SOLVE d METHOD euler }\n"
                            "DERIVATIVE d { x' = 1 }")},
                    {.size = 2, .dt = 1});
  ASSERT_OK(cells->Set("s.x", {5, 6}));
  ASSERT_OK(cells->Set("v", {-10, -20}));
  EXPECT_THAT(MessageOf(cells->Set("s.y", 1)), HasSubstr("no step reads it"));
  EXPECT_THAT(cells.After(1).All("s.x"), ElementsAre(6, 7));
  EXPECT_THAT(cells.All("s.y"), ElementsAre(-10, -20));
  ASSERT_OK(cells->Initialize());
  EXPECT_THAT(cells.All("s.x"), ElementsAre(1, 1));
  EXPECT_THAT(cells.All("v"), ElementsAre(-10, -20));
}

TEST(Population, RefusesValuesThatItWouldIgnore) {
  const Bench cells({Neuron(kGate), Neuron(kLeak)}, {.size = 2});
  const auto set = [&](const std::string& name,
                       const std::vector<double>& values) {
    return MessageOf(cells->Set(name, values));
  };
  EXPECT_THAT(set("leak.gg", {1}), HasSubstr("did you mean 'leak.g'?"));
  EXPECT_THAT(set("leak.g", {1, 2, 3}), HasSubstr("not 3"));
  EXPECT_THAT(set("leak.g", {NAN}), HasSubstr("a number"));
  EXPECT_THAT(set("leak.e", {1, 2, 3}), HasSubstr("not 3"));
  EXPECT_THAT(set("gate.minf", {1}), HasSubstr("computes it anew"));
  EXPECT_THAT(set("gate.m", {1, NAN}), HasSubstr("give every cell a number"));
  EXPECT_THAT(set("dt", {1}), HasSubstr("fixed"));
  EXPECT_THAT(set("area", {0}), HasSubstr("above 0"));
  ASSERT_OK(cells->Initialize());
  EXPECT_EQ(set("gate.m", {0.1, 0.2}), "");
  EXPECT_EQ(set("gate.m0", {0.9}), "");
  EXPECT_THAT(MessageOf(cells->Run(1)),
              HasSubstr("'gate.m0' was changed after"));
  ASSERT_OK(cells->Initialize());
  EXPECT_EQ(cells.After(0)["gate.m"], 0.9);
}

TEST(Population, RefusesSizesBeyondTheMachine) {
  const auto create = [](const PopulationOptions& options) {
    return MessageOf(Population::Create({Neuron(kLeak)}, options));
  };
  EXPECT_THAT(create({.size = -1}), HasSubstr("size"));
  EXPECT_THAT(create({.size = int64_t{1} << 39}), HasSubstr("would need"));
  EXPECT_THAT(create({.dt = 0}), HasSubstr("dt"));
  const Bench cells({Neuron(kLeak)}, {.size = 1000});
  EXPECT_THAT(MessageOf(cells->Run(int64_t{1} << 40, {{"v"}})),
              HasSubstr("would need"));
  EXPECT_THAT(MessageOf(cells->Run(1, {{"v"}, 0})), HasSubstr("at least 1"));
  EXPECT_THAT(MessageOf(cells->Run(1, {{"v"}, 1, {{1000}}})),
              HasSubstr("cell 1000"));
}

TEST(Population, StopsAtTheEndOfAStep) {
  const Bench cells({Neuron(kGate)});
  RunControl control;
  std::thread watcher([&] {
    while (control.steps_done == 0) std::this_thread::yield();
    control.stop = true;
  });
  const int64_t steps = OrDie(cells->Run(1'000'000'000, {}, &control)).steps;
  watcher.join();
  ASSERT_LT(steps, 1'000'000'000);
  EXPECT_EQ(control.steps_done, steps);
  EXPECT_EQ(cells["gate.m"], Bench({Neuron(kGate)}).After(steps)["gate.m"]);
}

TEST(Population, PointersAreInputsOrAliases) {
  const Mechanism probe = Neuron(
      "NEURON { SUFFIX m POINTER pre RANGE r } ASSIGNED { pre r } BREAKPOINT { "
      "r = pre }");
  const Bench input({probe});
  EXPECT_THAT(MessageOf(input->Initialize()), HasSubstr("'m.pre' must be set"));
  ASSERT_OK(input->Set("m.pre", 3));
  EXPECT_EQ(input.After(1)["m.r"], 3);
  const Bench alias({Neuron(kGate), probe},
                    {.lowering = {.pointers = {{"m.pre", "gate.m"}}}});
  alias.After(3);
  EXPECT_EQ(alias["m.r"], alias["gate.m"]);
  EXPECT_THAT(MessageOf(Lower({probe}, {.pointers = {{"m.pre", "w"}}})),
              HasSubstr("no such variable"));
}

// The decimal digits of `log` tell the events so far.
std::string Receiver(const std::string& rest) {
  return "NEURON { POINT_PROCESS s RANGE log, last }\nASSIGNED { log last }\n" +
         rest;
}

TEST(Events, ArriveByEachSimulatorsRule) {
  const auto logs = [](const Mechanism& synapse) {
    const Bench cells({synapse}, {.size = 2, .dt = 1});
    EXPECT_OK(cells->Connect({"s", 1, {3}, {0.25, 1.5}}));
    EXPECT_OK(cells->Connect({"s", 1, {2}, {0.75}}));
    EXPECT_OK(cells->Connect({"s", 0, {7}, {0.75}}));
    return ValuesOf(OrDie(cells->Run(2, {{"s.log"}, 1, {{1}}})).values[0]);
  };
  const std::string text =
      Receiver("BREAKPOINT {}\nNET_RECEIVE(w) { log = 10*log + w }");
  EXPECT_THAT(logs(Neuron(text)), ElementsAre(0, 3, 323));
  EXPECT_THAT(logs(Arbor(text)), ElementsAre(0, 23, 233));
}

TEST(Events, ConnectionsKeepWeightsAndInstancesPostToThemselves) {
  const Bench cell({Neuron(Receiver(
      "INITIAL { log = 0  net_send(0.1, 9) }\n"
      "NET_RECEIVE(w, count) { INITIAL { count = 4 }\n"
      "last = t\nif (flag == 0) { count = count + 1\n"
      "if (count == 5) { net_send(10, 1) } else { net_move(t + 0.5) } }\n"
      "else { state_discontinuity(log, 100*log + 10*flag + count) net_event(t) "
      "} }"))});
  ASSERT_OK(cell->Connect({"s", 0, {1}, {1, 2.01}}));
  for (int run = 0; run < 2; ++run) {
    ASSERT_OK(cell->Initialize());
    EXPECT_EQ(cell.After(800)["s.log"], 9016);
    EXPECT_EQ(cell["s.last"], 2.51);
    ASSERT_EQ(cell->emitted_events().size(), 2);
    EXPECT_EQ(cell->emitted_events()[0].time, 0.1);
  }
  EXPECT_THAT(MessageOf(cell->Connect({"s", 0, {1}, {3}})),
              HasSubstr("from 20 ms on"));
  EXPECT_THAT(MessageOf(cell->Connect({"s", 1})), HasSubstr("no cell 1"));
  EXPECT_THAT(MessageOf(cell->Connect({"s", 0, {1, 2, 3}})),
              HasSubstr("at most 2"));
}

TEST(Events, FaultyPostsAreErrors) {
  for (const auto& [call, message] :
       {std::pair("net_send(0, 1)", "more than 100000 events"),
        {"net_send(-1, 1)", "a time that has passed"},
        {"net_move(t + 1)", "no event of flag 1 to move"}}) {
    const Bench cell(
        {Neuron(Receiver(std::string("NET_RECEIVE(w) { ") + call + " }"))}, {},
        Backend::kUnoptimized);
    ASSERT_OK(cell->Connect({"s", 0, {}, {0.1}}));
    EXPECT_THAT(MessageOf(cell->Run(10)), HasSubstr(message));
  }
}

TEST(ArborsKinds, JunctionsCoupleCellsAndSpikesArePosted) {
  const Mechanism junction = Arbor(
      "NEURON { JUNCTION_PROCESS gj NONSPECIFIC_CURRENT i }\nBREAKPOINT { i = "
      "0.4*(v - v_peer) }");
  for (const Backend backend : {Backend::kInterpreter, Backend::kOptimized}) {
    const Bench pair({junction}, {.size = 3}, backend);
    ASSERT_OK(pair->Set("v_init", {0, -60, 7}));
    EXPECT_THAT(MessageOf(pair->Set("gj.peer", 3)),
                HasSubstr("number of a cell"));
    ASSERT_OK(pair->Set("gj.peer", {1, 0, -1}));
    EXPECT_THAT(pair.After(1).All("v"),
                Pointwise(DoubleNear(1e-12), {-30, -30, 7}));
  }

  const Bench cell(
      {Arbor("NEURON { VOLTAGE_PROCESS ramp }\nBREAKPOINT { v = v + 20 }"),
       Arbor(Receiver(
           "BREAKPOINT {}\nPOST_EVENT(ago) {\nlog = log + 1\nlast = ago\n}"))},
      {.dt = 1});
  EXPECT_EQ(cell.After(5)["v"], 35);
  EXPECT_EQ(cell["s.log"], 1);
  EXPECT_EQ(cell["s.last"], 0.25);
}

}  // namespace
}  // namespace mechfuse
