#include "libfpe/origins/ways/words.h"

#include "common/hash.h"
#include "libfpe/fault/python.h"
#include "libfpe/memory.h"
#include "libfpe/modules.h"
#include "libfpe/origins/ledger.h"
#include "libfpe/process.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
  BINARY_PROBE = 128,
  SHORTEST_PROBE = 32, // fewer bytes than this look like UTF-8 too easily
  LONGEST_GAP = 3,
  LONGEST_SCRIPT = 16 << 20,
  MOST_PHRASES = 4096,
  MOST_PROBES = 16,
};

static bool is_letter(char character) {
  return (unsigned)((character | ' ') - 'a') < 26 || character == '_';
}

static bool is_one_of(char character, const char *set) {
  return character && strchr(set, character);
}

static bool word_is(const char *text, const char *word, size_t length) {
  size_t same = 0;
  while (same < length && (text[same] | ' ') == word[same])
    same++;
  return same == length && !word[same];
}

const char *string_next_word(struct string *string, bool *is_nan) {
  const char *end = string->start + string->length;
  for (const char *at = string->start + string->searched; at < end; at++) {
    if (!is_letter(*at))
      continue;
    const char *word = at;
    while (at < end && is_letter(*at))
      at++;
    size_t length = (size_t)(at - word);
    length -= length == sizeof "nan" && (at[-1] == 'j' || at[-1] == 'i'); // an imaginary part
    *is_nan = word_is(word, "nan", length);
    if (*is_nan || word_is(word, "inf", length) || word_is(word, "infinity", length)) {
      string->searched = (size_t)(at - string->start);
      return word;
    }
    if (at == end)
      break;
  }
  string->searched = string->length;
  return NULL;
}

// The character so far from `at`. The text begins and ends as a line does.
static char neighbour(const struct string *text, const char *at, ptrdiff_t distance) {
  const size_t index = (size_t)(at - text->start + distance);
  if (index >= text->length)
    return '\n';
  return text->start[index];
}

static const char *word_end(const struct string *text) {
  return text->start + text->searched;
}

bool string_is_binary(const struct string *string) {
  return memchr(string->start, '\0',
                string->length < 2 * (size_t)BINARY_PROBE ? string->length
                                                          : 2 * (size_t)BINARY_PROBE);
}

static bool word_is_amid_text(const struct string *text, const char *word) {
  for (ptrdiff_t i = -BINARY_PROBE; i < BINARY_PROBE; i++) {
    const unsigned char byte = (unsigned char)neighbour(text, word, i);
    if ((byte < ' ' && !is_one_of((char)byte, "\t\n\r\033")) ||
        (byte > '~' && text->length < SHORTEST_PROBE))
      return false;
  }
  return true;
}

// Python's libraries have messages such as "cannot convert float NaN to integer", which are not
// searched for. A float that Python itself puts into a sentence has been followed there.
static bool word_is_in_sentence(const struct string *text) {
  struct string rest = *text;
  const char *end = word_end(text);
  return python_is_loaded() && neighbour(text, end, 0) == ' ' &&
         is_letter(neighbour(text, end, 1)) && string_next_word(&rest, &(bool){false}) != end + 1;
}

// "INF" is a log's level, "np.nan" is code, and "NaN: 0" is a label.
bool word_looks_like_number(const struct string *text, const char *word) {
  const char *end = word_end(text);
  const bool has_sign = is_one_of(neighbour(text, word, -1), "+-");
  const char before = neighbour(text, word, has_sign ? -2 : -1), after = neighbour(text, end, 0);
  const bool is_label =
      after == ' ' ? is_one_of(neighbour(text, end, 1), ":=") : is_one_of(after, ":=");
  const bool ends_sentence = after == '.' && is_one_of(neighbour(text, end, 1), " \r\n");
  return word[1] >= 'a' && is_one_of(before, " \t\r\n,;:=([{|>") &&
         (is_one_of(after, " \t\r\n,;)]}|<%") || ends_sentence) && !is_label &&
         !word_is_in_sentence(text) && word_is_amid_text(text, word);
}

// Hashes of the phrases that the program holds, and of the paths that have been searched.
static uint64_t phrases[MOST_PHRASES];

static bool phrase_find(uint64_t hash, bool adds) {
  for (size_t probe = 0; probe < MOST_PROBES; probe++) {
    uint64_t *slot = &phrases[(hash + probe) % MOST_PHRASES];
    if (*slot == hash)
      return true;
    if (!*slot) {
      *slot = adds ? hash : 0;
      return false;
    }
  }
  return false;
}

// Of the word, and up to `count` more on one side, which is that of `step`. 0 if there is none.
static uint64_t phrase_hash(const struct string *text, const char *word, ptrdiff_t step,
                            int count) {
  const char *edge = step < 0 ? word : word_end(text) - 1;
  ptrdiff_t taken = 0;
  for (int i = 0; i < count; i++) {
    ptrdiff_t next = taken + step;
    for (int gap = 0; gap < (i ? 1 : LONGEST_GAP); gap++)
      next += is_one_of(neighbour(text, edge, next), i ? " " : " :=,/()[]-") ? step : 0;
    if (!is_letter(neighbour(text, edge, next)))
      break;
    while (is_letter(neighbour(text, edge, next + step)) &&
           neighbour(text, edge, next + step - 1) != '\\') // as in a script's "\nno NaN"
      next += step;
    taken = next;
  }
  uint64_t hash = 0;
  for (const char *at = step < 0 ? word + taken : word;
       taken && at < word_end(text) + (step < 0 ? 0 : taken); at++)
    hash = hash_add(hash, (uint8_t)*at) ?: 1;
  return hash;
}

