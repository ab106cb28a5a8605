// The Simulator of simulator.h, for NEURON 9.0. It is compiled against the
// installed headers, with -fno-access-control: the public way to follow a
// POINTER copies a shared_ptr, and takes ten times as long.
#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "mechfuse/mechanisms/neuron/inside/simulator.h"

// clang-format off
#include "hocdec.h"
#include "membfunc.h"
#include "multicore.h"
#include "nrn_ansi.h"
// clang-format on

// NEURON exports these, but does not ship all their declarations.
// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
extern int structure_change_cnt, cvode_active_, secondorder;
extern int hoc_errno_count, hoc_execerror_messages;
extern double celsius;
extern FILE* hoc_fin;
extern const char** nrn_nmodl_text_;
extern const char** nrn_nmodl_filename_;
extern Symlist* hoc_top_level_symlist;
extern Symlist* hoc_built_in_symlist;
void nrn_mk_table_check();
void ion_style();
int nrn_is_ion(int type);
double nrn_ion_charge(Symbol* ion);
struct OcJump {
  static void* fpycall(void* (*work)(void*, void*), void* a, void* b);
};
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

namespace mechfuse::nrn {
namespace {

using Token = ::neuron::model_sorted_token;

constexpr int kAdvancesReversal = 0100;  // A bit of an ion's style.
constexpr int kPointerMeaning = -5;
constexpr int kCorePointerMeaning = -7;
// With this count, NEURON has long stopped warning of overflows.
constexpr int kManyWarnings = 1'000'000;

struct Originals {
  nrn_cur_t of_list[kHooks] = {};
  nrn_bamech_t of_instance[kHooks] = {};
  nrn_jacob_t jacob = nullptr;
  nrn_thread_table_check_t check_tables = nullptr;
  int least_count = 0;
};

// NOLINTBEGIN(readability-identifier-naming): hooks take no closure.
Listener* listener = nullptr;
std::vector<Originals> originals;  // By type.
int style_changes = 0;
// NOLINTEND(readability-identifier-naming)

List Describe(const void* token, NrnThread* thread, Memb_list* list, int type) {
  return {.type = type,
          .thread = thread->id,
          .count = list->nodecount,
          .offset = static_cast<int64_t>(list->m_storage_offset),
          .nodes = list->nodeindices,
          .is_threads_own = list == thread->_ml_list[type],
          .is_in_cvode = thread->_vcv != nullptr,
          .handle = list,
          .token = token};
}

Memb_list& Of(const List& list) {
  return *static_cast<Memb_list*>(list.handle);
}

[[gnu::noinline]] void Tell(Hook hook, const Token& token, NrnThread* thread,
                            Memb_list* list, int type) {
  listener->Run(hook, Describe(&token, thread, list, type));
}

template <Hook kHook>
void OnList(const Token& token, NrnThread* thread, Memb_list* list, int type) {
  if (list->nodecount < originals[type].least_count) {
    return originals[type].of_list[kHook](token, thread, list, type);
  }
  Tell(kHook, token, thread, list, type);
}

// NEURON calls a BEFORE or AFTER block for each instance. The first call does
// the work of all.
template <Hook kHook>
void OnInstance(Node*, Datum*, Datum*, NrnThread* thread, Memb_list* list,
                size_t instance, const Token& token) {
  if (instance == 0) Tell(kHook, token, thread, list, list->type());
}

void OnJacob(const Token& token, NrnThread* thread, Memb_list* list, int type) {
  if (list->nodecount < originals[type].least_count ||
      listener->HasSlopes(type, thread->id)) {
    originals[type].jacob(token, thread, list, type);
  }
}

void OnTableCheck(Memb_list*, size_t, Datum*, Datum*, double*, NrnThread*, int,
                  const Token& token) {
  listener->BeforeSteps(&token);
}

// The listener has just checked the tables of every attached type.
void SkipTableCheck(Memb_list*, size_t, Datum*, Datum*, double*, NrnThread*,
                    int, const Token&) {}

void OnIonStyle() {
  ion_style();
  ++style_changes;
}

// Null unless the type has exactly one block of this kind.
BAMech* OnlyRecord(int kind, int type) {
  BAMech* found = nullptr;
  for (BAMech* record = bamech_[kind]; record; record = record->next) {
    if (record->type == type && std::exchange(found, record)) return nullptr;
  }
  return found;
}

// Calls `visit(NEURON's field, our function, where its original is kept)`.
template <typename Visit>
void ForEachHook(int type, Visit visit) {
  Memb_func& hooks = memb_func[type];
  Originals& kept = originals[type];
  visit(hooks.current, &OnList<kCurrents>, kept.of_list[kCurrents]);
  visit(hooks.state, &OnList<kStates>, kept.of_list[kStates]);
  visit(hooks.ode_spec, &OnList<kDerivatives>, kept.of_list[kDerivatives]);
  visit(hooks.ode_matsol, &OnList<kCorrection>, kept.of_list[kCorrection]);
  visit(hooks.jacob, &OnJacob, kept.jacob);
  visit(hooks.thread_table_check_, &SkipTableCheck, kept.check_tables);
  const auto visit_block = [&](int kind, Hook hook, nrn_bamech_t ours) {
    if (BAMech* record = OnlyRecord(kind, type)) {
      visit(record->f, ours, kept.of_instance[hook]);
    }
  };
  visit_block(BEFORE_BREAKPOINT, kBeforeBreakpoint,
              &OnInstance<kBeforeBreakpoint>);
  visit_block(AFTER_SOLVE, kAfterSolve, &OnInstance<kAfterSolve>);
  visit_block(BEFORE_STEP, kBeforeStep, &OnInstance<kBeforeStep>);
}

Symbol* FindSymbol(const std::string& name) {
  Symbol* symbol = hoc_table_lookup(name.c_str(), hoc_built_in_symlist);
  return symbol ? symbol
                : hoc_table_lookup(name.c_str(), hoc_top_level_symlist);
}

std::string Suffixed(int type, const char* name) {
  return std::string(name) + "_" + memb_func[type].sym->name;
}

Pfrv& IonStyleFunction() { return FindSymbol("ion_style")->u.u_proc->defn.pf; }

// The row to which a slot refers, or null if it holds a plain address.
const size_t* RowOf(const Datum& slot) { return slot.m_offset.m_ptr.get(); }

double* TargetOf(const Datum& slot) {
  if (!slot.holds<double*>()) return nullptr;
  const size_t* row = RowOf(slot);
  if (row == nullptr) return static_cast<double*>(slot.m_container);
  if (*row == ::neuron::container::invalid_row) return nullptr;
  double* column = *static_cast<double* const*>(slot.m_container);
  return column ? column + *row * slot.m_array_dim + slot.m_array_index
                : nullptr;
}

// The slots that the file's own text asks for. The translator appends others,
// for CVODE, net_send, WATCH and FOR_NETCONS.
int CountFileSlots(int type) {
  const int* meanings = memb_func[type].dparam_semantics.get();
  return std::count_if(meanings, meanings + nrn_prop_dparam_size_[type],
                       [](int meaning) {
                         return meaning != -3 && meaning != -4 &&
                                meaning != -8 && meaning != -10;
                       });
}

// Gives a variable another value for as long as this lives.
template <typename T>
class Override {
 public:
  Override(T& variable, T value)
      : variable_(variable), before_(std::exchange(variable, value)) {}
  ~Override() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

class Bridge final : public Simulator {
 public:
  // Every section has a capacitance, which has no tables of its own to check.
  void Start(Listener& new_listener) override {
    listener = &new_listener;
    memb_func[CAP].thread_table_check_ = OnTableCheck;
    nrn_mk_table_check();
    if (IonStyleFunction() == ion_style) IonStyleFunction() = OnIonStyle;
  }

