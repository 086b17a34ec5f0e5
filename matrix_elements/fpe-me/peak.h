#ifndef FPE_ME_PEAK_H
#define FPE_ME_PEAK_H

#include "fpe/me.h"

/* Measures the flops per second of one core on independent multiply-adds in registers, fused where
 * the instruction set has that. Mixed precision counts as double. 0 if there is no such loop. */
double peak_measure(fpe_me_isa isa, fpe_me_precision precision);

#endif
