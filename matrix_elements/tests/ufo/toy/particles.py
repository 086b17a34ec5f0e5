import parameters as P
from object_library import Particle


def particle(pdg, name, antiname, spin, colour, mass=P.ZERO, width=P.ZERO):
    made = Particle(pdg, name, antiname, spin, colour, mass, width, name, antiname, 0)
    return made if name == antiname else (made, made.anti())


u, U = particle(2, "u", "u~", 2, 3)
t, T = particle(6, "t", "t~", 2, 3, P.MT, P.WT)
e, E = particle(11, "e-", "e+", 2, 1)
x, X = particle(1000024, "x1+", "x1-", 2, 1, P.MX, P.WX)
n = particle(1000022, "chi", "chi", 2, 1, P.MN, P.WN)
go = particle(1000021, "go", "go", 2, 8, P.MGO, P.WGO)
g = particle(21, "G", "G", 3, 8)
a = particle(22, "A", "A", 3, 1)
z = particle(23, "Z", "Z", 3, 1, P.MZ, P.WZ)
w, W = particle(24, "W+", "W-", 3, 1, P.MW, P.WW)
h = particle(25, "H", "H", 1, 1, P.MH, P.WH)
o = particle(9000001, "o", "o", 1, 8, P.MO, P.WO)
st, ST = particle(1000006, "t1", "t1~", 1, 3, P.MST, P.WST)
