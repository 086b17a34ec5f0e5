! What madevent has in files of their own.
subroutine ranmar(r)
  double precision :: r
  integer(8), save :: state = 1
  state = mod(state * 48271, 2147483647_8)
  r = state / 2147483647d0
end subroutine

real function xran1(seed)
  integer :: seed
  integer, save :: count = 0
  count = count + 1
  xran1 = modulo(count * 0.7548777, 1.0)
end function

subroutine invariants(p, s, t, u)
  double precision :: p(0:3, 4), s, t, u
  s = 4 * p(0, 1)**2
  t = -2 * p(0, 1) * (p(0, 3) - p(3, 3))
  u = -s - t
end subroutine

double precision function get_channel_cut(p, config)
  double precision :: p(0:3, 4), s, t, u
  integer :: config
  call invariants(p, s, t, u)
  get_channel_cut = 1 / merge(s, t, config == 1)**2
end function

subroutine select_color(r, jamp2, config, routine, flow, place)
  double precision :: r, jamp2(0:2)
  integer :: config, routine, flow, place
  flow = merge(1, 2, r * sum(jamp2(1:int(jamp2(0)))) < jamp2(1))
end subroutine

subroutine counters_smatrix1multi_start(kind, count)
  integer :: kind, count
end subroutine
