/* fpe-me umami: writes a folder of UMAMI libraries, and their description. */
#include "matrix_elements/fpe-me/command.h"
#include "matrix_elements/fpe-me/umami/description.h"
#include "matrix_elements/hosts/umami/setup.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENGINE_FILE "libfpeme.so.0"
#define EMULATOR_FILE "fpe/libfpeme_emulator.so"

typedef struct job {
  engine_settings engine;
  fpe_me_model *model;
  const char *folder;
  char installed[PATH_MAX]; /* the folder of our libraries */
  library *libraries;
  size_t library_count;
} job;

/* A card in it may have been edited, and a program that has a library open would keep the old one.
 */
static void folder_check(const char *path) {
  DIR *folder = opendir(path);
  if (!folder && (errno != ENOENT || !*path))
    die(EXIT_FAILURE, "cannot use '%s' as a folder: %s", path, strerror(errno));
  for (const struct dirent *entry; folder && (entry = readdir(folder));)
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
      die(EXIT_FAILURE, "%s is not empty: remove it, or name another folder", path);
  if (folder)
    closedir(folder);
}

static void installation_find(job *j) {
  void *engine = dlopen(ENGINE_FILE, RTLD_LAZY | RTLD_NOLOAD);
  if (!engine || dlinfo(engine, RTLD_DI_ORIGIN, j->installed))
    die(EXIT_FAILURE, "cannot find the engine's library: %s", dlerror());
}

/* ---- Libraries ---- */

static bool library_takes(const job *j, const library *self, const fpe_me_subprocess *subprocess,
                          const flavour *planned) {
  const fpe_me_info *a = flavour_info(self->family.flavours), *b = flavour_info(planned);
  return self->subprocesses->number == subprocess->number &&
         flavours_are_akin(j->model, self->family.flavours, planned) &&
         memcmp(a->decay_legs, b->decay_legs, sizeof a->decay_legs) == 0;
}

/* On the CPU whatever the device, so that a machine without a GPU can do it. */
static void libraries_plan(job *j, const fpe_me_subprocesses *list) {
  const size_t count = fpe_me_subprocesses_count(list);
  const fpe_me_options options = {.colours = j->engine.options.colours};
  fpe_me_error error;
  j->libraries = allocate(count, sizeof *j->libraries);
  for (size_t i = 0; i < count; i++) {
    const fpe_me_subprocess *subprocess = fpe_me_subprocesses_get(list, i);
    flavour planned = {.text = subprocess->text};
    succeed(flavour_plan(&planned, j->model, options, &error), &error);
    library *self = j->libraries;
    while (self->subprocesses && !library_takes(j, self, subprocess, &planned))
      self++;
    if (!self->subprocesses) {
      j->library_count++;
      self->subprocesses = allocate(count - i, sizeof *self->subprocesses);
      self->family.flavours = allocate(count - i, sizeof *self->family.flavours);
    }
    self->subprocesses[self->family.flavour_count] = *subprocess;
    self->family.flavours[self->family.flavour_count++] = planned;
  }
  for (size_t i = 0; i < j->library_count; i++) {
    library *self = &j->libraries[i];
    succeed(family_join(&self->family, j->model, &error), &error);
    snprintf(self->name, sizeof self->name,
             j->library_count > 1 ? "libfpeme_umami_%zu.so" : "libfpeme_umami.so", i + 1);
  }
}

static void library_free(library *self) {
  for (size_t i = 0; i < self->family.flavour_count; i++)
    fpe_me_process_destroy(self->family.flavours[i].process);
  pool_close(&self->family.memory);
  free(self->family.flavours);
  free(self->subprocesses);
}

static void setup_fill(umami_setup *setup, const job *j, const family *f) {
  const fpe_me_info *info = flavour_info(f->flavours);
  const engine_settings *e = &j->engine;
  *setup = (umami_setup){.marker = SETUP_MARKER,
                         .flavour_count = (int)f->flavour_count,
                         .legs = info->legs,
                         .diagram_count = (int)f->diagrams.count,
                         .helicity_count = (int)info->numbering.helicity_count,
                         .flow_count = (int)f->flows.count,
                         .digest = f->digest,
                         .colours = e->options.colours,
                         .precision = e->options.precision,
                         .isa = e->options.isa,
                         .device = e->options.device,
                         .complex_masses = e->complex_masses,
                         .t_channel_widths = e->t_channel_widths,
                         .polarisations = {e->polbeam[0] / 100, e->polbeam[1] / 100}};
  setup->bwcutoff = e->bwcutoff ? command_real_parse("bwcutoff", e->bwcutoff) : FPE_ME_BWCUTOFF;
  memcpy(setup->masses, info->mass, sizeof setup->masses);
  char here[PATH_MAX] = "";
  if (e->model &&
      ((*e->model != '/' && !realpath(".", here)) ||
       snprintf(setup->model, PATH_MAX, "%s%s%s", here, *here ? "/" : "", e->model) >= PATH_MAX))
    die(EXIT_FAILURE, "cannot find the whole path of the model %s", e->model);
  for (size_t i = 0, used = 0; i < f->flavour_count; i++) {
    const size_t size = strlen(f->flavours[i].text) + 1;
    if (size > SETUP_TEXT_BYTES - used)
      die(EXIT_FAILURE, "the %zu flavours of '%s' have more than %d bytes of text",
          f->flavour_count, f->flavours->text, SETUP_TEXT_BYTES);
    memcpy(setup->texts + used, f->flavours[i].text, size);
    used += size;
  }
}

