#include "traps/scan/scan.h"
#include "cases/catalog.h"
#include "cli/commands.h"
#include "report/explain/advice.h"
#include "report/formats/formats.h"
#include "report/formats/wording.h"
#include "report/store/suppression.h"
#include "symbolize/names.h"
#include "symbolize/symbolize.h"
#include "traps/x86_64/machine.h"

#include <fcntl.h>
#include <getopt.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: fpe scan [OPTION...] FILE...\n"
    "Reads executables, shared libraries and object files without running them, and lists:\n\n"
    "  stale-lanes       arithmetic on the lanes that a merge-masked load left unset\n"
    "  hoisted-division  a division that runs ahead of the test that guards it\n"
    "  hoisted-root      the same for a square root\n"
    "  flush-to-zero     a library that switches on flush-to-zero when it is loaded\n\n"
    "  --format FORMAT      text (the default), json, sarif, junit, github or html\n"
    "  --suppressions FILE  rules for findings that should not fail the scan\n\n"
    "Exits with 1 if it finds something, and with 125 if a file cannot be scanned. The other\n"
    "files are still scanned.\n\n"
    "Examples:\n"
    "  fpe scan madevent lib/*.so\n"
    "  fpe scan --format sarif build/libsolver.so > scan.sarif\n";

static const char late_test[] = "only keeps the result from being used, too late for a trap.";

/* The note is "The `related` at PLACE `effect`". */
static const struct wording {
  finding_kind kind;
  enum fpe_family family;
  const char *cause, *related, *effect;
} wordings[] = {
    [HAZARD_STALE_LANES] = {KIND_STALE_LANES, FPE_FAMILY_OTHER, "reads lanes that nothing has set",
                            "masked load",
                            "leaves old bytes in its other lanes, so a trap would come and go."},
    [HAZARD_HOISTED_DIVISION] = {KIND_HOISTED_DIVISION, FPE_FAMILY_DIVISION,
                                 "runs even if the divisor is zero", "test", late_test},
    [HAZARD_HOISTED_ROOT] = {KIND_HOISTED_ROOT, FPE_FAMILY_ROOT,
                             "runs even if the operand is negative", "test", late_test},
    [HAZARD_ROOT_ESTIMATE] = {KIND_HOISTED_ROOT, FPE_FAMILY_ROOT,
                              "leads to 0 * inf if the operand is zero", "test", late_test},
    [HAZARD_FLUSH_TO_ZERO] = {KIND_FLUSH_TO_ZERO, FPE_FAMILY_OTHER,
                              "makes the processor treat subnormals as zero", "constructor",
                              "runs on loading, and affects the whole program."},
};

typedef struct scanned_file {
  scan_image image;
  module *code;
} scanned_file;

static frame_list frames_at(const scanned_file *file, uint64_t address, arena *memory) {
  const scan_section *section = scan_image_section(&file->image, address, 1);
  size_t index = (size_t)(section - file->image.sections.items);
  frame_list frames = {0};
  module_describe(file->code, module_section_address(file->code, index, address - section->address),
                  false, memory, &frames);
  /* Every library has the same line of this file, and only its own name tells it apart. */
  LIST_EACH(place, frames)
    if (place->file && !strcmp(file_name(place->file), "crtfastmath.c"))
      *place = (frame){.function = place->function,
                       .module = place->module,
                       .build_id = place->build_id,
                       .offset = place->offset};
  return frames;
}

static const char *instruction_at(const scan_image *image, uint64_t address, arena *memory) {
  const scan_section *section = scan_image_section(image, address, 1);
  uint64_t offset = address - section->address;
  struct fpe_instruction instruction;
  char text[256];
  if (!fpe_instruction_decode(&instruction, address, section->bytes + offset,
                              section->size - offset))
    return NULL;
  fpe_instruction_format(&instruction, text, sizeof text);
  return arena_strdup(memory, text);
}

/* clang gives line 0 to an instruction that it has moved out of its branch. */
static const char *note_nearest_line(const scanned_file *file, uint64_t address, arena *memory) {
  enum { FURTHEST = 256 };
  for (uint64_t at = address; address - at < FURTHEST && scan_image_section(&file->image, at, 1);
       at--) {
    const frame *place = frames_at(file, at, memory).items;
    if (!place->file || (place->line && at == address))
      break;
    if (place->line)
      return arena_printf(memory, "The compiler gave it no line. It comes after %s.",
                          word_place(memory, place));
  }
  return NULL;
}

