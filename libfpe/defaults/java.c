#include "libfpe/defaults/java.h"

#include "libfpe/defaults/classes.h"
#include "libfpe/fault/store.h"
#include "libfpe/interpose/next.h"
#include "libfpe/modules.h"
#include "libfpe/process.h"
#include "libfpe/symbols.h"
#include "libfpe/x86_64/gates.h"

#include <stdatomic.h>

// From the JNI specification. A machine and an environment each point to a table of functions.
enum { JNI_VERSION_1_2 = 0x10002, MACHINE_GET_ENV = 6, ENVIRONMENT_REGISTER_NATIVES = 215 };
struct native_method {
  const char *name, *signature;
  void *function;
};
typedef int32_t machine_finder(void ****machines, int32_t capacity, int32_t *count);
typedef int32_t environment_finder(void ***machine, void ****environment, int32_t version);
typedef int32_t registrar(void *environment, void *class, const struct native_method *methods,
                          int32_t count);

static machine_finder *_Atomic find_machines;
static registrar *_Atomic real_register;
static atomic_bool has_gates;

bool java_is_running(void) {
  return find_machines;
}

bool java_has_gates(void) {
  return has_gates;
}

static bool module_has_code_at(const struct dl_phdr_info *module, uint64_t address) {
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum; at++)
    if (at->p_type == PT_LOAD && address - module->dlpi_addr - at->p_vaddr < at->p_memsz)
      return at->p_flags & PF_X;
  return false;
}

static void *function_guard(void *function) {
  static atomic_flag is_told = ATOMIC_FLAG_INIT;
  struct dl_phdr_info module;
  if (!module_at((uintptr_t)function, &module) ||
      !module_has_code_at(&module, (uintptr_t)function) || class_of_module(&module) != MODULE_USERS)
    return function;
  has_gates = true;
  void *gate = gate_make(function, traps_simd(process.watched));
  if (!gate && !atomic_flag_test_and_set(&is_told))
    store_gap(process.executable, "has more native methods than can be watched");
  return gate ? gate : function;
}

// The machine too takes them one by one, and stops at the first that fails.
static int32_t methods_register(void *environment, void *class, const struct native_method *methods,
                                int32_t count) {
  int32_t error = 0;
  for (int32_t i = 0; i < count && !error; i++) {
    struct native_method method = methods[i];
    method.function = function_guard(method.function);
    error = real_register(environment, class, &method, 1);
  }
  return error;
}

// All threads share the table, which the machine keeps writable for its own tools.
static void registration_follow(void) {
  void ***machine, ***environment;
  int32_t count = 0;
  if (real_register || find_machines(&machine, 1, &count) != 0 || count == 0 ||
      ((environment_finder *)(*machine)[MACHINE_GET_ENV])(machine, &environment, JNI_VERSION_1_2))
    return;
  void **entry = &(*environment)[ENVIRONMENT_REGISTER_NATIVES];
  if (atomic_compare_exchange_strong(&real_register, &(registrar *){NULL}, (registrar *)*entry))
    *entry = (void *)methods_register;
}

// A machine looks up its own methods first, so no other process pays for the search.
bool java_is_caller(uint64_t caller, const char *name) {
  struct dl_phdr_info module;
  if (!(find_machines || string_starts_with(name, "Java_")) || !module_at(caller, &module))
    return false;
  void *finder = module_find_definition(&module, "JNI_GetCreatedJavaVMs");
  if (finder)
    find_machines = (machine_finder *)finder;
  return finder;
}

void *java_find_function(void *library, const char *name) {
  registration_follow();
  return function_guard(next_dlsym()(library, name));
}
