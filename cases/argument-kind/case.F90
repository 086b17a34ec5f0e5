subroutine square(scale, scale2)
  implicit none
#ifdef FIX
  real(8), intent(in) :: scale
#else
  real(4), intent(in) :: scale
#endif
  real(8), intent(out) :: scale2
  scale2 = scale * scale ! FAULT
end subroutine

program running
  implicit none
  real(8) :: scale2
  call square(172.76d0, scale2)
  print *, scale2
end program