  // A null hook stays null, because CVODE chooses its mechanisms by them.
  void Attach(int type) override {
    originals.resize(n_memb_func);
    ForEachHook(type, [](auto& field, auto ours, auto& original) {
      if (field != nullptr && field != ours) {
        original = std::exchange(field, ours);
      }
    });
  }

  void Stop() override {
    for (int type = 0; type < std::ssize(originals); ++type) {
      ForEachHook(type, [](auto& field, auto ours, auto& original) {
        if (field == ours) field = original;
      });
    }
    memb_func[CAP].thread_table_check_ = nullptr;
    nrn_mk_table_check();
    if (IonStyleFunction() == OnIonStyle) IonStyleFunction() = ion_style;
  }

  void SetLeastCount(int type, int count) override {
    originals[type].least_count = count;
  }

  Variables variables() override {
    return {.structure_changes = &structure_change_cnt,
            .style_changes =
                IonStyleFunction() == OnIonStyle ? &style_changes : nullptr,
            .is_variable_step = &cvode_active_,
            .second_order = &secondorder,
            .thread_count = &nrn_nthread,
            .celsius = &celsius};
  }

  TypeInfo Type(int type) override {
    namespace mechanism = ::neuron::mechanism;
    const Memb_func& hooks = memb_func[type];
    const bool is_ion = nrn_is_ion(type) != 0;
    TypeInfo info{
        .name = hooks.sym->name,
        .file = nrn_nmodl_filename_[type],
        .text = nrn_nmodl_text_[type],
        .is_point = hooks.is_point != 0,
        .is_ion = is_ion,
        .is_thread_safe = hooks.vectorized != 0,
        .valence = is_ion ? nrn_ion_charge(hooks.sym) : 0,
        .column_count = mechanism::get_field_count<double>(type),
        .columns = mechanism::get_data_ptrs<double>(type),
        .lengths = mechanism::get_array_dims<double>(type),
        .slot_count = hooks.dparam_semantics ? nrn_prop_dparam_size_[type] : 0,
        .slot_meanings = hooks.dparam_semantics.get(),
        .block_count = hooks.thread_size_};
    originals.resize(n_memb_func);
    for (int hook = 0; hook < kHooks; ++hook) {
      info.has_hook[hook] =
          originals[type].of_list[hook] || originals[type].of_instance[hook];
    }
    return info;
  }

