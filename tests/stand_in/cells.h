// Copies of a cell in one cell group, laid out and called as by Arbor's back
// ends. Voltages, events, spikes and random numbers are prescribed, and differ
// between CVs, as do weights and parameters.
#ifndef MECHFUSE_TESTS_STAND_IN_CELLS_H_
#define MECHFUSE_TESTS_STAND_IN_CELLS_H_

#include <algorithm>
#include <cmath>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "abi.h"
#include "model.h"
#include "space.h"

namespace stand_in {

namespace abi = mechfuse::arbor::abi;

struct Kind {
  abi::Type type;
  abi::Interface hooks;
};
using Catalogue = std::map<std::string, Kind>;
using Arrays = std::map<std::string, std::vector<double>>;

// `count` numbers that wander about `middle`.
inline std::vector<double> Wave(size_t count, double middle, double reach,
                                double phase = 0) {
  std::vector<double> values(count, middle);
  for (size_t k = 0; reach != 0 && k < count; ++k) {
    values[k] += reach * std::sin(0.37 * k + phase);
  }
  return values;
}

class Cells {
 public:
  Cells(const Model& model, int count, const Catalogue& catalogue,
        const Gpu* gpu)
      : space_(gpu), cells_(count), cvs_(count * model.cvs) {
    std::vector<int> cell_of(cvs_);
    std::vector<double> celsius(cvs_);
    for (int cv = 0; cv < cvs_; ++cv) {
      cell_of[cv] = cv / model.cvs;
      celsius[cv] = model.celsius + model.warming * (cv % model.period);
    }
    shared_.n_detectors = kDetectors;
    shared_.vec_ci = space_.New(cell_of);
    shared_.vec_v = Named("v", Wave(cvs_, 0, 0));
    shared_.vec_i = Named("i", Wave(cvs_, 0, 0));
    shared_.vec_g = Named("g", Wave(cvs_, 0, 0));
    shared_.temperature = space_.New(celsius);
    shared_.diam_um = space_.New(Wave(cvs_, 2, 1));
    shared_.area_um2 = space_.New(Wave(cvs_, 50, 10));
    shared_.time_since_spike = space_.New(Wave(count * kDetectors, -1, 0));
    for (const Model::Placement& placement : model.placements) {
      Place(model, placement, catalogue);
    }
    for (auto& [name, ion] : ions_) LayOut(name, ion);
    for (Mechanism& mechanism : mechanisms_) LayOut(mechanism);
  }

  void Reset() {
    step_ = 0;
    MoveVoltages();
    for (auto& [name, ion] : ions_) {
      Fill(ion, ion.state.reversal_potential, ion.given.reversal);
      Fill(ion, ion.state.internal_concentration, ion.given.inside);
      Fill(ion, ion.state.external_concentration, ion.given.outside);
      Fill(ion, ion.state.diffusive_concentration, ion.given.inside);
    }
    CallAll(&abi::Interface::init_mechanism);
    UpdateIons();
    ZeroCurrents();
    CallAll(&abi::Interface::init_mechanism);
  }

  void Step(double dt) {
    using enum abi::Kind;
    for (Mechanism& mechanism : mechanisms_) mechanism.pack.dt = dt;
    for (Mechanism* one : Of({kReversalPotential})) one->Currents();
    ZeroCurrents();
    for (Mechanism* one : Of({kDensity, kPoint, kJunction})) {
      if (one->kind.type.kind == kPoint) Deliver(*one);
      one->Currents();
    }
    ++step_;
    MoveVoltages();
    for (Mechanism* one : Of({kDensity, kPoint, kJunction})) Advance(*one);
    UpdateIons();
    for (Mechanism* one : Of({kVoltage})) one->Currents();
    for (Mechanism* one : Of({kVoltage})) Advance(*one);
    space_.Write(shared_.time_since_spike,
                 Wave(cells_ * kDetectors, 0, dt, step_));
    CallAll(&abi::Interface::post_event);
  }

  // The mechanisms' part of a step and nothing else, for timing.
  void RunKernels() {
    CallAll(&abi::Interface::compute_currents);
    CallAll(&abi::Interface::advance_state);
    CallAll(&abi::Interface::write_ions);
  }

  // All that mechanisms may write.
  Arrays Read() const {
    Arrays arrays;
    for (const auto& [name, place] : named_) {
      arrays[name] = space_.Read(place.first, place.second);
    }
    return arrays;
  }