static bool word_is_quoted(const struct string *text, const char *word) {
  int sides = 0;
  for (ptrdiff_t step = -1; step <= 1; step += 2) {
    ptrdiff_t distance = step;
    while (!is_one_of(neighbour(text, word, distance), "\"'\n"))
      distance += step;
    sides += neighbour(text, word, distance) != '\n';
  }
  return sides == 2;
}

static void phrases_learn(struct string text, bool is_script) {
  for (const char *word; (word = string_next_word(&text, &(bool){false}));)
    for (int count = 1; count <= 2 && (!is_script || word_is_quoted(&text, word)); count++)
      for (ptrdiff_t step = -1; step <= 1; step += 2) {
        const uint64_t hash = phrase_hash(&text, word, step, count);
        if (hash)
          phrase_find(hash, true);
      }
}

static void script_text_learn(void *text) {
  phrases_learn(*(const struct string *)text, true);
}

// Returns whether there is such a file. A pipe is not even opened.
static bool script_learn(const char *name, size_t length) {
  char buffer[PATH_MAX];
  struct text path = TEXT_ON(buffer);
  text_add_bytes(&path, name, length);
  struct stat status;
  if (phrase_find(hash_add_text(0, buffer), true) || stat(buffer, &status) != 0 ||
      !S_ISREG(status.st_mode))
    return false;
  const size_t size = (size_t)status.st_size;
  const int fd = size <= LONGEST_SCRIPT ? open(buffer, O_RDONLY | O_CLOEXEC) : -1;
  void *mapped = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (fd >= 0)
    close(fd);
  if (mapped != MAP_FAILED) {
    memory_guard(script_text_learn, &(struct string){mapped, size, 0});
    munmap(mapped, size);
  }
  return true;
}

// An interpreter's script is an argument, or the first file that one names: R has --file=NAME.
static void arguments_learn(void *unused) {
  (void)unused;
  for (char **argument = process.arguments; argument && *argument && *++argument;) {
    const char *equals = **argument == '-' ? strchr(*argument, '=') : NULL;
    const char *name = equals ? equals + 1 : *argument;
    phrases_learn((struct string){*argument, strlen(*argument), 0}, true);
    if (script_learn(name, strlen(name)))
      return;
  }
}

static bool segment_is_constant(const Elf64_Phdr *segment) {
  return segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R;
}

static int module_learn(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  if (class_of_module(module) != MODULE_USERS ||
      phrase_find(hash_add_text(1, module_path(module)), true))
    return 0;
  for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum; at++)
    if (segment_is_constant(at))
      phrases_learn(
          (struct string){(const char *)(module->dlpi_addr + at->p_vaddr), at->p_filesz, 0}, false);
  return 0;
}

static void program_learn(const char *python_stack) {
  static const char mark[] = "File \"";
  static size_t known_modules;
  if (!known_modules && process.class == PROGRAM_INTERPRETER)
    memory_guard(arguments_learn, NULL);
  if (known_modules != 1 + ledger_count_modules())
    modules_each(module_learn, NULL);
  known_modules = 1 + ledger_count_modules();
  for (const char *at = python_stack; at && (at = strstr(at, mark));) {
    at += strlen(mark);
    script_learn(at, strcspn(at, "\"\n"));
  }
}

static bool address_is_constant(const char *address) {
  struct dl_phdr_info module;
  if (!module_at((uintptr_t)address, &module))
    return false;
  for (const Elf64_Phdr *at = module.dlpi_phdr; at < module.dlpi_phdr + module.dlpi_phnum; at++)
    if (segment_is_constant(at) &&
        (uintptr_t)address - module.dlpi_addr - at->p_vaddr < at->p_memsz)
      return true;
  return false;
}

// A constant that is only the word is how a program may print a NaN by itself.
enum spelling word_find_spelling(const struct string *text, const char *word,
                                 const char *python_stack) {
  const bool has_neighbours = phrase_hash(text, word, -1, 1) || phrase_hash(text, word, 1, 1);
  if (address_is_constant(word))
    return has_neighbours ? SPELLED_IN_FULL : SPELLED_IN_PART;
  if (!has_neighbours)
    return SPELLED_NOWHERE;
  program_learn(python_stack);
  for (int count = 1; count <= 2; count++)
    for (ptrdiff_t step = -1; step <= 1; step += 2) {
      const uint64_t hash = phrase_hash(text, word, step, count);
      if (hash && !phrase_find(hash, false))
        return count == 1 ? SPELLED_NOWHERE : SPELLED_IN_PART;
    }
  return SPELLED_IN_FULL;
}
