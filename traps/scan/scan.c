#include "traps/scan/scan.h"

static void scan_section_hazards(const scan_image *image, const scan_section *section,
                                 hazard_list *hazards) {
  for (uint64_t start = section->address, end; start < section->address + section->size;
       start = end) {
    end = scan_image_function_end(image, section, start);
    if (!scan_function_is_suspect(section, start, end))
      continue;
    arena *memory = arena_create();
    scan_function function = scan_function_decode(image, section, start, end, memory);
    scan_search search = scan_search_create(&function, memory);
    scan_find_stale_lanes(&search, hazards);
    scan_find_hoisted(&search, hazards);
    arena_destroy(memory);
  }
}

void scan_image_hazards(const scan_image *image, hazard_list *hazards) {
  for (size_t i = 0; i < image->by_address.count; i++)
    if (image->by_address.items[i]->is_code)
      scan_section_hazards(image, image->by_address.items[i], hazards);
  /* A program may choose its own mode. A library chooses it for everyone who loads it. */
  if (!image->is_program)
    scan_find_flush_to_zero(image, hazards);
}
