// All that the host knows of NEURON. bridge.cc implements it against the
// headers of the installed release, so the rest of mechfuse builds without
// them.
//
// The two sides may come from different compilers, so only plain data crosses.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SIMULATOR_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SIMULATOR_H_

#include <stdint.h>

#include "mechfuse/mechanisms/fusion/host/kernel.h"

namespace mechfuse::nrn {

using fusion::Hook;
using enum fusion::Hook;

// NEURON's own variables, which say what has changed and which method runs.
struct Variables {
  const int* structure_changes;  // Sections, mechanisms or threads.
  const int* style_changes;  // Calls of ion_style; null if they cannot be seen.
  const int* is_variable_step;
  const int* second_order;
  const int* thread_count;
  double* celsius;
};

// One mechanism or ion. NEURON numbers them, and calls that number a type.
struct TypeInfo {
  const char* name;
  const char* file;  // Where it lay when it was compiled.
  const char* text;  // Its NMODL. Both are null if it has none.
  bool is_point;
  bool is_ion;
  bool is_thread_safe;
  double valence;
  bool has_hook[kHooks];

  // Each variable has an array with a row for every instance. The arrays can
  // move, but `columns` itself does not.
  int column_count;
  double* const* columns;
  const int* lengths;  // The doubles in a row of each.

  // Each instance also has slots that refer to other data, such as its ions.
  int slot_count;
  const int* slot_meanings;
  // The blocks of memory that the mechanism has in each thread.
  int block_count;
};

// The columns of an ion.
enum IonColumn { kIonE, kIonIn, kIonOut, kIonI, kIonDiDv };

inline constexpr int kDiameterSlot = -9;
constexpr int IonSlot(int ion_type) { return 2 * ion_type; }

// Consecutive instances of one type, as NEURON passes them to a hook.
struct List {
  int type;
  int thread;
  int count;
  int64_t offset;  // The first one's row.
  const int* nodes;
  // Whether it is the list that the thread holds. CVODE and Impedance make
  // lists of their own.
  bool is_threads_own;
  bool is_in_cvode;
  void* handle;
  const void* token;  // While it lives, no array moves.
};

// The arrays of nodes can move between two calls of a hook.
struct ThreadInfo {
  double* t;
  double* dt;
  double* voltage;
  double* rhs;
  double* area;
};

// What NEURON calls in place of an attached type's hooks.
class Listener {
 public:
  virtual void Run(Hook hook, const List& list) = 0;
  // Whether NEURON is to add the slopes in the list's column to its matrix.
  virtual bool HasSlopes(int type, int thread) = 0;
  // On the main thread: at the start of an initialisation, and before each
  // fixed step or series of them. CVODE's steps have no such call. NEURON would
  // now fill stale TABLEs, so this must call CheckTables for each attached
  // type.
  virtual void BeforeSteps(const void* token) = 0;

 protected:
  ~Listener() = default;
};

class Simulator {
 public:
  // Stop puts back all that Start and Attach have replaced.
  virtual void Start(Listener& listener) = 0;
  virtual void Attach(int type) = 0;
  virtual void Stop() = 0;
  // Lists of fewer instances go straight to NEURON's hooks.
  virtual void SetLeastCount(int type, int count) = 0;

  virtual Variables variables() = 0;
  virtual TypeInfo Type(int type) = 0;
  virtual ThreadInfo Thread(int thread) = 0;
  // The thread's list at `position` in NEURON's order. Past the last, its count
  // is 0.
  virtual List ListAt(int thread, int position, const void* token) = 0;

  // The type must have an instance. The name is valid until the next call.
  virtual const char* ColumnName(int type, int column) = 0;
  // These give null or -1 if there is none.
  virtual double* FindGlobal(int type, const char* name) = 0;
  virtual int FindPointerSlot(int type, const char* name) = 0;
  virtual const void* FindFunctionTable(int type, const char* name) = 0;
  virtual double* Block(const List& list, int block) = 0;

  // What `slot` refers to now, for `count` instances from `first` on: null for
  // an unset POINTER. Returns whether any of `targets` has changed.
  virtual bool Resolve(const List& list, int slot, int first, int count,
                       double** targets) = 0;
  // For each instance, the row to which `slot` refers, or -1.
  virtual void FindRows(const List& list, int slot, int* rows) = 0;
  // For each instance of an ion: 1 if each step applies Nernst's equation.
  virtual void ReadStyles(const List& list, double* follows_nernst) = 0;

  // NEURON's own code, from instance `first` on. `list.count` may be less than
  // the list really has, and `list.is_in_cvode` may pretend.
  virtual void CallOriginal(Hook hook, const List& list, int first) = 0;
  virtual void CheckTables(const List& list) = 0;
  virtual double LookUp(int type, const void* function_table, double x) = 0;

  virtual void WithToken(void (*work)(void*, const void* token),
                         void* closure) = 0;
  // Runs `work` so that neither NEURON's errors nor its warnings leave a trace
  // in the interpreter. Returns false after an error.
  virtual bool Try(void (*work)(void*), void* closure) = 0;

 protected:
  ~Simulator() = default;
};

// The bridge exports `Simulator* mechfuse_simulator()`.
inline constexpr char kSimulatorSymbol[] = "mechfuse_simulator";

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SIMULATOR_H_
