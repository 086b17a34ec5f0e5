/* libfpeme: tree-level squared matrix elements, summed and averaged as MadGraph does.
 *
 * A model holds parameters. A process string and a model become a process, once; the process then
 * evaluates batches of events. No function exits, prints, or raises an invalid, divide-by-zero or
 * overflow exception. A function that can fail returns a code and, if `error` is not NULL, writes
 * a sentence that names the cause into it.
 *
 * Threads: any number may evaluate one process, or create processes from one model, at once.
 * Changing or destroying an object needs it to be otherwise unused. */
#ifndef FPE_ME_H
#define FPE_ME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FPE_ME_API __attribute__((visibility("default")))

enum { FPE_ME_MAX_LEGS = 10 };

typedef enum fpe_me_code {
  FPE_ME_OK,
  FPE_ME_BAD_ARGUMENT, /* a malformed process, card, option or batch */
  FPE_ME_UNSUPPORTED,  /* valid, but not something that this engine, build or machine can do */
  FPE_ME_TOO_LARGE,    /* past a stated limit of size */
  FPE_ME_SYSTEM        /* a file, memory or device failure */
} fpe_me_code;

typedef struct fpe_me_error {
  char message[512];
} fpe_me_error;

/* ---- Models ---- */

typedef struct fpe_me_model fpe_me_model;

/* The Standard Model with MadGraph's default parameters. */
FPE_ME_API fpe_me_code fpe_me_model_create(fpe_me_model **model, fpe_me_error *error);

/* A UFO model, named as MadGraph's `import model` does: its folder's path, and "-NAME" for the
 * restriction in its restrict_NAME.dat. A model is Python code. Unless the cache has it, this RUNS
 * that code, with $FPE_ME_PYTHON or python3. */
FPE_ME_API fpe_me_code fpe_me_model_load(const char *name, fpe_me_model **model,
                                         fpe_me_error *error);

typedef enum fpe_me_masses { FPE_ME_REAL_MASSES, FPE_ME_COMPLEX_MASSES } fpe_me_masses;

/* fpe_me_model_load, or fpe_me_model_create if `name` is NULL, with a choice of masses. Complex
 * ones are MadGraph's `set complex_mass_scheme True`: couplings and propagators have sqrt(M^2 - i M
 * width) for each mass, Yukawa couplings follow the masses, and the W mass is free in place of G_F.
 * Every propagator then has its width as it is, whatever the two settings of widths below say. */
FPE_ME_API fpe_me_code fpe_me_model_open(const char *name, fpe_me_masses masses,
                                         fpe_me_model **model, fpe_me_error *error);
FPE_ME_API void fpe_me_model_destroy(fpe_me_model *model);

/* Parameters have their SLHA address: ("mass", 6), ("decay", 23), ("sminputs", 1), ("yukawa", 5).
 * Blocks are in lower case. Setting gives FPE_ME_UNSUPPORTED for an address that is not a free
 * parameter (the W mass is derived), and FPE_ME_BAD_ARGUMENT for a value that cannot be used.
 * Getting also answers for any particle's mass and width. Only a card sets an entry of a matrix. */
FPE_ME_API fpe_me_code fpe_me_model_set(fpe_me_model *model, const char *block, int index,
                                        double value, fpe_me_error *error);
FPE_ME_API fpe_me_code fpe_me_model_get(const fpe_me_model *model, const char *block, int index,
                                        double *value, fpe_me_error *error);

/* A parameter that a card can set. Its pointers last as long as the model. */
typedef struct fpe_me_parameter {
  const char *name, *block; /* the name is the UFO's */
  int index_count;
  const int *indices;
  double value;
} fpe_me_parameter;

/* Lists them, for `number` from 0 until it returns false. */
FPE_ME_API bool fpe_me_model_parameter(const fpe_me_model *model, size_t number,
                                       fpe_me_parameter *out);

/* A coupling that is set to zero keeps its diagrams, as in MadGraph: they have channels, and add 0.
 * This sets a parameter to zero as a MadGraph restriction does, so that they cease to exist:
 * sm-no_b_mass restricts ("mass", 5) and ("yukawa", 5). Setting it again undoes that. */
FPE_ME_API fpe_me_code fpe_me_model_restrict(fpe_me_model *model, const char *block, int index,
                                             fpe_me_error *error);

/* A t-channel propagator is one with an incoming leg on each side. By default it has no width, as
 * in madevent. With `keep` it has, as in cudacpp and MadGraph's `output standalone`. */
FPE_ME_API void fpe_me_model_set_t_channel_widths(fpe_me_model *model, bool keep);

