/* An event's way into the workspace, and its results' way out. */
#ifndef FPE_ME_BACKENDS_CUDA_DEVICE_EVENTS_H
#define FPE_ME_BACKENDS_CUDA_DEVICE_EVENTS_H

KERNEL_INLINE unsigned events_count(const gpu_arguments *arguments) {
  return arguments->chosen ? READ(arguments->chosen[0]) : arguments->count;
}

KERNEL_INLINE unsigned events_pick(const gpu_arguments *arguments, unsigned index) {
  return arguments->chosen ? READ(arguments->chosen[1 + index]) : index;
}

/* The momenta are read twice, since an array of them would not stay in registers. */
KERNEL_INLINE gpu_header event_load(const gpu_arguments *arguments, gpu_shape shape, unsigned event,
                                    real *inputs) {
  const gpu_batch *batch = &arguments->batch;
  const unsigned long long stride = batch->momentum_stride;
  const unsigned long long leg_step = stride ? stride : 4, step = stride ? shape.legs * stride : 1;
  const double *momenta = batch->momenta + (stride ? 1 : 4ULL * shape.legs) * event;
  const double gs = batch->gs ? READ(batch->gs[event]) : arguments->default_gs;
  event_scale s;
  scale_start(&s, arguments->mass_unit);
  UNROLLED for (int leg = 0; leg < shape.legs; leg++) {
    wide_bits p[4];
    UNROLLED for (int i = 0; i < 4; i++) p[i] = bits_of(READ(momenta[leg * leg_step + i * step]));
    scale_add(&s, p);
  }
  scale_finish(&s, bits_of(gs), batch->gs && batch->gs_is_alpha_s, arguments->mass_unit,
               &arguments->limits, shape.legs);
  UNROLLED for (int i = 0; i < 4 * shape.legs; i++) {
    const wide_bits component = bits_of(READ(momenta[i / 4 * leg_step + i % 4 * step]));
    const wide x = scale_component(&s, component, i < 4 * shape.incoming);
    SLOT_WRITE(inputs[SLOT_MOMENTA + i]) = (real)x;
  }
  SLOT_WRITE(inputs[SLOT_UNIT]) = (real)s.unit;
  SLOT_WRITE(inputs[SLOT_INVERSE_UNIT2]) = (real)s.inverse_unit2;
  SLOT_WRITE(inputs[SLOT_GS2]) = (real)s.gs2;
  const gpu_header header = {s.factor, s.gs2, s.bad != 0};
  return header;
}

/* ---- Results ---- */

/* The host cannot check a batch that lives on the device. A number that is out of range is trouble,
 * so that the host fetches the event and names the fault. */
KERNEL_INLINE int channel_load(const int *channels, unsigned event, int shift, int least, int most,
                               truth *trouble) {
  const int channel = channels ? READ(channels[event]) : -shift;
  const truth is_valid = !channels || (channel >= least - shift && channel <= most - shift);
  *trouble |= !is_valid;
  return is_valid ? channel + shift : 0;
}

KERNEL_INLINE real random_load(const double *randoms, unsigned event, truth *trouble) {
  const double random = randoms ? READ(randoms[event]) : 0;
  *trouble |= bits_of(random) > bits_of(1) || bits_are_negative(bits_of(random));
  return (real)random;
}

KERNEL_INLINE void event_finish(const gpu_arguments *arguments, gpu_shape shape, unsigned event,
                                gpu_header header, const real *helicity_weights,
                                const real *flow_weights, const real *channel_weights) {
  const gpu_batch *batch = &arguments->batch;
  /* All at once, so that their waits overlap. */
  const int shift = batch->shift;
  truth trouble = header.trouble;
  const int channel = channel_load(batch->channels, event, shift, 1, shape.channels, &trouble);
  int flow_channel = channel_load(batch->flow_channels, event, shift, 0, shape.channels, &trouble);
  const real helicity_random =
      random_load(batch->helicities ? batch->helicity_random : 0, event, &trouble);
  const real flow_random = random_load(batch->flows ? batch->flow_random : 0, event, &trouble);
  const real channel_random = random_load(batch->channel_random, event, &trouble);

  const real sum = weights_total(helicity_weights, 0, 0, shape.helicities);
  truth is_finite = fpe_isfinite(sum);
  trouble |= is_out_of_range(sum);
  real share = 1, all = 0;
  if (channel || batch->shares || batch->channel_random) {
    real own = 0;
    UNROLLED for (int i = 0; i < shape.channels; i++) {
      const real weight = real_abs(SLOT_READ(channel_weights[i]));
      own = i == channel - 1 ? weight : own;
      all += weight;
    }
    is_finite &= fpe_isfinite(all);
    trouble |= is_out_of_range(all);
    share = channel ? real_divide(own, all) : 1;
  }
  if (batch->shares) {
    UNROLLED for (int i = 0; i < shape.channels; i++) {
      WRITE(batch->shares[i * batch->share_stride + event]) =
          real_divide(real_abs(SLOT_READ(channel_weights[i])), all);
    }
  }
  const real net = trouble ? 0 : weights_sum(helicity_weights, shape.helicities);
  const double value = scale_back((double)net * share, header.factor, header.gs2,
                                  &arguments->limits, arguments->qcd);
  is_finite &= fpe_isfinite(value);
  WRITE(batch->values[event]) = value;

  if (batch->helicities) {
    const int chosen =
        (int)weights_choose(helicity_weights, 0, 0, shape.helicities, sum, helicity_random);
    WRITE(batch->helicities[event]) = READ(arguments->helicity_rows[chosen]) - shift;
  }
  if (batch->channel_random) {
    if (!flow_channel)
      flow_channel =
          1 + (int)weights_choose(channel_weights, 0, 0, shape.channels, all, channel_random);
    if (batch->chosen_channels)
      WRITE(batch->chosen_channels[event]) = flow_channel - shift;
  }
  if (batch->flows) {
    const flow_row *row = arguments->allowed_flows +
                          (unsigned long long)(flow_channel ? flow_channel : channel) * shape.flows;
    WRITE(batch->flows[event]) =
        1 - shift + (int)flow_choose(flow_weights, row, shape.flows, flow_random);
  }

  const int success = arguments->chosen ? FLAG_RECOMPUTED : FLAG_OK;
  const int flag = !is_finite ? FLAG_NOT_FINITE : trouble ? FLAG_TROUBLE : success;
  WRITE(batch->statuses[event]) = (unsigned char)flag;
  if (flag == FLAG_TROUBLE && arguments->retries)
    WRITE(arguments->retries[1 + atomicAdd(arguments->retries, 1U)]) = event;
}

#endif
