/* An event's way into the workspace, and its results' way out. */
#ifndef FPE_ME_CUDA_DEVICE_EVENTS_H
#define FPE_ME_CUDA_DEVICE_EVENTS_H

KERNEL_INLINE unsigned events_count(const gpu_arguments *arguments) {
  return arguments->chosen ? READ(arguments->chosen[0]) : arguments->count;
}

KERNEL_INLINE unsigned events_pick(const gpu_arguments *arguments, unsigned index) {
  return arguments->chosen ? READ(arguments->chosen[1 + index]) : index;
}

/* As integers, the bits of numbers that are not negative have their order, with NaNs last. */
KERNEL_INLINE unsigned long long magnitude_of(double x) {
  return fpe_to_bits(x) << 1 >> 1;
}

KERNEL_INLINE truth is_negative(double x) {
  return fpe_to_bits(x) > 1ULL << 63;
}

/* Fills the input slots as plan/operations.h says. An event that breaks the guard gets zeros. */
KERNEL_INLINE gpu_header event_load(const gpu_arguments *arguments, gpu_shape shape, unsigned event,
                                    real *inputs) {
  const gpu_batch *batch = &arguments->batch;
  const guard *limits = &arguments->limits;
  const double *momenta = batch->momenta + 4ULL * shape.legs * event;
  const double gs = batch->gs ? READ(batch->gs[event]) : arguments->default_gs;
  const unsigned long long least = fpe_to_bits(arguments->mass_unit / 2);
  const unsigned long long one = fpe_to_bits(1.0), mantissa = (1ULL << 52) - 1;
  unsigned long long largest = least;
  truth bad = magnitude_of(gs) > fpe_to_bits(limits->max_gs);
  UNROLLED for (int i = 0; i < 4 * shape.legs; i++) {
    const double x = READ(momenta[i]);
    largest = magnitude_of(x) > largest ? magnitude_of(x) : largest;
    bad |= i % 4 == 0 && is_negative(x);
  }
  bad |= largest >= fpe_to_bits(limits->max_scale);

  const unsigned long long exponent = ((bad ? least : largest) | mantissa) + 1 - one;
  const double inverse = fpe_from_bits(one - exponent), unit = arguments->mass_unit * inverse;
  UNROLLED for (int i = 0; i < 4 * shape.legs; i++) {
    const double x = bad ? 0 : READ(momenta[i]);
    SLOT_WRITE(inputs[SLOT_MOMENTA + i]) =
        (real)(x * (i < 4 * shape.incoming ? inverse : -inverse));
  }
  const double inverse_unit = fmin(fpe_from_bits(one + one - fpe_to_bits(unit)), limits->slack);
  gpu_header header;
  header.factor = fpe_from_bits(one + exponent * (unsigned long long)(8 - 2 * shape.legs));
  header.gs2 = bad ? 0 : gs * gs;
  header.trouble = bad;
  SLOT_WRITE(inputs[SLOT_UNIT]) = (real)unit;
  SLOT_WRITE(inputs[SLOT_INVERSE_UNIT2]) = (real)(inverse_unit * inverse_unit);
  SLOT_WRITE(inputs[SLOT_GS2]) = (real)header.gs2;
  return header;
}

/* ---- Results ---- */

/* The host cannot check a batch that lives on the device. A number that is out of range is trouble,
 * so that the host fetches the event and names the fault. */
KERNEL_INLINE int channel_load(const int *channels, unsigned event, int least, int most,
                               truth *trouble) {
  const int channel = channels ? READ(channels[event]) : 0;
  const truth is_valid = !channels || (channel >= least && channel <= most);
  *trouble |= !is_valid;
  return is_valid ? channel : 0;
}

KERNEL_INLINE real random_load(const double *randoms, unsigned event, truth *trouble) {
  const double random = READ(randoms[event]);
  *trouble |= magnitude_of(random) > fpe_to_bits(1.0) || is_negative(random);
  return (real)random;
}

KERNEL_INLINE real weight_of(const real *weights, const unsigned char *allowed, int i) {
  const real weight = SLOT_READ(weights[i]);
  return !allowed || READ(allowed[i]) ? weight : 0;
}

