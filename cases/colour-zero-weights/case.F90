#ifdef FIX
#include "fpe/robust.f90"
#endif

subroutine select_colour(cumulative, random, colour)
#ifdef FIX
  use fpe_robust
#endif
  implicit none
  real(8), intent(in) :: cumulative(4), random
  integer, intent(out) :: colour
#ifdef FIX
  colour = fpe_choose(cumulative, random)
  if (colour == FPE_NO_CHOICE) colour = min(4, 1 + int(4 * random))
#else
  do colour = 1, 4
    if (random < cumulative(colour) / cumulative(4)) return ! FAULT
  end do
#endif
end subroutine

program unweight
  implicit none
  real(8), volatile :: cumulative(4) = 0, random = 0.6d0
  integer :: colour
  call select_colour(cumulative, random, colour)
  print *, 'colour', colour
end program
