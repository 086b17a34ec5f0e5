from couplings import coupling
from lorentz import structure
from object_library import Vertex, all_vertices
from particles import ST, E, T, U, W, X, a, e, g, go, h, n, o, st, t, u, w, x, z


def vertex(particles, *terms, **orders):
    """Each term is a colour structure, a Lorentz structure and a coupling."""
    lorentz = [structure(particles, term[1]) for term in terms]
    couplings = {(k, k): coupling(term[2], orders) for k, term in enumerate(terms)}
    Vertex(f"V_{len(all_vertices) + 1}", particles, [term[0] for term in terms], lorentz, couplings)


VECTOR, LEFT, RIGHT = "Gamma(3,2,1)", "Gamma(3,2,-1)*ProjM(-1,1)", "Gamma(3,2,-1)*ProjP(-1,1)"
TRIPLE = "P(3,1)*Metric(1,2) - P(3,2)*Metric(1,2) - P(2,1)*Metric(1,3) + P(2,3)*Metric(1,3) + P(1,2)*Metric(2,3) - P(1,3)*Metric(2,3)"
FIELDS = "P(1,2)*P(2,1) - P(-1,1)*P(-1,2)*Metric(1,2)"
DUAL_FIELDS = "Epsilon(1,2,-1,-2)*P(-1,1)*P(-2,2)"
DELTA = "Identity(1,2)"

# Colour
vertex([g, g, g], ("f(1,2,3)", TRIPLE, "-G"), QCD=1)
vertex(
    [g, g, g, g],
    ("f(-1,1,2)*f(3,4,-1)", "Metric(1,4)*Metric(2,3) - Metric(1,3)*Metric(2,4)", "I*G**2"),
    ("f(-1,1,3)*f(2,4,-1)", "Metric(1,4)*Metric(2,3) - Metric(1,2)*Metric(3,4)", "I*G**2"),
    ("f(-1,1,4)*f(2,3,-1)", "Metric(1,3)*Metric(2,4) - Metric(1,2)*Metric(3,4)", "I*G**2"),
    QCD=2,
)
vertex([U, u, g], ("T(3,2,1)", VECTOR, "I*G"), QCD=1)
vertex([T, t, g], ("T(3,2,1)", VECTOR, "I*G"), QCD=1)
vertex([go, go, g], ("f(3,2,1)", VECTOR, "G"), QCD=1)
vertex([g, ST, st], ("T(1,3,2)", "P(1,2) - P(1,3)", "I*G"), QCD=1)
vertex([g, g, ST, st], *((c, "Metric(1,2)", "I*G**2") for c in ("T(1,-1,3)*T(2,4,-1)", "T(1,4,-1)*T(2,-1,3)")), QCD=2)
vertex([g, g, o], ("d(1,2,3)", FIELDS, "I*aS*ca/scale"), QED=1)
vertex([g, a, o], ("Identity(1,3)", FIELDS, "I*G*cb/scale"), QED=1)
vertex([T, t, o], ("T(3,2,1)", "Identity(2,1)", "I*cc"), ("T(3,2,1)", "Gamma5(2,1)", "cb"), QED=1)
vertex([g, g, h], (DELTA, FIELDS, "I*(ca + cc*G**2)/scale"), (DELTA, DUAL_FIELDS, "I*cb*G/scale"), QED=1)

# Complex couplings
for pair, colour in (([U, u], DELTA), ([T, t], DELTA), ([E, e], "1"), ([X, x], "1")):
    vertex([*pair, a], (colour, VECTOR, "I*ee"), QED=1)
    vertex([*pair, z], (colour, LEFT, "I*ca"), (colour, RIGHT, "I*cb"), QED=1)
vertex([U, t, z], (DELTA, LEFT, "I*mix"), QED=1)
vertex([T, u, z], (DELTA, LEFT, "I*complexconjugate(mix)"), QED=1)
vertex([T, t, h], (DELTA, "ProjM(2,1)", "I*mix"), (DELTA, "ProjP(2,1)", "I*complexconjugate(mix)"), QED=1)
vertex([z, W, w], ("1", TRIPLE, "I*ee"), ("1", "Epsilon(1,2,3,-1)*P(-1,1)", "I*cb"), QED=1)
vertex([W, w, h], ("1", "Metric(1,2)", "I*ee*MW"), QED=1)
vertex([h, h, h], ("1", "1", "-I*MH"), QED=1)

