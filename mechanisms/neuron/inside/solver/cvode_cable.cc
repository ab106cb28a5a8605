#include "mechfuse/mechanisms/neuron/inside/solver/cvode_cable.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <new>

#include "mechfuse/mechanisms/neuron/inside/solver/cable_plan.h"
#include "mechfuse/mechanisms/neuron/inside/solver/capacitance.h"
#include "mechfuse/mechanisms/neuron/inside/solver/cvode_layout.h"
#include "mechfuse/mechanisms/neuron/inside/solver/fallback.h"
#include "mechfuse/mechanisms/neuron/inside/solver/lanes.h"
#include "mechfuse/mechanisms/neuron/inside/solver/neuron_headers.h"
#include "mechfuse/mechanisms/neuron/inside/solver/nonvint_block.h"
#include "mechfuse/mechanisms/neuron/inside/solver/state_copy.h"
#include "mechfuse/mechanisms/neuron/inside/solver/vector_operations.h"

namespace mechfuse::nrn {
namespace {

// NEURON's own functions. A method takes its object as the first argument.
struct {
  void (*map_equations)(Integrator*);
  void (*set_up_right_side)(Integrator*, const Token&, NrnThread*);
  void (*set_up_left_side)(Integrator*, const Token&, NrnThread*);
  void (*eliminate)(Integrator*, NrnThread*);
  void (*substitute)(Integrator*, NrnThread*);
  void (*scatter_states)(Integrator*, const Token&, double*, int);
  void (*scatter_derivatives)(Integrator*, double*, int);
  void (*gather_derivatives)(Integrator*, double*, int);
  void (*multiply_by_capacitance)(const Token&, NrnThread*, Memb_list*);
  void (*divide_by_capacitance)(const Token&, NrnThread*, Memb_list*);
  void (*add_currents)(Integrator*, const Token&, CvodeMechanism*, NrnThread*);
  void (*add_slopes)(Integrator*, const Token&, CvodeMechanism*, NrnThread*);
  void (*scatter_gather_callbacks)(int direction, int thread);
} stock_cvode;

struct CvodePlan {
  const CvodePart* part = nullptr;
  CablePlan cable;
  StateCopy states;
  StateCopy derivatives;
};

// Rises whenever NEURON assigns the addresses of an integrator's states.
std::atomic<int64_t> equations_version;

// Each thread touches only its own.
struct alignas(64) CvodeThread {
  int64_t version = -1;
  std::map<const CvodePart*, CvodePlan> plans;
  CvodePlan* last = nullptr;
};
std::array<CvodeThread, kMostThreads> cvode_threads;

CvodePlan* FindCvodePlan(CvodeThread& thread, const CvodePart& part) noexcept {
  thread.last = nullptr;
  if (const int64_t version = equations_version; thread.version != version) {
    thread.plans.clear();
    thread.version = version;
  }
  try {
    CvodePlan& plan = thread.plans[&part];
    plan.part = &part;
    if (!plan.states.IsFor(part.states)) plan.states = StateCopy(part.states);
    if (!plan.derivatives.IsFor(part.derivatives)) {
      plan.derivatives = StateCopy(part.derivatives);
    }
    thread.last = &plan;
  } catch (const std::bad_alloc&) {
    GiveUpCable(kOutOfMemory);
  }
  return thread.last;
}

// For a few compartments, finding a plan costs more than the plan saves.
bool IsTiny(const Integrator& integrator) {
  return integrator.equation_count < 32;
}

// Null, with the reason noted, if NEURON must do the work.
const CvodePart* UsablePart(const Integrator& integrator, int thread_id) {
  if (const char* const obstacle = CableObstacle(); obstacle != nullptr) {
    NoteFallback(obstacle);
    return nullptr;
  }
  const CvodePart* const part = CvodePartOf(integrator, thread_id);
  if (part == nullptr) {
    NoteFallback(
        "NEURON sets up and solves the cable equations itself under CVODE, "
        "since this build lays out CVODE's data in a way that is not known.");
  }
  return part;
}

// A plan whose copies may be used, or null if NEURON is to do the work.
[[gnu::always_inline]] inline CvodePlan* PlanForCopies(
    const Integrator& integrator, int thread_id) {
  if (IsTiny(integrator)) return nullptr;
  const CvodePart* const part = UsablePart(integrator, thread_id);
  if (part == nullptr) return nullptr;
  CvodeThread& thread = cvode_threads[thread_id];
  CvodePlan* const last = thread.last;
  if (last != nullptr && last->part == part &&
      thread.version == equations_version.load(std::memory_order_relaxed) &&
      last->states.IsFor(part->states) &&
      last->derivatives.IsFor(part->derivatives)) {
    return last;
  }
  return FindCvodePlan(thread, *part);
}

// A plan whose cable may be used too. After a change of diameters, NEURON's
// originals first rebuild.
CvodePlan* PlanForCable(const Integrator& integrator, const NrnThread& thread) {
  CvodePlan* const plan = PlanForCopies(integrator, thread.id);
  const bool usable = plan != nullptr && diam_changed == 0 &&
                      plan->part->forest.roots_end > 0 &&
                      plan->cable.Update(plan->part->forest, thread);
  return usable ? plan : nullptr;
}

void MapEquations(Integrator* integrator) {
  // First, since the original may throw half way.
  ForgetCvodePlans();
  stock_cvode.map_equations(integrator);
  ForgetCvodePlans();
}

void SetUpCvodeRightSide(Integrator* integrator, const Token& token,
                         NrnThread* thread) {
  const CvodePlan* const plan = PlanForCable(*integrator, *thread);
  if (plan != nullptr ||
      (IsTiny(*integrator) && UsablePart(*integrator, thread->id) != nullptr)) {
    NoteFallback(VectorObstacle(integrator->state_vector));
  }
  if (plan == nullptr) {
    stock_cvode.set_up_right_side(integrator, token, thread);
    return;
  }
  const Matrix matrix = MatrixOf(*thread);
  // With fast_imem, the hooks of electrodes also write here.
  double* const saved = thread->node_sav_rhs_storage();
  plan->cable.Clear(matrix.rhs);
  if (saved != nullptr) plan->cable.Clear(saved);
  stock_cvode.add_currents(integrator, token, plan->part->mechanisms, thread);
  NonvintBlock::AddCurrents(*thread, matrix.rhs);
  if (saved != nullptr) {
    const auto subtract = [&]<typename T>(int64_t i, T) {
      Store(saved + i, Load<T>(saved + i) - Load<T>(matrix.rhs + i));
    };
    const Forest& forest = plan->part->forest;
    ForLanes(forest.roots_begin, forest.roots_end, subtract);
    ForLanes(forest.begin, forest.end, subtract);
  }
  plan->cable.axial().AddCurrents(matrix, thread->node_voltage_storage(),
                                  thread->_v_parent_index);
}

void SetUpCvodeLeftSide(Integrator* integrator, const Token& token,
                        NrnThread* thread) {
  const CvodePlan* const plan = PlanForCable(*integrator, *thread);
  if (plan == nullptr) {
    stock_cvode.set_up_left_side(integrator, token, thread);
    return;
  }
  const Matrix matrix = MatrixOf(*thread);
  plan->cable.Clear(matrix.d);
  stock_cvode.add_slopes(integrator, token, plan->part->mechanisms, thread);
  // Under CVODE, NEURON passes rhs here and not d.
  NonvintBlock::AddConductances(*thread, matrix.rhs);
  for (const Memb_list& list : plan->part->capacitance->lists) {
    AddCapacitanceSlopes(*thread, list, matrix.d);
  }
  plan->cable.axial().AddSlopes(matrix, thread->_v_parent_index);
}

// NEURON always calls the two sweeps one after the other. The first stand-in
// does both, which keeps a cell in the cache between them.
void Eliminate(Integrator* integrator, NrnThread* thread) {
  CvodePlan* const plan = PlanForCable(*integrator, *thread);
  if (plan == nullptr) {
    stock_cvode.eliminate(integrator, thread);
    stock_cvode.substitute(integrator, thread);
    return;
  }
  plan->cable.Solve(MatrixOf(*thread), [=] {
    stock_cvode.eliminate(integrator, thread);
    stock_cvode.substitute(integrator, thread);
  });
}

void Substitute(Integrator*, NrnThread*) {}

void ScatterStates(Integrator* integrator, const Token& token, double* vector,
                   int thread) {
  const CvodePlan* const plan = PlanForCopies(*integrator, thread);
  if (plan == nullptr) {
    stock_cvode.scatter_states(integrator, token, vector, thread);
    return;
  }
  plan->states.Scatter(vector);
  // These hooks copy concentrations that are not STATEs to their ions.
  for (CvodeMechanism* mechanism = plan->part->mechanisms; mechanism != nullptr;
       mechanism = mechanism->next) {
    const nrn_ode_synonym_t hook = memb_func[mechanism->type].ode_synonym;
    if (hook == nullptr) continue;
    for (Memb_list& list : mechanism->lists) {
      hook(token, nrn_threads[thread], list, mechanism->type);
    }
  }
  stock_cvode.scatter_gather_callbacks(0, thread);
}

void ScatterDerivatives(Integrator* integrator, double* vector, int thread) {
  if (const CvodePlan* const plan = PlanForCopies(*integrator, thread)) {
    plan->derivatives.Scatter(vector);
  } else {
    stock_cvode.scatter_derivatives(integrator, vector, thread);
  }
}

void GatherDerivatives(Integrator* integrator, double* vector, int thread) {
  if (vector == nullptr) return;
  if (const CvodePlan* const plan = PlanForCopies(*integrator, thread)) {
    plan->derivatives.Gather(vector);
  } else {
    stock_cvode.gather_derivatives(integrator, vector, thread);
  }
}

void MultiplyResidual(const Token& token, NrnThread* thread, Memb_list* list) {
  if (CableObstacle() == nullptr) {
    MultiplyByCapacitance(*thread, *list, thread->node_rhs_storage());
  } else {
    stock_cvode.multiply_by_capacitance(token, thread, list);
  }
}

void DivideCurrents(const Token& token, NrnThread* thread, Memb_list* list) {
  if (CableObstacle() == nullptr) {
    DivideByCapacitance(*list, thread->node_rhs_storage(),
                        thread->node_sav_rhs_storage());
  } else {
    stock_cvode.divide_by_capacitance(token, thread, list);
  }
}

}  // namespace

void ForgetCvodePlans() { ++equations_version; }

void AddCvodeCableBindings(std::vector<Binding>& bindings) {
  bindings.insert(
      bindings.end(),
      {Replace("_ZN5Cvode8init_eqnEv", stock_cvode.map_equations, MapEquations),
       Replace("_ZN5Cvode3rhsERKN6neuron18model_sorted_tokenEP9NrnThread",
               stock_cvode.set_up_right_side, SetUpCvodeRightSide),
       Replace("_ZN5Cvode3lhsERKN6neuron18model_sorted_tokenEP9NrnThread",
               stock_cvode.set_up_left_side, SetUpCvodeLeftSide),
       Replace("_ZN5Cvode6triangEP9NrnThread", stock_cvode.eliminate,
               Eliminate),
       Replace("_ZN5Cvode5bksubEP9NrnThread", stock_cvode.substitute,
               Substitute),
       Replace("_ZN5Cvode9scatter_yERKN6neuron18model_sorted_tokenEPdi",
               stock_cvode.scatter_states, ScatterStates),
       Replace("_ZN5Cvode12scatter_ydotEPdi", stock_cvode.scatter_derivatives,
               ScatterDerivatives),
       Replace("_ZN5Cvode11gather_ydotEPdi", stock_cvode.gather_derivatives,
               GatherDerivatives),
       Replace("_Z16nrn_mul_capacityRKN6neuron18model_sorted_tokenE"
               "P9NrnThreadP9Memb_list",
               stock_cvode.multiply_by_capacitance, MultiplyResidual),
       Replace("_Z16nrn_div_capacityRKN6neuron18model_sorted_tokenE"
               "P9NrnThreadP9Memb_list",
               stock_cvode.divide_by_capacitance, DivideCurrents),
       Import("_ZN5Cvode8rhs_membERKN6neuron18model_sorted_tokenE"
              "P10CvMembListP9NrnThread",
              stock_cvode.add_currents),
       Import("_ZN5Cvode8lhs_membERKN6neuron18model_sorted_tokenE"
              "P10CvMembListP9NrnThread",
              stock_cvode.add_slopes),
       Import("_Z24nrn_extra_scatter_gatherii",
              stock_cvode.scatter_gather_callbacks)});
}

}  // namespace mechfuse::nrn
