#include "mechfuse/mechanisms/population/event_queue.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {
namespace {

using lowering::EventRequest;
using lowering::Outbox;

constexpr double kNoEvent = std::numeric_limits<double>::quiet_NaN();

// An instance that keeps sending itself events with no delay never lets time
// advance.
constexpr int kMaxSelfEventsPerStep = 100'000;

}  // namespace

absl::Status EventQueue::Connect(Connection connection,
                                 std::optional<double> now) {
  const auto refuse = [&](const auto&... why) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot connect to '", connection.mechanism, "': ", why...));
  };
  std::vector<std::string> receivers;
  for (size_t p = 0; p < queues_.size(); ++p) {
    receivers.push_back(port(p).mechanism);
  }
  const size_t index =
      std::find(receivers.begin(), receivers.end(), connection.mechanism) -
      receivers.begin();
  if (index == receivers.size()) {
    return refuse("no mechanism of that name has a NET_RECEIVE block",
                  NearestName(connection.mechanism, receivers) ? "; " : "",
                  DidYouMean(connection.mechanism, receivers));
  }
  if (connection.cell < 0 || connection.cell >= engine_.size()) {
    return refuse("there is no cell ", connection.cell, " among ",
                  engine_.size());
  }
  const size_t arity = port(index).weights.size();
  if (connection.weights.size() > arity) {
    return refuse("it takes at most ", arity,
                  arity == 1 ? " weight" : " weights");
  }
  connection.weights.resize(arity);
  for (double& weight : connection.weights) {
    if (!(std::abs(weight) <= std::numeric_limits<float>::max())) {
      return refuse("the weight ", weight, " is out of range");
    }
    // Arbor carries weights in single precision.
    if (port(index).semantics == Semantics::kArbor) {
      weight = static_cast<float>(weight);
    }
  }
  for (const double time : connection.times) {
    // The clock carries the rounding of many additions.
    if (!std::isfinite(time) || time < now.value_or(0) * (1 - 1e-9)) {
      return refuse("the time ", time, " is not a finite time from ",
                    now.value_or(0), " ms on");
    }
  }
  links_.push_back({std::move(connection), index});
  return now ? StartLinks(links_.size() - 1, *now) : absl::OkStatus();
}

void EventQueue::Clear() {
  emitted_.clear();
  for (size_t p = 0; p < queues_.size(); ++p) {
    queues_[p] = {};
    for (const Outbox& outbox : port(p).outboxes) {
      const absl::Span<double> times = engine_[outbox.time];
      std::fill(times.begin(), times.end(), kNoEvent);
    }
  }
}

absl::Status EventQueue::Start() {
  for (size_t p = 0; p < queues_.size(); ++p) {
    for (int64_t cell = 0; cell < engine_.size(); ++cell) {
      MF_RETURN_IF_ERROR(EmptyOutboxes(p, cell, std::nullopt));
    }
  }
  MF_RETURN_IF_ERROR(StartLinks(0, 0));
  // NEURON takes all arguments after the weight for the connection's states.
  for (Link& link : links_) {
    if (!port(link.port).initializes_connections &&
        port(link.port).semantics == Semantics::kNeuron) {
      std::fill(link.weights.begin() + 1, link.weights.end(), 0);
    }
  }
  return absl::OkStatus();
}

absl::Status EventQueue::StartLinks(size_t first, double now) {
  // The k-th batch of a port holds the k-th new connection of each cell.
  std::vector<std::vector<Batch>> batches(queues_.size());
  std::map<std::pair<size_t, int64_t>, size_t> counts;
  for (size_t index = first; index < links_.size(); ++index) {
    Link& link = links_[index];
    link.weights = link.given.weights;
    const Event event{link.given.cell, index};
    for (const double time : link.given.times) Post(link.port, time, event);
    if (!port(link.port).initializes_connections) continue;
    const size_t rank = counts[{link.port, event.cell}]++;
    if (rank == batches[link.port].size()) batches[link.port].emplace_back();
    batches[link.port][rank].push_back({{now, 0}, event});
  }
  for (size_t p = 0; p < batches.size(); ++p) {
    for (const Batch& batch : batches[p]) {
      MF_RETURN_IF_ERROR(Serve(p, batch, EventRequest::kInitializeConnection));
    }
  }
  return absl::OkStatus();
}

bool EventQueue::IsDue(size_t index, double time,
                       const Deadline& deadline) const {
  return port(index).semantics == Semantics::kArbor ? time < deadline.arbor
                                                    : time <= deadline.neuron;
}