KERNEL_INLINE real weights_total(const real *weights, const unsigned char *allowed, int count) {
  real total = 0;
  UNROLLED for (int i = 0; i < count; i++) total += weight_of(weights, allowed, i);
  return total;
}

/* fpe_choose without its divisions, and without an index that would move the weights from registers
 * to memory. It is 0 if there is nothing to choose from. */
KERNEL_INLINE int weights_choose(const real *weights, const unsigned char *allowed, int count,
                                 real total, real random) {
  const real threshold = random * total;
  real sum = 0;
  int passed = 0;
  UNROLLED for (int i = 0; i < count - 1; i++) {
    sum += weight_of(weights, allowed, i);
    passed += sum <= threshold && sum < total;
  }
  return passed;
}

KERNEL_INLINE int flow_choose(const gpu_arguments *arguments, int flows, const real *weights,
                              int channel, real random) {
  const unsigned char *allowed = arguments->allowed_flows + (unsigned long long)channel * flows;
  real total = weights_total(weights, allowed, flows);
  if (total == 0) {
    allowed = arguments->allowed_flows;
    total = weights_total(weights, allowed, flows);
  }
  return 1 + weights_choose(weights, allowed, flows, total, random);
}

#if defined(KERNEL_DOUBLE)
#define LEAST_SUM NUMBER_TINY
#define MOST_SUM 0x1p200
#else
#define LEAST_SUM 0x1p-100F
#define MOST_SUM 0x1.fffffep127F
#endif

KERNEL_INLINE truth is_out_of_range(real sum) {
  return sum < LEAST_SUM || sum > MOST_SUM;
}

KERNEL_INLINE void event_finish(const gpu_arguments *arguments, gpu_shape shape, unsigned event,
                                gpu_header header, const real *helicity_weights,
                                const real *flow_weights, const real *channel_weights) {
  const gpu_batch *batch = &arguments->batch;
  const real sum = weights_total(helicity_weights, 0, shape.helicities);
  truth trouble = header.trouble || is_out_of_range(sum), is_finite = fpe_isfinite(sum);

  const int channel = channel_load(batch->channels, event, 1, shape.channels, &trouble);
  real share = 1;
  if (channel) {
    real own = 0, all = 0;
    UNROLLED for (int i = 0; i < shape.channels; i++) {
      const real weight = real_abs(SLOT_READ(channel_weights[i]));
      own = i == channel - 1 ? weight : own;
      all += weight;
    }
    is_finite &= fpe_isfinite(all);
    trouble |= is_out_of_range(all);
    share = real_divide(own, all);
  }
  double value = (double)(trouble ? 0 : sum) * share * arguments->limits.value_factor;
  value *= header.factor;
  for (int power = 0; power < arguments->qcd; power++)
    value *= header.gs2;
  is_finite &= fpe_isfinite(value);
  WRITE(batch->values[event]) = value;

  if (batch->helicities) {
    const real random = random_load(batch->helicity_random, event, &trouble);
    const int chosen = weights_choose(helicity_weights, 0, shape.helicities, sum, random);
    WRITE(batch->helicities[event]) = READ(arguments->helicity_rows[chosen]);
  }
  const int flow_channel = channel_load(batch->flow_channels, event, 0, shape.channels, &trouble);
  if (batch->flows) {
    const real random = random_load(batch->flow_random, event, &trouble);
    WRITE(batch->flows[event]) = flow_choose(arguments, shape.flows, flow_weights,
                                             flow_channel ? flow_channel : channel, random);
  }

  const int success = arguments->chosen ? FLAG_RECOMPUTED : FLAG_OK;
  const int flag = !is_finite ? FLAG_NOT_FINITE : trouble ? FLAG_TROUBLE : success;
  WRITE(batch->statuses[event]) = (unsigned char)flag;
  if (flag == FLAG_TROUBLE && arguments->retries)
    WRITE(arguments->retries[1 + atomicAdd(arguments->retries, 1U)]) = event;
}

#endif
