real(8) function cube_root(x)
  implicit none
  real(8), intent(in) :: x
#ifdef FIX
  cube_root = sign(abs(x)**(1d0 / 3), x)
#else
  cube_root = x**(1d0 / 3) ! FAULT
#endif
end function

program cubic
  implicit none
  real(8), external :: cube_root
  real(8), volatile :: discriminant = -8
  real(8) :: root
  root = cube_root(discriminant)
  print *, root
end program
