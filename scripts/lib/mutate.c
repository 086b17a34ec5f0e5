/* TARGET ROUNDS SEED...: runs a fuzz target on each seed file, and on fixed mutations of it. */
#include "scripts/lib/fuzz.h"

enum { MAX_EDITS = 4, MAX_INPUT = 1 << 16, MAX_PIECE = 64 };

typedef struct input {
  size_t size;
  uint8_t bytes[MAX_INPUT];
} input;

static size_t below(size_t limit) {
  static unsigned short state[3] = {1, 2, 3};
  return limit ? (size_t)nrand48(state) % limit : 0;
}

static void insert(input *in, size_t at, const void *bytes, size_t size) {
  if (in->size + size > MAX_INPUT)
    return;
  memmove(in->bytes + at + size, in->bytes + at, in->size - at);
  memcpy(in->bytes + at, bytes, size);
  in->size += size;
}

static void edit(input *in) {
  static const char *const words[] = {"\n", "\r\n", " ",  "-",   "0",     "99999999999999999999",
                                      "\\", ":",    "\"", "nan", "1e999", "\xff\xff\xff\x7f"};
  size_t at = below(in->size), left = in->size - at;
  size_t length = below(left < MAX_PIECE ? left : MAX_PIECE);
  uint8_t piece[MAX_PIECE];
  switch (below(8)) {
  case 0:
    in->size = at;
    break;
  case 1:
    memmove(in->bytes + at, in->bytes + at + length, left - length);
    in->size -= length;
    break;
  case 2:
    memcpy(piece, in->bytes + at, length);
    insert(in, below(in->size), piece, length);
    break;
  case 3: {
    const char *word = words[below(sizeof words / sizeof *words)];
    insert(in, at, word, strlen(word));
    break;
  }
  case 4:
    in->bytes[at] = (uint8_t)below(256);
    break;
  case 5:
    in->bytes[at] = in->bytes[below(in->size)];
    break;
  default:
    in->bytes[at] ^= (uint8_t)(1U << below(8));
  }
}

int main(int argc, char **argv) {
  static input seed, mutant;
  FUZZ_CHECK(argc > 2);
  for (int i = 2; i < argc; i++) {
    FILE *file = fopen(argv[i], "rb");
    FUZZ_CHECK(file);
    seed.size = fread(seed.bytes, 1, MAX_INPUT, file);
    FUZZ_CHECK(feof(file));
    fclose(file);
    LLVMFuzzerTestOneInput(seed.bytes, seed.size);
    for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--) {
      mutant = seed;
      for (size_t edits = 1 + below(MAX_EDITS); edits; edits--)
        edit(&mutant);
      LLVMFuzzerTestOneInput(mutant.bytes, mutant.size);
    }
  }
  return 0;
}
