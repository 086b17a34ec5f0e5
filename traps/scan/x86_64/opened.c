#include "traps/scan/x86_64/opened.h"

#include "symbolize/debugfile.h"

#include <unistd.h>

bool scan_file_open(scan_file *file, const char *path, arena *memory) {
  elf_version(EV_CURRENT);
  file->fd = file_open_regular(path);
  file->elf = file->fd < 0 ? NULL : elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
  return file->elf && !scan_image_load(&file->image, file->elf, memory);
}

void scan_file_close(scan_file *file) {
  elf_end(file->elf);
  if (file->fd >= 0)
    close(file->fd);
}

int scan_file_decode_at(const scan_file *file, uint64_t address, scan_function *function,
                        arena *memory) {
  const scan_image *image = &file->image;
  const scan_section *section = scan_image_section(image, address, 1);
  uint64_t start = 0;
  LIST_EACH(each, image->functions)
    start = *each <= address ? *each : start;
  if (!section || !section->bytes || start < section->address)
    return NOWHERE;
  const uint64_t end = scan_image_function_end(image, section, start);
  *function = scan_function_decode(image, section, start, end, memory);
  int at = NOWHERE;
  LIST_EACH(each, function->code)
    at += each->address <= address;
  return address < end ? at : NOWHERE;
}
