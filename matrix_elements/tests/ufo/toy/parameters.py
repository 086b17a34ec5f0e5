"""A model of no physics, which has each thing that the engine reads. MadGraph needs its own
__init__.py, object_library.py and function_library.py beside these files."""

from object_library import Parameter


def external(name, value, block, *code):
    return Parameter(name, "external", "real", value, name, block, list(code))


def internal(name, value, kind="real"):
    return Parameter(name, "internal", kind, value, name)


ZERO = internal("ZERO", "0.0")
aS = external("aS", 0.118, "SMINPUTS", 3)
MT, WT = external("MT", 170.0, "MASS", 6), external("WT", 1.5, "DECAY", 6)
MZ, WZ = external("MZ", 90.0, "MASS", 23), external("WZ", 2.5, "DECAY", 23)
MH, WH = external("MH", 125.0, "MASS", 25), external("WH", 0.5, "DECAY", 25)
MST, WST = external("MST", 260.0, "MASS", 1000006), external("WST", 3.0, "DECAY", 1000006)
MGO, WGO = external("MGO", 500.0, "MASS", 1000021), external("WGO", 8.0, "DECAY", 1000021)
MN, WN = external("MN", -60.0, "MASS", 1000022), external("WN", 0.25, "DECAY", 1000022)
MX, WX = external("MX", 150.0, "MASS", 1000024), external("WX", 1.25, "DECAY", 1000024)
MO, WO = external("MO", 400.0, "MASS", 9000001), external("WO", 12.0, "DECAY", 9000001)
WW = external("WW", 2.0, "DECAY", 24)
angle = external("angle", 0.4, "MIXING", 1, 2)
phase = external("phase", 0.9, "MIXING", 2, 1)
scale = external("scale", 700.0, "NEW", 1)
ca = external("ca", 0.7, "NEW", 2)
cb = external("cb", -0.3, "NEW", 3)
cc = external("cc", 0.45, "NEW", 4)

G = internal("G", "2*cmath.sqrt(aS)*cmath.sqrt(cmath.pi)")
MW = internal("MW", "MZ*cmath.cos(angle)")
mix = internal("mix", "cmath.sin(angle)*cmath.exp(complex(0,1)*phase)", "complex")
ee = internal("ee", "cmath.sqrt(re(mix*complexconjugate(mix))) / cmath.atan(1.5)**2")
