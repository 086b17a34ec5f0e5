! Calls matrix routines as madevent does. Standard input has the number of events, sde_strategy, POL,
! and whether the run is to find helicities. It prints each event's results, and at the end how many
! of them the Fortran computed.
program driver
  implicit none
  integer, parameter :: batch = 64
  integer :: events, strategy, samples, calls, subdiag(2), mapconfig(0:2), iconfig, i, first, routine
  integer :: channels(batch), hels(batch), cols(batch)
  logical :: multi, init
  double precision :: amp2(2), jamp2(0:2), pol(2), g(0:batch), tmin, least_width
  double precision :: p(0:3, 4, batch), rhel(batch), rcol(batch), values(batch), angle
  character(101) :: text
  common /to_amps/ amp2, jamp2 /to_helicity/ text /strong/ g /to_matrix/ samples, multi
  common /to_polarization/ pol /to_channel_strat/ tmin, strategy /to_sub_diag/ subdiag
  common /to_mconfigs/ mapconfig, iconfig /counted/ calls /narrow_width/ least_width
  common /to_determine_zero_hel/ init

  read *, events, strategy, pol, init
  multi = .not. init
  tmin = -1
  mapconfig = [2, 1, 2]
  do first = 0, events - 1, batch
    routine = 1 + mod(first / batch, ROUTINES)
    do i = 1, batch
      angle = 0.2d0 + 2.7d0 * modulo((first + i) * 0.618d0, 1d0)
      p(:, :, i) = (100 + i) * reshape([1d0, 0d0, 0d0, 1d0, 1d0, 0d0, 0d0, -1d0, &
                                       1d0, sin(angle), 0d0, cos(angle), 1d0, -sin(angle), 0d0, -cos(angle)], [4, 4])
      g(i) = 1 + 0.01d0 * i
      channels(i) = merge(1 + mod(i, 2), 1, routine == 1)
#ifdef VECTOR
      call ranmar(rhel(i))
      call ranmar(rcol(i))
    end do
    call counters_smatrix1multi_start(-1, batch)
    do i = 1, batch
      call smatrix1(p(0, 1, i), rhel(i), rcol(i), channels(i), i, values(i), hels(i), cols(i))
    end do
    do i = 1, batch
      print *, 'event', values(i), hels(i), cols(i)
#else
      g(0) = g(i)
      iconfig = channels(i)
      subdiag = channels(i)
#if ROUTINES == 1
      call smatrix(p(0, 1, i), values(i))
#else
      if (routine == 1) call smatrix1(p(0, 1, i), values(i))
      if (routine == 2) call smatrix2(p(0, 1, i), values(i))
#endif
      print *, 'event', values(i), jamp2(0), jamp2(1) / sum(jamp2(1:2)), text
#endif
    end do
  end do
  print *, 'calls', calls
end program
