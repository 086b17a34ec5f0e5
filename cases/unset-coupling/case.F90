module couplings
  implicit none
contains
  real(8) function weight(x, running)
    real(8), intent(in) :: x
    logical, intent(in) :: running
    real(8) :: g
#ifdef FIX
    g = 1.2177d0
#endif
    if (running) g = 1.1d0
    weight = g * x ! FAULT
  end function
end module

program reweight
  use couplings
  real(8) :: w
  w = weight(2d0, .false.)
  print *, w
end program
