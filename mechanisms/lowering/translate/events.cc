#include "mechfuse/mechanisms/lowering/translate/events.h"

#include <limits>
#include <string>
#include <variant>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/algebra.h"

namespace mechfuse::lowering {

void ReceiveEvent(Translator& translator, const nmodl::Block& net_receive,
                  MapBuilder::Emitter enter, MapBuilder::Emitter leave) {
  Instance& instance = translator.instance();
  MapBuilder& builder = translator.builder();
  EventPort& port = instance.event_port();
  const auto declare = [&](const std::string& name, std::string& in_port) {
    Memlet memlet = instance.Auxiliary("event." + name);
    in_port = instance.compartment().NameOf(memlet);
    return memlet;
  };
  const Term request = builder.Load(declare("request", port.request));
  translator.Define("t", {{declare("time", port.time)}});
  Translator::Names names = {{"flag", {{declare("flag", port.flag)}}}};
  for (const nmodl::Identifier& argument : net_receive.arguments) {
    names[argument.text] = {
        {declare("weight." + argument.text, port.weights.emplace_back())}};
  }
  translator.occasion().may_send_events = true;

  const auto serve = [&](EventRequest kind, MapBuilder::Emitter emit) {
    builder.If(Equal(request, static_cast<int>(kind)), emit);
  };
  serve(EventRequest::kDeliver, [&] {
    enter();
    translator.Run(net_receive.body, names);
    leave();
  });
  for (const nmodl::Statement& statement : net_receive.body) {
    const auto* initial =
        std::get_if<nmodl::ConnectionInitial>(&statement.node);
    if (initial == nullptr) continue;
    port.initializes_connections = true;
    serve(EventRequest::kInitializeConnection,
          [&] { translator.Run(initial->body, names); });
  }
}

std::optional<Term> PostEvent(Translator& translator,
                              const nmodl::Expression& call,
                              absl::Span<const Term> arguments) {
  Instance& instance = translator.instance();
  MapBuilder& builder = translator.builder();
  Outbox outbox;
  if (call.name == "net_move") {
    outbox.kind = Outbox::Kind::kMove;
  } else if (call.name == "net_event") {
    outbox.kind = Outbox::Kind::kEmit;
  } else if (call.name != "net_send") {
    return std::nullopt;
  }
  if (!translator.occasion().may_send_events || builder.in_loop() ||
      instance.module().FindBlock(nmodl::BlockKind::kNetReceive) == nullptr) {
    translator.diagnostics().Refuse(
        call.location,
        absl::StrCat(call.name,
                     " is supported only in a mechanism with NET_RECEIVE, from "
                     "that block or INITIAL, and outside WHILE loops"));
    return builder.Real(0);
  }

  EventPort& port = instance.event_port();
  const std::string name = absl::StrCat("outbox.", port.outboxes.size());
  Term when = arguments[0];
  if (outbox.kind == Outbox::Kind::kSend) {
    when = translator.time() + when;
    const Memlet flag = instance.Auxiliary(name + ".flag");
    builder.Set(flag, arguments[1]);
    outbox.flag = instance.compartment().NameOf(flag);
  }
  const Memlet time = instance.Auxiliary(
      name + ".time", std::numeric_limits<double>::quiet_NaN());
  builder.Set(time, when);
  builder.If(Not(Call(Op::kGe, builder.Load(time), translator.time())), [&] {
    instance.Fail(builder, "an event was posted for a time that has passed");
  });
  outbox.time = instance.compartment().NameOf(time);
  port.outboxes.push_back(outbox);
  return builder.Real(0);
}

}  // namespace mechfuse::lowering
