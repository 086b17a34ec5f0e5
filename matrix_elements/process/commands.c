#include "matrix_elements/process/commands.h"

#define refuse(p, ...) pool_fail(p, FPE_ME_UNSUPPORTED, __VA_ARGS__)

/* ---- Settings ---- */

enum { GAUGE, COMPLEX_MASSES, ZERO_WIDTHS, UNSET_ORDERS, SIX_QUARKS, SETTING_COUNT };

static const char *const setting_names[] = {[GAUGE] = "gauge",
                                            [COMPLEX_MASSES] = "complex_mass_scheme",
                                            [ZERO_WIDTHS] = "zerowidth_tchannel",
                                            [UNSET_ORDERS] = "default_unset_couplings",
                                            [SIX_QUARKS] = "ignore_six_quark_processes"};
_Static_assert(sizeof setting_names == sizeof((commands){0}.settings), "a place for each");

/* These are about loops, the integration, or how MadGraph itself runs. */
static const char idle_settings[] =
    "acknowledged_v3.1_syntax auto_convert_model auto_update automatic_html_opening cluster_queue "
    "cluster_size cluster_type cpp_compiler crash_on_error f2py_compiler fastjet fortran_compiler "
    "group_subprocesses include_lepton_initiated_processes lhapdf loop_color_flows "
    "loop_optimized_output low_mem_multicore_nlo_generation max_npoint_for_channel "
    "max_t_for_channel nb_core nlo_mixed_expansion notification_center output_dependencies "
    "run_mode stdout_level timeout";

static const char yes[] = "True T 1", no[] = "False F 0";

static void setting_read(pool *p, commands *self, tokens words) {
  tokens value = *words[0] && !token_is(words[0], ";") ? words + 1 : words;
  tokens_take(&value, "=");
  for (int i = 0; i < SETTING_COUNT; i++)
    if (token_is(*words, setting_names[i])) {
      self->settings[i] = token_is(*value, ";") ? "True" : *value;
      return;
    }
  if (!token_is_among(*words, idle_settings))
    refuse(p, "'set %.40s' is not supported: a parameter goes in a parameter card", *words);
}

static void setting_check(pool *p, const commands *self, int which, const char *allowed,
                          const char *cure) {
  if (self->settings[which] && !token_is_among(self->settings[which], allowed))
    refuse(p, "'set %s %.40s' cannot be met: %s", setting_names[which], self->settings[which],
           cure);
}

void commands_check(pool *p, const commands *self, const fpe_me_model *model) {
  if (self->model && !model_is_named(model, self->model))
    refuse(p,
           "the text imports the model %.100s, but the one in use is %.100s: name its folder with "
           "--model or fpe_me_model_load, or leave out the 'import'",
           self->model, model->name);
  setting_check(p, self, GAUGE, "unitary", "the gauge is unitary");
  setting_check(p, self, UNSET_ORDERS, "99", "give each order's limit with the process");
  setting_check(p, self, SIX_QUARKS, no, "no subprocess is left out");
  setting_check(p, self, COMPLEX_MASSES, model->has_complex_masses ? yes : no,
                "the model's scheme is chosen by --complex-masses or fpe_me_model_open");
  if (!model->has_complex_masses)
    setting_check(p, self, ZERO_WIDTHS, model->has_t_channel_widths ? no : yes,
                  "those widths are chosen by --t-channel-widths or "
                  "fpe_me_model_set_t_channel_widths");
}

/* ---- Commands ---- */

/* A blank may come before the restriction. */
static void import_read(pool *p, commands *self, tokens words) {
  if (!token_is(words[0], "model") || token_is(words[1], ";"))
    refuse(p, "'import %.40s' is not supported: only 'import model NAME' is", words[0]);
  self->model = words[1];
  for (words += 2; !token_is(*words, ";"); words++)
    if (**words != '-')
      refuse(p, "'import model' cannot go on with '%.40s'", *words);
    else if (!token_is_among(*words, "-modelname --modelname --noprefix --last"))
      self->model = text_format(p, "%s%s", self->model, *words);
}

void commands_read(pool *p, commands *self, tokens *at) {
  const char *name = *(*at)++;
  if (token_is(name, "import"))
    import_read(p, self, *at);
  else if (token_is(name, "set"))
    setting_read(p, self, *at);
  else if (!token_is_among(name, "display output launch done exit quit"))
    refuse(p, "the command '%s' is not supported", name);
  while (!token_is(**at, ";"))
    ++*at;
}

/* ---- Brackets ---- */

void brackets_read(pool *p, tokens *at) {
  tokens inside = ++*at;
  while (token_is_word(**at) || token_is(**at, "="))
    ++*at;
  const bool has_mode = *at > inside + 1 && token_is(inside[1], "=");
  const bool is_tree = *at == inside || (token_is(*inside, "tree") && has_mode) ||
                       (token_is(*inside, "LOonly") && (has_mode || *at == inside + 1));
  if (!tokens_take(at, "]"))
    pool_fail(p, FPE_ME_BAD_ARGUMENT, "a '[' lacks its ']'");
  if (!is_tree)
    refuse(p,
           "loop corrections ([%.20s%s%.20s]) are not supported: only [tree=...] and [LOonly=...] "
           "are",
           *inside, has_mode ? "=" : "", has_mode && token_is_word(inside[2]) ? inside[2] : "");
}
