/* Phase space shaped like one diagram: a cascade of two-body splits, made with boosts and rotxxx,
 * in which each invariant is drawn according to the diagram's propagator.
 *
 * A map holds no memory, but points to the process's info, which must outlive it. Nothing here
 * can fail. */
#ifndef FPE_ME_KINEMATICS_CHANNEL_MAP_H
#define FPE_ME_KINEMATICS_CHANNEL_MAP_H

#include "matrix_elements/kinematics/momenta.h"

/* A propagator, by the outgoing legs on its far side from leg 0 (s) or on leg 0's side (t). */
typedef struct propagator {
  uint32_t legs;
  bool t_channel;
  int pdg;
  double mass, width;
} propagator;

typedef struct topology {
  int count;
  propagator poles[FPE_ME_MAX_LEGS];
} topology;

/* A set of outgoing legs. One of two or more splits into two others. */
typedef struct cluster {
  uint32_t legs;
  double least_mass;
  bool has_pole; /* it is an s-channel propagator, with this mass and width */
  double pole_mass, pole_width;
  int first, second; /* clusters */
  bool exchanges;    /* `first` leaves the first beam's side across a propagator of this mass */
  double exchanged_mass;
} cluster;

typedef struct channel_map {
  const fpe_me_info *process;
  double energy;
  double scale; /* below which cuts keep a pole away, in GeV */
  topology diagram;
  int cluster_count;
  cluster clusters[2 * FPE_ME_MAX_LEGS];
} channel_map;

enum { CHANNEL_MAP_DIMENSION_LIMIT = 3 * FPE_ME_MAX_LEGS };

static inline int channel_map_dimensions(const fpe_me_info *process) {
  return 3 * (process->legs - process->incoming) - 4;
}

/* For a process with two or more outgoing legs. Channel 0 is a cascade with no poles. */
void channel_map_build(channel_map *map, const fpe_me_info *process, const fpe_me_model *model,
                       bool t_channel_widths, size_t channel, double energy);

/* Turns a point of the unit cube into an event, and returns its weight, as fpe_me_rambo does. */
double channel_map_draw(const channel_map *map, const double *point, momentum *p);

#endif