/* With `share`, diagrams whose propagators have the same colours, masses and widths are one
 * channel, weighted by the square of their sum, as in madevent's grouped subprocesses. A Z or a
 * Higgs boson in the t channel counts as a photon. One of the diagrams names the channel. */
FPE_ME_API void fpe_me_model_set_shared_channels(fpe_me_model *model, bool share);

/* In a propagator, a width that is not zero counts as at least this share of its mass: madevent's
 * small_width_treatment. The share is from 0, the default, to 1. */
FPE_ME_API fpe_me_code fpe_me_model_set_least_width(fpe_me_model *model, double share,
                                                    fpe_me_error *error);

enum { FPE_ME_BWCUTOFF = 15 };

/* In a process with "$ z", a channel that has a Z in the s channel gets the value 0 and the share 0
 * for an event in which that Z is within so many widths of its mass: madevent's bwcutoff, and by
 * default FPE_ME_BWCUTOFF. With 0, or for a batch without channels, "$" changes nothing. */
FPE_ME_API fpe_me_code fpe_me_model_set_bwcutoff(fpe_me_model *model, double widths,
                                                 fpe_me_error *error);

/* Weights each helicity h of incoming leg `beam`, 1 or 2, by 1 + h * degree: madevent's polbeam is
 * 100 * degree. The degree is from -1 to 1, and 0 by default. As in madevent, it changes values and
 * the choice of helicity, but not the shares of channels and colour flows. A process is refused if
 * a polarised beam is not an incoming leg with two helicities. */
FPE_ME_API fpe_me_code fpe_me_model_set_polarisation(fpe_me_model *model, int beam, double degree,
                                                     fpe_me_error *error);

/* Sets the free parameters that an SLHA card gives. On failure the model is unchanged. */
FPE_ME_API fpe_me_code fpe_me_model_read_card(fpe_me_model *model, const char *path,
                                              fpe_me_error *error);

/* MadGraph's name for a PDG code ("t~" for -6), or NULL. The built-in model's strings are
 * static, and a UFO model's last as long as it does. */
FPE_ME_API const char *fpe_me_model_particle_name(const fpe_me_model *model, int pdg);

/* As in a UFO model: 1, 3, -3 for an antitriplet, or 8. It is 0 if there is no such particle. */
FPE_ME_API int fpe_me_model_particle_colour(const fpe_me_model *model, int pdg);

/* ---- Processes ---- */

typedef enum fpe_me_precision {
  FPE_ME_DOUBLE,
  FPE_ME_MIXED, /* double currents, float colour sum */
  FPE_ME_FLOAT,
  FPE_ME_EXTENDED /* long double, scalar, CPU only: a yardstick for the others */
} fpe_me_precision;

typedef enum fpe_me_isa {
  FPE_ME_ISA_BEST, /* the widest that the processor has */
  FPE_ME_ISA_SCALAR,
  FPE_ME_ISA_SSE4,
  FPE_ME_ISA_AVX2,
  FPE_ME_ISA_AVX512,
  FPE_ME_ISA_NEON
} fpe_me_isa;

typedef enum fpe_me_device { FPE_ME_CPU, FPE_ME_CUDA, FPE_ME_CUDA_EMULATED } fpe_me_device;

/* Whether this build and this processor can run an instruction set. */
FPE_ME_API bool fpe_me_isa_available(fpe_me_isa isa);

/* A channel is one diagram of three-point vertices, named by its propagators in any order. */
typedef struct fpe_me_propagator {
  uint32_t legs; /* bit i: leg i (from 0) is on one side. Either side will do. */
  int32_t pdg;   /* what those legs make as they come in; a caller's sign is ignored */
} fpe_me_propagator;

/* How helicities, colour flows and channels are numbered. A NULL table leaves that numbering to
 * the engine. Tables are copied. One that does not list exactly the process's own helicities or
 * diagrams, or that lacks one of its flows, is refused. */
typedef struct fpe_me_numbering {
  size_t helicity_count;
  const int8_t *helicities; /* [helicity_count][legs]: -1, 0 or +1, as MadGraph's NHEL */
  size_t flow_count;
  const int32_t *flows; /* [flow_count][legs][2]: colour and anticolour tags, as ICOLUP */
  size_t channel_count;
  const fpe_me_propagator *channels; /* [channel_count][legs - 3] */
  const uint8_t *allowed_flows;      /* [channel_count][flow_count], as ICOLAMP */
} fpe_me_numbering;

struct fpe_me_replay;

/* All zeros are the defaults. */
typedef struct fpe_me_options {
  int colours; /* Nc; 0 means 3 */
  fpe_me_precision precision;
  fpe_me_isa isa;
  fpe_me_device device;
  int threads;   /* OpenMP threads for one batch; 0 means 1, but up to 4 for a GPU's copies */
  bool channels; /* plan single-diagram weights too, so that batches may name channels */
  fpe_me_numbering numbering;
  /* Told of each bad event of a GPU, by the thread that is evaluating it. May be NULL. */
  void (*on_replay)(const struct fpe_me_replay *replay, void *context);
  void *replay_context;
} fpe_me_options;

