// Writes a self-contained catalogue: a copy of host/, the mechanisms'
// descriptions, and their kernels for each instruction set.
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "mechfuse/codegen/common/code_writer.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/graph/output/output_status.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/build_gpu.h"
#include "mechfuse/mechanisms/arbor/contents.h"
#include "mechfuse/mechanisms/arbor/kernel_graphs.h"
#include "mechfuse/mechanisms/fusion/collect.h"
#include "mechfuse/mechanisms/fusion/embedded_sources.h"
#include "mechfuse/runtime/files.h"
#include "mechfuse/runtime/host_compiler.h"

namespace mechfuse::arbor {
namespace {

using fusion::Quoted;
using Groups = std::vector<std::vector<int>>;

constexpr EmbeddedFile kHostFiles[] = {
#include "arbor_host.inc"
};

// In the order of BuiltStep::variants.
constexpr InstructionSet kVariants[] = {
    InstructionSet::kPortable,
#ifdef __x86_64__
    InstructionSet::kAvx2,
    InstructionSet::kAvx512,
#endif
};

constexpr absl::string_view kSetUpStem = "mechfuse_set_up_";

constexpr absl::string_view kExports = R"(
template <int k>
constexpr abi::Entry kEntry = {
    [] { return types[k].abi; },
    [] {
      static abi::Interface interface =
          CpuInterface([](abi::Pack* pack) { Initialize(types[k], pack); });
      return &interface;
    },
    []() -> abi::Interface* {
      if constexpr (kHasGpuCode) {
        static abi::Interface interface = GpuInterface(
            [](abi::Pack* pack) { InitializeOnGpu(types[k], pack); });
        return &interface;
      }
      return nullptr;
    },
};

template <int... k>
const abi::Entry* Entries(std::integer_sequence<int, k...>) {
  static constexpr abi::Entry kEntries[] = {kEntry<k>...};
  return kEntries;
}

}  // namespace
}  // namespace mechfuse::arbor

extern "C" [[gnu::visibility("default")]] const void* get_catalogue(int* count) {
  using namespace mechfuse::arbor;
  const std::string release = ReleaseAt(__builtin_return_address(0));
  if (!release.empty() && !RefusalOfRelease(release).empty()) {
    throw std::runtime_error(RefusalOfRelease(release));
  }
  static Library* const kLibrary = MakeLibrary();
  *count = std::size(types);
  return Entries(std::make_integer_sequence<int, std::size(types)>());
}

extern "C" [[gnu::visibility("default")]] const char* mechfuse_record(int clear) {
  thread_local std::string text;
  text = mechfuse::arbor::RecordAsText(clear);
  return text.c_str();
}
)";

std::string StepStem(InstructionSet set) {
  return absl::StrCat("mechfuse_", Name(set), "_");
}

// Defines an array of the items, and returns it and its length as arguments.
std::string Table(absl::string_view type, const std::vector<std::string>& items,
                  CodeWriter& out) {
  if (items.empty()) return "nullptr, 0";
  const std::string name = out.NewName("kTable");
  out.Open("const abi::", type, " ", name, "[] =");
  for (const std::string& item : items) out.Line("{", item, "},");
  out.Close(";");
  return absl::StrCat(name, ", ", items.size());
}

std::string FieldNumber(double value) {
  if (std::isnan(value)) return R"(__builtin_nan(""))";
  if (std::isinf(value)) {
    return value > 0 ? "__builtin_inf()" : "-__builtin_inf()";
  }
  return absl::StrFormat("%a", value);
}

std::string FieldTable(const std::vector<Field>& fields, CodeWriter& out) {
  std::vector<std::string> items;
  for (const auto& [name, unit, value, bounds] : fields) {
    items.push_back(absl::StrFormat(
        "%s, %s, %s, %s, %s", Quoted(name), Quoted(unit), FieldNumber(value),
        FieldNumber(bounds.low), FieldNumber(bounds.high)));
  }
  return Table("Field", items, out);
}

