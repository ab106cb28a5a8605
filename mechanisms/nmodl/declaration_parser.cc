#include "mechfuse/mechanisms/nmodl/declaration_parser.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse::nmodl {
namespace {

constexpr char kNeuronKeywords[] =
    "SUFFIX POINT_PROCESS JUNCTION_PROCESS VOLTAGE_PROCESS USEION READ WRITE "
    "VALENCE RANGE GLOBAL POINTER NONSPECIFIC_CURRENT ELECTRODE_CURRENT "
    "THREADSAFE";

void TakeDeclarations(Cursor& cursor, absl::FunctionRef<void()> take_one) {
  cursor.TakeBraces([&] {
    take_one();
    if (cursor.failed()) cursor.state().lost_declarations = true;
  });
}

bool DiffersInC(absl::string_view number) {
  int64_t value = 0;
  return !number.empty() && absl::c_all_of(number, absl::ascii_isdigit) &&
         (!absl::SimpleAtoi(number, &value) ||
          (number.front() == '0' && value > 7));
}

// A number with its sign. Arbor also takes the name of an earlier CONSTANT.
double TakeValue(Cursor& cursor, bool* differs_in_c = nullptr) {
  if (cursor.At("+")) {
    cursor.reporter().NotInNeuron(cursor.Take().location, "a prefix '+'",
                                  Bearing::kCosmetic);
  }
  const double sign = cursor.Accept("-") ? -1 : 1;
  const auto constant = cursor.state().constants.find(cursor.token().text);
  if (cursor.AtName() && constant != cursor.state().constants.end()) {
    cursor.reporter().NotInNeuron(cursor.Take().location, "a name as a value");
    return sign * constant->second;
  }
  if (differs_in_c != nullptr) *differs_in_c = DiffersInC(cursor.token().text);
  return sign * cursor.TakeNumber();
}

void AppendNames(Cursor& cursor, std::vector<Identifier>& names) {
  do {
    names.push_back(cursor.TakeName());
  } while (cursor.Accept(","));
}

void SkipOntologyTerm(Cursor& cursor) {
  const SourceLocation start = cursor.location();
  cursor.reporter().NotInArbor(start, "REPRESENTS", Bearing::kCosmetic);
  if (cursor.TakeUpToSpace().find(':') == absl::string_view::npos) {
    cursor.Fail(start, "REPRESENTS needs an ontology term",
                "write one like NCIT:C17145");
  }
}

void ParseValence(Cursor& cursor, IonUse& use) {
  const SourceLocation start = cursor.location();
  if (cursor.AtName() &&
      !cursor.state().constants.contains(cursor.token().text)) {
    cursor.reporter().NotInNeuron(start, "a name after VALENCE");
    use.valence_variable = cursor.TakeName();
    return;
  }
  const double valence = TakeValue(cursor);
  if (use.valence.value_or(valence) != valence) {
    cursor.Fail(start, absl::StrCat(Quote(use.ion.text), " has two valences"),
                "keep one");
  }
  use.valence = valence;
}

// Several USEIONs of one ion add up.
void ParseIonUse(Cursor& cursor, std::vector<IonUse>& ions) {
  const Identifier ion = cursor.TakeName();
  auto use = std::find_if(ions.begin(), ions.end(), [&](const IonUse& other) {
    return other.ion.text == ion.text;
  });
  if (use == ions.end()) {
    if (ions.size() >= kMaxIons) {
      cursor.Fail(ion.location,
                  absl::StrCat("more ions than the limit of ", kMaxIons),
                  "split the mechanism");
      return;
    }
    use = ions.insert(use, {ion});
  } else {
    cursor.reporter().NotInNeuron(ion.location, "a second USEION of one ion",
                                  Bearing::kCosmetic);
  }
  if (!cursor.AtOneOf("READ WRITE")) {
    cursor.reporter().NotInNeuron(ion.location, "USEION without READ or WRITE",
                                  Bearing::kCosmetic);
  }
  if (cursor.Accept("READ")) AppendNames(cursor, use->reads);
  if (cursor.Accept("WRITE")) AppendNames(cursor, use->writes);
  if (cursor.At("READ")) {
    cursor.reporter().NotInNeuron(cursor.Take().location, "READ after WRITE",
                                  Bearing::kCosmetic);
    AppendNames(cursor, use->reads);
  }
  if (cursor.Accept("VALENCE") || cursor.Accept("CHARGE")) {
    ParseValence(cursor, *use);
  }
}

void ParseMechanismName(Cursor& cursor, MechanismKind kind,
                        Interface& interface) {
  const Token keyword = cursor.Take();
  if (kind == MechanismKind::kArtificialCell) {
    cursor.reporter().Unsupported(keyword.location, keyword.text);
  } else if (kind != MechanismKind::kDensity &&
             kind != MechanismKind::kPointProcess) {
    cursor.reporter().NotInNeuron(keyword.location, keyword.text);
  }
  if (!interface.name.text.empty()) {
    cursor.Fail(keyword.location,
                absl::StrCat("the mechanism is already named ",
                             Quote(interface.name.text)),
                "a file holds one mechanism; remove one of the names");
  }
  interface.kind = kind;
  interface.name = cursor.TakeName();
}

void ParseNeuronItem(Cursor& cursor, Interface& interface) {
  static constexpr std::pair<absl::string_view, MechanismKind> kKinds[] = {
      {"SUFFIX", MechanismKind::kDensity},
      {"POINT_PROCESS", MechanismKind::kPointProcess},
      {"ARTIFICIAL_CELL", MechanismKind::kArtificialCell},
      {"JUNCTION_PROCESS", MechanismKind::kJunctionProcess},
      {"VOLTAGE_PROCESS", MechanismKind::kVoltageProcess}};
  for (const auto& [keyword, kind] : kKinds) {
    if (cursor.At(keyword)) return ParseMechanismName(cursor, kind, interface);
  }
  const std::pair<absl::string_view, std::vector<Identifier>*> lists[] = {
      {"RANGE", &interface.ranges},
      {"GLOBAL", &interface.globals},
      {"POINTER", &interface.pointers},
      {"NONSPECIFIC_CURRENT", &interface.nonspecific_currents},
      {"ELECTRODE_CURRENT", &interface.electrode_currents}};
  ParseState& state = cursor.state();
  state.has_unvouched_access |= cursor.At("POINTER") && !state.said_thread_safe;
  for (const auto& [keyword, names] : lists) {
    if (cursor.Accept(keyword)) return AppendNames(cursor, *names);
  }
  if (cursor.Accept("USEION")) {
    ParseIonUse(cursor, interface.ions);
  } else if (cursor.Accept("THREADSAFE")) {
    interface.thread_safe = state.said_thread_safe = true;
    // Older versions of NEURON let it list variables, to no effect on results.
    if (cursor.AtName() && !cursor.token().starts_line) {
      cursor.reporter().NotInArbor(cursor.TakeNames().front().location,
                                   "names after THREADSAFE",
                                   Bearing::kCosmetic);
    }
  } else if (cursor.At("REPRESENTS")) {
    SkipOntologyTerm(cursor);
  } else if (cursor.reporter().defers() && cursor.Accept("BBCOREPOINTER")) {
    AppendNames(cursor, interface.pointers);
  } else if (cursor.reporter().defers() && cursor.At("RANDOM")) {
    // The names stay undeclared, so a block that uses one is still refused.
    cursor.Take();
    cursor.TakeNames();
  } else if (cursor.AtOneOf("BBCOREPOINTER EXTERNAL RANDOM SECTION")) {
    cursor.FailUnsupported(cursor.location(), cursor.token().text);
  } else {
    cursor.FailExpecting(
        "a keyword of the NEURON block",
        SuggestWord(cursor.token().text, kNeuronKeywords,
                    "names in a list need commas between them"));
  }
}

absl::StatusOr<double> Convert(const UnitTable& units,
                               const Declaration& constant,
                               absl::string_view from_unit,
                               Reporter& reporter) {
  MF_ASSIGN_OR_RETURN(const Quantity from, units.Evaluate(from_unit));
  MF_ASSIGN_OR_RETURN(const Quantity to, units.Evaluate(constant.unit));
  const double value = from.factor / to.factor;
  if (!std::isnormal(value)) {
    return absl::InvalidArgumentError("the conversion factor is out of range");
  }
  if (from.dimension != to.dimension) {
    reporter.Warn(
        constant.name.location,
        absl::StrCat(Quote(from_unit), " and ", Quote(constant.unit),
                     " measure different things"),
        absl::StrCat(
            "as in NEURON, the value is the ratio of their sizes in SI units, ",
            value));
  }
  return value;
}

Declaration ParseUnitConstant(Cursor& cursor, const UnitTable& units) {
  Declaration constant{Section::kUnits, cursor.TakeName()};
  cursor.reporter().NotInArbor(constant.name.location, "a constant in UNITS",
                               Bearing::kCosmetic);
  cursor.Expect("=", "write F = (faraday) (coulomb) or F = 96485 (coulomb)");
  if (!cursor.At("(")) {
    constant.value = TakeValue(cursor, &constant.differs_in_c);
    constant.unit = cursor.TakeUnit();
    return constant;
  }
  const SourceLocation start = cursor.location();
  const std::string from = cursor.TakeUnit();
  if (cursor.Accept("-")) cursor.Expect(">");
  constant.unit = cursor.TakeUnit();
  if (cursor.failed()) return constant;
  const absl::StatusOr<double> value =
      Convert(units, constant, from, cursor.reporter());
  if (value.ok()) {
    constant.value = *value;
  } else {
    cursor.reporter().Error(start, value.status().message(),
                            "define units first, as in (mV) = (millivolt), or "
                            "give the constant as a number");
  }
  return constant;
}

void ParseUnitAlias(Cursor& cursor, UnitTable& units) {
  const SourceLocation start = cursor.location();
  const std::string name = cursor.TakeUnit();
  cursor.Expect("=", "write (mV) = (millivolt)");
  units.Define(name, cursor.TakeUnit());
  if (UnitTable::IsPredefined(name)) {
    cursor.reporter().NotInNeuron(
        start, absl::StrCat("a new definition of the unit ", Quote(name)),
        Bearing::kCosmetic);
  }
}

// `FROM a TO b`, `WITH n` and `START s`; only the start has any effect.
void ParseRangeAndStart(Cursor& cursor, Declaration& declaration) {
  if (cursor.At("FROM")) {
    if (declaration.section != Section::kState) {
      cursor.reporter().NotInArbor(cursor.location(), "FROM outside STATE",
                                   Bearing::kCosmetic);
    }
    cursor.Take();
    TakeValue(cursor);
    cursor.Expect("TO");
    TakeValue(cursor);
    if (cursor.Accept("WITH")) cursor.TakeNumber();
  }
  if (cursor.At("START")) {
    cursor.reporter().NotInArbor(cursor.Take().location, "START");
    const double start = TakeValue(cursor);
    if (declaration.section == Section::kState) declaration.value = start;
  }
}

// `<low, high>`, or a `<tolerance>`, which only guides NEURON's variable step.
void ParseBounds(Cursor& cursor, Declaration& declaration) {
  if (!cursor.At("<")) return;
  if (declaration.section != Section::kParameter) {
    cursor.reporter().NotInArbor(cursor.location(), "a tolerance",
                                 Bearing::kCosmetic);
  }
  cursor.Take();
  const double low = TakeValue(cursor);
  if (cursor.Accept(",")) declaration.bounds = {low, TakeValue(cursor)};
  cursor.Expect(">");
}

Declaration ParseVariable(Cursor& cursor, Section section) {
  if (section == Section::kIndependent) cursor.Accept("SWEEP");
  if (!cursor.AtName()) {
    cursor.FailExpecting(
        "a name", cursor.At(",") ? "declarations need no commas between them"
                  : cursor.AtOneOf("+ - * / ^")
                      ? "a value here is one number; compute others in INITIAL"
                      : "");
  }
  Declaration declaration{section, cursor.TakeName(),
                          cursor.TakeOptionalLength()};
  if (section == Section::kConstant ||
      (section == Section::kParameter && !declaration.length)) {
    if (cursor.Accept("=")) {
      declaration.value = TakeValue(cursor, &declaration.differs_in_c);
    }
  } else if (cursor.At("=")) {
    cursor.Fail(
        cursor.location(),
        absl::StrCat(Quote(declaration.name.text), " cannot have a value here"),
        "assign it in INITIAL");
  }
  if (section == Section::kConstant &&
      (!declaration.value || declaration.length)) {
    cursor.Fail(declaration.name.location, "a CONSTANT is one number",
                "write name = value");
  }
  ParseRangeAndStart(cursor, declaration);
  declaration.unit = cursor.TakeOptionalUnit();
  if (cursor.At("FROM")) {
    cursor.reporter().NotInNeuron(cursor.location(), "FROM after a unit",
                                  Bearing::kCosmetic);
    cursor.reporter().NotInArbor(cursor.location(), "FROM after a unit",
                                 Bearing::kCosmetic);
    ParseRangeAndStart(cursor, declaration);
  }
  ParseBounds(cursor, declaration);
  return declaration;
}

}  // namespace

void ParseNeuronBlock(Cursor& cursor, Interface& interface) {
  TakeDeclarations(cursor, [&] { ParseNeuronItem(cursor, interface); });
}

void ParseUnitsBlock(Cursor& cursor, UnitTable& units,
                     std::vector<Declaration>& declarations) {
  TakeDeclarations(cursor, [&] {
    if (cursor.At("(")) return ParseUnitAlias(cursor, units);
    declarations.push_back(ParseUnitConstant(cursor, units));
  });
}

void ParseVariableBlock(Cursor& cursor, Section section,
                        std::vector<Declaration>& declarations) {
  TakeDeclarations(cursor, [&] {
    const Declaration& added =
        declarations.emplace_back(ParseVariable(cursor, section));
    if (section == Section::kConstant && added.value) {
      cursor.state().constants[added.name.text] = *added.value;
    }
  });
}

}  // namespace mechfuse::nmodl