typedef struct fpe_me_process fpe_me_process;

/* Plans a process in MadGraph's syntax, such as "g g > t t~ g" or "u u~ > t t~ QED<=2 / h".
 * It must have one subprocess: see fpe_me_subprocesses_create for those with more.
 * The process keeps no reference to its arguments. `options` may be NULL. */
FPE_ME_API fpe_me_code fpe_me_process_create(const fpe_me_model *model, const char *text,
                                             const fpe_me_options *options,
                                             fpe_me_process **process, fpe_me_error *error);
FPE_ME_API void fpe_me_process_destroy(fpe_me_process *process);

typedef struct fpe_me_info {
  int legs;
  int incoming;
  int32_t pdg[FPE_ME_MAX_LEGS];
  double mass[FPE_ME_MAX_LEGS];
  fpe_me_numbering numbering; /* the tables in use, owned by the process; channels if planned */
  size_t nonzero_helicities;  /* rows that chirality does not rule out */
  double denominator;         /* MadGraph's IDEN: initial states times identical final ones */
  double default_gs;          /* from the model's aS */
  fpe_me_precision precision;
  fpe_me_isa isa;         /* never FPE_ME_ISA_BEST */
  int lanes;              /* events per SIMD vector */
  size_t currents;        /* off-shell currents in the plan */
  double flops;           /* per event, counting a fused multiply-add as two */
  size_t workspace_bytes; /* per thread */
  const char *gpu;        /* one line on the device and its kernel; NULL on the CPU */
  /* Of a decay chain: the legs that come of each decay, as bits. The rest are 0. */
  uint32_t decay_legs[FPE_ME_MAX_LEGS];
} fpe_me_info;

/* Valid until the process is destroyed. */
FPE_ME_API const fpe_me_info *fpe_me_process_info(const fpe_me_process *process);

/* ---- Processes with several subprocesses ---- */

typedef struct fpe_me_subprocess {
  const char *text; /* for fpe_me_process_create, with the orders that it has within the whole */
  int number;       /* the N of its "@N", or else its process's place in the text, from 1 */
  int legs, incoming;
  int32_t pdg[FPE_ME_MAX_LEGS];
  bool has_mirror; /* it also stands for the subprocess with the two incoming particles exchanged */
} fpe_me_subprocess;

typedef struct fpe_me_subprocesses fpe_me_subprocesses;

/* Lists the subprocesses that have diagrams, of a text such as "p p > t t~ j" or
 * "define q = u d; g q > z q; add process g q > z q g". There is at least one. Mirrors are listed
 * apart if the model's beams differ in polarisation. The list keeps no reference to its arguments.
 */
FPE_ME_API fpe_me_code fpe_me_subprocesses_create(const fpe_me_model *model, const char *text,
                                                  fpe_me_subprocesses **list, fpe_me_error *error);
FPE_ME_API void fpe_me_subprocesses_destroy(fpe_me_subprocesses *list);
FPE_ME_API size_t fpe_me_subprocesses_count(const fpe_me_subprocesses *list);

/* From index 0, and NULL past the last. Valid until the list is destroyed. */
FPE_ME_API const fpe_me_subprocess *fpe_me_subprocesses_get(const fpe_me_subprocesses *list,
                                                            size_t index);

/* A line of a Les Houches event. */
typedef struct fpe_me_particle {
  int32_t pdg;
  int32_t status;     /* -1 if it is incoming, 1 if outgoing, and anything else for a resonance */
  int32_t mother;     /* the first one's place in the event, from 1; 0 for none */
  double momentum[4]; /* E, px, py, pz */
} fpe_me_particle;

/* Finds the subprocess of an event whose particles are in any order, and writes its index and the
 * [legs][4] momenta that it takes. False if there is none. Where several subprocesses or orders of
 * identical particles fit, these decide in turn: the event's process `number`, the order of its
 * beams, the resonances that it lists, how near the decays are to their poles, and its own order.
 */
FPE_ME_API bool fpe_me_subprocesses_match(const fpe_me_subprocesses *list, int number,
                                          const fpe_me_particle *particles, size_t count,
                                          size_t *index, double *momenta);

/* ---- Events ---- */

typedef enum fpe_me_status {
  FPE_ME_EVENT_OK,
  FPE_ME_EVENT_RECOMPUTED, /* right, but it took a higher precision or range than was asked for */
  FPE_ME_EVENT_SINGULAR,   /* on a pole, or past the range of a double: the value is a quiet NaN */
  FPE_ME_EVENT_BAD_INPUT   /* a NaN, an infinity or a negative energy: the value is a quiet NaN */
} fpe_me_status;

