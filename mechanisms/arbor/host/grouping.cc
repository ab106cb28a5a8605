#include "mechfuse/mechanisms/arbor/host/grouping.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

namespace mechfuse::arbor {
namespace {

using Stretches = std::map<Team, std::vector<Stretch>>;

bool UsesIons(const Member& member) { return member.type->abi.n_ions > 0; }

void Append(std::vector<Stretch>& stretches, const Stretch& next) {
  bool continues = !stretches.empty();
  for (size_t k = 0; continues && k < next.firsts.size(); ++k) {
    continues =
        stretches.back().firsts[k] + stretches.back().count == next.firsts[k];
  }
  if (continues) {
    stretches.back().count += next.count;
  } else {
    stretches.push_back(next);
  }
}

// The positions in `group` of the members of `part`; none unless all are there.
std::vector<int> Locate(const Group& part, const Group& group) {
  std::vector<int> places;
  for (size_t k = 0; k < group.size() && places.size() < part.size(); ++k) {
    if (group[k] == part[places.size()]) places.push_back(static_cast<int>(k));
  }
  if (places.size() < part.size()) places.clear();
  return places;
}

class Grouper {
 public:
  explicit Grouper(const std::vector<Member>& members) : members_(members) {}

  Grouping Run(const Offer& offer) && {
    const Stretches together = Sweep(Admit());
    NumberSpans();
    Stretches legal;
    for (const auto& [team, stretches] : together) {
      for (const Team& part : LegalParts(team)) {
        Restrict(team, stretches, part, legal);
      }
    }
    std::map<Library*, std::vector<Group>> offered = Occurring(legal);
    for (auto& [library, groups] : offered) groups = offer(*library, groups);
    Stretches covered;
    for (const auto& [team, stretches] : legal) {
      const std::vector<Group>& groups =
          offered[members_[team[0]].type->library];
      for (const Team& part : Cover(team, groups)) {
        Restrict(team, stretches, part, covered);
      }
    }
    for (auto& [team, stretches] : covered) {
      std::sort(stretches.begin(), stretches.end(),
                [](const Stretch& a, const Stretch& b) {
                  return a.firsts[0] < b.firsts[0];
                });
      for (const Stretch& next : stretches) {
        Append(result_.stretches[team], next);
      }
    }
    result_.spans = std::move(spans_);
    return std::move(result_);
  }

 private:
  // Returns the members that may be fused, and lets the others run alone.
  Team Admit() {
    Team all(members_.size());
    std::iota(all.begin(), all.end(), 0);
    std::stable_sort(all.begin(), all.end(), [&](int a, int b) {
      return ByName(members_[a].type, members_[b].type);
    });
    Team admitted;
    for (const int k : all) {
      const auto& [type, pack] = members_[k];
      if (pack->width == 0) continue;
      if (type->abi.kind == abi::Kind::kDensity) {
        if (type->stays_out == nullptr && AgreesOnIons(members_[k])) {
          admitted.push_back(k);
          continue;
        }
        result_.reasons[k] =
            type->stays_out != nullptr
                ? type->stays_out
                : "renaming gives one of its ions another meaning than in the "
                  "other mechanisms";
      }
      result_.stretches[{k}] = {{{0}, pack->width}};
    }
    return admitted;
  }

  // A group's kernel takes two ions to be the same if their files' names are.
  bool AgreesOnIons(const Member& member) {
    auto known = ions_;
    for (uint32_t k = 0; k < member.type->abi.n_ions; ++k) {
      const char* name = member.type->abi.ions[k].name;
      const double* array = member.pack->ion_states[k].current_density;
      for (const auto& [other_name, other_array] : known) {
        if ((other_name == name) != (other_array == array)) return false;
      }
      known.emplace(name, array);
    }
    ions_ = std::move(known);
    return true;
  }

  // Walks the CVs in order, and notes which members are on each.
  Stretches Sweep(const Team& admitted) const {
    constexpr int kNone = std::numeric_limits<int>::max();
    std::vector<int64_t> next(members_.size());
    const auto cv_of = [&](int k) {
      const abi::Pack& pack = *members_[k].pack;
      return next[k] < pack.width ? pack.node_index[next[k]] : kNone;
    };
    Stretches found;
    Team team;
    Stretch here{{}, 1};
    while (true) {
      int cv = kNone;
      for (const int k : admitted) cv = std::min(cv, cv_of(k));
      if (cv == kNone) return found;
      team.clear();
      here.firsts.clear();
      for (const int k : admitted) {
        if (cv_of(k) != cv) continue;
        team.push_back(k);
        here.firsts.push_back(next[k]++);
      }
      Append(found[team], here);
    }
  }

