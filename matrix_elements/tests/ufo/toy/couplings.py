from object_library import Coupling, all_couplings


def coupling(value, orders):
    return Coupling(name=f"GC_{len(all_couplings) + 1}", value=value.replace("I", "complex(0,1)"), order=orders)
