from object_library import Lorentz, all_lorentz


def structure(particles, text):
    spins = [particle.spin for particle in particles]
    name = "".join(" SFVRT"[spin] for spin in spins) + str(len(all_lorentz) + 1)
    return Lorentz(name=name, spins=spins, structure=text)
