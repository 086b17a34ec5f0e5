subroutine store_flows()
#ifdef FIX
  implicit none
  integer, parameter :: ncolor = 4
#endif
  real(8) :: jamp2(0:4)
  common /flows/ jamp2
  jamp2(1:4) = 0.25d0
  jamp2(0) = ncolor
end subroutine

subroutine select_colour()
  implicit none
  real(8) :: jamp2(0:4)
  common /flows/ jamp2
  integer :: flow, empty
  empty = 0
  do flow = 1, int(jamp2(0))
    if (transfer(jamp2(flow), 0_8) == 0) empty = empty + 1 ! FAULT
  end do
  print *, empty, 'flows are empty'
end subroutine

program unweight
  call store_flows()
  call select_colour()
end program
