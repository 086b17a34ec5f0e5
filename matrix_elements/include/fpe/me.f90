! fpe_me: libfpeme for Fortran 2008. Compile this file with your own, and link with -lfpeme.
! fpe/me.h and fpe/me_kinematics.h say what each procedure does.
!
!   call fpe_me_model_create(model)
!   call fpe_me_process_create(model, 'g g > t t~', process, fpe_me_options(precision=FPE_ME_MIXED))
!   call fpe_me_process_evaluate(process, momenta, values)     ! momenta(0:3, legs, events)
!
! Every subroutine that can fail takes the optional arguments `code` and `message`, as ALLOCATE
! takes STAT and ERRMSG. Without `code`, a failure prints its message and stops the program.
module fpe_me
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: fpe_me_model_create, fpe_me_model_destroy, fpe_me_model_set, fpe_me_model_get
  public :: fpe_me_model_read_card, fpe_me_model_restrict, fpe_me_model_set_t_channel_widths
  public :: fpe_me_model_load, fpe_me_model_open, fpe_me_model_set_polarisation, fpe_me_isa_available
  public :: fpe_me_process_create, fpe_me_process_destroy, fpe_me_process_info
  public :: fpe_me_process_evaluate, fpe_me_random_uniform, fpe_me_rambo
  public :: fpe_me_subprocesses_create, fpe_me_subprocesses_destroy, fpe_me_subprocesses_count
  public :: fpe_me_subprocesses_get, fpe_me_subprocesses_match
  public :: fpe_me_model_set_bwcutoff, fpe_me_model_set_least_width, fpe_me_model_set_shared_channels

  integer(c_int), parameter, public :: FPE_ME_MAX_LEGS = 10, &
    FPE_ME_OK = 0, FPE_ME_BAD_ARGUMENT = 1, FPE_ME_UNSUPPORTED = 2, FPE_ME_TOO_LARGE = 3, &
    FPE_ME_SYSTEM = 4, &
    FPE_ME_REAL_MASSES = 0, FPE_ME_COMPLEX_MASSES = 1, &
    FPE_ME_DOUBLE = 0, FPE_ME_MIXED = 1, FPE_ME_FLOAT = 2, FPE_ME_EXTENDED = 3, &
    FPE_ME_ISA_BEST = 0, FPE_ME_ISA_SCALAR = 1, FPE_ME_ISA_SSE4 = 2, FPE_ME_ISA_AVX2 = 3, &
    FPE_ME_ISA_AVX512 = 4, FPE_ME_ISA_NEON = 5, &
    FPE_ME_CPU = 0, FPE_ME_CUDA = 1, FPE_ME_CUDA_EMULATED = 2, &
    FPE_ME_EVENT_OK = 0, FPE_ME_EVENT_RECOMPUTED = 1, FPE_ME_EVENT_SINGULAR = 2, &
    FPE_ME_EVENT_BAD_INPUT = 3

  type, public :: fpe_me_model
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public :: fpe_me_process
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public :: fpe_me_subprocesses
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, public :: fpe_me_subprocess
    character(len=:), allocatable :: text
    integer :: number = 0, legs = 0, incoming = 0
    integer :: pdg(FPE_ME_MAX_LEGS) = 0
    logical :: has_mirror = .false.
  end type

  type, public, bind(c) :: fpe_me_particle
    integer(c_int32_t) :: pdg, status, mother
    real(c_double) :: momentum(0:3)
  end type

  type, public, bind(c) :: fpe_me_propagator
    integer(c_int32_t) :: legs, pdg
  end type

  ! The tables are C_LOC of helicities(legs, count) in int8, flows(2, legs, count) in int32,
  ! channels(legs - 3, count) and allowed_flows(flow_count, channel_count) in int8.
  type, public, bind(c) :: fpe_me_numbering
    integer(c_size_t) :: helicity_count = 0
    type(c_ptr) :: helicities = c_null_ptr
    integer(c_size_t) :: flow_count = 0
    type(c_ptr) :: flows = c_null_ptr
    integer(c_size_t) :: channel_count = 0
    type(c_ptr) :: channels = c_null_ptr, allowed_flows = c_null_ptr
  end type

  type, public, bind(c) :: fpe_me_options
    integer(c_int) :: colours = 0, precision = FPE_ME_DOUBLE, isa = FPE_ME_ISA_BEST
    integer(c_int) :: device = FPE_ME_CPU, threads = 0
    logical(c_bool) :: channels = .false.
    type(fpe_me_numbering) :: numbering = fpe_me_numbering()
    type(c_funptr) :: on_replay = c_null_funptr
    type(c_ptr) :: replay_context = c_null_ptr
  end type

  type, public, bind(c) :: fpe_me_info
    integer(c_int) :: legs, incoming
    integer(c_int32_t) :: pdg(FPE_ME_MAX_LEGS)
    real(c_double) :: mass(FPE_ME_MAX_LEGS)
    type(fpe_me_numbering) :: numbering
    integer(c_size_t) :: nonzero_helicities
    real(c_double) :: denominator, default_gs
    integer(c_int) :: precision, isa, lanes
    integer(c_size_t) :: currents
    real(c_double) :: flops
    integer(c_size_t) :: workspace_bytes
    type(c_ptr) :: gpu
    integer(c_int32_t) :: decay_legs(FPE_ME_MAX_LEGS)
  end type

  type, public, bind(c) :: fpe_me_random
    integer(c_int64_t) :: state = 1
  end type

  type, bind(c) :: c_error
    character(kind=c_char) :: message(512)
  end type

  type, bind(c) :: c_subprocess
    type(c_ptr) :: text
    integer(c_int) :: number, legs, incoming
    integer(c_int32_t) :: pdg(FPE_ME_MAX_LEGS)
    logical(c_bool) :: has_mirror
  end type

  type, bind(c) :: c_batch
    integer(c_size_t) :: count
    type(c_ptr) :: momenta, gs, channels, flow_channels, helicity_random, flow_random
    type(c_ptr) :: values, helicities, flows, statuses
  end type

  interface
    logical(c_bool) function fpe_me_isa_available(isa) bind(c)
      import
      integer(c_int), value :: isa
    end function
    real(c_double) function fpe_me_random_uniform(random) bind(c)
      import
      type(fpe_me_random), intent(inout) :: random
    end function
    real(c_double) function fpe_me_rambo(random, info, energy, momenta) bind(c)
      import
      type(fpe_me_random), intent(inout) :: random
      type(fpe_me_info), intent(in) :: info
      real(c_double), value :: energy
      real(c_double), intent(out) :: momenta(0:3, *)
    end function

    integer(c_int) function c_model_open(name, masses, model, error) &
        bind(c, name='fpe_me_model_open')
      import
      type(c_ptr), value :: name
      integer(c_int), value :: masses
      type(c_ptr) :: model
      type(c_error) :: error
    end function
    subroutine c_model_destroy(model) bind(c, name='fpe_me_model_destroy')
      import
      type(c_ptr), value :: model
    end subroutine
    integer(c_int) function c_model_set(model, block, index, value, error) &
        bind(c, name='fpe_me_model_set')
      import
      type(c_ptr), value :: model
      character(kind=c_char) :: block(*)
      integer(c_int), value :: index
      real(c_double), value :: value
      type(c_error) :: error
    end function
    integer(c_int) function c_model_get(model, block, index, value, error) &
        bind(c, name='fpe_me_model_get')
      import
      type(c_ptr), value :: model
      character(kind=c_char) :: block(*)
      integer(c_int), value :: index
      real(c_double) :: value
      type(c_error) :: error
    end function
    integer(c_int) function c_restrict(model, block, index, error) &
        bind(c, name='fpe_me_model_restrict')
      import
      type(c_ptr), value :: model
      character(kind=c_char) :: block(*)
      integer(c_int), value :: index
      type(c_error) :: error
    end function
    subroutine c_set_t_channel_widths(model, keep) bind(c, name='fpe_me_model_set_t_channel_widths')
      import
      type(c_ptr), value :: model
      logical(c_bool), value :: keep
    end subroutine
    integer(c_int) function c_set_polarisation(model, beam, degree, error) &
        bind(c, name='fpe_me_model_set_polarisation')
      import
      type(c_ptr), value :: model
      integer(c_int), value :: beam
      real(c_double), value :: degree
      type(c_error) :: error
    end function
    integer(c_int) function c_read_card(model, path, error) bind(c, name='fpe_me_model_read_card')
      import
      type(c_ptr), value :: model
      character(kind=c_char) :: path(*)
      type(c_error) :: error
    end function
    integer(c_int) function c_process_create(model, text, options, process, error) &
        bind(c, name='fpe_me_process_create')
      import
      type(c_ptr), value :: model
      character(kind=c_char) :: text(*)
      type(fpe_me_options) :: options
      type(c_ptr) :: process
      type(c_error) :: error
    end function
    subroutine c_process_destroy(process) bind(c, name='fpe_me_process_destroy')
      import
      type(c_ptr), value :: process
    end subroutine
    type(c_ptr) function c_process_info(process) bind(c, name='fpe_me_process_info')
      import
      type(c_ptr), value :: process
    end function
    integer(c_int) function c_evaluate(process, batch, error) &
        bind(c, name='fpe_me_process_evaluate')
      import
      type(c_ptr), value :: process
      type(c_batch) :: batch
      type(c_error) :: error
    end function
    integer(c_int) function c_set_bwcutoff(model, widths, error) &
        bind(c, name='fpe_me_model_set_bwcutoff')
      import
      type(c_ptr), value :: model
      real(c_double), value :: widths
      type(c_error) :: error
    end function
    integer(c_int) function c_set_least_width(model, share, error) &
        bind(c, name='fpe_me_model_set_least_width')
      import
      type(c_ptr), value :: model
      real(c_double), value :: share
      type(c_error) :: error
    end function
    subroutine c_set_shared_channels(model, share) bind(c, name='fpe_me_model_set_shared_channels')
      import
      type(c_ptr), value :: model
      logical(c_bool), value :: share
    end subroutine
    integer(c_int) function c_list_create(model, text, list, error) &
        bind(c, name='fpe_me_subprocesses_create')
      import
      type(c_ptr), value :: model
      character(kind=c_char) :: text(*)
      type(c_ptr) :: list
      type(c_error) :: error
    end function
    subroutine c_list_destroy(list) bind(c, name='fpe_me_subprocesses_destroy')
      import
      type(c_ptr), value :: list
    end subroutine
    integer(c_size_t) function c_list_count(list) bind(c, name='fpe_me_subprocesses_count')
      import
      type(c_ptr), value :: list
    end function
    type(c_ptr) function c_list_get(list, index) bind(c, name='fpe_me_subprocesses_get')
      import
      type(c_ptr), value :: list
      integer(c_size_t), value :: index
    end function
    logical(c_bool) function c_list_match(list, number, particles, count, index, momenta) &
        bind(c, name='fpe_me_subprocesses_match')
      import
      type(c_ptr), value :: list
      integer(c_int), value :: number
      type(fpe_me_particle), intent(in) :: particles(*)
      integer(c_size_t), value :: count
      integer(c_size_t) :: index
      real(c_double) :: momenta(0:3, *)
    end function
    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  subroutine conclude(outcome, text, code, message)
    integer(c_int), intent(in) :: outcome
    character(len=*), intent(in) :: text
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    if (present(code)) code = outcome
    if (outcome == FPE_ME_OK) return
    if (present(message)) message = text
    if (present(code)) return
    write (error_unit, '(2a)') 'fpe_me: ', text
    error stop 1
  end subroutine

  subroutine conclude_call(outcome, error, code, message)
    integer(c_int), intent(in) :: outcome
    type(c_error), intent(in) :: error
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    character(len=size(error%message)) :: text
    if (outcome == FPE_ME_OK) then
      call conclude(outcome, '', code, message)
    else
      text = transfer(error%message, text)
      call conclude(outcome, text(:index(text, c_null_char) - 1), code, message)
    end if
  end subroutine

  ! A blank name means the built-in model.
  subroutine fpe_me_model_open(name, masses, model, code, message)
    character(len=*), intent(in) :: name
    integer, intent(in) :: masses
    type(fpe_me_model), intent(out) :: model
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    character(kind=c_char), target :: text(len_trim(name) + 1)
    type(c_ptr) :: given
    type(c_error) :: error
    integer(c_int) :: outcome
    text = transfer(trim(name)//c_null_char, text)
    given = c_null_ptr
    if (name /= '') given = c_loc(text)
    outcome = c_model_open(given, int(masses, c_int), model%handle, error)
    call conclude_call(outcome, error, code, message)
  end subroutine

  subroutine fpe_me_model_create(model, code, message)
    type(fpe_me_model), intent(out) :: model
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    call fpe_me_model_open('', FPE_ME_REAL_MASSES, model, code, message)
  end subroutine

  subroutine fpe_me_model_load(name, model, code, message)
    character(len=*), intent(in) :: name
    type(fpe_me_model), intent(out) :: model
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    if (name == '') then
      call conclude(FPE_ME_BAD_ARGUMENT, 'the name of the model is blank', code, message)
    else
      call fpe_me_model_open(name, FPE_ME_REAL_MASSES, model, code, message)
    end if
  end subroutine

  subroutine fpe_me_model_destroy(model)
    type(fpe_me_model), intent(inout) :: model
    call c_model_destroy(model%handle)
    model%handle = c_null_ptr
  end subroutine

  subroutine fpe_me_model_set(model, block, index, value, code, message)
    type(fpe_me_model), intent(inout) :: model
    character(len=*), intent(in) :: block
    integer, intent(in) :: index
    real(c_double), intent(in) :: value
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(c_error) :: error
    integer(c_int) :: outcome
    outcome = c_model_set(model%handle, trim(block)//c_null_char, int(index, c_int), value, error)
    call conclude_call(outcome, error, code, message)
  end subroutine

  subroutine fpe_me_model_get(model, block, index, value, code, message)
    type(fpe_me_model), intent(in) :: model
    character(len=*), intent(in) :: block
    integer, intent(in) :: index
    real(c_double), intent(out) :: value
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(c_error) :: error
    integer(c_int) :: outcome
    outcome = c_model_get(model%handle, trim(block)//c_null_char, int(index, c_int), value, error)
    call conclude_call(outcome, error, code, message)
  end subroutine

  subroutine fpe_me_model_restrict(model, block, index, code, message)
    type(fpe_me_model), intent(inout) :: model
    character(len=*), intent(in) :: block
    integer, intent(in) :: index
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(c_error) :: error
    integer(c_int) :: outcome
    outcome = c_restrict(model%handle, trim(block)//c_null_char, int(index, c_int), error)
    call conclude_call(outcome, error, code, message)
  end subroutine

  subroutine fpe_me_model_set_t_channel_widths(model, keep)
    type(fpe_me_model), intent(inout) :: model
    logical, intent(in) :: keep
    call c_set_t_channel_widths(model%handle, logical(keep, c_bool))
  end subroutine

  subroutine fpe_me_model_set_polarisation(model, beam, degree, code, message)
    type(fpe_me_model), intent(inout) :: model
    integer, intent(in) :: beam
    real(c_double), intent(in) :: degree
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(c_error) :: error
    integer(c_int) :: outcome
    outcome = c_set_polarisation(model%handle, int(beam, c_int), degree, error)
    call conclude_call(outcome, error, code, message)
  end subroutine

  subroutine fpe_me_model_set_bwcutoff(model, widths, code, message)
    type(fpe_me_model), intent(inout) :: model
    real(c_double), intent(in) :: widths
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(c_error) :: error
    integer(c_int) :: outcome
    outcome = c_set_bwcutoff(model%handle, widths, error)
    call conclude_call(outcome, error, code, message)
  end subroutine

  subroutine fpe_me_model_set_least_width(model, share, code, message)
    type(fpe_me_model), intent(inout) :: model
    real(c_double), intent(in) :: share
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(c_error) :: error
    integer(c_int) :: outcome
    outcome = c_set_least_width(model%handle, share, error)
    call conclude_call(outcome, error, code, message)
  end subroutine

  subroutine fpe_me_model_set_shared_channels(model, share)
    type(fpe_me_model), intent(inout) :: model
    logical, intent(in) :: share
    call c_set_shared_channels(model%handle, logical(share, c_bool))
  end subroutine

  subroutine fpe_me_model_read_card(model, path, code, message)
    type(fpe_me_model), intent(inout) :: model
    character(len=*), intent(in) :: path
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(c_error) :: error
    integer(c_int) :: outcome
    outcome = c_read_card(model%handle, trim(path)//c_null_char, error)
    call conclude_call(outcome, error, code, message)
  end subroutine

  subroutine fpe_me_process_create(model, text, process, options, code, message)
    type(fpe_me_model), intent(in) :: model
    character(len=*), intent(in) :: text
    type(fpe_me_process), intent(out) :: process
    type(fpe_me_options), intent(in), optional :: options
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(fpe_me_options) :: chosen
    type(c_error) :: error
    integer(c_int) :: outcome
    if (present(options)) chosen = options
    outcome = c_process_create(model%handle, trim(text)//c_null_char, chosen, process%handle, error)
    call conclude_call(outcome, error, code, message)
  end subroutine

  subroutine fpe_me_process_destroy(process)
    type(fpe_me_process), intent(inout) :: process
    call c_process_destroy(process%handle)
    process%handle = c_null_ptr
  end subroutine

  type(fpe_me_info) function fpe_me_process_info(process) result(info)
    type(fpe_me_process), intent(in) :: process
    type(fpe_me_info), pointer :: owned
    call c_f_pointer(c_process_info(process%handle), owned)
    info = owned
  end function

  subroutine fpe_me_subprocesses_create(model, text, list, code, message)
    type(fpe_me_model), intent(in) :: model
    character(len=*), intent(in) :: text
    type(fpe_me_subprocesses), intent(out) :: list
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(c_error) :: error
    integer(c_int) :: outcome
    outcome = c_list_create(model%handle, trim(text)//c_null_char, list%handle, error)
    call conclude_call(outcome, error, code, message)
  end subroutine

  subroutine fpe_me_subprocesses_destroy(list)
    type(fpe_me_subprocesses), intent(inout) :: list
    call c_list_destroy(list%handle)
    list%handle = c_null_ptr
  end subroutine

  integer function fpe_me_subprocesses_count(list) result(total)
    type(fpe_me_subprocesses), intent(in) :: list
    total = int(c_list_count(list%handle))
  end function

  ! The index counts from 1. The result is a copy, and outlives the list.
  subroutine fpe_me_subprocesses_get(list, index, subprocess, code, message)
    type(fpe_me_subprocesses), intent(in) :: list
    integer, intent(in) :: index
    type(fpe_me_subprocess), intent(out) :: subprocess
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(c_subprocess), pointer :: owned
    character(kind=c_char), pointer :: letters(:)
    if (index < 1 .or. index > fpe_me_subprocesses_count(list)) then
      call conclude(FPE_ME_BAD_ARGUMENT, 'the list has no subprocess of that index', code, message)
      return
    end if
    call c_f_pointer(c_list_get(list%handle, int(index - 1, c_size_t)), owned)
    call c_f_pointer(owned%text, letters, [c_strlen(owned%text)])
    allocate (character(len=size(letters)) :: subprocess%text)
    subprocess%text(:) = transfer(letters, subprocess%text)
    subprocess%number = owned%number
    subprocess%legs = owned%legs
    subprocess%incoming = owned%incoming
    subprocess%pdg = owned%pdg
    subprocess%has_mirror = owned%has_mirror
    call conclude(FPE_ME_OK, '', code, message)
  end subroutine

  ! The index of an event's subprocess, from 1, or 0 if it has none. Its legs' momenta come first in
  ! `momenta`, and the rest are 0.
  integer function fpe_me_subprocesses_match(list, number, particles, momenta) result(index)
    type(fpe_me_subprocesses), intent(in) :: list
    integer, intent(in) :: number
    type(fpe_me_particle), intent(in) :: particles(:)
    real(c_double), intent(out) :: momenta(0:3, FPE_ME_MAX_LEGS)
    integer(c_size_t) :: found
    momenta = 0
    index = 0
    if (c_list_match(list%handle, int(number, c_int), particles, size(particles, kind=c_size_t), &
                     found, momenta)) index = int(found) + 1
  end function

  ! Every array has one entry for each event, and is checked to have.
  subroutine fpe_me_process_evaluate(process, momenta, values, gs, channels, flow_channels, &
      helicity_random, flow_random, helicities, flows, statuses, code, message)
    type(fpe_me_process), intent(in) :: process
    real(c_double), intent(in), contiguous, target :: momenta(:, :, :)
    real(c_double), intent(out), contiguous, target :: values(:)
    real(c_double), intent(in), contiguous, target, optional :: gs(:)
    integer(c_int32_t), intent(in), contiguous, target, optional :: channels(:), flow_channels(:)
    real(c_double), intent(in), contiguous, target, optional :: helicity_random(:), flow_random(:)
    integer(c_int32_t), intent(out), contiguous, target, optional :: helicities(:), flows(:)
    integer(c_int8_t), intent(out), contiguous, target, optional :: statuses(:)
    integer, intent(out), optional :: code
    character(len=*), intent(inout), optional :: message
    type(fpe_me_info) :: info
    type(c_batch) :: batch
    type(c_error) :: error
    integer(c_int) :: outcome
    logical :: fits

    if (.not. c_associated(process%handle)) then
      call conclude(FPE_ME_BAD_ARGUMENT, 'the process has not been created', code, message)
      return
    end if
    info = fpe_me_process_info(process)
    fits = all(shape(momenta) == [4, int(info%legs), size(values)])
    batch = c_batch(size(values, kind=c_size_t), c_loc(momenta), c_null_ptr, c_null_ptr, c_null_ptr, &
                    c_null_ptr, c_null_ptr, c_loc(values), c_null_ptr, c_null_ptr, c_null_ptr)
    if (present(gs)) call attach(batch%gs, c_loc(gs), size(gs))
    if (present(channels)) call attach(batch%channels, c_loc(channels), size(channels))
    if (present(flow_channels)) &
      call attach(batch%flow_channels, c_loc(flow_channels), size(flow_channels))
    if (present(helicity_random)) &
      call attach(batch%helicity_random, c_loc(helicity_random), size(helicity_random))
    if (present(flow_random)) call attach(batch%flow_random, c_loc(flow_random), size(flow_random))
    if (present(helicities)) call attach(batch%helicities, c_loc(helicities), size(helicities))
    if (present(flows)) call attach(batch%flows, c_loc(flows), size(flows))
    if (present(statuses)) call attach(batch%statuses, c_loc(statuses), size(statuses))
    if (fits) then
      outcome = c_evaluate(process%handle, batch, error)
      call conclude_call(outcome, error, code, message)
    else
      call conclude(FPE_ME_BAD_ARGUMENT, &
        'momenta must have the shape (4, legs, events), and the other arrays (events)', code, message)
    end if

  contains

    subroutine attach(field, address, length)
      type(c_ptr), intent(out) :: field
      type(c_ptr), intent(in) :: address
      integer, intent(in) :: length
      field = address
      fits = fits .and. length == size(values)
    end subroutine
  end subroutine
end module
