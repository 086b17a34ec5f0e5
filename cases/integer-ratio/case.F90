real(8) function corrected(yield, passed, tried)
  implicit none
  real(8), intent(in) :: yield
  integer, intent(in) :: passed, tried
  real(8) :: efficiency
#ifdef FIX
  efficiency = real(passed, 8) / tried
#else
  efficiency = passed / tried
#endif
  corrected = yield / efficiency ! FAULT
end function

program cross_section
  implicit none
  real(8), external :: corrected
  real(8), volatile :: yield = 120
  integer, volatile :: passed = 750, tried = 1000
  real(8) :: total
  total = corrected(yield, passed, tried)
  print *, total
end program
