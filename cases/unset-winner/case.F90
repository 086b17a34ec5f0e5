integer function merged(distance, pairs, label)
  implicit none
  integer, intent(in) :: pairs, label(pairs)
  real(8), intent(in) :: distance(pairs)
  real(8) :: least
  integer :: pair, winner
  least = 1d37
#ifdef FIX
  winner = 1
#endif
  do pair = 1, pairs
    if (distance(pair) < least) then
      least = distance(pair)
      winner = pair
    end if
  end do
  merged = label(winner) ! FAULT
end function

program cluster
  integer, external :: merged
  print *, merged([1d37, 1d37], 2, [3, 5])
end program
