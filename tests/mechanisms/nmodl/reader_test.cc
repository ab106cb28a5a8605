// What the reader makes of valid text, and of files.
#include "mechfuse/mechanisms/nmodl/reader.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mechfuse/mechanisms/nmodl/limits.h"
#include "mechfuse/testing/settings.h"
#include "mechfuse/testing/status.h"

namespace mechfuse::nmodl {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

Module Read(absl::string_view text) {
  Module module = ReadText(text);
  EXPECT_OK(module.status());
  return module;
}

// In prefix form: (+ a 1).
std::string Show(const Expression& expression) {
  static constexpr const char* kSymbols[] = {
      "",  "\"", "",  "'",  "",  "neg", "!",  "+",  "-",  "*",
      "/", "^",  "<", "<=", ">", ">=",  "==", "!=", "&&", "||"};
  if (expression.kind == ExpressionKind::kNumber) {
    return absl::StrCat(expression.number);
  }
  std::string text =
      kSymbols[static_cast<int>(expression.kind)] + expression.name;
  if (expression.operands.empty()) return text;
  for (const Expression& operand : expression.operands) {
    text += " " + Show(operand);
  }
  return "(" + text + ")";
}

// The whole expressions of every statement of the first block.
std::string Show(const Module& module) {
  std::string text;
  ForEachStatement(
      module.program.blocks.at(0).body, [&](const Statement& statement) {
        for (const Expression* expression : ExpressionsOf(statement)) {
          absl::StrAppend(&text, text.empty() ? "" : "; ", Show(*expression));
        }
      });
  return text;
}

TEST(Reader, GroupsExpressionsAsNeuronDoes) {
  const std::pair<const char*, const char*> cases[] = {
      {"-a^2", "(neg (^ a 2))"},
      {"a^b^2", "(^ a (^ b 2))"},
      {"a^-b*2", "(* (^ a (neg b)) 2)"},
      {"a - b - 1", "(- (- a b) 1)"},
      {"a/b*2", "(* (/ a b) 2)"},
      {"a == b < 1", "(== a (< b 1))"},
      {"a || b && !a < 1", "(|| a (&& b (< (! a) 1)))"},
      {"a<-1", "(< a (neg 1))"},
      {"1.e-3 + .5E+1 + 2.", "(+ (+ 0.001 5) 2)"},
      {"10 (mV/ms:?)*a", "(* 10 a)"},
      {"a : one\n + ? two\n N", "(+ a -3)"},
      {"z[a + 1]/2", "(/ (z (+ a 1)) 2)"},
      {"z[INT(a/b)]", "(z (INT (/ a b)))"},
  };
  for (const auto& [text, tree] : cases) {
    EXPECT_EQ(
        Show(Read(absl::StrCat(
            "DEFINE N -3 ASSIGNED { a b z[4] } INITIAL { a = ", text, " }"))),
        absl::StrCat("a; ", tree));
  }
}

TEST(Reader, ReadsLoops) {
  EXPECT_EQ(Show(Read("ASSIGNED { n z[4] } INITIAL { FROM i = 0 TO n BY 2 { "
                      "z[i] = i/2 } }")),
            "0; n; 2; (z i); (/ i 2)");
}

TEST(Reader, ReadsKineticSchemes) {
  const Module module = Read(R"(
    STATE { a b[2] c } PARAMETER { k }
    KINETIC scheme {
      COMPARTMENT i, k*i {b}
      ~ 2a + b[0] <-> c (k, 2*k)
      ~ c -> (k)
      ~ b[1] << (f_flux - b_flux)
      CONSERVE a + 2 c = 1
    })");
  EXPECT_EQ(Show(module),
            "(* k i); a; (b 0); c; k; (* 2 k); c; k; (b 1); (- f_flux b_flux); "
            "a; c; 1");
  const Body& body = module.FindBlock("scheme")->body;
  EXPECT_EQ(std::get<Compartment>(body[0].node).index->text, "i");
  EXPECT_EQ(std::get<Reaction>(body[1].node).left[0].count, 2);
  EXPECT_FALSE(std::get<Reaction>(body[2].node).backward);
  EXPECT_EQ(std::get<Conserve>(body[4].node).terms[1].count, 2);
}

TEST(Reader, ResolvesEachVariable) {
  const Module module = Read(R"(
    TITLE it's a {title}
    NEURON {
      POINT_PROCESS syn REPRESENTS NCIT:C17145 THREADSAFE
      USEION ca READ cao, cai WRITE cai VALENCE 2 REPRESENTS [CHEBI:29108]
      ELECTRODE_CURRENT i RANGE g, flag GLOBAL q POINTER pre
    }
    INDEPENDENT { t FROM 0 TO 1 WITH 1 (ms) }
    PARAMETER { g = -1.23456789 (uS) <0, 1e9> celsius = 22 }
    CONSTANT { cao = 2 (mM) }
    ASSIGNED { q[3] pre }
    STATE { cai (mM) <1e-6> m FROM 0 TO 1 START 0.5 }
    LOCAL scratch
    INITIAL { m = m0 }
    BEFORE STEP { PROTECT scratch = t }
    NET_RECEIVE(w (uS), last) { INITIAL { last = 0 } printf("%g: }\n", flag) })");
  const auto variable = [&](const char* name) {
    return *module.FindVariable(name);
  };
  EXPECT_EQ(module.program.interface.ions.at(0).valence, 2);
  EXPECT_EQ(variable("g").value, -1.23456789);
  EXPECT_EQ(variable("g").unit, "uS");
  EXPECT_EQ(variable("g").visibility, Visibility::kRange);
  EXPECT_EQ(variable("q").length, 3);
  EXPECT_EQ(variable("i").current, CurrentRole::kElectrode);
  EXPECT_EQ(variable("m0").value, 0.5);
  EXPECT_TRUE(variable("cai").ion->read && variable("cai").ion->written);
  EXPECT_TRUE(variable("scratch").assigned);
  EXPECT_FALSE(variable("g").used);
  const std::pair<const char*, VariableKind> kinds[] = {
      {"cai", VariableKind::kState},
      {"cao", VariableKind::kIon},
      {"celsius", VariableKind::kBuiltin},
      {"flag", VariableKind::kBuiltin},
      {"pre", VariableKind::kPointer},
      {"scratch", VariableKind::kFileLocal}};
  for (const auto& [name, kind] : kinds) {
    EXPECT_EQ(variable(name).kind, kind) << name;
  }
}

TEST(Reader, KeepsScopesApartAsNeuronDoes) {
  EXPECT_EQ(
      Show(Read("ASSIGNED { a } INITIAL { a = 1 } LOCAL a INITIAL { a = 2 }")),
      "a; 1; a__local; 2");
  EXPECT_THAT(
      MessageOf(ReadText("INITIAL { LOCAL a } INITIAL { a = 2 }").status()),
      HasSubstr("'a' is not declared"));
}

TEST(Reader, UnderstandsHarmlessVerbatim) {
  const Module module = Read(R"(
    NEURON { USEION ca READ cai }
    VERBATIM
    #include <stdlib.h>  // for nothing
    ENDVERBATIM
    PROCEDURE p() {
      VERBATIM /* it's: "fine" */
      cai = _ion_cai; return (1);
      ENDVERBATIM
    })");
  const Body& body = module.FindBlock("p")->body;
  ASSERT_EQ(body.size(), 2);
  EXPECT_EQ(std::get<IonReload>(body[0].node).variable.text, "cai");
  EXPECT_EQ(std::get<Return>(body[1].node).value, 1);
  EXPECT_EQ(ToString(body[1].location), "text.mod:8:23");
}

// The values are those that NEURON 9.0 emits.
TEST(Reader, ConvertsUnitConstantsToTheLastBit) {
  const std::pair<const char*, double> cases[] = {
      {"(faraday) (coulomb)", 0x1.78e555060882cp+16},
      {"(faraday) (kilocoulombs)", 0x1.81f0fae775425p+6},
      {"(faraday) (10000 coulomb)", 0x1.34c0c8b92a9b7p+3},
      {"(k-mole) (joule/degC)", 0x1.0a1013e8990bep+3},
      {"(R) (mV-coulomb/degC)", 0x1.03d3b37125759p+13},
      {"(pi) (1)", 0x1.921fb54442d18p+1},
      {"(mole) (1)", 0x1.fe185ca57c517p+78},
      {"(mM-micron3) (1)", 0x1.2725dd1d243aap-60},
      {"(1.5-3 coul) (e)", 0x1.0a176ee6f2844p+53},
      {"(1|3 liter) (cm3)", 0x1.4d55555555555p+8},
      {"(foot) -> (inch)", 12},
      {"96520 (coul)", 96520},
  };
  for (const auto& [text, value] : cases) {
    const Module module =
        Read(absl::StrCat("UNITS { (molar) = (1/liter) (mM) = (millimolar) "
                          "(mV) = (millivolt) X = ",
                          text, " }"));
    EXPECT_EQ(module.FindVariable("X")->value, value) << text;
    EXPECT_TRUE(module.diagnostics.empty()) << text;
  }
}

TEST(Reader, GivesOneResultHoweverTheTextWasSaved) {
  const std::string text =
      "COMMENT\n\xC2\xB5 }\nENDCOMMENT\nSTATE { m }\nINITIAL {\n\tm = n : "
      "\xC2\xB5\n}";
  const std::string expected =
      "text.mod:6:6: error: 'n' is not declared\n\tm = n : \xC2\xB5\n\t    ^\n"
      "declare it in PARAMETER or ASSIGNED, or as a LOCAL";
  for (const std::string& saved :
       {text, text + "\n\x1A\r\n", "\xEF\xBB\xBF" + text,
        absl::StrReplaceAll(text, {{"\n", "\r\n"}}),
        absl::StrReplaceAll(text, {{"\n", "\r"}}),
        absl::StrReplaceAll(text, {{"}\n", "}\r"}, {"T\n", "T\r\n"}})}) {
    EXPECT_EQ(MessageOf(ReadText(saved).status()), expected);
  }
  const std::string latin1 = absl::StrReplaceAll(text, {{"\xC2", ""}});
  EXPECT_EQ(MessageOf(ReadText(latin1).status()),
            absl::StrReplaceAll(expected, {{"\xC2", ""}}));
}

TEST(Reader, NamesAMechanismAfterItsFileIfNeedBe) {
  EXPECT_EQ(
      ReadText("STATE { m }", "a b/2 \"x\".MOD").program.interface.name.text,
      "mod2__x_");
}

class ReaderOfFiles : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  fs::path Write(const std::string& name, absl::string_view text) {
    const fs::path path = folder_ / name;
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << text;
    return path;
  }

