module slots
  implicit none
contains
  integer function slot(tag, fresh)
    integer, intent(in) :: tag
    logical, intent(in), optional :: fresh
    slot = tag
#ifdef FIX
    if (present(fresh)) then
      if (fresh) slot = -tag
    end if
#else
    if (present(fresh) .and. fresh) slot = -tag ! FAULT
#endif
  end function
end module

program book
  use slots
  print *, slot(3, .true.), slot(4)
end program
