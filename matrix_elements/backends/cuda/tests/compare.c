#include "matrix_elements/backends/cuda/tests/compare.h"

#include "matrix_elements/hosts/agreement.h"

sample events_draw(const fpe_me_process *process, size_t count) {
  sample events = sample_create(fpe_me_process_info(process), count);
  sample_draw(&events, &(fpe_me_random){count}, fpe_me_process_info(process), 1);
  return events;
}

void assert_matches_cpu(const char *text, fpe_me_options options, fpe_me_batch batch) {
  const double tolerances[] = {1e-10, 2e-6, 1e-3};
  options.device = FPE_ME_CPU;
  fpe_me_process *process = plan(text, options, NULL);
  sample cpu = sample_create(fpe_me_process_info(process), batch.count);
  fpe_me_batch expected = batch;
  expected.values = cpu.values;
  expected.helicities = batch.helicities ? cpu.helicities : NULL;
  expected.flows = batch.flows ? cpu.flows : NULL;
  expected.statuses = cpu.statuses;
  evaluate(process, expected);
  for (size_t i = 0; i < batch.count; i++) {
    if (batch.statuses)
      assert_int_equal(batch.statuses[i], cpu.statuses[i]);
    if (cpu.statuses[i] >= FPE_ME_EVENT_SINGULAR) { /* no weights, so any valid choice will do */
      const fpe_me_numbering *numbering = &fpe_me_process_info(process)->numbering;
      assert_true(fpe_isnan(batch.values[i]));
      if (batch.helicities)
        assert_in_range(batch.helicities[i], 1, numbering->helicity_count);
      if (batch.flows)
        assert_in_range(batch.flows[i], 1, numbering->flow_count);
      continue;
    }
    assert_close(text, batch.values[i], cpu.values[i], tolerances[options.precision]);
    if (batch.helicities)
      assert_int_equal(batch.helicities[i], cpu.helicities[i]);
    if (batch.flows)
      assert_int_equal(batch.flows[i], cpu.flows[i]);
  }
  sample_free(&cpu);
  fpe_me_process_destroy(process);
}
