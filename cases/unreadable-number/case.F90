program combine
  implicit none
  character(16) :: record
  real(8) :: cross_section = 4.4d8
#ifdef FIX
  write (record, '(es16.8)') cross_section
#else
  write (record, '(f10.4)') cross_section
#endif
  read (record, *) cross_section ! FAULT
  print *, cross_section
end program
