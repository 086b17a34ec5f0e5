#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/hosts/option_words.h"

static void legs_print(const fpe_me_model *model, const fpe_me_info *info) {
  puts("leg  particle   PDG  mass (GeV)");
  for (int leg = 0; leg < info->legs; leg++)
    printf("%3d  %-8s %5d  %-10.8g  %s\n", leg + 1,
           fpe_me_model_particle_name(model, info->pdg[leg]), info->pdg[leg], info->mass[leg],
           leg < info->incoming ? "in" : "out");
}

static void channel_print(const fpe_me_model *model, const fpe_me_info *info, size_t channel) {
  size_t count = (size_t)info->legs - 3;
  for (size_t i = 0; i < count; i++) {
    fpe_me_propagator propagator = info->numbering.channels[channel * count + i];
    printf(" %s", fpe_me_model_particle_name(model, abs(propagator.pdg)));
    char separator = '(';
    for (int leg = 0; leg < info->legs; leg++)
      if (propagator.legs >> leg & 1) {
        printf("%c%d", separator, leg + 1);
        separator = ',';
      }
    putchar(')');
  }
}

static void tables_print(const fpe_me_model *model, const fpe_me_info *info) {
  const fpe_me_numbering *tables = &info->numbering;
  size_t legs = (size_t)info->legs;
  for (size_t row = 0; row < tables->helicity_count; row++) {
    printf("\nhelicity %zu:", row + 1);
    for (size_t leg = 0; leg < legs; leg++)
      printf(" %2d", tables->helicities[row * legs + leg]);
  }
  for (size_t row = 0; row < tables->flow_count; row++) {
    printf("\nflow %zu:", row + 1);
    for (const int32_t *tags = tables->flows + row * legs * 2, *end = tags + legs * 2; tags < end;
         tags += 2)
      printf(" %d,%d", tags[0], tags[1]);
  }
  for (size_t row = 0; row < tables->channel_count; row++) {
    printf("\nchannel %zu:", row + 1);
    channel_print(model, info, row);
  }
  putchar('\n');
}

static void subprocesses_print(const fpe_me_subprocesses *list) {
  size_t count = fpe_me_subprocesses_count(list), mirrors = 0;
  for (size_t i = 0; i < count; i++) {
    const fpe_me_subprocess *each = fpe_me_subprocesses_get(list, i);
    printf("%5zu %c %s\n", i + 1, each->has_mirror ? '*' : ' ', each->text);
    mirrors += each->has_mirror;
  }
  printf("\n%zu subprocesses", count);
  if (mirrors)
    printf(", and the mirrors of the %zu with a *, whose beams are exchanged", mirrors);
  puts("\nGive one of them to see its plan.");
}

static void plan_print(const fpe_me_model *model, const engine_settings *engine, const char *text,
                       const char *subprocess, bool tables) {
  double start = seconds_now();
  fpe_me_process *process = process_plan_on(model, engine, subprocess);
  double seconds = seconds_now() - start;
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);

  const fpe_me_info *info = fpe_me_process_info(process);
  printf("%s\n\n", text);
  legs_print(model, info);
  printf("\nhelicities      %zu, of which %zu can contribute\n", info->numbering.helicity_count,
         info->nonzero_helicities);
  printf("colour flows    %zu\n", info->numbering.flow_count);
  if (engine->options.channels)
    printf("channels        %zu\n", info->numbering.channel_count);
  printf("averaged over   %.17g\n", info->denominator);
  printf("default g_s     %.17g\n", info->default_gs);
  printf("back end        %s, %s, %s precision, %d lanes\n", device_names[engine->options.device],
         isa_names[info->isa], precision_names[info->precision], info->lanes);
  if (info->gpu)
    printf("device          %s\n", info->gpu);
  printf("currents        %zu\n", info->currents);
  printf("flops           %.0f an event\n", info->flops);
  printf("workspace       %.1f kB a thread\n", (double)info->workspace_bytes / 1e3);
  printf("planning        %.3f s, with a peak of %.1f MB\n", seconds,
         (double)usage.ru_maxrss * 1024 / 1e6);
  if (tables)
    tables_print(model, info);
  fpe_me_process_destroy(process);
}

static int info_run(int argc, char **argv) {
  engine_settings engine = {0};
  bool tables = false;
  const command_option options[] = {
      {"channels", NULL, "plan single-diagram weights too, as madevent needs",
       .flag = &engine.options.channels},
      {"tables", NULL, "list the helicities, colour flows and channels", .flag = &tables},
      {0}};
  word_list operands = command_parse(&command_info, argc, argv, options, TAKES_ALL, &engine, 1, 1);
  const char *text = operands.words[0];
  fpe_me_model *model = model_load(&engine);
  fpe_me_subprocesses *list = subprocesses_list(model, text);
  if (fpe_me_subprocesses_count(list) > 1) {
    printf("%s\n\n", text);
    subprocesses_print(list);
  } else {
    plan_print(model, &engine, text, fpe_me_subprocesses_get(list, 0)->text, tables);
  }
  fpe_me_subprocesses_destroy(list);
  fpe_me_model_destroy(model);
  return EXIT_SUCCESS;
}

const command command_info = {
    "info", "PROCESS", "Describe a process and the cost of its plan",
    "PROCESS is in MadGraph's syntax, such as 'u u~ > t t~ g QED<=2 / h'. For one with\n"
    "multiparticles, such as 'p p > t t~ j', it lists the subprocesses.\n",
    info_run};
