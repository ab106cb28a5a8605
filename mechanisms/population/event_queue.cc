#include "mechfuse/mechanisms/population/event_queue.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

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

// To reach that limit in many cells at once would take hours. So after this
// many rounds, and each time that their number has doubled, one cell goes on
// alone until it has finished or reached the limit.
constexpr int kRoundsBeforeProbe = 64;

// A request to stop is ignored for this many rounds, so that a short delivery
// always finishes.
constexpr int kRoundsBeforeStop = 4;

}  // namespace

absl::Status EventQueue::Connect(std::vector<Connection> connections,
                                 std::optional<double> now) {
  const size_t first = links_.size();
  for (Connection& connection : connections) {
    absl::Status status = AddLink(std::move(connection), now);
    if (status.ok()) continue;
    links_.resize(first);
    return status;
  }
  return now ? StartLinks(first, *now) : absl::OkStatus();
}

absl::Status EventQueue::AddLink(Connection connection,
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
  if (connection.cell < 0 ||
      connection.cell >= engine_.Instances(port(index).request)) {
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
  return absl::OkStatus();
}

void EventQueue::Clear() {
  emitted_.clear();
  std::erase_if(links_, [](const Link& link) { return link.is_removed; });
  for (size_t p = 0; p < queues_.size(); ++p) {
    queues_[p] = {};
    for (const Outbox& outbox : port(p).outboxes) {
      const absl::Span<double> times = engine_[outbox.time];
      std::fill(times.begin(), times.end(), kNoEvent);
    }
  }
}

void EventQueue::Disconnect() {
  std::vector<Link> needed;
  std::map<size_t, size_t> places;
  for (Queue& queue : queues_) {
    std::erase_if(queue.events,
                  [](const auto& entry) { return !entry.second.is_from_self; });
    for (auto& [key, event] : queue.events) {
      if (!event.link) continue;
      const auto [place, is_new] =
          places.try_emplace(*event.link, needed.size());
      if (is_new) needed.emplace_back(links_[*event.link]).is_removed = true;
      event.link = place->second;
    }
  }
  links_ = std::move(needed);
}

absl::Status EventQueue::Start() {
  for (size_t p = 0; p < queues_.size(); ++p) {
    const int64_t instances = engine_.Instances(port(p).request);
    for (int64_t cell = 0; cell < instances; ++cell) {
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

absl::Status EventQueue::Deliver(const Deadline& deadline,
                                 const std::atomic<bool>& stop) {
  for (size_t p = 0; p < queues_.size(); ++p) {
    MF_RETURN_IF_ERROR(DeliverTo(p, deadline, stop));
  }
  return absl::OkStatus();
}

absl::Status EventQueue::DeliverTo(size_t index, const Deadline& deadline,
                                   const std::atomic<bool>& stop) {
  const std::map<Key, Event>& events = queues_[index].events;
  Agenda agenda;
  for (const auto& [key, event] : events) {
    if (!IsDue(index, key.first, deadline)) break;
    Enter(index, key, event, agenda);
  }
  int64_t rounds = 0;
  int self_rounds = 0;  // Those of all cells, with an event from self.
  int next_probe = kRoundsBeforeProbe;
  std::optional<int64_t> probed;
  int probed_rounds = 0;
  while (!agenda.empty() && !(++rounds > kRoundsBeforeStop && stop)) {
    if (probed && !agenda.contains(*probed)) probed.reset();
    const Batch batch = TakeBatch(index, agenda, probed);
    if (batch.empty()) continue;
    const auto from_self = std::find_if(
        batch.begin(), batch.end(),
        [](const auto& entry) { return entry.second.is_from_self; });
    if (from_self != batch.end()) {
      if (++(probed ? probed_rounds : self_rounds) > kMaxSelfEventsPerStep) {
        return absl::AbortedError(absl::StrCat(
            "'", port(index).mechanism, "' sent itself more than ",
            kMaxSelfEventsPerStep, " events within one step (cell ",
            from_self->second.cell % engine_.size(), ")"));
      }
      if (self_rounds == next_probe) {
        next_probe *= 2;
        probed = from_self->second.cell;
        probed_rounds = self_rounds;
      }
    }
    newly_posted_.clear();
    MF_RETURN_IF_ERROR(Serve(index, batch, EventRequest::kDeliver));
    for (const Key& key : newly_posted_) {
      if (!IsDue(index, key.first, deadline)) continue;
      const auto found = events.find(key);
      if (found != events.end()) Enter(index, key, found->second, agenda);
    }
  }
  newly_posted_.clear();
  return absl::OkStatus();
}

EventQueue::Key EventQueue::Post(size_t index, double time,
                                 const Event& event) {
  const Key key{time, posted_++};
  queues_[index].events.emplace(key, event);
  newly_posted_.push_back(key);
  return key;
}

void EventQueue::Enter(size_t index, const Key& key, const Event& event,
                       Agenda& agenda) {
  const bool by_weight = port(index).semantics == Semantics::kArbor &&
                         !port(index).weights.empty() && event.link;
  agenda[event.cell].emplace(
      by_weight ? links_[*event.link].given.weights[0] : 0, key);
}

// The next event of each cell, or of `only` one, which must be on the agenda.
EventQueue::Batch EventQueue::TakeBatch(size_t index, Agenda& agenda,
                                        std::optional<int64_t> only) {
  std::map<Key, Event>& events = queues_[index].events;
  std::vector<Rank> taken;
  auto cell = only ? agenda.find(*only) : agenda.begin();
  for (const auto end = only ? std::next(cell) : agenda.end(); cell != end;) {
    std::set<Rank>& due = cell->second;
    while (!due.empty()) {
      const Rank rank = due.extract(due.begin()).value();
      if (!events.contains(rank.second)) continue;
      taken.push_back(rank);
      break;
    }
    cell = due.empty() ? agenda.erase(cell) : std::next(cell);
  }
  std::sort(taken.begin(), taken.end());
  Batch batch;
  for (const auto& [weight, key] : taken) {
    batch.emplace_back(key, events.extract(key).mapped());
  }
  return batch;
}

absl::Status EventQueue::Serve(size_t index, const Batch& batch,
                               EventRequest request) {
  const lowering::EventPort& to = port(index);
  for (const auto& [key, event] : batch) {
    engine_.OfInstance(to.request, event.cell) = static_cast<int>(request);
    engine_.OfInstance(to.time, event.cell) = key.first;
    engine_.OfInstance(to.flag, event.cell) = event.flag;
    // As in NEURON, even if a later event with that flag is still on its way.
    if (event.flag == 1) queues_[index].movable.erase(event.cell);
    for (size_t k = 0; k < to.weights.size(); ++k) {
      engine_.OfInstance(to.weights[k], event.cell) =
          event.link ? links_[*event.link].weights[k] : 0;
    }
  }
  absl::Status status = engine_.Run(Phase::kEvents);
  for (const auto& [key, event] : batch) {
    engine_.OfInstance(to.request, event.cell) =
        static_cast<int>(EventRequest::kNone);
    if (event.link && to.semantics == Semantics::kNeuron) {
      for (size_t k = 0; k < to.weights.size(); ++k) {
        links_[*event.link].weights[k] =
            engine_.OfInstance(to.weights[k], event.cell);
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
    const double time =
        std::exchange(engine_.OfInstance(outbox.time, cell), kNoEvent);
    if (std::isnan(time)) continue;
    if (outbox.kind == Outbox::Kind::kEmit) {
      emitted_.push_back({port(index).mechanism, cell, time});
    } else if (outbox.kind == Outbox::Kind::kSend) {
      const double flag = engine_.OfInstance(outbox.flag, cell);
      const Key key = Post(index, time, {cell, link, flag, true});
      if (flag == 1) queue.movable[cell] = key;
    } else {
      const auto last = queue.movable.find(cell);
      if (last == queue.movable.end()) {
        return absl::AbortedError(absl::StrCat(
            "'", port(index).mechanism,
            "' called net_move with no event of flag 1 to move (cell ",
            cell % engine_.size(), ")"));
      }
      last->second =
          Post(index, time, queue.events.extract(last->second).mapped());
    }
  }
  return absl::OkStatus();
}

}  // namespace mechfuse
