// Built with general registers only.
#include "libfpe/x86_64/origins/detour.h"

#include "libfpe/x86_64/resume.h"

extern const char detour_vector[], detour_x87[];

// Each saves the result below the slot, and has it tagged there.
__asm__(".text\n"
        ".macro detour_way name, save, load\n"
        "\\name:\n"
        "  sub $32, %rsp\n"
        "  \\save\n"
        "  mov %rsp, %rdi\n"
        "  call detour_finish\n"
        "  \\load\n"
        "  add $24, %rsp\n"
        "  ret\n"
        ".endm\n"
        "detour_way detour_vector, \"movups %xmm0, (%rsp)\", \"movups (%rsp), %xmm0\"\n"
        "detour_way detour_x87, \"fstpt (%rsp)\", \"fldt (%rsp)\"\n");

__attribute__((used)) static void detour_finish(void *result) {
  struct detour *own = &resume_state.detour;
  uint64_t *slot = __atomic_exchange_n(&own->slot, NULL, __ATOMIC_SEQ_CST);
  *slot = own->return_address;
  if (fpe_special_is_blank(fpe_special_read(own->type, result)))
    fpe_tag_write(own->type, result, own->tag);
}

static uint64_t way_of(const struct detour *detour) {
  return (uintptr_t)(detour->type == FPE_TYPE_EXTENDED ? detour_x87 : detour_vector);
}

void detour_lay(const struct detour *detour) {
  if (*detour->slot != detour->return_address)
    return;
  resume_state.detour = *detour;
  detour_restore();
}

bool detour_lift(void) {
  const struct detour *own = &resume_state.detour;
  const bool is_laid = own->slot && *own->slot == way_of(own);
  if (is_laid)
    *own->slot = own->return_address;
  return is_laid;
}

void detour_restore(void) {
  const struct detour *own = &resume_state.detour;
  __atomic_store_n(own->slot, way_of(own), __ATOMIC_SEQ_CST);
}
