# It has the variables and targets of MadGraph's that attaching relies on.
FFLAGS = -O -w
MATRIX = $(patsubst %.f,%.o,$(or $(wildcard matrix*_optim.f),$(wildcard matrix*.f)))
PROCESS = driver.o support.o

madevent: $(PROCESS) $(MATRIX)
	gfortran -o $@ $(PROCESS) $(MATRIX) $(LDFLAGS)

$(MATRIX): %.o: %.f
	gfortran $(FFLAGS) $(MATRIX_FLAG) -c $<

driver.o: driver.F90
	gfortran $(file <form) -c $<

support.o: support.f90
	gfortran -c $<
