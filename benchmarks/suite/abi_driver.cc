// Calls the density mechanisms of any Arbor catalogue as Arbor's multicore back
// end does, on an unbranched cable whose voltage is prescribed. It has a C
// interface for abi.py.
#include <arbor/mechanism_abi.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <deque>
#include <map>
#include <new>
#include <numeric>
#include <string>
#include <vector>

namespace {

constexpr double kTimeStep = 0.025;
// Serves every alignment that a mechanism asks for.
constexpr std::align_val_t kAlignment{128};

template <typename T>
struct Aligned {
  using value_type = T;  // NOLINT(readability-identifier-naming)
  T* allocate(size_t n) {
    return static_cast<T*>(::operator new(n * sizeof(T), kAlignment));
  }
  void deallocate(T* data, size_t) { ::operator delete(data, kAlignment); }
  bool operator==(const Aligned&) const = default;
};
using Values = std::vector<double, Aligned<double>>;
using Indices = std::vector<int, Aligned<int>>;

struct Kind {
  arb_mechanism_type type;
  arb_mechanism_interface hooks;
};
using Catalogue = std::map<std::string, Kind>;

struct Ion {
  Values current, reversal, inside, outside;
  double charge;
  bool writes_inside = false;
  bool writes_outside = false;
};

// The elements that Arbor gives an array of `width`.
template <typename T>
size_t Stride(size_t width, const arb_mechanism_interface& hooks) {
  const size_t unit =
      std::lcm(hooks.alignment, sizeof(T) * hooks.partition_width) / sizeof(T);
  return (width + unit - 1) / unit * unit;
}

struct Instance {
  Kind kind;
  arb_mechanism_ppack pack{};
  Values values;
  Indices indices, contiguous, unconstrained;
  std::vector<double*> parameters, states;
  std::vector<arb_ion_state> ions;

  // One block holds the weights, parameters, states and globals.
  void LayOutValues() {
    const arb_mechanism_type& type = kind.type;
    const size_t stride = Stride<double>(pack.width, kind.hooks);
    values.resize((1 + type.n_parameters + type.n_state_vars) * stride +
                  type.n_globals);
    double* next = pack.weight = values.data();
    std::fill_n(next, pack.width, 1.0);
    next += stride;
    for (size_t k = 0; k < type.n_parameters; ++k) {
      parameters.push_back(next);
      next = std::fill_n(next, stride, type.parameters[k].default_value);
    }
    for (size_t k = 0; k < type.n_state_vars; ++k) {
      states.push_back(next);
      next = std::fill_n(next, stride, type.state_vars[k].default_value);
    }
    for (size_t k = 0; k < type.n_globals; ++k) {
      next[k] = type.globals[k].default_value;
    }
    pack.parameters = parameters.data();
    pack.state_vars = states.data();
    pack.globals = next;
  }

  // Padding repeats the last index, and a partial block has no constraint.
  void LayOutIndices() {
    const int width = static_cast<int>(pack.width);
    const size_t stride = Stride<int>(width, kind.hooks);
    indices.resize((1 + ions.size()) * stride, width - 1);
    for (size_t k = 0; k <= ions.size(); ++k) {
      int* first = &indices[k * stride];
      std::iota(first, first + width, 0);
      (k == 0 ? pack.node_index : ions[k - 1].index) = first;
    }
    const int whole = width - width % kind.hooks.partition_width;
    if (whole > 0) contiguous = {0, whole};
    if (whole < width) unconstrained = {whole};
    pack.index_constraints.n_contiguous = contiguous.size();
    pack.index_constraints.contiguous = contiguous.data();
    pack.index_constraints.n_none = unconstrained.size();
    pack.index_constraints.none = unconstrained.data();
  }
};

class Cable {
 public:
  Cable(int width, double celsius, const double* wave, int period)
      : width_(width),
        period_(period),
        voltage_(width, wave[0]),
        current_(width),
        conductance_(width),
        celsius_(width, celsius),
        geometry_(width, 1.0) {
    for (int k = 0; k < width + period; ++k) wave_.push_back(wave[k % period]);
  }

  void AddIon(const std::string& name, double charge, double reversal,
              double inside, double outside) {
    ions_[name] = {Values(width_), Values(width_, reversal),
                   Values(width_, inside), Values(width_, outside), charge};
  }

  // Mechanisms run in the order of these calls.
  bool Add(const Kind& kind) {
    if (kind.type.kind != arb_mechanism_kind_density) return false;
    for (size_t k = 0; k < kind.type.n_ions; ++k) {
      if (!ions_.contains(kind.type.ions[k].name)) return false;
    }
    Instance& instance = instances_.emplace_back();
    instance.kind = kind;
    for (size_t k = 0; k < kind.type.n_ions; ++k) {
      const arb_ion_info& use = kind.type.ions[k];
      Ion& ion = ions_.at(use.name);
      ion.writes_inside |= use.write_int_concentration;
      ion.writes_outside |= use.write_ext_concentration;
      instance.ions.push_back({ion.current.data(), ion.reversal.data(),
                               ion.inside.data(), ion.outside.data(), nullptr,
                               &ion.charge, nullptr});
    }
    arb_mechanism_ppack& pack = instance.pack;
    pack.width = width_;
    pack.mechanism_id = instances_.size() - 1;
    pack.vec_v = voltage_.data();
    pack.vec_i = current_.data();
    pack.vec_g = conductance_.data();
    pack.temperature_degC = celsius_.data();
    pack.diam_um = pack.area_um2 = geometry_.data();
    pack.ion_states = instance.ions.data();
    instance.LayOutValues();
    instance.LayOutIndices();
    return true;
  }