bool EventQueue::IsAnyDue(const Deadline& deadline) const {
  for (size_t p = 0; p < queues_.size(); ++p) {
    const std::map<Key, Event>& events = queues_[p].events;
    if (!events.empty() && IsDue(p, events.begin()->first.first, deadline)) {
      return true;
    }
  }
  return false;
}

absl::Status EventQueue::Deliver(const Deadline& deadline) {
  for (size_t p = 0; p < queues_.size(); ++p) {
    int rounds = 0;
    for (Batch batch; !(batch = TakeBatch(p, deadline)).empty();) {
      const auto from_self = std::find_if(
          batch.begin(), batch.end(),
          [](const auto& entry) { return entry.second.is_from_self; });
      if (from_self != batch.end() && ++rounds > kMaxSelfEventsPerStep) {
        return absl::AbortedError(absl::StrCat(
            "'", port(p).mechanism, "' sent itself more than ",
            kMaxSelfEventsPerStep, " events within one step (cell ",
            from_self->second.cell, ")"));
      }
      MF_RETURN_IF_ERROR(Serve(p, batch, EventRequest::kDeliver));
    }
  }
  return absl::OkStatus();
}

EventQueue::Key EventQueue::Post(size_t index, double time,
                                 const Event& event) {
  const Key key{time, posted_++};
  queues_[index].events.emplace(key, event);
  return key;
}

// The next due event of each cell: the earliest or, in Arbor, the lightest.
EventQueue::Batch EventQueue::TakeBatch(size_t index,
                                        const Deadline& deadline) {
  std::map<Key, Event>& events = queues_[index].events;
  Batch due;
  for (const auto& [key, event] : events) {
    if (!IsDue(index, key.first, deadline)) break;
    due.emplace_back(key, event);
  }
  if (port(index).semantics == Semantics::kArbor &&
      !port(index).weights.empty()) {
    const auto weight = [&](const Event& event) {
      return event.link ? links_[*event.link].given.weights[0] : 0;
    };
    std::stable_sort(due.begin(), due.end(), [&](const auto& a, const auto& b) {
      return weight(a.second) < weight(b.second);
    });
  }
  Batch batch;
  absl::flat_hash_set<int64_t> cells;
  for (const auto& [key, event] : due) {
    if (!cells.insert(event.cell).second) continue;
    batch.emplace_back(key, event);
    events.erase(key);
  }
  return batch;
}

absl::Status EventQueue::Serve(size_t index, const Batch& batch,
                               EventRequest request) {
  const lowering::EventPort& to = port(index);
  for (const auto& [key, event] : batch) {
    engine_[to.request][event.cell] = static_cast<int>(request);
    engine_[to.time][event.cell] = key.first;
    engine_[to.flag][event.cell] = event.flag;
    // As in NEURON, even if a later event with that flag is still on its way.
    if (event.flag == 1) queues_[index].movable.erase(event.cell);
    for (size_t k = 0; k < to.weights.size(); ++k) {
      engine_[to.weights[k]][event.cell] =
          event.link ? links_[*event.link].weights[k] : 0;
    }
  }
  absl::Status status = engine_.Run(Phase::kEvents);
  for (const auto& [key, event] : batch) {
    engine_[to.request][event.cell] = static_cast<int>(EventRequest::kNone);
    if (event.link && to.semantics == Semantics::kNeuron) {
      for (size_t k = 0; k < to.weights.size(); ++k) {
        links_[*event.link].weights[k] = engine_[to.weights[k]][event.cell];
      }
    }
    status.Update(EmptyOutboxes(index, event.cell, event.link));
  }
  return status;
}

absl::Status EventQueue::EmptyOutboxes(size_t index, int64_t cell,
                                       std::optional<size_t> link) {
  Queue& queue = queues_[index];
  for (const Outbox& outbox : port(index).outboxes) {
    const double time = std::exchange(engine_[outbox.time][cell], kNoEvent);
    if (std::isnan(time)) continue;
    if (outbox.kind == Outbox::Kind::kEmit) {
      emitted_.push_back({port(index).mechanism, cell, time});
    } else if (outbox.kind == Outbox::Kind::kSend) {
      const double flag = engine_[outbox.flag][cell];
      const Key key = Post(index, time, {cell, link, flag, true});
      if (flag == 1) queue.movable[cell] = key;
    } else {
      const auto last = queue.movable.find(cell);
      if (last == queue.movable.end()) {
        return absl::AbortedError(absl::StrCat(
            "'", port(index).mechanism,
            "' called net_move with no event of flag 1 to move (cell ", cell,
            ")"));
      }
      last->second =
          Post(index, time, queue.events.extract(last->second).mapped());
    }
  }
  return absl::OkStatus();
}

}  // namespace mechfuse