static finding describe(const scanned_file *file, const hazard *each, arena *memory) {
  const struct wording *words = &wordings[each->kind];
  finding found = {.kind = words->kind,
                   .count = 1,
                   .frames = frames_at(file, each->address, memory),
                   .instruction = instruction_at(&file->image, each->address, memory),
                   .cause = words->cause};
  finding related = {.frames = frames_at(file, each->related, memory)};
  finding_note(&found, memory, NOTE_OTHER,
               arena_printf(memory, "The %s at %s %s", words->related,
                            word_place(memory, finding_blame(&related)), words->effect));
  finding_note(&found, memory, NOTE_OTHER, note_nearest_line(file, each->address, memory));
  found.fix = each->kind != HAZARD_FLUSH_TO_ZERO
                  ? advice_against_speculation(finding_blame(&found), words->family, memory)
                  : "link the library without -ffast-math, -Ofast and "
                    "-funsafe-math-optimizations. Compiling with them is harmless.";
  finding_complete(&found, memory);
  return found;
}

/* Gives NULL, or why the file cannot be scanned. */
static const char *scan_elf(report *all, const char *path, Elf *elf, suppression_list rules,
                            arena *scratch) {
  scanned_file file;
  const char *problem = scan_image_load(&file.image, elf, scratch);
  hazard_list hazards = {.memory = scratch};
  if (!problem)
    scan_image_hazards(&file.image, &hazards);
  if (!hazards.all.count || !(file.code = module_open(path, &problem)))
    return problem;
  catalog cases = catalog_load(all->memory, NULL);
  LIST_EACH(each, hazards.all) {
    finding found = describe(&file, each, all->memory);
    found.similar_case = catalog_match(&cases, &found);
    suppressions_apply(rules, &found);
    /* Findings of one source line are merged, also from several files. */
    finding_note(report_add(all, &found), all->memory, NOTE_OTHER,
                 arena_printf(all->memory, "It is in %s.", path));
  }
  module_close(file.code);
  return NULL;
}

static const char *scan_file(report *all, const char *path, suppression_list rules) {
  struct stat status;
  if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
    return S_ISDIR(status.st_mode) ? "it is a folder: name the files in it" : "not a regular file";
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0)
    return arena_printf(all->memory, "%m");
  Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
  arena *scratch = arena_create();
  const char *problem = elf ? scan_elf(all, path, elf, rules, scratch)
                            : "damaged or cut short: its headers cannot be read";
  arena_destroy(scratch);
  elf_end(elf);
  close(fd);
  return problem;
}

static int scan_files(report *all, int argc, char **argv) {
  static const struct option options[] = {{"format", required_argument, NULL, 'f'},
                                          {"suppressions", required_argument, NULL, 's'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  const char *format_name = "text";
  suppression_list rules = {0};
  for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    if (option == 'f')
      format_name = optarg;
    else if (option != 's')
      return command_usage(&command_scan, option);
    else if (!suppressions_read(optarg, all->memory, &rules, stderr))
      return EXIT_OWN_ERROR;
  }
  const report_format *format = report_format_find(format_name);
  if (!format)
    return command_fail("unknown format '%s'. Try 'fpe scan --help'.", format_name);
  if (optind == argc)
    return command_fail("name an executable, a shared library or an object file to scan");

  elf_version(EV_CURRENT);
  int failures = 0;
  for (int i = optind; i < argc; i++) {
    const char *problem = scan_file(all, argv[i], rules);
    if (problem) {
      failures++;
      command_fail("cannot scan %s: %s", argv[i], problem);
    }
  }
  /* With nothing scanned, "no findings" would read as good news. */
  int status = failures < argc - optind ? command_publish(all, format) : 0;
  return failures ? EXIT_OWN_ERROR : status;
}

static int run_scan(int argc, char **argv) {
  report *all = report_create();
  int status = scan_files(all, argc, argv);
  report_destroy(all);
  return status;
}

const command command_scan = {"scan", "find hazards in compiled code, without running it", help,
                              run_scan};
