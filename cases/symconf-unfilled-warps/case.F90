subroutine pick_configurations(mirror, warps, configuration)
  implicit none
  integer, intent(in) :: warps, mirror(warps)
  integer, intent(out) :: configuration(warps)
  integer :: symconf(0:2) = [2, 1, 3], warp
  do warp = 1, warps
    configuration(warp) = symconf(mirror(warp)) ! FAULT
  end do
end subroutine

subroutine sample(warps_used)
  implicit none
  integer, intent(in) :: warps_used
  integer, parameter :: most_warps = 512
  integer :: mirror(most_warps), configuration(most_warps)
  mirror(1:warps_used) = 1
#ifdef FIX
  call pick_configurations(mirror, warps_used, configuration)
#else
  call pick_configurations(mirror, most_warps, configuration)
#endif
  print *, configuration(1)
end subroutine

program generate
  call sample(1)
end program