# Majorana fermions, and vertices that break the fermions' flow
vertex([n, n, z], ("1", LEFT + " - " + RIGHT, "I*cc"), QED=1)
vertex([n, n, h], ("1", "ProjM(2,1)", "I*mix"), ("1", "ProjP(2,1)", "I*complexconjugate(mix)"), QED=1)
vertex([X, n, w], ("1", LEFT, "I*mix"), ("1", RIGHT, "I*ca"), QED=1)
vertex([n, x, W], ("1", LEFT, "I*complexconjugate(mix)"), ("1", RIGHT, "I*ca"), QED=1)
vertex([T, go, st], ("T(2,3,1)", "ProjM(2,1)", "I*G*mix"), ("T(2,3,1)", "ProjP(2,1)", "I*G*cb"), QCD=1)
vertex([go, t, ST], ("T(1,2,3)", "ProjP(2,1)", "I*G*complexconjugate(mix)"), ("T(1,2,3)", "ProjM(2,1)", "I*G*cb"), QCD=1)
vertex([U, n, st], ("Identity(1,3)", "ProjP(2,1)", "I*cc"), QED=1)
vertex([n, u, ST], ("Identity(2,3)", "ProjM(2,1)", "I*cc"), QED=1)
vertex([X, E, z], ("1", LEFT, "I*cc"), QED=1)
vertex([e, x, z], ("1", LEFT, "I*cc"), QED=1)

# Operators of higher dimension
vertex([T, t, g], ("T(3,2,1)", "P(-1,3)*Sigma(3,-1,2,-2)*ProjP(-2,1)", "G*mix/scale"), NEW=1)
vertex([E, e, z], ("1", "Epsilon(3,-1,-2,-3)*P(-1,1)*P(-2,2)*Gamma(-3,2,1)", "cc/scale**2"), NEW=1)
vertex([X, x, a], ("1", "Epsilon(3,-1,-2,-3)*P(-1,3)*Gamma(-2,2,-4)*Gamma(-3,-4,1)", "cb/scale"), NEW=1)
vertex([z, z, h], ("1", "Epsilon(1,-1,-2,-3)*Epsilon(2,-4,-5,-3)*P(-1,1)*P(-2,3)*P(-4,2)*P(-5,3)", "I*ca/scale**3"), NEW=1)
vertex([T, t, g, g], ("f(-1,3,4)*T(-1,2,1)", "Gamma(3,2,-1)*Gamma(4,-1,1) - Gamma(4,2,-1)*Gamma(3,-1,1)", "G**2*mix/scale"), NEW=1)
vertex(
    [E, e, T, t],
    ("Identity(3,4)", "Gamma(-1,2,-2)*Gamma(-1,4,-3)*ProjM(-2,1)*ProjP(-3,3)", "I*ca/scale**2"),
    ("Identity(3,4)", "Gamma(-2,-4,-3)*Gamma(-2,2,-6)*Gamma(-1,-6,-5)*Gamma(-1,4,-4)*ProjP(-5,1)*ProjP(-3,3)", "I*mix/scale**2"),
    ("Identity(3,4)", "Identity(2,1)*Gamma5(4,3)", "cb/scale**2"),
    NEW=1,
)
vertex(
    [T, t, T, t],
    ("T(-1,2,1)*T(-1,4,3)", "Gamma(-1,2,-2)*Gamma(-1,4,-3)*ProjM(-2,1)*ProjM(-3,3)", "I*cc/scale**2"),
    ("T(-1,2,3)*T(-1,4,1)", "Gamma(-1,2,-2)*Gamma(-1,4,-3)*ProjM(-2,3)*ProjM(-3,1)", "I*cc/scale**2"),
    NEW=1,
)
vertex([E, e, W, w, h], ("1", "Gamma(3,2,-1)*Gamma(4,-1,1)", "I*ca/scale**2"), NEW=1)
vertex([a, z, W, w, h, h], ("1", "Epsilon(1,2,3,4) + Metric(1,3)*Metric(2,4)", "I*cb/scale**2"), NEW=1)