/* Arrays have `count` entries, any count. Only `momenta` and `values` are required. Helicities,
 * flows and channels are numbered from 1. A flagged event still gets a valid helicity and flow.
 * With squared orders a value may be negative, and helicities and flows share by their sizes. */
typedef struct fpe_me_batch {
  size_t count;
  const double *momenta;         /* [count][legs][E, px, py, pz] in GeV, incoming legs first */
  const double *gs;              /* the strong coupling g_s; NULL means the model's */
  const int32_t *channels;       /* multiplies each value by its diagram's share of all diagrams */
  const int32_t *flow_channels;  /* whose allowed flows to choose from; NULL or 0: `channels` */
  const double *helicity_random; /* from 0 to 1; needed for `helicities` */
  const double *flow_random;     /* from 0 to 1; needed for `flows` */
  double *values;
  int32_t *helicities; /* the first row whose cumulative share exceeds the random number */
  int32_t *flows;      /* likewise, among the channel's flows, or all if those have no weight */
  uint8_t *statuses;   /* an fpe_me_status each */
} fpe_me_batch;

/* Flagged events are not a failure: see `statuses`. */
FPE_ME_API fpe_me_code fpe_me_process_evaluate(const fpe_me_process *process,
                                               const fpe_me_batch *batch, fpe_me_error *error);

/* What a multi-channel integrator adds to a batch. All zeros add nothing. */
typedef struct fpe_me_extras {
  size_t momentum_stride; /* if not 0, `momenta` is [E, px, py, pz][legs][momentum_stride] */
  bool gs_is_alpha_s;     /* `gs` holds alpha_s, which is bad input if it is negative */
  bool counts_from_zero;  /* helicities, flows and channels do; -1 in `flow_channels` names none */
  double *shares;         /* [channel_count][share_stride]: each diagram's share of all diagrams */
  double *flow_shares;    /* [flow_count][share_stride]: likewise for each colour flow. CPU only */
  size_t share_stride;
  /* As madevent does for an interference: the value adds up the sizes of the helicities' weights,
   * and has the sign of the chosen one. Its mean is the same. It needs `helicities`. CPU only. */
  bool signs_by_helicity;
  /* From 0 to 1. It draws a channel by those shares where `flow_channels` names none, and the flow
   * is then one that this channel allows. */
  const double *channel_random;
  int32_t *chosen_channels; /* the one drawn or named; needs `channel_random` */
  bool is_resident;         /* as for fpe_me_process_evaluate_resident, with this stream */
  void *stream;
} fpe_me_extras;

/* A stride is at least the batch's count. `extras` may be NULL. */
FPE_ME_API fpe_me_code fpe_me_process_evaluate_with(const fpe_me_process *process,
                                                    const fpe_me_batch *batch,
                                                    const fpe_me_extras *extras,
                                                    fpe_me_error *error);

/* ---- GPUs ----
 *
 * FPE_ME_CUDA is the first device of CUDA_VISIBLE_DEVICES, in its primary context, which is the one
 * that the CUDA runtime uses. Threads that evaluate one process take turns. */

/* A GPU has no traps, so the CPU evaluates each of its bad events again: one whose result there is
 * not finite, or that ends as singular or as bad input. Under `fpe run`, an exception in that
 * replay is a finding with the label "GPU event N". The batch gets the replay's results. */
typedef struct fpe_me_replay {
  uint64_t event; /* from 1, among all the events that the process has been given */
  int legs;
  const double *momenta; /* [legs][4], valid during the call */
  double gs;
  fpe_me_precision precision;
  bool was_not_finite;  /* the kernel's own arithmetic gave a NaN or an infinity */
  bool is_clean;        /* the replay raised no invalid, divide-by-zero or overflow exception */
  fpe_me_status status; /* never FPE_ME_EVENT_OK */
} fpe_me_replay;

/* Evaluates a batch whose arrays are all in the memory of an FPE_ME_CUDA device, after the work
 * that is already in `stream`: a cudaStream_t or CUstream, or NULL. It returns when it is done.
 * If a channel or a random number is out of range, it fails with some outputs written. */
FPE_ME_API fpe_me_code fpe_me_process_evaluate_resident(const fpe_me_process *process,
                                                        const fpe_me_batch *batch, void *stream,
                                                        fpe_me_error *error);

/* The time that the process's kernels have run so far, by the device's clock. 0 on the CPU. */
FPE_ME_API double fpe_me_process_kernel_seconds(const fpe_me_process *process);

#ifdef __cplusplus
}
#endif

#endif
