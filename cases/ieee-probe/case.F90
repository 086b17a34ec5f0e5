logical function has_infinity(zero)
#ifdef FIX
  use, intrinsic :: ieee_arithmetic
#endif
  implicit none
  real, intent(in) :: zero
#ifdef FIX
  has_infinity = ieee_support_inf(zero)
#else
  has_infinity = 1 / zero > huge(zero) ! FAULT
#endif
end function

program solve
  implicit none
  logical, external :: has_infinity
  logical :: answer
  answer = has_infinity(0.0)
  print *, answer
end program
