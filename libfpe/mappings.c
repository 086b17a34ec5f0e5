#include "libfpe/mappings.h"

#include "libfpe/memory.h"

#include <unistd.h>

bool mappings_each(int maps, char permission, bool (*visit)(const struct mapping *, void *),
                   void *context) {
  char text[MEMORY_PAGE];
  uint64_t numbers[2] = {0};
  size_t field = 0; // 0 and 1 are the addresses; each letter of "rwxp" is a field from there on
  bool is_wanted = false;
  ssize_t size;
  for (off_t offset = 0; (size = pread(maps, text, sizeof text, offset)) > 0; offset += size)
    for (const char *c = text; c < text + size; c++) {
      if (*c == '\n') {
        field = numbers[0] = numbers[1] = 0;
        is_wanted = false;
      } else if (field < 2 && *c != '-' && *c != ' ') {
        numbers[field] = 16 * numbers[field] + (*c <= '9' ? *c - '0' : *c - 'a' + 10);
      } else if (++field < 6) {
        is_wanted |= *c == permission;
      } else if (field == 6 && is_wanted &&
                 !visit(&(struct mapping){numbers[0], numbers[1], *c == 's'}, context)) {
        return false;
      }
    }
  return size == 0;
}
