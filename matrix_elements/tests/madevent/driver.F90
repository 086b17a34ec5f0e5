! Calls the bridge as madevent does. Standard input has the size of a batch and the number of legs,
! then one event a line: channel (0 for none), igraph, g_s, two random numbers, and the momenta.
#ifdef HAS_IGRAPH
#define GRAPHS igraph,
#else
#define GRAPHS
#endif
! That form has no igraph, whose column then gives one of three flavours.
#ifdef HAS_FLAVOURS
#define FLAVOURS 1 + mod(igraph, 3),
#else
#define FLAVOURS
#endif
program driver
  implicit none
  integer(8) :: handle
  integer :: events, legs, i, good, total, status
  integer, allocatable :: channels(:), igraph(:), hels(:), cols(:)
  double precision, allocatable :: p(:, :, :), gs(:), rhel(:), rcol(:), values(:)
  logical :: first = .true.

  read *, events, legs
  allocate (channels(events), igraph(events), hels(events), cols(events))
  allocate (p(0:3, legs, events), gs(events), rhel(events), rcol(events), values(events))
  call fbridgecreate(handle, events, legs, 4)
  do
    read (*, *, iostat=status) (channels(i), igraph(i), gs(i), rhel(i), rcol(i), p(:, :, i), i = 1, events)
    if (status /= 0) exit
    if (first) then
      values = -1
      call fbridgesequence_nomultichannel(handle, p, gs, FLAVOURS rhel, rcol, GRAPHS values, hels, cols, .true.)
      call fbridgegetngoodhel(handle, good, total)
      print *, good, total, count(values >= 0)
      first = .false.
    end if
    if (channels(1) == 0) then
      call fbridgesequence_nomultichannel(handle, p, gs, FLAVOURS rhel, rcol, GRAPHS values, hels, cols, .false.)
    else
      call fbridgesequence(handle, p, gs, FLAVOURS rhel, rcol, channels, GRAPHS values, hels, cols, .false.)
    end if
    print '(es25.16e3, 2i5)', (values(i), hels(i), cols(i), i = 1, events)
  end do
  call fbridgedelete(handle)
  deallocate (channels, igraph, hels, cols, p, gs, rhel, rcol, values)
end program