  std::string Errors(absl::string_view text) {
    return MessageOf(ReadFile(Write("main.mod", text)).status());
  }

  const fs::path folder_ =
      fs::path(testing::TempDir()) /
      absl::StrCat(
          "nmodl ", getpid(),
          testing::UnitTest::GetInstance()->current_test_info()->name());
};

TEST_F(ReaderOfFiles, IncludesBesideTheIncludingFile) {
  Write("parts/a.inc", "INCLUDE \"b.inc\"");
  Write("parts/b.inc", "DEFINE N 2\nFUNCTION f() { f = oops }");
  EXPECT_THAT(
      Errors("INCLUDE \"parts/a.inc\" STATE { m[N] } INITIAL { m[1] = f() }"),
      testing::EndsWith("b.inc:2:20: error: 'oops' is not declared\nFUNCTION "
                        "f() { f = oops }\n"
                        "                   ^\ndeclare it in PARAMETER or "
                        "ASSIGNED, or as a LOCAL"));
}

TEST_F(ReaderOfFiles, RefusesWhatCannotBeRead) {
  Write("loop.inc", "INCLUDE \"./main.mod\"");
  EXPECT_THAT(Errors("INCLUDE \"loop.inc\""), HasSubstr("includes itself"));
  EXPECT_THAT(Errors("INCLUDE \"gone.inc\""),
              HasSubstr("main.mod:1:9: error: cannot read"));
  EXPECT_THAT(MessageOf(ReadFile(folder_).status()),
              HasSubstr("not a plain file"));
  EXPECT_THAT(Errors(std::string(kMaxSourceBytes + 1, ' ')),
              HasSubstr("larger than the limit"));
  for (int i = 0; i <= kMaxIncludeDepth; ++i) {
    Write(absl::StrCat(i),
          absl::Substitute("INCLUDE \"$0\" INCLUDE \"$0\"", i + 1));
  }
  EXPECT_THAT(Errors("INCLUDE \"0\""), HasSubstr("too many INCLUDEs"));
}

using ReaderOfPublishedFiles = PublishedDataTest;

TEST_F(ReaderOfPublishedFiles, AcceptsEachAndKnowsItsSimulator) {
  int count = 0;
  for (const char* folder : {"corpus/arbor", "corpus/neuron", "cases"}) {
    const bool arbor = absl::string_view(folder) == "corpus/arbor";
    for (const auto& entry :
         fs::recursive_directory_iterator(DataFolder() / folder)) {
      if (entry.path().extension() != ".mod") continue;
      ++count;
      const Module module = ReadFile(entry.path());
      EXPECT_OK(module.status());
      const auto& [neuron_refusal, arbor_refusal] = module.dialects;
      const auto& own_refusal = arbor ? arbor_refusal : neuron_refusal;
      EXPECT_EQ(own_refusal ? ToString(*own_refusal) : "", "");
      if (absl::string_view(folder) == "corpus/neuron") {
        EXPECT_TRUE(arbor_refusal) << entry.path();
      }
    }
  }
  EXPECT_GE(count, 302);
}

}  // namespace
}  // namespace mechfuse::nmodl
