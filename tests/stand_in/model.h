// A cell for the stand-in, read from a text of such lines:
//
//   cvs COUNT
//   celsius FIRST STEP PERIOD        It rises along each PERIOD CVs.
//   ion NAME CHARGE REVERSAL INSIDE OUTSIDE
//   add MECHANISM FIRST_CV END_CV INSTANCES_PER_CV [PARAMETER VALUE]...
//   also FIRST_CV END_CV [PARAMETER VALUE]...
//                                    Adds the last mechanism to later CVs too.
//   stranger                         Skips a mechanism's id.
//   # A comment.
#ifndef MECHFUSE_TESTS_STAND_IN_MODEL_H_
#define MECHFUSE_TESTS_STAND_IN_MODEL_H_

#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace stand_in {

struct Model {
  struct Ion {
    double charge, reversal, inside, outside;
  };
  struct Region {
    int first = 0;
    int end = 0;
    std::map<std::string, double> values;
  };
  struct Placement {
    std::string mechanism;
    unsigned id = 0;
    int per_cv = 0;
    std::vector<Region> regions;
  };

  explicit Model(const std::string& path) {
    std::ifstream file(path);
    if (!file) throw std::runtime_error("cannot read " + path);
    int number = 1;
    for (std::string line; std::getline(file, line); ++number) {
      if (Take(std::istringstream(line))) continue;
      throw std::runtime_error(path + ":" + std::to_string(number) +
                               ": not a line that model.h describes");
    }
  }

  int cvs = 1;
  double celsius = 6.3;
  double warming = 0;
  int period = 1;
  std::map<std::string, Ion> ions;
  std::vector<Placement> placements;

 private:
  bool Take(std::istringstream words) {
    std::string word;
    if (!(words >> word) || word[0] == '#') return true;
    if (word == "cvs") return words >> cvs && cvs > 0;
    if (word == "celsius") {
      return words >> celsius >> warming >> period && period > 0;
    }
    if (word == "ion" && words >> word) {
      auto& [charge, reversal, inside, outside] = ions[word];
      return !(words >> charge >> reversal >> inside >> outside).fail();
    }
    Region region;
    if (word == "also") {
      words >> region.first >> region.end;
      return !placements.empty() &&
             region.first >= placements.back().regions.back().end &&
             AddToLastPlacement(region, words);
    }
    const unsigned id = next_id_++;
    if (word != "add") return word == "stranger";
    Placement& added = placements.emplace_back(Placement{"", id, 0, {}});
    words >> added.mechanism >> region.first >> region.end >> added.per_cv;
    return AddToLastPlacement(region, words);
  }

  // The rest of `words` are the region's values.
  bool AddToLastPlacement(Region& region, std::istringstream& words) {
    if (!words || region.first < 0 || region.end > cvs) return false;
    for (std::string name; words >> name;) {
      if (!(words >> region.values[name])) return false;
    }
    placements.back().regions.push_back(region);
    return true;
  }

  unsigned next_id_ = 0;
};

}  // namespace stand_in

#endif  // MECHFUSE_TESTS_STAND_IN_MODEL_H_
