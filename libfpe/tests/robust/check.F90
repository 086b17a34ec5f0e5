! Run with invalid, zero and overflow trapped. KIND is 4 or 8.
program check
  use fpe_robust
  implicit none
  integer, parameter :: k = KIND, fraction_bits = digits(1.0_k) - 1
  integer(k), parameter :: infinity = (2_k * maxexponent(1.0_k) - 1) * 2_k**fraction_bits
  ! 0, -0, 1e-45 or 5e-324, the largest, inf, -inf, a signalling NaN, a quiet one, a negative one
  integer(k), volatile :: patterns(9) = [0_k, ibset(0_k, bit_size(0_k) - 1), 1_k, infinity - 1, &
    infinity, -2_k**fraction_bits, infinity + 1, ibset(infinity, fraction_bits - 1), -1_k]
  real(k), volatile :: top(64), bottom(64), one = 1
  real(k) :: odd(9), a(64), b(64), x, zero, nan
  logical, parameter :: T = .true., F = .false.
  integer :: i

  odd = transfer(patterns, odd)
  zero = odd(1)
  nan = odd(8)
  call expect(all(fpe_isnan(odd) .eqv. [F, F, F, F, F, F, T, T, T]), 'fpe_isnan')
  call expect(all(fpe_isinf(odd) .eqv. [F, F, F, F, T, T, F, F, F]), 'fpe_isinf')
  call expect(all(fpe_isfinite(odd) .eqv. [T, T, T, T, F, F, F, F, F]), 'fpe_isfinite')
  call expect(all(fpe_same_bits(odd, odd(7)) .eqv. [F, F, F, F, F, F, T, F, F]), 'fpe_same_bits')
  call expect(.not. fpe_same_bits(odd(1), odd(2)), 'the sign of zero')

  top = [(real(3 * i * mod(i, 4), k), i = 1, 64)]
  bottom = [(real(mod(i, 4), k), i = 1, 64)]
  a = top
  b = bottom
  call expect(all(nint(fpe_safe_div(a, b, -7.0_k)) == [(merge(-7, 3 * i, mod(i, 4) == 0), i = 1, 64)]), &
              'fpe_safe_div')
  call expect(fpe_isnan(fpe_safe_div(one, nan, zero)), 'division by a NaN')
  call expect(fpe_same_bits(fpe_safe_div(one, odd(2), nan), nan), 'division by -0')

  top = [(real(merge(-i, i * i, mod(i, 3) == 0), k), i = 1, 64)]
  a = top
  call expect(all(fpe_same_bits(fpe_safe_sqrt(a), [(real(merge(0, i, mod(i, 3) == 0), k), i = 1, 64)])), &
              'fpe_safe_sqrt')
  call expect(all(fpe_same_bits(fpe_safe_sqrt(odd([1, 2, 5, 6])), odd([1, 1, 5, 1]))), 'odd roots')
  call expect(fpe_isnan(fpe_safe_sqrt(odd(9))), 'the root of a NaN')

  a(1:5) = [0, 1, 1, 4, 4] * one
  call expect(all([(fpe_choose(a(1:5), i * one / 8), i = 0, 8)] == [2, 2, 4, 4, 4, 4, 4, 4, 4]), &
              'fpe_choose')
  call expect(fpe_choose(a(1:4), one) == 4, 'the last choice')
  call expect(fpe_choose(a(1:0), zero) == FPE_NO_CHOICE, 'no weights')
  call expect(all([(fpe_choose([zero, odd(i)], zero), i = 5, 9), fpe_choose(odd(1:2), zero), &
                   fpe_choose([zero, zero], zero)] == FPE_NO_CHOICE), 'unusable totals')

  x = one + 1e30_k
  call fpe_barrier(x)
  call expect(fpe_same_bits(x - 1e30_k, zero), 'fpe_barrier')
  print '(a)', 'passed'

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    print *, 'wrong: ', what
    error stop
  end subroutine

end program
