from object_library import CouplingOrder

QCD = CouplingOrder(name="QCD", expansion_order=99, hierarchy=1)
QED = CouplingOrder(name="QED", expansion_order=99, hierarchy=2)
NEW = CouplingOrder(name="NEW", expansion_order=2, hierarchy=5)
