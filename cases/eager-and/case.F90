program rivers
  implicit none
  real(8), volatile :: length(3) = [5, 0, 2], total(3) = [9, 0, 1]
  integer :: i, long
  long = 0
  do i = 1, 3
#ifdef FIX
    if (length(i) > 0) then
      if (total(i) / length(i) > 1) long = long + 1
    end if
#else
    if (length(i) > 0 .and. total(i) / length(i) > 1) long = long + 1 ! FAULT
#endif
  end do
  print *, long
end program
