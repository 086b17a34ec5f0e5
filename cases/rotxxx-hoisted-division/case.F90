#ifdef FIX_MODULE
#include "fpe/robust.f90"
#endif

! Turns p, given in a frame whose z axis lies along q, into the frame in which q is given.
subroutine rotxxx(p, q, rotated)
#ifdef FIX_MODULE
  use fpe_robust
#endif
  implicit none
  real(8), intent(in) :: p(0:3), q(0:3)
  real(8), intent(out) :: rotated(0:3)
  real(8) :: qt2, qt, qq, cos_phi, sin_phi, cos_theta, sin_theta, transverse
#ifdef FIX_VOLATILE
  volatile :: qt, qq
#endif
  rotated(0) = p(0)
  qt2 = q(1)**2 + q(2)**2
  if (qt2 == 0) then
    rotated(1:3) = p(1:3) * sign(1d0, q(3))
  else
    qt = sqrt(qt2)
    qq = sqrt(qt2 + q(3)**2)
#ifdef FIX_MODULE
    cos_phi = fpe_safe_div(q(1), qt, 1d0)
    sin_phi = fpe_safe_div(q(2), qt, 0d0)
    cos_theta = fpe_safe_div(q(3), qq, 1d0)
    sin_theta = fpe_safe_div(qt, qq, 0d0)
    transverse = cos_theta * p(1) + sin_theta * p(3)
    rotated(1) = cos_phi * transverse - sin_phi * p(2)
    rotated(2) = sin_phi * transverse + cos_phi * p(2)
    rotated(3) = cos_theta * p(3) - sin_theta * p(1)
#else
    transverse = p(1) * q(3) / (qq * qt)
    rotated(1) = q(1) * transverse - q(2) / qt * p(2) + q(1) / qq * p(3) ! FAULT
    rotated(2) = q(2) * transverse + q(1) / qt * p(2) + q(2) / qq * p(3)
    rotated(3) = (q(3) * p(3) - qt * p(1)) / qq
#endif
  end if
end subroutine

program rotate
  implicit none
  real(8), volatile :: beam(0:3) = [500d0, 0d0, 0d0, 500d0]
  real(8) :: rotated(0:3)
  call rotxxx([13d0, 3d0, 4d0, 12d0], beam, rotated)
  print *, rotated
end program