std::string TraitsInitializer(const std::optional<NeuronTraits>& traits) {
  if (!traits) return "std::nullopt";
  std::string ions;
  for (const IonTraits& ion : traits->ions) {
    absl::StrAppendFormat(&ions, "{%d, %s, %s}, ", ion.uses_concentration,
                          Quoted(ion.reads_inside_at),
                          Quoted(ion.reads_outside_at));
  }
  std::string shared;
  for (const SharedValue& value : traits->shared) {
    absl::StrAppendFormat(&shared, "{%d, %d, %d, %s}, ", value.is_parameter,
                          value.index, value.checks, Quoted(value.refusal));
  }
  return absl::StrFormat("NeuronTraits{%s, {%s}, {%s}}", Quoted(traits->file),
                         ions, shared);
}

std::string TypeInitializer(const Description& type, CodeWriter& out) {
  std::vector<std::string> ions;
  for (size_t k = 0; k < type.ions.size(); ++k) {
    const abi::Ion& ion = type.ions[k];
    ions.push_back(absl::StrFormat(
        "%s, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d", Quoted(type.ion_names[k]),
        ion.write_int_concentration, ion.write_ext_concentration,
        ion.read_int_concentration, ion.read_ext_concentration,
        ion.use_diff_concentration, ion.write_rev_potential,
        ion.read_rev_potential, ion.read_valence, ion.verify_valence,
        ion.expected_valence));
  }
  std::vector<std::string> noises;
  for (const std::string& noise : type.noises) {
    noises.push_back(absl::StrCat(Quoted(noise), ", ", noises.size()));
  }
  const std::vector<std::string> tables = {
      FieldTable(type.globals, out), FieldTable(type.state_vars, out),
      FieldTable(type.parameters, out), Table("Ion", ions, out),
      Table("RandomVariable", noises, out)};
  return absl::StrFormat(
      R"({{%d, %s, %d, %d, %d, %d, %d, %s}, {abi::kVersion, "mechfuse", %s, abi::Kind(%d), %d, %d, %s}})",
      type.state_count, Quoted(type.unfusable_reason), type.orders_ions,
      type.needs_subnormals, type.modcc_state_count, type.stored_state_count,
      type.has_idle_noise, TraitsInitializer(type.neuron), Quoted(type.name),
      static_cast<int>(type.kind), type.is_linear, type.has_post_events,
      absl::StrJoin(tables, ", "));
}

std::string CatalogueSource(const Contents& contents, const Groups& steps,
                            const CatalogueOptions& options) {
  const bool has_gpu_code = !options.cuda_architectures.empty();
  CodeWriter out;
  out.Line("#include <stdexcept>");
  out.Line("#include <utility>");
  out.Line("namespace mechfuse::arbor {");
  out.Line("constexpr bool kHasGpuCode = ", int{has_gpu_code}, ";");
  out.Line("GpuLibrary* MakeGpuLibrary(const Type* types);");
  CodeWriter make;
  make.Open("Library* MakeLibrary()");
  make.Line("auto* library = new BuiltLibrary(",
            options.math == MathMode::kStrict ? "true, " : "false, ",
            has_gpu_code ? "MakeGpuLibrary(types)" : "nullptr", ");");
  make.Line("library->set_tuned_for(", Quoted(TunedTarget(options)), ");");
  make.Line("for (Type& type : types) type.library = library;");
  const auto kernel_set = [&](absl::string_view stem, size_t k) {
    out.Line(R"(extern "C" const KernelSet )", stem, k, ";");
    return absl::StrCat(stem, k);
  };
  for (size_t k = 0; k < contents.mechanisms.size(); ++k) {
    make.Line("library->Add(types[", k, "], ", kernel_set(kSetUpStem, k), ");");
  }
  for (size_t k = 0; k < steps.size(); ++k) {
    std::string variants;
    for (const InstructionSet set : kVariants) {
      absl::StrAppend(&variants, "&", kernel_set(StepStem(set), k), ", ");
    }
    make.Line("library->Add({{types + ", absl::StrJoin(steps[k], ", types + "),
              "}, {", variants, "}});");
  }
  make.Line("return library;");
  make.Close();

  out.Line("namespace {");
  std::vector<std::string> types;
  for (const Description& type : contents.descriptions) {
    types.push_back(TypeInitializer(type, out));
  }
  out.Open("Type types[] =");
  for (const std::string& type : types) out.Line(type, ",");
  out.Close(";");
  return absl::StrCat(
      fusion::HostText(
          {"mechanisms/arbor/host/built_library.h",

           "mechanisms/arbor/host/hooks.h", "mechanisms/arbor/host/record.h",
           "graph/trace/shared_recorder.h", "mechanisms/arbor/host/version.h"},
          kHostFiles),
      out.text(), make.text(), kExports);
}

}  // namespace