 private:
  static constexpr int kDetectors = 2;

  struct Ion {
    Model::Ion given;
    std::vector<int> cvs;
    abi::IonState state{};
  };

  struct Mechanism {
    Model::Placement placement;
    Kind kind;
    std::vector<int> cvs;      // Of each instance.
    std::vector<int> regions;  // Likewise, its place among the placement's.
    abi::Pack pack{};
    double* const* noises[2] = {};

    void Currents() { kind.hooks.compute_currents(&pack); }
  };

  double* Named(const std::string& name, const std::vector<double>& values) {
    return (named_[name] = {space_.New(values), values.size()}).first;
  }

  void Place(const Model& model, const Model::Placement& placement,
             const Catalogue& catalogue) {
    if (!catalogue.contains(placement.mechanism)) {
      throw std::runtime_error("the catalogue has no " + placement.mechanism +
                               " for this back end");
    }
    Mechanism& added = mechanisms_.emplace_back(
        Mechanism{placement, catalogue.at(placement.mechanism), {}, {}});
    for (int start = 0; start < cvs_; start += model.cvs) {
      for (int k = 0; k < std::ssize(placement.regions); ++k) {
        const Model::Region& region = placement.regions[k];
        for (int cv = region.first; cv < region.end; ++cv) {
          added.cvs.insert(added.cvs.end(), placement.per_cv, start + cv);
        }
        added.regions.resize(added.cvs.size(), k);
      }
    }
    for (uint32_t k = 0; k < added.kind.type.n_ions; ++k) {
      const std::string name = added.kind.type.ions[k].name;
      if (!model.ions.contains(name)) {
        throw std::runtime_error("the model has no ion " + name);
      }
      Ion& ion = ions_[name];
      ion.given = model.ions.at(name);
      std::vector<int> both;
      std::ranges::set_union(ion.cvs, added.cvs, std::back_inserter(both));
      both.erase(std::unique(both.begin(), both.end()), both.end());
      ion.cvs = both;
    }
  }

  // An ion has values only where it is used.
  void LayOut(const std::string& name, Ion& ion) {
    const std::vector<double> zeros(ion.cvs.size());
    ion.state = {Named("i" + name, zeros),
                 Named("e" + name, zeros),
                 Named(name + "i", zeros),
                 Named(name + "o", zeros),
                 Named(name + "d", zeros),
                 space_.New(std::vector{ion.given.charge}),
                 nullptr};
  }

  // Nothing is padded, so that the test double's guards see any overrun.
  void LayOut(Mechanism& mechanism) {
    const abi::Type& type = mechanism.kind.type;
    const std::vector<int>& cvs = mechanism.cvs;
    abi::Pack& pack = mechanism.pack = shared_;
    pack.mechanism_id = mechanism.placement.id;
    pack.width = cvs.size();
    if (cvs.empty()) return;
    LayOutValues(mechanism);
    pack.node_index = space_.New(cvs);
    std::vector<abi::IonState> ion_states;
    for (uint32_t k = 0; k < type.n_ions; ++k) {
      const Ion& ion = ions_.at(type.ions[k].name);
      std::vector<int> index;
      auto at = ion.cvs.begin();
      for (const int cv : cvs) {
        at = std::find(at, ion.cvs.end(), cv);
        index.push_back(at - ion.cvs.begin());
      }
      ion_states.emplace_back(ion.state).index = space_.New(index);
    }
    pack.ion_states = space_.New(ion_states);
    const auto numbers = [&](int first, int stride, int period) {
      std::vector<int> values;
      for (size_t k = 0; k < cvs.size(); ++k) {
        values.push_back(first + k * stride % period);
      }
      return space_.New(values);
    };
    if (type.kind == abi::Kind::kJunction) {
      pack.peer_index = numbers(0, 7, cvs_);
    }
    if (type.kind == abi::Kind::kPoint && type.is_linear) {
      pack.multiplicity = numbers(1, 1, 3);
    }
  }

