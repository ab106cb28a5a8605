#include "mechfuse/mechanisms/arbor/host/grouping.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

namespace mechfuse::arbor {
namespace {

using RunsByMembers = std::map<MemberSet, std::vector<InstanceRun>>;

bool UsesIons(const Member& member) { return member.type->abi.n_ions > 0; }

void Append(std::vector<InstanceRun>& runs, const InstanceRun& next) {
  bool continues = !runs.empty();
  for (size_t k = 0; continues && k < next.firsts.size(); ++k) {
    continues = runs.back().firsts[k] + runs.back().count == next.firsts[k];
  }
  if (continues) {
    runs.back().count += next.count;
  } else {
    runs.push_back(next);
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
    const RunsByMembers together = Sweep(Admit());
    NumberOrderSegments();
    RunsByMembers legal;
    for (const auto& [member_set, runs] : together) {
      for (const MemberSet& part : LegalParts(member_set)) {
        Restrict(member_set, runs, part, legal);
      }
    }
    std::map<Library*, std::vector<Group>> offered = Occurring(legal);
    for (auto& [library, groups] : offered) groups = offer(*library, groups);
    RunsByMembers covered;
    for (const auto& [member_set, runs] : legal) {
      const std::vector<Group>& groups =
          offered[members_[member_set[0]].type->library];
      for (const MemberSet& part : Cover(member_set, groups)) {
        Restrict(member_set, runs, part, covered);
      }
    }
    for (auto& [member_set, runs] : covered) {
      std::sort(runs.begin(), runs.end(),
                [](const InstanceRun& a, const InstanceRun& b) {
                  return a.firsts[0] < b.firsts[0];
                });
      for (const InstanceRun& next : runs) {
        Append(result_.runs[member_set], next);
      }
    }
    result_.order_segments = std::move(segments_);
    return std::move(result_);
  }

 private:
  // Returns the members that may be fused, and lets the others run alone.
  MemberSet Admit() {
    MemberSet all(members_.size());
    std::iota(all.begin(), all.end(), 0);
    std::stable_sort(all.begin(), all.end(), [&](int a, int b) {
      return ByName(members_[a].type, members_[b].type);
    });
    MemberSet admitted;
    for (const int k : all) {
      const auto& [type, pack] = members_[k];
      if (pack->width == 0) continue;
      if (type->abi.kind == abi::Kind::kDensity) {
        if (type->unfusable_reason.empty() && AgreesOnIons(members_[k])) {
          admitted.push_back(k);
          continue;
        }
        result_.reasons[k] =
            !type->unfusable_reason.empty()
                ? type->unfusable_reason
                : "renaming gives one of its ions another meaning than in the "
                  "other mechanisms";
      }
      result_.runs[{k}] = {{{0}, pack->width}};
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
  RunsByMembers Sweep(const MemberSet& admitted) const {
    constexpr int kNone = std::numeric_limits<int>::max();
    std::vector<int64_t> next(members_.size());
    const auto cv_of = [&](int k) {
      const abi::Pack& pack = *members_[k].pack;
      return next[k] < pack.width ? pack.node_index[next[k]] : kNone;
    };
    RunsByMembers found;
    MemberSet member_set;
    InstanceRun here{{}, 1};
    while (true) {
      int cv = kNone;
      for (const int k : admitted) cv = std::min(cv, cv_of(k));
      if (cv == kNone) return found;
      member_set.clear();
      here.firsts.clear();
      for (const int k : admitted) {
        if (cv_of(k) != cv) continue;
        member_set.push_back(k);
        here.firsts.push_back(next[k]++);
      }
      Append(found[member_set], here);
    }
  }

  // Arbor calls the mechanisms in the order of their ids. A user of ions must
  // not be moved past one that may notice: one that says so, or one of another
  // catalogue, which shows only as a gap in the ids. Each starts a new segment.
  void NumberOrderSegments() {
    MemberSet order(members_.size());
    std::iota(order.begin(), order.end(), 0);
    const auto id_of = [&](int k) { return members_[k].pack->mechanism_id; };
    std::stable_sort(order.begin(), order.end(),
                     [&](int a, int b) { return id_of(a) < id_of(b); });
    segments_.resize(members_.size());
    int segment = 0;
    for (size_t i = 0; i < order.size(); ++i) {
      segment += members_[order[i]].type->orders_ions ||
                 (i > 0 && id_of(order[i]) > id_of(order[i - 1]) + 1);
      segments_[order[i]] = segment;
    }
  }

  std::vector<MemberSet> LegalParts(const MemberSet& member_set) {
    std::vector<MemberSet> parts;
    std::vector<std::pair<Library*, int>> keys;
    for (const int k : member_set) {
      const std::pair key(members_[k].type->library,
                          SegmentWithin(member_set, k));
      const size_t at = std::find(keys.begin(), keys.end(), key) - keys.begin();
      keys.resize(std::max(keys.size(), at + 1), key);
      parts.resize(keys.size());
      parts[at].push_back(k);
    }
    for (const MemberSet& part : parts) {
      if (part.size() > 1 || member_set.size() == 1) continue;
      const bool has_peer =
          std::any_of(member_set.begin(), member_set.end(), [&](int k) {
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
  int SegmentWithin(const MemberSet& member_set, int member) const {
    if (UsesIons(members_[member])) return segments_[member];
    for (const int k : member_set) {
      if (UsesIons(members_[k]) &&
          members_[k].type->library == members_[member].type->library) {
        return segments_[k];
      }
    }
    return 0;
  }

  std::map<Library*, std::vector<Group>> Occurring(
      const RunsByMembers& legal) const {
    std::vector<std::pair<int64_t, Group>> by_work;
    for (const auto& [member_set, runs] : legal) {
      if (member_set.size() == 1) continue;
      by_work.emplace_back(CountOf(runs) * std::ssize(member_set),
                           GroupOf(member_set, members_));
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
  std::vector<MemberSet> Cover(MemberSet rest,
                               const std::vector<Group>& groups) {
    const bool is_shared = rest.size() > 1;
    std::vector<MemberSet> parts;
    while (true) {
      std::vector<int> best;
      for (const Group& group : groups) {
        std::vector<int> places = Locate(group, GroupOf(rest, members_));
        if (places.size() > best.size()) best = std::move(places);
      }
      if (best.empty()) break;
      MemberSet& part = parts.emplace_back();
      for (const int place : best) {
        part.push_back(std::exchange(rest[place], -1));
      }
      std::erase(rest, -1);
    }
    for (const int k : rest) {
      parts.push_back({k});
      if (is_shared) {
        result_.reasons[k] =
            "no kernel fuses it with the others on some of its CVs";
      }
    }
    return parts;
  }

  static void Restrict(const MemberSet& member_set,
                       const std::vector<InstanceRun>& runs,
                       const MemberSet& part, RunsByMembers& into) {
    for (const InstanceRun& run : runs) {
      InstanceRun& kept = into[part].emplace_back(InstanceRun{{}, run.count});
      for (const int k : part) {
        kept.firsts.push_back(
            run.firsts[std::find(member_set.begin(), member_set.end(), k) -
                       member_set.begin()]);
      }
    }
  }

  const std::vector<Member>& members_;
  std::map<std::string, const double*> ions_;
  std::vector<int> segments_;
  Grouping result_;
};

}  // namespace

Group GroupOf(const MemberSet& member_set, const std::vector<Member>& members) {
  Group group;
  for (const int k : member_set) group.push_back(members[k].type);
  return group;
}

Grouping FindGroups(const std::vector<Member>& members, const Offer& offer) {
  return Grouper(members).Run(offer);
}

int LeaderOf(const MemberSet& member_set, const std::vector<Member>& members) {
  const auto found = std::find_if(member_set.begin(), member_set.end(),
                                  [&](int k) { return UsesIons(members[k]); });
  return found == member_set.end() ? member_set.front() : *found;
}

}  // namespace mechfuse::arbor