/* ---- Files ---- */

static void must(bool has_worked, const char *verb, const char *path) {
  if (!has_worked)
    die(EXIT_FAILURE, "cannot %s %s: %s", verb, path, strerror(errno));
}

typedef struct output {
  FILE *file;
  char path[2 * PATH_MAX];
} output;

/* Makes the folders above it too. */
static void output_open(output *self, const job *j, const char *name) {
  snprintf(self->path, sizeof self->path, "%s/%s", j->folder, name);
  for (char *slash = self->path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    must(mkdir(self->path, 0777) == 0 || errno == EEXIST, "make", self->path);
  }
  self->file = fopen(self->path, "wbxe");
  must(self->file, "write", self->path);
}

static void output_close(const output *self) {
  must(!ferror(self->file) && fclose(self->file) == 0, "write", self->path);
}

/* With `setup`, the file is the provider's library, and its copy gets that set-up. */
static void output_copy(const job *j, const char *from, const char *name,
                        const umami_setup *setup) {
  struct stat status = {0};
  const int file = open(from, O_RDONLY | O_CLOEXEC);
  must(file >= 0 && fstat(file, &status) == 0, "read", from);
  const size_t size = (size_t)status.st_size;
  char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
  must(bytes != MAP_FAILED, "copy", from);
  close(file);
  if (setup) {
    char *room = memmem(bytes, size, setup->marker, sizeof setup->marker);
    if (!room || (size_t)(bytes + size - room) < sizeof *setup)
      die(EXIT_FAILURE, "%s is not of this version of fpe-me", from);
    memcpy(room, setup, sizeof *setup);
  }
  output copy;
  output_open(&copy, j, name);
  fwrite(bytes, 1, size, copy.file);
  output_close(&copy);
  munmap(bytes, size);
}

static void installed_copy(const job *j, const char *file, const char *name,
                           const umami_setup *setup) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", j->installed, file);
  output_copy(j, path, name, setup);
}

/* The description comes last, so that a folder that has one is whole. */
static void folder_write(const job *j) {
  static umami_setup setup;
  output out;
  if (j->engine.card) {
    output_copy(j, j->engine.card, "param_card.dat", NULL);
  } else {
    output_open(&out, j, "param_card.dat");
    card_write(out.file, j->model);
    output_close(&out);
  }
  for (size_t i = 0; i < j->library_count; i++) {
    setup_fill(&setup, j, &j->libraries[i].family);
    installed_copy(j, "libfpeme_umami.so", j->libraries[i].name, &setup);
  }
  installed_copy(j, ENGINE_FILE, ENGINE_FILE, NULL);
  if (j->engine.options.device == FPE_ME_CUDA_EMULATED)
    installed_copy(j, EMULATOR_FILE, EMULATOR_FILE, NULL);
  output_open(&out, j, "subprocesses.json");
  for (size_t i = 0; i < j->library_count; i++) {
    fputs(i ? ",\n" : "[\n", out.file);
    description_write(out.file, j->model, &j->libraries[i]);
  }
  fputs("\n]\n", out.file);
  output_close(&out);
}

static int umami_run(int argc, char **argv) {
  job j = {0};
  const command_option options[] = {
      {"bwcutoff", "X", "the widths that '$' cuts around a pole (15)", .text = &j.engine.bwcutoff},
      {0}};
  const word_list operands =
      command_parse(&command_umami, argc, argv, options, TAKES_ALL, &j.engine, 2, 2);
  if (j.engine.options.threads > 1)
    die(EXIT_USAGE, "--threads does not go with umami: the host has the threads");
  if (j.engine.options.device != FPE_ME_CPU && j.engine.options.precision == FPE_ME_EXTENDED)
    die(EXIT_USAGE, "only the CPU has extended precision");
  j.folder = operands.words[0];
  if (strchr(j.folder, '>') && !strchr(operands.words[1], '>'))
    die(EXIT_USAGE, "the folder comes first: fpe-me umami DIR PROCESS");
  folder_check(j.folder);
  installation_find(&j);
  j.model = model_load(&j.engine);
  fpe_me_subprocesses *list;
  fpe_me_error error;
  succeed(fpe_me_subprocesses_create(j.model, operands.words[1], &list, &error), &error);
  libraries_plan(&j, list);
  folder_write(&j);
  for (library *each = j.libraries; each < j.libraries + j.library_count; each++) {
    const family *f = &each->family;
    printf("%s/%s: %s (flavours %zu, diagrams %zu, colour flows %zu)\n", j.folder, each->name,
           f->flavours->text, f->flavour_count, f->diagrams.count, f->flows.count);
    library_free(each);
  }
  free(j.libraries);
  fpe_me_subprocesses_destroy(list);
  fpe_me_model_destroy(j.model);
  return EXIT_SUCCESS;
}

const command command_umami = {
    "umami", "DIR PROCESS", "Set a process up for MadGraph7's madspace, without a compiler",
    "Writes into DIR, which must be new or empty: a UMAMI library for each group of\n"
    "subprocesses that differ only in their flavours, the engine, param_card.dat, and\n"
    "subprocesses.json, which has the channels, colour flows and helicities.\n",
    umami_run};
