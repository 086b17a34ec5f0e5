! fpe_robust: the helpers of fpe/robust.h for Fortran 2008. Compile this file with your own; it
! needs no C and no library. Every name is generic over real32 and real64, and all but fpe_choose
! are elemental.
!
! Tests. They read bytes, so they hold under -ffast-math and never raise an exception:
!
!   fpe_isnan(x)  fpe_isinf(x)  fpe_isfinite(x)
!   fpe_same_bits(x, y)              whether x is exactly y: finds a NaN sentinel
!
! Guards. The operation runs where it is written, on the given values and on no others. The barrier
! is VOLATILE, so these are not pure:
!
!   fpe_safe_div(a, b, fallback)     a / b, or fallback where b is zero
!   fpe_safe_sqrt(x)                 the root, or 0 where x is negative
!   fpe_choose(cumulative, random)   see below
!   call fpe_barrier(x)              the compiler cannot compute with x before this point
!
! fpe_choose takes the running sums of weights that are not negative, and `random` in [0, 1]. It
! returns the first i, counted from 1, with cumulative(i) / total > random, where total is the last
! sum; for random = 1, the last i that has weight. It returns FPE_NO_CHOICE, which is 0, if there
! are no sums or the total is zero, negative, infinite or NaN.
module fpe_robust
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  implicit none
  private
  public :: fpe_isnan, fpe_isinf, fpe_isfinite, fpe_same_bits
  public :: fpe_safe_div, fpe_safe_sqrt, fpe_choose, fpe_barrier

  integer, parameter, public :: FPE_NO_CHOICE = 0

  ! As signed integers the encodings run: -0 ... -inf, negative NaNs, +0 ... +inf, positive NaNs.
  integer(int32), parameter :: infinity32 = 255_int32 * 2_int32**23
  integer(int64), parameter :: infinity64 = 2047_int64 * 2_int64**52
  integer(int32), parameter :: minus_infinity32 = -2_int32**23
  integer(int64), parameter :: minus_infinity64 = -2_int64**52

  interface bits
    module procedure bits32, bits64
  end interface
  interface fpe_isnan
    module procedure isnan32, isnan64
  end interface
  interface fpe_isinf
    module procedure isinf32, isinf64
  end interface
  interface fpe_isfinite
    module procedure isfinite32, isfinite64
  end interface
  interface fpe_same_bits
    module procedure same_bits32, same_bits64
  end interface
  interface fpe_barrier
    module procedure barrier32, barrier64
  end interface
  interface fpe_safe_div
    module procedure safe_div32, safe_div64
  end interface
  interface fpe_safe_sqrt
    module procedure safe_sqrt32, safe_sqrt64
  end interface
  interface fpe_choose
    module procedure choose32, choose64
  end interface

contains

  elemental integer(int32) function bits32(x)
    real(real32), intent(in) :: x
    bits32 = transfer(x, bits32)
  end function

  elemental logical function isnan32(x)
    real(real32), intent(in) :: x
    isnan32 = ibclr(bits(x), 31) > infinity32
  end function

  elemental logical function isinf32(x)
    real(real32), intent(in) :: x
    isinf32 = ibclr(bits(x), 31) == infinity32
  end function

  elemental logical function isfinite32(x)
    real(real32), intent(in) :: x
    isfinite32 = ibclr(bits(x), 31) < infinity32
  end function

  elemental logical function same_bits32(x, y)
    real(real32), intent(in) :: x, y
    same_bits32 = bits(x) == bits(y)
  end function

  impure elemental subroutine barrier32(x)
    real(real32), intent(inout) :: x
    real(real32), volatile :: stored
    stored = x
    x = stored
  end subroutine

  ! Bits rule out a NaN. The comparison knows whether the processor reads subnormals as zero.
  logical function is_zero32(x)
    real(real32), intent(in) :: x
    real(real32), volatile :: small
    is_zero32 = .false.
    if (iand(bits(x), infinity32) /= 0) return
    small = x
    is_zero32 = abs(small) <= 0
  end function

  impure elemental real(real32) function safe_div32(a, b, fallback)
    real(real32), intent(in) :: a, b, fallback
    real(real32), volatile :: divisor, quotient
    safe_div32 = fallback
    if (is_zero32(b)) return
    divisor = b
    quotient = a / divisor
    safe_div32 = quotient
  end function

  impure elemental real(real32) function safe_sqrt32(x)
    real(real32), intent(in) :: x
    real(real32), volatile :: root
    safe_sqrt32 = 0
    if (bits(x) <= minus_infinity32) return
    root = x
    root = sqrt(root)
    safe_sqrt32 = root
  end function

  integer function choose32(cumulative, random) result(i)
    real(real32), intent(in) :: cumulative(:), random
    real(real32), volatile :: total, share
    i = FPE_NO_CHOICE
    if (size(cumulative) < 1) return
    total = cumulative(size(cumulative))
    if (bits(total) < 0 .or. bits(total) >= infinity32) return
    if (is_zero32(total)) return
    do i = 1, size(cumulative) - 1
      share = cumulative(i) / total
      if (share > random .or. share >= 1) return
    end do
  end function

  elemental integer(int64) function bits64(x)
    real(real64), intent(in) :: x
    bits64 = transfer(x, bits64)
  end function

  elemental logical function isnan64(x)
    real(real64), intent(in) :: x
    isnan64 = ibclr(bits(x), 63) > infinity64
  end function

  elemental logical function isinf64(x)
    real(real64), intent(in) :: x
    isinf64 = ibclr(bits(x), 63) == infinity64
  end function

  elemental logical function isfinite64(x)
    real(real64), intent(in) :: x
    isfinite64 = ibclr(bits(x), 63) < infinity64
  end function

  elemental logical function same_bits64(x, y)
    real(real64), intent(in) :: x, y
    same_bits64 = bits(x) == bits(y)
  end function

  impure elemental subroutine barrier64(x)
    real(real64), intent(inout) :: x
    real(real64), volatile :: stored
    stored = x
    x = stored
  end subroutine

  logical function is_zero64(x)
    real(real64), intent(in) :: x
    real(real64), volatile :: small
    is_zero64 = .false.
    if (iand(bits(x), infinity64) /= 0) return
    small = x
    is_zero64 = abs(small) <= 0
  end function

  impure elemental real(real64) function safe_div64(a, b, fallback)
    real(real64), intent(in) :: a, b, fallback
    real(real64), volatile :: divisor, quotient
    safe_div64 = fallback
    if (is_zero64(b)) return
    divisor = b
    quotient = a / divisor
    safe_div64 = quotient
  end function

  impure elemental real(real64) function safe_sqrt64(x)
    real(real64), intent(in) :: x
    real(real64), volatile :: root
    safe_sqrt64 = 0
    if (bits(x) <= minus_infinity64) return
    root = x
    root = sqrt(root)
    safe_sqrt64 = root
  end function

  integer function choose64(cumulative, random) result(i)
    real(real64), intent(in) :: cumulative(:), random
    real(real64), volatile :: total, share
    i = FPE_NO_CHOICE
    if (size(cumulative) < 1) return
    total = cumulative(size(cumulative))
    if (bits(total) < 0 .or. bits(total) >= infinity64) return
    if (is_zero64(total)) return
    do i = 1, size(cumulative) - 1
      share = cumulative(i) / total
      if (share > random .or. share >= 1) return
    end do
  end function

end module
