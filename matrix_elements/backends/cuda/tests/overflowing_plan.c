/* A program whose engine goes wrong at its 41st event, on the GPU and on the CPU alike: the
 * external states grow past what the guards allow for. With an argument, only on the GPU. */
#include "matrix_elements/backends/cuda/tests/stand_in.h"
#include "matrix_elements/fpe-me/sample.h"
#include "matrix_elements/hosts/bad_events.h"
#include "matrix_elements/interface/process.h"

#include <stdio.h>

static const double too_large = 1e200;

static void states_inflate(gpu_arguments *arguments) {
  arguments->limits.wave_scale = too_large;
}

int main(int argc, char **argv) {
  (void)argv;
  static const char text[] = "e+ e- > mu+ mu-";
  bad_event_log log = {.prefix = "user"};
  fpe_me_options options = {.device = FPE_ME_CUDA};
  bad_event_log_attach(&log, text, &options);
  fpe_me_model *model;
  fpe_me_process *process;
  fpe_me_error error;
  if (fpe_me_model_create(&model, &error) ||
      fpe_me_process_create(model, text, &options, &process, &error))
    return puts(error.message), 1;
  sample events = sample_create(&process->plan->info, 41);
  sample_draw(&events, &(fpe_me_random){1}, &process->plan->info, 1);
  const fpe_me_batch sound = sample_batch(&events, 0, 40), last = sample_batch(&events, 40, 1);
  fpe_me_code code = fpe_me_process_evaluate(process, &sound, &error);

  stand_in.before_launch = states_inflate;
  if (argc == 1)
    process->plan->guards[FPE_ME_DOUBLE].wave_scale = too_large;
  if (code || fpe_me_process_evaluate(process, &last, &error))
    return puts(error.message), 1;
  printf("%d %.17g\n", *last.statuses, *last.values);
  sample_free(&events);
  fpe_me_process_destroy(process);
  fpe_me_model_destroy(model);
  return 0;
}
