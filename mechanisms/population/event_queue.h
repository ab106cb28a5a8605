// The events on their way to NET_RECEIVE blocks: those of connections, and
// those that instances send to themselves. In a branched cell, each `cell` here
// is the number of an instance (Engine::OfInstance).
#ifndef MECHFUSE_MECHANISMS_POPULATION_EVENT_QUEUE_H_
#define MECHFUSE_MECHANISMS_POPULATION_EVENT_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "mechfuse/mechanisms/population/engine.h"

namespace mechfuse {

// Which events are due before or after a step. Each simulator has its own rule.
struct Deadline {
  double neuron;  // Those up to and including this time.
  double arbor;   // Those before this time.
};

inline void TransferFields(Archive& archive, EmittedEvent& event) {
  archive(event.mechanism, event.cell, event.time);
}

class EventQueue {
 public:
  explicit EventQueue(Engine& engine)
      : engine_(engine), queues_(engine.model().event_ports.size()) {}

  // Adds all of the connections, or none. If the simulation is under way, `now`
  // is its time.
  absl::Status Connect(std::vector<Connection> connections,
                       std::optional<double> now);

  // Forgets the connections and their events. What instances have sent to
  // themselves still arrives.
  void Disconnect();

  // Forgets all events. Call before the graph's initialisation.
  void Clear();
  // Call after the graph's initialisation. Queues what INITIAL has sent, and
  // starts every connection.
  absl::Status Start();

  bool IsAnyDue(const Deadline& deadline) const;
  // Once `stop` is set, a long delivery ends early, and leaves the rest due.
  absl::Status Deliver(const Deadline& deadline, const std::atomic<bool>& stop);

  const std::vector<EmittedEvent>& emitted() const { return emitted_; }

  void Transfer(Archive& archive) {
    archive(links_, queues_, posted_, emitted_);
  }

 private:
  struct Link {
    Connection given;
    size_t port;
    std::vector<double> weights;  // As NET_RECEIVE has left them.
    bool is_removed = false;      // It serves only events from self.

    void Transfer(Archive& archive) {
      archive(given.mechanism, given.cell, given.weights, given.times, port,
              weights, is_removed);
    }
  };

  struct Event {
    int64_t cell;
    std::optional<size_t> link;  // None if it stems from INITIAL.
    double flag = 0;
    bool is_from_self = false;

    void Transfer(Archive& archive) { archive(cell, link, flag, is_from_self); }
  };

  // The time, and then the order of posting.
  using Key = std::pair<double, uint64_t>;
  using Batch = std::vector<std::pair<Key, Event>>;

  struct Queue {
    std::map<Key, Event> events;
    // By cell: the last event sent with flag 1, which net_move moves.
    std::map<int64_t, Key> movable;

    void Transfer(Archive& archive) { archive(events, movable); }
  };

  // The events of one port that are due, by cell and in the order of delivery:
  // the earliest first or, in Arbor, the one with the smallest weight. One that
  // net_move has moved since stays listed, but is no longer in its queue.
  using Rank = std::pair<double, Key>;
  using Agenda = std::map<int64_t, std::set<Rank>>;

  const lowering::EventPort& port(size_t index) const {
    return engine_.model().event_ports[index];
  }
  bool IsDue(size_t port, double time, const Deadline& deadline) const;
  Key Post(size_t port, double time, const Event& event);
  absl::Status AddLink(Connection connection, std::optional<double> now);
  absl::Status StartLinks(size_t first, double now);
  absl::Status DeliverTo(size_t port, const Deadline& deadline,
                         const std::atomic<bool>& stop);
  void Enter(size_t port, const Key& key, const Event& event, Agenda& agenda);
  Batch TakeBatch(size_t port, Agenda& agenda, std::optional<int64_t> only);
  absl::Status Serve(size_t port, const Batch& batch,
                     lowering::EventRequest request);
  absl::Status EmptyOutboxes(size_t port, int64_t cell,
                             std::optional<size_t> link);

  Engine& engine_;
  std::vector<Link> links_;
  std::vector<Queue> queues_;  // By port.
  uint64_t posted_ = 0;
  std::vector<Key> newly_posted_;  // Since a delivery last looked.
  std::vector<EmittedEvent> emitted_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_EVENT_QUEUE_H_
