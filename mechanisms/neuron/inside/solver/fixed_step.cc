#include "mechfuse/mechanisms/neuron/inside/solver/fixed_step.h"

#include <array>
#include <cerrno>
#include <cstdint>

#include "mechfuse/mechanisms/neuron/inside/solver/cable_plan.h"
#include "mechfuse/mechanisms/neuron/inside/solver/capacitance.h"
#include "mechfuse/mechanisms/neuron/inside/solver/fallback.h"
#include "mechfuse/mechanisms/neuron/inside/solver/lanes.h"
#include "mechfuse/mechanisms/neuron/inside/solver/neuron_headers.h"
#include "mechfuse/mechanisms/neuron/inside/solver/nonvint_block.h"

namespace mechfuse::nrn {
namespace {

// NEURON's own functions, and those of its variables that no header declares.
struct {
  void (*set_up_matrix)(const Token&, NrnThread&);
  void (*solve)(NrnThread*);
  void (*correct_ion_currents)(NrnThread*);
  void (*update_voltage)(const Token&, NrnThread&);
  void (*finish)(const Token&, NrnThread&);
  void (*scatter_gather_callbacks)(int direction, int thread);
  double (*wall_time)();
  void (**transfer_voltages)(NrnThread*);
  void (**compute_inner_voltages)(NrnThread*);
  double** mechanism_times;
  int* node_order;
} stock_step;

// Each thread touches only its own.
std::array<CablePlan, kMostThreads> step_plans;

// Null if NEURON must do the work.
CablePlan* StepPlan(const NrnThread& thread) {
  CablePlan& plan = step_plans[thread.id];
  const Forest forest = {0, thread.ncell, thread.ncell, thread.end};
  return plan.Update(forest, thread) ? &plan : nullptr;
}

const char* HookObstacle() {
  if (*stock_step.mechanism_times != nullptr) {
    return "NEURON calls the mechanisms and sets up the cable equations "
           "itself, since ParallelContext.mech_time is timing them.";
  }
  return nullptr;
}

// Calls one hook of each mechanism. As in NEURON, a hook that leaves errno set
// earns a warning, which names the mechanism except for `state`.
template <nrn_cur_t Memb_func::* Hook>
void CallHooks(const Token& token, NrnThread& thread, const char* warning) {
  for (const NrnThreadMembList* entry = thread.tml; entry != nullptr;
       entry = entry->next) {
    const nrn_cur_t hook = memb_func[entry->index].*Hook;
    if (hook == nullptr) continue;
    hook(token, &thread, entry->ml, entry->index);
    if (errno != 0 &&
        nrn_errno_check(Hook == &Memb_func::state ? 0 : entry->index) != 0) {
      hoc_warning(warning, nullptr);
    }
  }
}

// Runs the BEFORE or AFTER blocks of one kind.
void CallBlocks(const Token& token, NrnThread& thread, int kind) {
  if (thread.tbl[kind] != nullptr) nrn_ba(token, thread, kind);
}

// With fast_imem, the hooks of electrodes also write to the two arrays `saved`,
// from which the membrane's share of rhs and d follows. The functions activ...
// serve fsyn, fstim and fclamp.
void SetUpRightSide(const Token& token, NrnThread& thread,
                    const CablePlan& plan, const Matrix& matrix) {
  double* const rhs = matrix.rhs;
  double* const saved = thread.node_sav_rhs_storage();
  plan.Clear(rhs);
  if (saved != nullptr) plan.Clear(saved);
  CallBlocks(token, thread, BEFORE_BREAKPOINT);
  CallHooks<&Memb_func::current>(token, thread,
                                 "errno set during calculation of currents");
  activsynapse_rhs();
  if (saved != nullptr) {
    ForLanes(0, thread.end, [=]<typename T>(int64_t i, T) {
      Store(saved + i, Load<T>(saved + i) - Load<T>(rhs + i));
    });
  }
  activstim_rhs();
  activclamp_rhs();
  plan.axial().AddCurrents(matrix, thread.node_voltage_storage(),
                           thread._v_parent_index);
}

void SetUpLeftSide(const Token& token, NrnThread& thread, const CablePlan& plan,
                   const Matrix& matrix) {
  double* const d = matrix.d;
  double* const saved = thread.node_sav_d_storage();
  plan.Clear(d);
  if (saved != nullptr) plan.Clear(saved);
  CallHooks<&Memb_func::jacob>(token, thread,
                               "errno set during calculation of jacobian");
  // Capacitance is the first mechanism of any thread that has nodes.
  if (thread.tml != nullptr) AddCapacitanceSlopes(thread, *thread.tml->ml, d);
  activsynapse_lhs();
  if (saved != nullptr) {
    ForLanes(0, thread.end, [=]<typename T>(int64_t i, T) {
      Store(saved + i, Load<T>(d + i) - Load<T>(saved + i));
    });
  }
  activclamp_lhs();
  plan.axial().AddSlopes(matrix, thread._v_parent_index);
}

void SetUpMatrix(const Token& token, NrnThread& thread) {
  const char* obstacle = CableObstacle();
  if (obstacle == nullptr) obstacle = HookObstacle();
  if (obstacle == nullptr && *stock_step.node_order != 0) {
    NoteFallback(
        "NEURON solves the cable equations itself, since "
        "ParallelContext.optimize_node_order has chosen its interleaved "
        "solver.");
  } else {
    NoteFallback(obstacle);
  }
  // After a change of diameters in mid-step, the original first rebuilds.
  const CablePlan* const plan =
      obstacle == nullptr && diam_changed == 0 ? StepPlan(thread) : nullptr;
  if (plan == nullptr) {
    stock_step.set_up_matrix(token, thread);
    return;
  }
  const Matrix matrix = MatrixOf(thread);
  SetUpRightSide(token, thread, *plan, matrix);
  SetUpLeftSide(token, thread, *plan, matrix);
  NonvintBlock::AddCurrents(thread, matrix.rhs);
  NonvintBlock::AddConductances(thread, matrix.d);
}

void SolveMatrix(NrnThread* thread) {
  CablePlan* const plan =
      CableObstacle() == nullptr ? StepPlan(*thread) : nullptr;
  if (plan == nullptr) {
    stock_step.solve(thread);
    return;
  }
  plan->Solve(MatrixOf(*thread), [=] { stock_step.solve(thread); });
}

// With secondorder = 2, moves the ions' currents to the middle of the step.
void CorrectIonCurrents(NrnThread* thread) {
  constexpr int kCurrentColumn = 3;
  constexpr int kSlopeColumn = 4;
  if (secondorder != 2) return;
  if (CableObstacle() != nullptr) {
    stock_step.correct_ion_currents(thread);
    return;
  }
  const double* const change = thread->node_rhs_storage();
  for (const NrnThreadMembList* entry = thread->tml; entry != nullptr;
       entry = entry->next) {
    if (nrn_is_ion(entry->index) == 0) continue;
    const Memb_list& list = *entry->ml;
    const Columns columns(entry->index, list);
    double* const current = columns[kCurrentColumn];
    const double* const slope = columns[kSlopeColumn];
    const int* const nodes = list.nodeindices;
    ForLanes(0, list.nodecount, [=]<typename T>(int64_t i, T) {
      Store(current + i, Load<T>(current + i) +
                             Load<T>(slope + i) * Gather<T>(change, nodes + i));
    });
  }
}

void SetMembraneCurrents(NrnThread& thread, const double* change) {
  const double* const area = thread.node_area_storage();
  const double* const slope = thread.node_sav_d_storage();
  double* const current = thread.node_sav_rhs_storage();
  ForLanes(0, thread.end, [=]<typename T>(int64_t i, T) {
    const T density =
        Load<T>(slope + i) * Load<T>(change + i) + Load<T>(current + i);
    Store(current + i, density * Load<T>(area + i) * 0.01);
  });
}

void UpdateVoltage(const Token& token, NrnThread& thread) {
  if (CableObstacle() != nullptr) {
    stock_step.update_voltage(token, thread);
    return;
  }
  const double* const change = thread.node_rhs_storage();
  double* const v = thread.node_voltage_storage();
  // The methods of second order solve for half a step.
  const double factor = secondorder != 0 ? 2 : 1;
  ForLanes(0, thread.end, [=]<typename T>(int64_t i, T) {
    Store(v + i, Load<T>(v + i) + factor * Load<T>(change + i));
  });
  if (*stock_step.compute_inner_voltages != nullptr) {
    (*stock_step.compute_inner_voltages)(&thread);
  }
  if (thread.tml != nullptr) {
    SetCapacitiveCurrents(thread, *thread.tml->ml, change);
  }
  if (nrn_use_fast_imem) SetMembraneCurrents(thread, change);
}

// Advances the states, records, and delivers events. Nothing here depends on
// how the cable equations were solved.
void FinishStep(const Token& token, NrnThread& thread) {
  if (HookObstacle() != nullptr) {
    stock_step.finish(token, thread);
    return;
  }
  const double start = stock_step.wall_time();
  thread._t += 0.5 * thread._dt;
  fixed_play_continuous(&thread);
  stock_step.scatter_gather_callbacks(0, thread.id);
  if (*stock_step.transfer_voltages != nullptr) {
    (*stock_step.transfer_voltages)(&thread);
  }
  errno = 0;
  CallHooks<&Memb_func::state>(token, thread,
                               "errno set during calculation of states");
  long_difus_solve(token, 0, thread);
  NonvintBlock::TakeFixedStep(thread);
  CallBlocks(token, thread, AFTER_SOLVE);
  fixed_record_continuous(token, thread);
  // ParallelContext.thread_ctime shows this sum.
  thread._ctime += stock_step.wall_time() - start;
  nrn_deliver_events(&thread);
}

}  // namespace

void AddFixedStepBindings(std::vector<Binding>& bindings) {
  bindings.insert(
      bindings.end(),
      {Replace(
           "_Z17setup_tree_matrixRKN6neuron18model_sorted_tokenER9NrnThread",
           stock_step.set_up_matrix, SetUpMatrix),
       Replace("_Z9nrn_solveP9NrnThread", stock_step.solve, SolveMatrix),
       Replace("_Z16second_order_curP9NrnThread",
               stock_step.correct_ion_currents, CorrectIonCurrents),
       Replace("_Z18nrn_update_voltageRKN6neuron18model_sorted_tokenE"
               "R9NrnThread",
               stock_step.update_voltage, UpdateVoltage),
       Replace("_Z23nrn_fixed_step_lastpartRKN6neuron18model_sorted_tokenE"
               "R9NrnThread",
               stock_step.finish, FinishStep),
       Import("_Z24nrn_extra_scatter_gatherii",
              stock_step.scatter_gather_callbacks),
       Import("nrnmpi_wtime", stock_step.wall_time),
       Import("nrnthread_v_transfer_", stock_step.transfer_voltages),
       Import("nrnthread_vi_compute_", stock_step.compute_inner_voltages),
       Import("nrn_mech_wtime_", stock_step.mechanism_times),
       Import("_ZN6neuron23interleave_permute_typeE", stock_step.node_order)});
}

}  // namespace mechfuse::nrn