  // Arbor calls the mechanisms in the order of their ids. A user of ions must
  // not be moved past one that may notice: one that says so, or one of another
  // catalogue, which shows only as a gap in the ids. Each starts a new segment.
  void NumberSpans() {
    Team order(members_.size());
    std::iota(order.begin(), order.end(), 0);
    const auto id_of = [&](int k) { return members_[k].pack->mechanism_id; };
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return id_of(a) < id_of(b); });
    spans_.resize(members_.size());
    int span = 0;
    for (size_t i = 0; i < order.size(); ++i) {
      span += members_[order[i]].type->orders_ions ||
              (i > 0 && id_of(order[i]) > id_of(order[i - 1]) + 1);
      spans_[order[i]] = span;
    }
  }

  std::vector<Team> LegalParts(const Team& team) {
    std::vector<Team> parts;
    std::vector<std::pair<Library*, int>> keys;
    for (const int k : team) {
      const std::pair key(members_[k].type->library, SpanWithin(team, k));
      const size_t at = std::find(keys.begin(), keys.end(), key) - keys.begin();
      keys.resize(std::max(keys.size(), at + 1), key);
      parts.resize(keys.size());
      parts[at].push_back(k);
    }
    for (const Team& part : parts) {
      if (part.size() > 1 || team.size() == 1) continue;
      const bool has_peer = std::any_of(team.begin(), team.end(), [&](int k) {
        return k != part[0] &&
               members_[k].type->library == members_[part[0]].type->library;
      });
      result_.reasons[part[0]] =
          has_peer ? "between it and the others Arbor calls a mechanism that "
                     "is from another catalogue or reads a partial sum"
                   : "the others are from a catalogue with other options";
    }
    return parts;
  }

  // A member without ions can go with any segment.
  int SpanWithin(const Team& team, int member) const {
    if (UsesIons(members_[member])) return spans_[member];
    for (const int k : team) {
      if (UsesIons(members_[k]) &&
          members_[k].type->library == members_[member].type->library) {
        return spans_[k];
      }
    }
    return 0;
  }

  std::map<Library*, std::vector<Group>> Occurring(
      const Stretches& legal) const {
    std::vector<std::pair<int64_t, Group>> by_work;
    for (const auto& [team, stretches] : legal) {
      if (team.size() == 1) continue;
      by_work.emplace_back(CountOf(stretches) * std::ssize(team),
                           GroupOf(team, members_));
    }
    std::stable_sort(
        by_work.begin(), by_work.end(),
        [](const auto& a, const auto& b) { return a.first > b.first; });
    std::map<Library*, std::vector<Group>> occurring;
    std::set<Group> seen;
    for (const auto& [work, group] : by_work) {
      if (seen.insert(group).second) {
        occurring[group[0]->library].push_back(group);
      }
    }
    return occurring;
  }

  // Takes the largest group that fits, again and again.
  std::vector<Team> Cover(Team rest, const std::vector<Group>& groups) {
    const bool has_company = rest.size() > 1;
    std::vector<Team> parts;
    while (true) {
      std::vector<int> best;
      for (const Group& group : groups) {
        std::vector<int> places = Locate(group, GroupOf(rest, members_));
        if (places.size() > best.size()) best = std::move(places);
      }
      if (best.empty()) break;
      Team& part = parts.emplace_back();
      for (const int place : best) {
        part.push_back(std::exchange(rest[place], -1));
      }
      std::erase(rest, -1);
    }
    for (const int k : rest) {
      parts.push_back({k});
      if (has_company) {
        result_.reasons[k] =
            "no kernel fuses it with the others on some of its CVs";
      }
    }
    return parts;
  }

  static void Restrict(const Team& team, const std::vector<Stretch>& stretches,
                       const Team& part, Stretches& into) {
    for (const Stretch& stretch : stretches) {
      Stretch& kept = into[part].emplace_back(Stretch{{}, stretch.count});
      for (const int k : part) {
        kept.firsts.push_back(
            stretch
                .firsts[std::find(team.begin(), team.end(), k) - team.begin()]);
      }
    }
  }

  const std::vector<Member>& members_;
  std::map<std::string, const double*> ions_;
  std::vector<int> spans_;
  Grouping result_;
};

}  // namespace

Group GroupOf(const Team& team, const std::vector<Member>& members) {
  Group group;
  for (const int k : team) group.push_back(members[k].type);
  return group;
}

Grouping FindGroups(const std::vector<Member>& members, const Offer& offer) {
  return Grouper(members).Run(offer);
}

int LeaderOf(const Team& team, const std::vector<Member>& members) {
  const auto found = std::find_if(team.begin(), team.end(),
                                  [&](int k) { return UsesIons(members[k]); });
  return found == team.end() ? team.front() : *found;
}

}  // namespace mechfuse::arbor
