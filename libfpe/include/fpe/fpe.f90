! fpe/fpe.h for Fortran. Compile this file with the program and `use fpe`; there is nothing to link
! (before glibc 2.34, -ldl). Without libfpe.so the calls do nothing.
module fpe
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: fpe_is_loaded, fpe_pause, fpe_resume, fpe_label, fpe_label_number

  interface fpe_label_number
    module procedure label_int32, label_int64
  end interface

  type, bind(c) :: fpe_interface
    type(c_funptr) :: pause, resume, label
  end type

  interface
    type(c_ptr) function dlsym(handle, name) bind(c)
      import
      type(c_ptr), value :: handle
      character(kind=c_char) :: name(*)
    end function
  end interface

  abstract interface
    subroutine plain_call() bind(c)
    end subroutine
    subroutine label_call(text, number) bind(c)
      import
      character(kind=c_char) :: text(*)
      type(c_ptr), value :: number
    end subroutine
  end interface

  ! Threads that race to look it up store the same values.
  type(c_ptr), volatile, save :: address = c_null_ptr
  logical, volatile, save :: looked_up = .false.

contains

  logical function fpe_is_loaded()
    if (.not. looked_up) then
      address = dlsym(c_null_ptr, 'fpe_interface_1' // c_null_char)
      looked_up = .true.
    end if
    fpe_is_loaded = c_associated(address)
  end function

  type(fpe_interface) function library()
    type(fpe_interface), pointer :: found
    call c_f_pointer(address, found)
    library = found
  end function

  subroutine call_plain(which)
    type(c_funptr), intent(in) :: which
    procedure(plain_call), pointer :: routine
    call c_f_procpointer(which, routine)
    call routine()
  end subroutine

  subroutine fpe_pause()
    type(fpe_interface) :: calls
    if (.not. fpe_is_loaded()) return
    calls = library()
    call call_plain(calls%pause)
  end subroutine

  subroutine fpe_resume()
    type(fpe_interface) :: calls
    if (.not. fpe_is_loaded()) return
    calls = library()
    call call_plain(calls%resume)
  end subroutine

  subroutine call_label(text, number)
    character(*), intent(in) :: text
    type(c_ptr), intent(in) :: number
    type(fpe_interface) :: calls
    procedure(label_call), pointer :: routine
    if (.not. fpe_is_loaded()) return
    calls = library()
    call c_f_procpointer(calls%label, routine)
    call routine(trim(text) // c_null_char, number)
  end subroutine

  subroutine fpe_label(text)
    character(*), intent(in) :: text
    call call_label(text, c_null_ptr)
  end subroutine

  subroutine label_int64(text, number)
    character(*), intent(in) :: text
    integer(c_int64_t), intent(in), target :: number
    call call_label(text, c_loc(number))
  end subroutine

  subroutine label_int32(text, number)
    character(*), intent(in) :: text
    integer(c_int32_t), intent(in) :: number
    call label_int64(text, int(number, c_int64_t))
  end subroutine
end module
