// sigsetjmp() saves the kernel's mask, which lacks the signals that the program only believes
// blocked. Those go at the end of the saved set, which glibc does not use.
#include "libfpe/interpose/next.h"
#include "libfpe/interpose/thread.h"
#include "libfpe/process.h"

#include <setjmp.h>

enum { NOTE_WORD = sizeof(sigset_t) / sizeof(long) - 1 };

// All of those signals are among the first 32. The other half says that the word is ours.
static const uint64_t mark = UINT64_C(0x66706521) << 32;

// It ends in a tail call, so that the caller's frame is saved. A buffer with no mask may be short.
EXPORTED int place_save(struct __jmp_buf_tag *place, int saves_mask) __asm__("__sigsetjmp");
int place_save(struct __jmp_buf_tag *place, int saves_mask) {
  if (saves_mask)
    place->__saved_mask.__val[NOTE_WORD] = mark | thread.hidden_blocked;
  return NEXT(__sigsetjmp)(place, saves_mask);
}

static void mask_recall(const struct __jmp_buf_tag *place) {
  const uint64_t noted =
      place->__mask_was_saved ? place->__saved_mask.__val[NOTE_WORD] ^ mark : mark;
  if (noted <= UINT32_MAX && noted != thread.hidden_blocked && !process_is_borrowed())
    thread.hidden_blocked = noted;
}

// _FORTIFY_SOURCE renames these, so they are defined under other names.
#define JUMP(name)                                                                                 \
  EXPORTED void jump_by_##name(struct __jmp_buf_tag *place, int value) __asm__(#name);             \
  void jump_by_##name(struct __jmp_buf_tag *place, int value) {                                    \
    mask_recall(place);                                                                            \
    ((__typeof__(jump_by_##name) *)(next_##name ?: next_find(&next_##name, #name)))(place, value); \
  }

JUMP(siglongjmp)
JUMP(longjmp)
JUMP(_longjmp)
JUMP(__longjmp_chk)