absl::Status BuildCatalogue(absl::Span<const Mechanism> mechanisms,
                            const CatalogueOptions& options,
                            const std::filesystem::path& output) {
  MF_ASSIGN_OR_RETURN(const Contents contents,
                      GatherContents(mechanisms, options));
  OutputFile catalogue(output, kCatalogueOutput);
  MF_RETURN_IF_ERROR(StatusOf(catalogue));
  MF_ASSIGN_OR_RETURN(const HostCompiler compiler, HostCompiler::Find());
  Groups singles;
  for (int k = 0; k < std::ssize(contents.mechanisms); ++k) {
    singles.push_back({k});
  }
  Groups steps = contents.groups.value_or(Groups());
  steps.insert(steps.end(), singles.begin(), singles.end());

  const auto optimize = [&](const Groups& groups, KernelSetKind kind) {
    return fusion::Collect<fusion::KernelGraphs>(groups.size(), [&](size_t k) {
      return OptimizeKernels(
          contents.MembersOf(groups[k]), kind,
          Scheduled(options.schedule, {.math = options.math}), options.disable);
    });
  };
  MF_ASSIGN_OR_RETURN(const auto step_graphs,
                      optimize(steps, KernelSetKind::kStep));
  MF_ASSIGN_OR_RETURN(const auto set_up_graphs,
                      optimize(singles, KernelSetKind::kSetUp));

  std::vector<std::pair<std::string, HostCompiler::Words>> files;
  const auto add_kernels = [&](const auto& graphs, InstructionSet set,
                               absl::string_view stem,
                               int interleave) -> absl::Status {
    MF_ASSIGN_OR_RETURN(
        std::string source,
        fusion::SourceOfKernels(graphs, {set, std::string(stem), interleave}));
    files.emplace_back(std::move(source), CpuFlags(set));
    return absl::OkStatus();
  };
  for (const InstructionSet set : kVariants) {
    MF_RETURN_IF_ERROR(add_kernels(step_graphs, set, StepStem(set),
                                   options.schedule.interleave));
  }
  MF_RETURN_IF_ERROR(
      add_kernels(set_up_graphs, InstructionSet::kScalar, kSetUpStem, 0));
  if (!options.cuda_architectures.empty()) {
    MF_ASSIGN_OR_RETURN(const std::string source,
                        GpuLibrarySource(contents, steps, options));
    files.push_back(
        {fusion::HostText({"mechanisms/arbor/host/gpu/gpu_built_library.h"},
                          kHostFiles) +
             source,
         {"-std=c++20", "-w"}});
    files.push_back({fusion::HostSources(Target::kCuda, kHostFiles),
                     {"-std=c++20", "-O1"}});
  }
  files.push_back(
      {fusion::HostSources(Target::kCpu, kHostFiles), {"-std=c++20", "-O1"}});
  files.push_back(
      {CatalogueSource(contents, steps, options), {"-std=c++20", "-w"}});

  // Or else GCC exports some of the standard library's templates for our types.
  for (auto& file : files) file.second.push_back("-fvisibility-inlines-hidden");

  MF_ASSIGN_OR_RETURN(const auto objects,
                      fusion::Collect<std::string>(files.size(), [&](size_t k) {
                        return compiler.Compile(files[k].first,
                                                files[k].second);
                      }));
  MF_ASSIGN_OR_RETURN(
      const std::string library,
      compiler.Link(objects, {"-pthread", "-ldl", "-Wl,--no-undefined"}));
  return WriteAndCommit(catalogue, library);
}

}  // namespace mechfuse::arbor
