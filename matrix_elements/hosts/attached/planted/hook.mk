# Links libfpe's hook into madevent. Each P* directory's makefile includes this after MadGraph's
# own, and gives:
#   fpe_files    the matrix files, and fpe_planned: those that the engine can run
#   fpe_shared   the other sources that matrix elements depend on, as patterns
#   fpe_options  for the hook

fpe_folder := ../../lib/fpe-engine
fpe_original := $(fpe_folder)/original/SubProcesses/$(lastword $(notdir $(CURDIR)))
fpe_number = $(patsubst matrix%,%,$(subst _orig,,$(basename $1)))

# The program is built from matrix*_optim.f. Unless MadGraph has recycled its helicities, which makes
# MATRIX a subroutine, that is a copy of matrix*_orig.f, and an edit of it shows.
fpe_compiled := $(wildcard matrix*_optim.f)
fpe_copies := $(if $(fpe_compiled),$(shell grep -iL 'SUBROUTINE  *MATRIX' $(fpe_compiled)))
fpe_sources = $(wildcard $1 template_matrix$(call fpe_number,$1).f) $(filter $(1:_orig.f=_optim.f),$(fpe_copies))

# The first of some files that is not as MadGraph wrote it.
fpe_edited = $(patsubst ../../%,%,$(shell for f in $1; do \
  case $$f in (*_optim.f) o=$${f%_optim.f}_orig.f;; (*) o=$$f;; esac; \
  cmp -s $$f $(fpe_original)/$$o || { echo $$f; break; }; done))
fpe_routines = $(foreach f,$(fpe_files),X($(call fpe_number,$f),"$f","$(or $1,$(call fpe_edited,$(call fpe_sources,$f)))"))

# Without its record of the last choice of helicities, MadGraph writes matrix*_optim.f again.
fpe_hook.o: $(fpe_folder)/hook.c $(fpe_folder)/hook.h $(fpe_folder)/hook.mk makefile \
            $(wildcard $(fpe_shared)) $(fpe_compiled) $(foreach f,$(fpe_files),$(call fpe_sources,$f))
	$(RM) Hel/selection
	$(CC) -std=gnu99 -O -fPIC $(fpe_options) -c $< -o $@ \
	  '-DROUTINES=$(call fpe_routines,$(call fpe_edited,$(wildcard $(fpe_shared))))'

fpe_programs := madevent madevent_forhel madevent_fortran
fpe_wrapped := ranmar xran1 counters_smatrix1multi_start $(foreach f,$(fpe_files),smatrix$(call fpe_number,$f))
$(fpe_programs): private PROCESS += fpe_hook.o
$(fpe_programs): private LDFLAGS += $(fpe_wrapped:%=-Wl,--wrap=%_) -ldl
$(if $(wildcard cudacpp_overlay.mk cudacpp.mk),madevent_fortran,madevent madevent_forhel): fpe_hook.o

# Fortran that only checks the engine is not worth optimising. MadGraph's matrix*_optim.f is then a
# copy of matrix*_orig.f.
fpe_cheap = $(if $(call fpe_edited,$(@:.o=.f) $(wildcard $(fpe_shared))),,-O0)
fpe_checkers := $(sort $(fpe_planned:.f=.o) $(fpe_planned:_orig.f=_optim.o))
$(filter %.o,$(fpe_checkers)): private FFLAGS += $(fpe_cheap)
$(filter %.o,$(fpe_checkers)): private MATRIX_FLAG += $(fpe_cheap)