  // A parameter or global of the mechanism that was added last.
  bool Set(const std::string& name, double value) {
    const Instance& instance = instances_.back();
    const arb_mechanism_type& type = instance.kind.type;
    for (size_t k = 0; k < type.n_parameters; ++k) {
      if (name != type.parameters[k].name) continue;
      std::fill_n(instance.parameters[k], width_, value);
      return true;
    }
    for (size_t k = 0; k < type.n_globals; ++k) {
      if (name != type.globals[k].name) continue;
      instance.pack.globals[k] = value;
      return true;
    }
    return false;
  }

  void Initialize() {
    Call(&arb_mechanism_interface::init_mechanism);
    ZeroWrittenConcentrations();
    Call(&arb_mechanism_interface::write_ions);
    ZeroCurrents();
    Call(&arb_mechanism_interface::init_mechanism);
  }

  void Step() {
    const double dt = (step_ + 1) * kTimeStep - step_ * kTimeStep;
    for (Instance& instance : instances_) instance.pack.dt = dt;
    ZeroCurrents();
    Call(&arb_mechanism_interface::compute_currents);
    MoveWave(++step_);
    Call(&arb_mechanism_interface::advance_state);
    ZeroWrittenConcentrations();
    Call(&arb_mechanism_interface::write_ions);
  }

  // The driver's own part of a step, which leaves the next one unchanged.
  void Idle() {
    ZeroCurrents();
    MoveWave(step_);
    for (const auto& [name, ion] : ions_) {
      if (!ion.writes_inside && !ion.writes_outside) continue;
      std::ranges::fill(spare_, 0);
    }
  }

  // Names are "i", "g", "ina", "cai" and "hh.m". Null if there is none.
  const double* Find(const std::string& name) const {
    if (name == "i") return current_.data();
    if (name == "g") return conductance_.data();
    for (const auto& [symbol, ion] : ions_) {
      if (name == "i" + symbol) return ion.current.data();
      if (name == symbol + "i") return ion.inside.data();
    }
    for (const Instance& instance : instances_) {
      const arb_mechanism_type& type = instance.kind.type;
      for (size_t k = 0; k < type.n_state_vars; ++k) {
        if (name == std::string(type.name) + "." + type.state_vars[k].name) {
          return instance.states[k];
        }
      }
    }
    return nullptr;
  }

 private:
  void Call(arb_mechanism_method arb_mechanism_interface::* hook) {
    for (Instance& instance : instances_) {
      (instance.kind.hooks.*hook)(&instance.pack);
    }
  }

  void MoveWave(int64_t step) {
    std::copy_n(&wave_[step % period_], width_, voltage_.data());
  }

  void ZeroCurrents() {
    std::ranges::fill(current_, 0);
    std::ranges::fill(conductance_, 0);
    for (auto& [name, ion] : ions_) std::ranges::fill(ion.current, 0);
  }

  // Their writers cover each CV, so the base value is 0.
  void ZeroWrittenConcentrations() {
    for (auto& [name, ion] : ions_) {
      if (ion.writes_inside) std::ranges::fill(ion.inside, 0);
      if (ion.writes_outside) std::ranges::fill(ion.outside, 0);
    }
  }

  int width_;
  int period_;
  int64_t step_ = 0;
  Values wave_, voltage_, current_, conductance_, celsius_, geometry_;
  Values spare_ = Values(width_);
  std::map<std::string, Ion> ions_;
  std::deque<Instance> instances_;
};

double ThreadSeconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

}  // namespace

#define EXPORT extern "C" [[gnu::visibility("default")]]

// Like Arbor, it copies each entry at once and never closes the library.
EXPORT void* LoadCatalogue(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  void* symbol = library == nullptr ? nullptr : dlsym(library, "get_catalogue");
  if (symbol == nullptr) return nullptr;
  int count = 0;
  const auto* entries = static_cast<const arb_mechanism*>(
      reinterpret_cast<const void* (*)(int*)>(symbol)(&count));
  auto* catalogue = new Catalogue;
  for (int k = 0; k < count; ++k) {
    const arb_mechanism_type type = entries[k].type();
    (*catalogue)[type.name] = {type, *entries[k].i_cpu()};
  }
  return catalogue;
}

EXPORT void* NewCable(int width, double celsius, const double* wave,
                      int period) {
  return new Cable(width, celsius, wave, period);
}

EXPORT void DeleteCable(void* cable) { delete static_cast<Cable*>(cable); }

EXPORT void AddIon(void* cable, const char* name, double charge,
                   double reversal, double inside, double outside) {
  static_cast<Cable*>(cable)->AddIon(name, charge, reversal, inside, outside);
}

EXPORT bool AddMechanism(void* cable, const void* catalogue, const char* name) {
  const auto& kinds = *static_cast<const Catalogue*>(catalogue);
  return kinds.contains(name) &&
         static_cast<Cable*>(cable)->Add(kinds.at(name));
}

EXPORT bool SetParameter(void* cable, const char* name, double value) {
  return static_cast<Cable*>(cable)->Set(name, value);
}

EXPORT void Initialize(void* cable) {
  static_cast<Cable*>(cable)->Initialize();
}

EXPORT double TimeSteps(void* cable, int steps, bool idle) {
  const auto step = idle ? &Cable::Idle : &Cable::Step;
  const double start = ThreadSeconds();
  for (int k = 0; k < steps; ++k) (static_cast<Cable*>(cable)->*step)();
  return ThreadSeconds() - start;
}

EXPORT const double* FindArray(const void* cable, const char* name) {
  return static_cast<const Cable*>(cable)->Find(name);
}
