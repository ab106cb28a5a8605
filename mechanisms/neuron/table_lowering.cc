#include "mechfuse/mechanisms/neuron/table_lowering.h"

#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/translate/tables.h"
#include "mechfuse/mechanisms/lowering/translate/unset_locals.h"
#include "mechfuse/mechanisms/neuron/tables.h"

namespace mechfuse::nrn {

using fusion::Source;
using lowering::MapBuilder;
using lowering::Translator;

TableLowering::TableLowering(lowering::Instance& instance, int member,
                             fusion::Ports& ports, bool uses_tables)
    : instance_(instance), member_(member), ports_(ports) {
  instance.look_up_table = [this, uses_tables](Translator& translator,
                                               const nmodl::Block& callee,
                                               Term x) {
    return uses_tables
               ? LookUp(translator, callee, x)
               : translator.Inline(callee, {translator.Argument(callee, 0, x)});
  };
  instance.look_up_function_table = [this](Translator& translator,
                                           const nmodl::Block& table,
                                           absl::Span<const Term> point) {
    return AskHost(translator, table, point);
  };
}

Term TableLowering::LookUp(Translator& translator, const nmodl::Block& callee,
                           Term x) {
  if (!tables_.contains(callee.name.text)) {
    tables_.emplace(callee.name.text, Fill(callee));
  }
  const Arrays& table = tables_.at(callee.name.text);
  const MapBuilder& builder = translator.builder();
  return lowering::Interpolate(
      translator, callee, table.scale * (x - table.first), [&](Term node) {
        std::vector<Term> row;
        for (size_t k = 0; k < table.width; ++k) {
          row.push_back(builder.Load(
              {table.rows,
               {builder.Int(0).id(), node.id(), builder.Int(k).id()}}));
        }
        return row;
      });
}

// The kernel fails unless the host has given it the value for this argument.
// The host then asks NEURON for it, and runs the kernel again.
Term TableLowering::AskHost(Translator& translator, const nmodl::Block& table,
                            absl::Span<const Term> point) {
  MapBuilder& builder = translator.builder();
  if (point.size() != 1 || translator.in_sandbox()) {
    translator.diagnostics().Refuse(
        builder.location(),
        "a FUNCTION_TABLE is supported only with one argument, and not within "
        "a TABLE");
    return builder.Real(0);
  }
  const int call = calls_++;
  const auto array = [&](absl::string_view name, Source source) {
    const Memlet element = instance_.Auxiliary(
        absl::StrCat(table.name.text, ".", call, ".", name));
    ports_.Bind(element.data, {.source = source,
                               .member = member_,
                               .index = PositionOf(table),
                               .element = call});
    return element;
  };
  const Term known = builder.Load(array("at", Source::kKnownArgument));
  builder.If(Call(Op::kNe, point[0], known), [&] {
    builder.Set(array("wanted", Source::kWantedArgument), point[0]);
    instance_.Fail(builder, "this FUNCTION_TABLE's argument keeps changing");
  });
  return builder.Load(array("value", Source::kKnownValue));
}

// The nodes come from repeated addition, as NEURON's do. The block runs on
// copies of the variables, so that filling changes none of NEURON's data.
TableLowering::Arrays TableLowering::Fill(const nmodl::Block& callee) {
  lowering::Compartment& compartment = instance_.compartment();
  Graph& graph = compartment.graph();
  const nmodl::Table& table = *TableOf(callee);
  const std::string name = instance_.Qualify(callee.name.text);
  MapBuilder builder(graph, instance_.mechanism().name);
  builder.set_location(callee.location);
  Translator translator(
      instance_, builder,
      {compartment.LoadShared("t"), compartment.LoadShared("dt")});
  const ExprId zero = builder.Int(0).id();
  const ExprId cell = compartment.cell().id();

  const DataId bounds = AddTable(name + ".grid", {1, Tables::kGridSize},
                                 Tables::GridId(PositionOf(callee)));
  const auto at = [&](ExprId row, int k) {
    return Memlet{bounds, {row, builder.Int(k).id()}};
  };
  const auto kept = [&](int k, Term value) {
    return lowering::ConstantValue(value) ? value : builder.Load(at(zero, k));
  };
  const lowering::Grid grid = GridOf(translator, table);
  Arrays arrays{.first = kept(Tables::kFirst, grid.first),
                .scale = kept(Tables::kScale, 1.0 / grid.spacing)};

  const Memlet x = builder.Local("x", grid.first);
  std::vector<Term> row;
  Translator::Sandbox sandbox = translator.InSandbox(
      [&] { row = EvaluateRow(translator, callee, builder.Load(x)); });
  const lowering::Flow flow = lowering::AnalyzeFlow(graph, sandbox.code);
  for (const auto& [original, copy] : sandbox.copies) {
    if (flow.inputs.contains(copy.local.data) &&
        !flow.written.contains(copy.local.data)) {
      builder.Set(copy.local, builder.Load(copy.original));
    }
  }
  arrays.width = row.size();
  arrays.rows =
      AddTable(name + ".table", {1, table.intervals + 1, std::ssize(row)},
               Tables::RowsId(PositionOf(callee)));
  const Range nodes{graph.Iterator("node"), zero,
                    builder.Int(table.intervals + 1).id()};
  const auto fill_row = [&] {
    for (const DataId local : UnsetLocals(translator, sandbox.code)) {
      builder.Set({local},
                  builder.Real(std::numeric_limits<double>::quiet_NaN()));
    }
    builder.Append(std::move(sandbox.code));
    for (size_t k = 0; k < row.size(); ++k) {
      builder.Set(
          {arrays.rows,
           {cell, graph.exprs().Symbol(nodes.iterator), builder.Int(k).id()}},
          row[k]);
    }
    builder.Set(x, builder.Load(x) + grid.spacing);
  };
  const Memlet is_filled = at(cell, Tables::kIsFilled);
  builder.If(lowering::Equal(builder.Load(is_filled), 0), [&] {
    builder.Set(at(cell, Tables::kFirst), grid.first);
    builder.Set(at(cell, Tables::kScale), 1.0 / grid.spacing);
    builder.For(nodes, fill_row);
    builder.Set(is_filled, builder.Real(1));
  });
  const Range first_instance{compartment.cells().iterator, zero,
                             builder.Int(1).id()};
  lowering::Extend(fill_, std::move(builder).Finish(first_instance, "table"));
  return arrays;
}

DataId TableLowering::AddTable(const std::string& name,
                               const std::vector<int64_t>& shape, int id) {
  Data data{.name = name};
  int64_t size = 1;
  for (const int64_t extent : shape) {
    data.shape.push_back(instance_.compartment().graph().exprs().Int(extent));
    size *= extent;
  }
  const DataId table = instance_.AddData(std::move(data));
  ports_.Bind(table, {.source = Source::kSharedTable,
                      .member = member_,
                      .index = size,
                      .element = id});
  return table;
}

int TableLowering::PositionOf(const nmodl::Block& block) const {
  return static_cast<int>(&block - instance_.module().program.blocks.data());
}

}  // namespace mechfuse::nrn
