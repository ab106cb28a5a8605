#include "mechfuse/mechanisms/lowering/translate/function_tables.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/algebra.h"

namespace mechfuse::lowering {
namespace {

// The nodes on either side of a point, and how far it is from the first.
struct Bracket {
  Term low;
  Term high;
  Term fraction;
};

FunctionTablePort& PortOf(Instance& instance, const nmodl::Block& table) {
  Model& model = instance.compartment().model();
  FunctionTablePort port{instance.Qualify(table.name.text)};
  for (FunctionTablePort& known : model.function_tables) {
    if (known.name == port.name) return known;
  }
  Graph& graph = model.graph;
  const auto add = [&](const std::string& name, const ExprList& shape) {
    const DataId data = instance.AddData({.name = name,
                                          .shape = shape,
                                          .default_value = 0,
                                          .location = table.location});
    return graph.data(data).name;
  };
  ExprList shape;
  for (size_t d = 0; d < table.arguments.size(); ++d) {
    shape.push_back(graph.exprs().Symbol(graph.AddSymbol(
        absl::StrCat(port.name, ".size.", d), SymbolKind::kArgument)));
    port.axes.push_back(
        add(absl::StrCat(port.name, ".axis.", d), {shape.back()}));
  }
  port.values = add(port.name + ".values", shape);
  return model.function_tables.emplace_back(port);
}

Bracket Bisect(MapBuilder& builder, DataId axis, Term x) {
  const auto node = [&](Term k) { return builder.Load({axis, {k.id()}}); };
  const Term size = builder.Wrap(builder.graph().data(axis).shape[0]);
  const Memlet lower = builder.Local("low", builder.Int(0));
  const Memlet upper = builder.Local("high", size - 1);
  const Term low = builder.Load(lower);
  const Term high = builder.Load(upper);
  builder.While(Greater(high - low, 1), [&] {
    const Term middle = Call(Op::kFloorDiv, low + high, builder.Int(2));
    const Term is_above = Call(Op::kGe, x, node(middle));
    builder.SetAll({{lower, Select(is_above, middle, low)},
                    {upper, Select(is_above, high, middle)}});
  });
  const Term share = (x - node(low)) / (node(high) - node(low));
  const Term clamped =
      Call(Op::kMin, builder.Real(1), Call(Op::kMax, builder.Real(0), share));
  return {low, high,
          builder.Pin("fraction", Select(Call(Op::kEq, low, high),
                                         builder.Real(0), clamped))};
}

// `corner` already holds the indices along the first axes.
Term Interpolate(const MapBuilder& builder, Memlet corner,
                 absl::Span<const Bracket> brackets) {
  if (brackets.empty()) return builder.Load(corner);
  corner.indices.push_back(brackets[0].low.id());
  const Term low = Interpolate(builder, corner, brackets.subspan(1));
  corner.indices.back() = brackets[0].high.id();
  const Term high = Interpolate(builder, corner, brackets.subspan(1));
  return (1.0 - brackets[0].fraction) * low + brackets[0].fraction * high;
}

}  // namespace

void DeclareFunctionTables(Instance& instance) {
  for (const nmodl::Block& block : instance.module().program.blocks) {
    if (block.kind != nmodl::BlockKind::kFunctionTable) continue;
    if (block.arguments.size() <= kMaxFunctionTableArguments) {
      PortOf(instance, block);
    } else {
      instance.diagnostics().Halt(
          block.location,
          absl::StrCat("a FUNCTION_TABLE may have at most ",
                       kMaxFunctionTableArguments, " arguments"));
    }
  }
}

Term LookUpFunctionTable(Translator& translator, const nmodl::Block& table,
                         absl::Span<const Term> point) {
  if (const auto& look_up = translator.instance().look_up_function_table) {
    return look_up(translator, table, point);
  }
  MapBuilder& builder = translator.builder();
  FunctionTablePort& port = PortOf(translator.instance(), table);
  port.is_used = true;
  std::vector<Bracket> brackets;
  for (size_t d = 0; d < point.size(); ++d) {
    brackets.push_back(
        Bisect(builder, *builder.graph().FindData(port.axes[d]), point[d]));
  }
  return Interpolate(builder, {*builder.graph().FindData(port.values)},
                     brackets);
}

}  // namespace mechfuse::lowering
