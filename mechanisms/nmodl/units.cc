#include "mechfuse/mechanisms/nmodl/units.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/nmodl/lexer.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::nmodl {
namespace {

constexpr std::array kBaseUnits = {"m", "kg", "sec", "coul", "K"};

struct Definition {
  absl::string_view names;
  absl::string_view unit;
};

// The constants are the exact ones of the 2019 SI.
constexpr Definition kPredefined[] = {
    {"pi", "3.14159265358979323846"},
    {"mole", "6.02214076+23"},
    {"e", "1.602176634-19 coul"},
    {"c", "299792458 m/sec"},
    {"g", "9.80665 m/sec2"},
    {"% percent", "1|100"},
    {"second s", "sec"},
    {"ms", "millisec"},
    {"us", "microsec"},
    {"ns", "nanosec"},
    {"minute min", "60 sec"},
    {"hour hr", "60 min"},
    {"hertz Hz hz", "/sec"},
    {"gram gm", "millikg"},
    {"mg", "milligram"},
    {"meter metre", "m"},
    {"cm", "centimeter"},
    {"mm", "millimeter"},
    {"nm", "nanometer"},
    {"km", "kilometer"},
    {"micron", "micrometer"},
    {"angstrom", "decinanometer"},
    {"inch in", "2.54 cm"},
    {"foot feet ft", "12 in"},
    {"cc", "cm3"},
    {"liter litre", "kilocc"},
    {"ml", "milliliter"},
    {"newton nt N", "kg-m/sec2"},
    {"pascal", "nt/m2"},
    {"joule", "nt-m"},
    {"erg", "cm2-gm/sec2"},
    {"cal calorie", "4.1868 joule"},
    {"kcal", "kilocal"},
    {"watt", "joule/sec"},
    {"coulomb C", "coul"},
    {"ampere amp", "coul/sec"},
    {"volt V", "watt/amp"},
    {"ohm", "volt/amp"},
    {"kilohm", "kiloohm"},
    {"megohm", "megaohm"},
    {"mho siemens", "/ohm"},
    {"farad", "coul/volt"},
    {"pf", "picofarad"},
    {"eV ev", "e-volt"},
    {"kelvin degC", "K"},
    {"boltzmann k", "1.380649-23 joule/K"},
    {"planck", "6.62607015-34 joule-sec"},
    {"two", "2"},
    {"hbar", "planck/two-pi"},
    {"gasconstant R", "k-mole"},
    {"faraday", "e-mole"},
};

// Not predefined in NEURON, where a file may therefore define them.
constexpr Definition kCustomary[] = {{"avogadro", "mole"}, {"degK", "K"}};

constexpr std::pair<absl::string_view, double> kPrefixes[] = {
    {"atto", 1e-18}, {"femto", 1e-15}, {"pico", 1e-12}, {"nano", 1e-9},
    {"micro", 1e-6}, {"milli", 1e-3},  {"centi", 1e-2}, {"deci", 1e-1},
    {"deka", 1e1},   {"hecto", 1e2},   {"kilo", 1e3},   {"mega", 1e6},
    {"meg", 1e6},    {"giga", 1e9},    {"tera", 1e12}};

absl::string_view TakeWhile(absl::string_view characters,
                            absl::string_view& text) {
  const absl::string_view taken =
      text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

// `1.5`, or `1.5-3` for 1.5e-3; 1 if there is no number.
absl::StatusOr<double> TakeDecimal(absl::string_view& text) {
  TakeWhile(" \t", text);
  const size_t length_in_code = NumberLength(text);
  std::string number(TakeWhile("0123456789.", text));
  if (number.empty()) return 1.0;
  if (length_in_code > number.size()) {
    return absl::InvalidArgumentError(
        "in a unit 'e' is the elementary charge, so 1e-3 is written 1-3");
  }
  if (text.size() > 1 && (text[0] == '+' || text[0] == '-') &&
      absl::ascii_isdigit(text[1])) {
    absl::StrAppend(&number, "e", TakeWhile("+-", text));
    absl::StrAppend(&number, TakeWhile("0123456789", text));
  }
  double value = 0;
  if (absl::SimpleAtod(number, &value) && value > 0) return value;
  return absl::InvalidArgumentError(
      absl::StrCat(Quote(number), " is not a positive number"));
}

bool TakePrefix(absl::string_view& name, double& factor) {
  for (const auto& [prefix, scale] : kPrefixes) {
    if (!absl::ConsumePrefix(&name, prefix)) continue;
    factor *= scale;
    return true;
  }
  return false;
}

}  // namespace

UnitTable::UnitTable() {
  for (size_t i = 0; i < kBaseUnits.size(); ++i) {
    Quantity base;
    base.dimension[i] = 1;
    units_[kBaseUnits[i]] = base;
  }
  const auto define_all = [&](const auto& definitions) {
    for (const auto& [names, unit] : definitions) {
      for (const absl::string_view name : absl::StrSplit(names, ' ')) {
        Define(name, unit);
      }
    }
  };
  define_all(kPredefined);
  define_all(kCustomary);
}

bool UnitTable::IsPredefined(absl::string_view name) {
  return std::count(kBaseUnits.begin(), kBaseUnits.end(), name) > 0 ||
         std::any_of(std::begin(kPredefined), std::end(kPredefined),
                     [&](const Definition& definition) {
                       return IsOneOf(name, definition.names);
                     });
}

void UnitTable::Define(absl::string_view name, absl::string_view definition) {
  units_.insert_or_assign(std::string(name), Evaluate(definition));
}

absl::StatusOr<Quantity> UnitTable::Evaluate(absl::string_view unit) const {
  Quantity result;
  MF_ASSIGN_OR_RETURN(result.factor, TakeDecimal(unit));
  if (absl::ConsumePrefix(&unit, "|")) {
    MF_ASSIGN_OR_RETURN(const double divisor, TakeDecimal(unit));
    result.factor /= divisor;
  }
  bool divides = false;
  while (true) {
    divides |= TakeWhile(" \t-/", unit).find('/') != absl::string_view::npos;
    if (unit.empty()) return result;
    absl::string_view name = unit.substr(0, unit.find_first_of(" \t-/"));
    unit.remove_prefix(name.size());
    int power = 1;
    if (name.size() > 1 && name.back() >= '1' && name.back() <= '9') {
      power = name.back() - '0';
      name.remove_suffix(1);
    }
    MF_ASSIGN_OR_RETURN(const Quantity term, Find(name));
    for (; power > 0; --power) {
      result.factor =
          divides ? result.factor / term.factor : result.factor * term.factor;
      for (size_t i = 0; i < term.dimension.size(); ++i) {
        result.dimension[i] += divides ? -term.dimension[i] : term.dimension[i];
      }
    }
  }
}

absl::StatusOr<Quantity> UnitTable::Find(absl::string_view name) const {
  double scale = 1;
  for (absl::string_view stem = name;
       !stem.empty() && name.size() <= kMaxNameLength;) {
    if (const auto found = units_.find(stem); found != units_.end()) {
      MF_ASSIGN_OR_RETURN(Quantity quantity, found->second);
      quantity.factor *= scale;
      return quantity;
    }
    if (!TakePrefix(stem, scale) && !absl::ConsumeSuffix(&stem, "s")) break;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the unit ", Quote(name), " is not known"));
}

}  // namespace mechfuse::nmodl
