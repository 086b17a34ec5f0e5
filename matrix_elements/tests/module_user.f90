! Uses each procedure of the Fortran module, and prints what test_fortran.py checks.
program module_user
  use, intrinsic :: iso_c_binding
  use fpe_me
  implicit none
  integer, parameter :: events = 5
  type(fpe_me_model) :: model
  type(fpe_me_process) :: process
  type(fpe_me_info) :: info
  type(fpe_me_random) :: random
  real(c_double) :: momenta(0:3, 4, events), values(events), weighted(2 * events), total(events)
  real(c_double) :: randoms(events), mass, weight
  integer(c_int32_t) :: helicities(events), flows(events)
  integer(c_int8_t) :: statuses(events)
  type(fpe_me_subprocesses) :: list
  type(fpe_me_subprocess) :: subprocess, absent
  integer, parameter :: codes(5) = [2, 21, 2, -6, 6]
  real(c_double) :: matched(0:3, FPE_ME_MAX_LEGS), spare(0:3, FPE_ME_MAX_LEGS)
  character(len=200) :: message
  integer :: i, code

  call fpe_me_model_create(model)
  call fpe_me_model_read_card(model, 'card.dat  ')
  call fpe_me_model_set(model, 'decay', 6, 2d0)
  call fpe_me_model_restrict(model, 'yukawa', 6)
  call fpe_me_model_set_t_channel_widths(model, .true.)
  call fpe_me_model_set_polarisation(model, 1, 0.25d0)
  call fpe_me_model_set_polarisation(model, 2, -0.5d0)
  call fpe_me_model_get(model, 'mass', 6, mass)
  call fpe_me_process_create(model, 'g g > t t~', process, &
    fpe_me_options(colours=4, isa=FPE_ME_ISA_SCALAR, threads=2, channels=.true.))
  info = fpe_me_process_info(process)
  print *, 'info', mass, info%mass(4), info%pdg(4), info%numbering%channel_count, &
    info%denominator, info%isa, info%lanes, fpe_me_isa_available(FPE_ME_ISA_SCALAR)
  print *, 'sizes', c_sizeof(info), c_sizeof(fpe_me_options())

  do i = 1, events
    weight = fpe_me_rambo(random, info, 900d0, momenta(:, :, i))
    randoms(i) = fpe_me_random_uniform(random)
  end do
  momenta(0, 1, events) = -1
  call fpe_me_process_evaluate(process, momenta, values, statuses=statuses)
  total = 0
  do i = 1, 3
    call fpe_me_process_evaluate(process, momenta, weighted(::2), gs=spread(2 * info%default_gs, 1, events), &
      channels=spread(i, 1, events), flow_channels=spread(2, 1, events), helicity_random=0 * randoms, &
      flow_random=randoms, helicities=helicities, flows=flows)
    total = total + weighted(::2)
  end do
  do i = 1, events
    print *, 'event', statuses(i), helicities(i), flows(i), values(i), total(i), momenta(:, :, i)
  end do

  call fpe_me_process_evaluate(process, momenta, values, gs=randoms(:2), code=code, message=message)
  print *, 'short', code, trim(message)
  call fpe_me_process_destroy(process)
  call fpe_me_process_create(model, 'g g > top', process, code=code, message=message)
  print *, 'unknown', code, trim(message)
  call fpe_me_process_create(model, 'g g > t t~ h', process, code=code, message=message)
  print *, 'restricted', code

  call fpe_me_model_set_polarisation(model, 1, 0d0)
  call fpe_me_model_set_polarisation(model, 2, 0d0)
  call fpe_me_subprocesses_create(model, 'p p > t t~ j @7 ', list)
  i = fpe_me_subprocesses_match(list, 7, &
    [(fpe_me_particle(codes(i), merge(-1, 1, i < 3), 0, [i, 0, 0, 0]), i = 1, 5)], matched)
  call fpe_me_subprocesses_get(list, i, subprocess)
  print *, 'matched', fpe_me_subprocesses_count(list), i, nint(matched(0, :6)), &
    fpe_me_subprocesses_match(list, 7, [fpe_me_particle(21, -1, 0, 0)], spare)
  call fpe_me_subprocesses_get(list, 14, absent, code)
  call fpe_me_subprocesses_destroy(list)
  print *, 'subprocess', code, subprocess%number, subprocess%legs, subprocess%incoming, subprocess%pdg(2), &
    subprocess%has_mirror, ' ', subprocess%text
  call fpe_me_model_set_shared_channels(model, .true.)
  call fpe_me_process_create(model, 'u e- > u e-', process, fpe_me_options(channels=.true.))
  info = fpe_me_process_info(process)
  call fpe_me_process_destroy(process)
  call fpe_me_model_set_least_width(model, 0.5d0)
  call fpe_me_model_set_least_width(model, 2d0, i)
  call fpe_me_model_set_bwcutoff(model, 2d0)
  call fpe_me_model_set_bwcutoff(model, -1d0, code)
  print *, 'settings', info%numbering%channel_count, i, code
  call fpe_me_model_destroy(model)
  call fpe_me_model_load('toy-plain ', model)
  call fpe_me_model_get(model, 'mass', 1000022, mass)
  print *, 'loaded', mass
  call fpe_me_model_destroy(model)
  call fpe_me_model_load('none', model, code, message)
  print *, 'absent', code, trim(message)
  call fpe_me_model_open('', FPE_ME_COMPLEX_MASSES, model)
  call fpe_me_model_set(model, 'mass', 24, 80d0)
  call fpe_me_model_get(model, 'mass', 24, mass)
  print *, 'complex', mass
  call fpe_me_model_read_card(model, 'missing.dat')
  print *, 'unreached'
end program
