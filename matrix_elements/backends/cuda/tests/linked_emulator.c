/* In place of load_emulator.c, for tests that link the emulator in order to look inside it. */
#include "matrix_elements/backends/cuda/emulator/emulator.h"

fpe_me_code emulator_load(cuda_driver *driver, const compiler **its_compiler, fpe_me_error *error) {
  (void)error;
  *driver = emulated_driver;
  *its_compiler = &emulated_compiler;
  return FPE_ME_OK;
}
