// Published files, and cases that other compilers got wrong, against the values
// that NEURON gives.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/mechanisms/nmodl/module.h"
#include "mechfuse/mechanisms/population/population.h"
#include "mechfuse/testing/settings.h"
#include "mechfuse/testing/status.h"
#include "nlohmann/json.hpp"

namespace mechfuse {
namespace {

namespace fs = std::filesystem;

using PublishedTest = PublishedDataTest;

// Occupancies that sum to 1 are known to no better than this.
constexpr double kNoise = 2e-16;

nlohmann::json ReadJson(const fs::path& path) {
  return nlohmann::json::parse(std::ifstream(path));
}

absl::StatusOr<std::unique_ptr<Population>> Alone(const fs::path& file,
                                                  PopulationOptions options) {
  MF_ASSIGN_OR_RETURN(const std::vector<Mechanism> mechanisms,
                      LoadMechanisms({file}, {Semantics::kNeuron}));
  options.backend = Backend::kInterpreter;
  return Population::Create(mechanisms, options);
}

bool UsesCnexpAlone(const fs::path& file) {
  bool alone = true;
  const CheckResult result = CheckFile(file);
  for (const nmodl::Block& block : result.mechanism->module->program.blocks) {
    nmodl::ForEachStatement(block.body, [&](const nmodl::Statement& statement) {
      const auto* solve = std::get_if<nmodl::Solve>(&statement.node);
      alone &=
          solve == nullptr || (solve->method && solve->method->text == "cnexp");
    });
  }
  return alone;
}

void ExpectValues(Population& cells, const nlohmann::json& expected,
                  const std::string& prefix, double tolerance) {
  for (const auto& [name, value] : expected.items()) {
    const std::string column =
        cells.Describe(prefix + name).ok() ? prefix + name : name;
    ASSERT_OK_AND_ASSIGN(const absl::Span<double> values, cells.View(column));
    EXPECT_NEAR(values[0], value.get<double>(),
                std::max(tolerance * std::abs(value.get<double>()), kNoise))
        << column << " at t = " << cells.time();
  }
}

TEST_F(PublishedTest, EveryFileLowersToValidGraphsThatRoundTrip) {
  int count = 0;
  for (const auto& entry :
       fs::recursive_directory_iterator(DataFolder() / "corpus")) {
    if (entry.path().extension() != ".mod") continue;
    SCOPED_TRACE(entry.path());
    ++count;
    const auto mechanisms = LoadMechanisms({entry.path()});
    EXPECT_OK(mechanisms.status());
    if (!mechanisms.ok()) continue;
    ASSERT_OK_AND_ASSIGN(const Graph graph, LowerStandAlone(*mechanisms));
    ASSERT_OK(Validate(graph));
    const std::string text = ToString(graph);
    ASSERT_OK_AND_ASSIGN(const Graph parsed, ParseGraph(text));
    EXPECT_TRUE(ToString(parsed) == text);
  }
  EXPECT_EQ(count, 293);
}

TEST_F(PublishedTest, ArborsFilesLowerUnderArborsSemantics) {
  for (const auto& folder :
       fs::directory_iterator(DataFolder() / "corpus/arbor")) {
    EXPECT_OK(LoadMechanisms({folder.path()}, {Semantics::kArbor}).status());
  }
}

TEST_F(PublishedTest, ClampedChannelsMatchNeuron) {
  const fs::path folder = DataFolder() / "corpus/neuron";
  const nlohmann::json expected = ReadJson(folder / "expected.json");
  EXPECT_EQ(expected.size(), 198);
  for (const auto& [file, values] : expected.items()) {
    SCOPED_TRACE(file);
    const auto cells = Alone(folder / file, {.celsius = 34});
    EXPECT_OK(cells.status());
    if (!cells.ok()) continue;
    Population& cell = **cells;
    std::vector<std::string> columns = {"t", "v"};
    for (const auto& [name, value] : values["after_init"].items()) {
      columns.push_back(name);
    }
    EXPECT_THAT(cell.columns(), testing::UnorderedElementsAreArray(columns));

    const double tolerance = UsesCnexpAlone(folder / file) ? 1e-9 : 1e-6;
    EXPECT_OK(cell.Initialize());
    ExpectValues(cell, values["after_init"], "", tolerance);
    EXPECT_OK(cell.AddVoltageClamp({.levels = {-21.3}}));
    EXPECT_OK(cell.Run(40).status());
    ExpectValues(cell, values["after_40_steps"], "", tolerance);
  }
}

TEST_F(PublishedTest, KnownFaultsOfOtherCompilersAreAbsent) {
  const fs::path folder = DataFolder() / "cases";
  const nlohmann::json expected = ReadJson(folder / "expected.json");
  EXPECT_EQ(expected.size(), 9);
  for (const auto& [file, values] : expected.items()) {
    SCOPED_TRACE(file);
    ASSERT_OK_AND_ASSIGN(const auto cell, Alone(folder / file, {.cm = 1e30}));
    const std::string prefix = CheckFile(folder / file).mechanism->name + ".";
    const double tolerance = file == "two_conserve.mod" ? 1e-7 : 1e-12;
    ASSERT_OK(cell->Initialize());
    ExpectValues(*cell, values["after_init"], prefix, tolerance);
    ASSERT_OK(cell->Run(40).status());
    ExpectValues(*cell, values["after_40_steps"], prefix, tolerance);
  }
}

TEST_F(PublishedTest, EachIonGetsItsOwnConductance) {
  ASSERT_OK_AND_ASSIGN(const auto cell,
                       Alone(DataFolder() / "cases/ion_pool.mod",
                             {.lowering = {.ion_conductances = true}}));
  ASSERT_OK(cell->Initialize());
  ExpectValues(*cell,
               {{"dina_dv", -0.0014579157471585058},
                {"dik_dv", 0.0013786350481458098},
                {"dica_dv", 6.534583024860041e-05}},
               "", 1e-9);
}

TEST_F(PublishedTest, LanesThatTakeDifferentBranchesDoNotMix) {
  const fs::path file = DataFolder() / "cases/else_chain.mod";
  std::vector<double> voltages = {-65, -67};
  for (double v = -100; v <= 20; v += 7.5) voltages.push_back(v);
  ASSERT_OK_AND_ASSIGN(const auto mechanisms, LoadMechanisms({file}));
  ASSERT_OK_AND_ASSIGN(
      const auto cells,
      Population::Create(mechanisms,
                         {.size = std::ssize(voltages), .cm = 1e30}));
  ASSERT_OK(cells->Set("v_init", voltages));
  ASSERT_OK(cells->Run(40).status());
  for (size_t c = 0; c < voltages.size(); ++c) {
    ASSERT_OK_AND_ASSIGN(const auto one,
                         Alone(file, {.v_init = voltages[c], .cm = 1e30}));
    ASSERT_OK(one->Run(40).status());
    for (const std::string& column : one->columns()) {
      if (column == "t") continue;
      const double alone = (*one->View(column))[0];
      EXPECT_NEAR((*cells->View(column))[c], alone, 1e-12 * std::abs(alone))
          << column << " from " << voltages[c] << " mV";
    }
  }
}

}  // namespace
}  // namespace mechfuse