  ThreadInfo Thread(int thread) override {
    NrnThread& it = nrn_threads[thread];
    return {&it._t, &it._dt, it.node_voltage_storage(), it.node_rhs_storage(),
            it.node_area_storage()};
  }

  List ListAt(int thread, int position, const void* token) override {
    NrnThreadMembList* item = nrn_threads[thread].tml;
    for (; item != nullptr && position > 0; --position) item = item->next;
    return item ? Describe(token, nrn_threads + thread, item->ml, item->index)
                : List{};
  }

  const char* ColumnName(int type, int column) override {
    const auto info = ::neuron::container::utils::find_container_info(
        ::neuron::mechanism::get_data_ptrs<double>(type)[column]);
    name_ = info ? info->field() : "";
    return name_.c_str();
  }

  double* FindGlobal(int type, const char* name) override {
    const Symbol* symbol = FindSymbol(Suffixed(type, name));
    // The header that numbers the kinds of symbol does not ship.
    const Symbol& model = *FindSymbol("celsius");
    return symbol && symbol->type == model.type &&
                   symbol->subtype == model.subtype
               ? symbol->u.pval
               : nullptr;
  }

  int FindPointerSlot(int type, const char* name) override {
    const Memb_func& hooks = memb_func[type];
    const std::string wanted = hooks.is_point ? name : Suffixed(type, name);
    for (unsigned k = 0; k < hooks.sym->s_varn; ++k) {
      const Symbol& variable = *hooks.sym->u.ppsym[k];
      if (variable.subtype != NRNPOINTER || wanted != variable.name) continue;
      const int meaning = hooks.dparam_semantics[variable.u.rng.index];
      if (meaning == kPointerMeaning || meaning == kCorePointerMeaning) {
        return variable.u.rng.index;
      }
    }
    return -1;
  }

  // The mechanism's library exports it as a C++ function of one number. In a
  // thread-safe file six parameters precede that, which it does not use.
  const void* FindFunctionTable(int type, const char* name) override {
    Dl_info library{};
    if (!dladdr(reinterpret_cast<void*>(memb_func[type].alloc), &library)) {
      return nullptr;
    }
    const std::string function = Suffixed(type, name);
    std::string symbol = "_Z" + std::to_string(function.size()) + function;
    if (memb_func[type].vectorized) {
      symbol += "PN6neuron5cache14MechanismRangeILm" +
                std::to_string(Type(type).column_count) + "ELm" +
                std::to_string(CountFileSlots(type)) +
                "EEEmPNS_9container19generic_data_handleES6_PdP9NrnThread";
    }
    void* handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) return nullptr;
    const void* found = dlsym(handle, (symbol + "d").c_str());
    dlclose(handle);
    return found;
  }

  double* Block(const List& list, int block) override {
    return TargetOf(Of(list)._thread[block]);
  }