  void LayOutValues(Mechanism& mechanism) {
    const abi::Type& type = mechanism.kind.type;
    abi::Pack& pack = mechanism.pack;
    std::vector<Model::Region> unused = mechanism.placement.regions;
    const auto by_region = [&](const abi::Field& field) {
      std::vector<double> values;
      for (Model::Region& region : unused) {
        const auto given = region.values.extract(field.name);
        values.push_back(given ? given.mapped() : field.default_value);
      }
      return values;
    };
    const auto table = [&](uint32_t count, const auto& make) {
      std::vector<decltype(make(0))> items;
      for (uint32_t k = 0; k < count; ++k) items.push_back(make(k));
      return space_.New(items);
    };
    pack.weight = space_.New(Wave(pack.width, 0.8, 0.2, pack.mechanism_id));
    pack.globals = table(type.n_globals, [&](int k) {
      const std::vector<double> values = by_region(type.globals[k]);
      if (std::ranges::min(values) < std::ranges::max(values)) {
        throw std::runtime_error(std::string(type.globals[k].name) +
                                 " is a global, so all regions share it");
      }
      return values.front();
    });
    pack.parameters = table(type.n_parameters, [&](int k) {
      const std::vector<double> middles = by_region(type.parameters[k]);
      std::vector<double> values = Wave(pack.width, 1, 0.05);
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] *= middles[mechanism.regions[i]];
      }
      return space_.New(values);
    });
    pack.state_vars = table(type.n_state_vars, [&](int k) {
      const abi::Field& field = type.state_vars[k];
      return Named(std::to_string(pack.mechanism_id) + ":" + type.name + "." +
                       field.name,
                   Wave(pack.width, field.default_value, 0));
    });
    for (const int turn : {0, 1}) {
      mechanism.noises[turn] = table(type.n_random_variables, [&](int k) {
        return space_.New(Wave(pack.width, 0, 1.5, 2 * k + turn));
      });
    }
    // Arbor's GPU back end sets this only when it first draws.
    if (!space_.is_gpu()) pack.random_numbers = mechanism.noises[0];
    for (const Model::Region& region : unused) {
      if (region.values.empty()) continue;
      throw std::runtime_error(std::string(type.name) + " has no parameter " +
                               region.values.begin()->first);
    }
  }

  std::vector<Mechanism*> Of(std::initializer_list<abi::Kind> kinds) {
    std::vector<Mechanism*> found;
    for (Mechanism& mechanism : mechanisms_) {
      if (std::ranges::count(kinds, mechanism.kind.type.kind) > 0) {
        found.push_back(&mechanism);
      }
    }
    return found;
  }

  void CallAll(abi::Method* abi::Interface::* hook) {
    for (Mechanism& one : mechanisms_) (one.kind.hooks.*hook)(&one.pack);
  }

  void Advance(Mechanism& mechanism) const {
    mechanism.pack.random_numbers = mechanism.noises[step_ % 2];
    mechanism.kind.hooks.advance_state(&mechanism.pack);
  }

  // Up to three events for an instance, and none at all in some steps.
  void Deliver(Mechanism& mechanism) {
    std::vector<abi::Event> events;
    for (uint32_t k = 0; step_ % 3 != 1 && k < mechanism.pack.width; ++k) {
      for (uint32_t n = (k + step_) % 4; n > 0; --n) {
        events.push_back({k, 0.01F * n + 0.001F * (k % 7)});
      }
    }
    const abi::Event* first = space_.New(events);
    abi::EventStream stream{first, first + events.size()};
    mechanism.kind.hooks.apply_events(&mechanism.pack, &stream);
  }

  void Fill(const Ion& ion, double* array, double value) const {
    space_.Write(array, Wave(ion.cvs.size(), value, 0.1 * value));
  }

  void MoveVoltages() const {
    space_.Write(shared_.vec_v, Wave(cvs_, -30, 55, 0.2 * step_));
  }

  void ZeroCurrents() {
    space_.Write(shared_.vec_i, Wave(cvs_, 0, 0));
    space_.Write(shared_.vec_g, Wave(cvs_, 0, 0));
    for (auto& [name, ion] : ions_) Fill(ion, ion.state.current_density, 0);
  }

  // Writers add their shares to a base value.
  void UpdateIons() {
    for (auto& [name, ion] : ions_) {
      Fill(ion, ion.state.internal_concentration, ion.given.inside);
      Fill(ion, ion.state.external_concentration, ion.given.outside);
    }
    CallAll(&abi::Interface::write_ions);
  }

  Space space_;
  int cells_;
  int cvs_;
  int step_ = 0;
  abi::Pack shared_{};
  std::map<std::string, Ion> ions_;
  std::list<Mechanism> mechanisms_;
  std::map<std::string, std::pair<double*, size_t>> named_;
};

}  // namespace stand_in

#endif  // MECHFUSE_TESTS_STAND_IN_CELLS_H_
