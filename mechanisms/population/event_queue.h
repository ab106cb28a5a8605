// The events on their way to NET_RECEIVE blocks: those of connections, and
// those that instances send to themselves.
#ifndef MECHFUSE_MECHANISMS_POPULATION_EVENT_QUEUE_H_
#define MECHFUSE_MECHANISMS_POPULATION_EVENT_QUEUE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "mechfuse/mechanisms/population/engine.h"

namespace mechfuse {

// A step has taken place, or is about to. Each simulator has its own rule for
// the events that are due then.
struct Deadline {
  double neuron;  // Those up to and including this time.
  double arbor;   // Those before this time.
};

class EventQueue {
 public:
  explicit EventQueue(Engine& engine)
      : engine_(engine), queues_(engine.model().event_ports.size()) {}

  // If the simulation is under way, `now` is its time.
  absl::Status Connect(Connection connection, std::optional<double> now);

  // Forgets all events. Comes before the graph's initialisation.
  void Clear();
  // Comes after it: takes what INITIAL has sent, and starts every connection.
  absl::Status Start();

  bool IsAnyDue(const Deadline& deadline) const;
  absl::Status Deliver(const Deadline& deadline);

  const std::vector<EmittedEvent>& emitted() const { return emitted_; }

 private:
  struct Link {
    Connection given;
    size_t port;
    std::vector<double> weights;  // As NET_RECEIVE has left them.
  };

  struct Event {
    int64_t cell;
    std::optional<size_t> link;  // None if it stems from INITIAL.
    double flag = 0;
    bool is_from_self = false;
  };

  // The time, and then the order of posting.
  using Key = std::pair<double, uint64_t>;
  using Batch = std::vector<std::pair<Key, Event>>;

  struct Queue {
    std::map<Key, Event> events;
    std::map<int64_t, Key>
        movable;  // By cell: the last event sent with flag 1.
  };

  const lowering::EventPort& port(size_t index) const {
    return engine_.model().event_ports[index];
  }
  bool IsDue(size_t port, double time, const Deadline& deadline) const;
  Key Post(size_t port, double time, const Event& event);
  absl::Status StartLinks(size_t first, double now);
  Batch TakeBatch(size_t port, const Deadline& deadline);
  absl::Status Serve(size_t port, const Batch& batch,
                     lowering::EventRequest request);
  absl::Status EmptyOutboxes(size_t port, int64_t cell,
                             std::optional<size_t> link);

  Engine& engine_;
  std::vector<Link> links_;
  std::vector<Queue> queues_;  // By port.
  uint64_t posted_ = 0;
  std::vector<EmittedEvent> emitted_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_EVENT_QUEUE_H_