  bool Resolve(const List& list, int slot, int first, int count,
               double** targets) override {
    bool has_changed = false;
    constexpr int kAhead = 12;
    Datum* const* slots = Of(list).pdata + first;
    for (int k = 0; k < count; ++k) {
      // Each slot, and the row that it names, is an allocation of its own.
      if (k + 2 * kAhead < count) {
        __builtin_prefetch(&slots[k + 2 * kAhead][slot]);
        __builtin_prefetch(RowOf(slots[k + kAhead][slot]));
      }
      double* target = TargetOf(slots[k][slot]);
      has_changed |= std::exchange(targets[k], target) != target;
    }
    return has_changed;
  }

  void FindRows(const List& list, int slot, int* rows) override {
    for (int k = 0; k < list.count; ++k) {
      const Datum& held = Of(list).pdata[k][slot];
      rows[k] =
          TargetOf(held) && RowOf(held) ? static_cast<int>(*RowOf(held)) : -1;
    }
  }

  void ReadStyles(const List& list, double* follows_nernst) override {
    for (int k = 0; k < list.count; ++k) {
      follows_nernst[k] =
          (Of(list).pdata[k][0].get<int>() & kAdvancesReversal) != 0 ? 1 : 0;
    }
  }

  void CallOriginal(Hook hook, const List& list, int first) override {
    Memb_list& instances = Of(list);
    NrnThread* thread = nrn_threads + list.thread;
    const Token& token = *static_cast<const Token*>(list.token);
    // Hooks only ask whether there is an integrator.
    const Override<void*> integrator(
        thread->_vcv, list.is_in_cvode && !thread->_vcv ? this : thread->_vcv);
    if (const nrn_cur_t original = originals[list.type].of_list[hook]) {
      const Override count(instances.nodecount, list.count - first);
      if (first == 0) return original(token, thread, &instances, list.type);
      const Override row(instances.m_storage_offset,
                         instances.m_storage_offset + first);
      const Override nodes(instances.nodelist, instances.nodelist + first);
      const Override indices(instances.nodeindices,
                             instances.nodeindices + first);
      const Override slots(instances.pdata, instances.pdata + first);
      const Override props(instances.prop,
                           instances.prop ? instances.prop + first : nullptr);
      return original(token, thread, &instances, list.type);
    }
    const nrn_bamech_t original = originals[list.type].of_instance[hook];
    for (int k = first; original != nullptr && k < list.count; ++k) {
      original(instances.nodelist[k], instances.pdata[k], instances._thread,
               thread, &instances, k, token);
    }
  }

  void CheckTables(const List& list) override {
    Memb_list& instances = Of(list);
    if (const auto check = originals[list.type].check_tables) {
      check(&instances, 0, instances.pdata[0], instances._thread, nullptr,
            nrn_threads + list.thread, list.type,
            *static_cast<const Token*>(list.token));
    }
  }

  double LookUp(int type, const void* function_table, double x) override {
    void* code = const_cast<void*>(function_table);
    if (!memb_func[type].vectorized) {
      return reinterpret_cast<double (*)(double)>(code)(x);
    }
    using ThreadSafe =
        double(void*, size_t, void*, void*, void*, void*, double);
    return reinterpret_cast<ThreadSafe*>(code)(nullptr, 0, nullptr, nullptr,
                                               nullptr, nullptr, x);
  }

  void WithToken(void (*work)(void*, const void*), void* closure) override {
    const auto token = nrn_ensure_model_data_are_sorted_opaque();
    work(closure, &static_cast<const Token&>(token));
  }

  // An error would otherwise print, skip the rest of a hoc file, and end all
  // MPI ranks. fpycall puts the interpreter's stacks back.
  bool Try(void (*work)(void*), void* closure) override {
    const Override<int> overrides[] = {{errno, 0},
                                       {hoc_errno_count, kManyWarnings},
                                       {hoc_execerror_messages, 0},
                                       {nrn_mpiabort_on_error_, 0}};
    const Override<FILE*> input(hoc_fin, nullptr);
    const auto call = [](void* function, void* argument) -> void* {
      reinterpret_cast<void (*)(void*)>(function)(argument);
      return nullptr;
    };
    try {
      OcJump::fpycall(call, reinterpret_cast<void*>(work), closure);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

 private:
  std::string name_;
};

}  // namespace
}  // namespace mechfuse::nrn

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] void* mechfuse_simulator() {
  static mechfuse::nrn::Bridge bridge;
  return static_cast<mechfuse::nrn::Simulator*>(&bridge);
}
