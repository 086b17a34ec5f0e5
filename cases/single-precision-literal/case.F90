program flux
  implicit none
#ifdef FIX
  real(8), parameter :: pi = 3.141592653589793d0
#else
  real(8), parameter :: pi = 3.141592653589793 ! FAULT
#endif
  print *, 'sin(pi) =', sin(pi)
  if (abs(sin(pi)) > 1d-15) call exit(3)
end program
