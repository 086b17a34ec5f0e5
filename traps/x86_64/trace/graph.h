// The ways in which control passes among a function's instructions. All lives in the arena.
#ifndef TRAPS_X86_64_TRACE_GRAPH_H
#define TRAPS_X86_64_TRACE_GRAPH_H

#include "symbolize/activation.h"

typedef LIST(int) fpe_node_list;

struct fpe_node {
  uint64_t address; // in the process; 0 for the two nodes below
  fpe_node_list next, previous;
  bool is_padding, falls_through;
  uint64_t target; // of a direct jump
};

// Control comes from outside to the entry, to exception handlers, and from the far parts of a long
// function. Every jump through a pointer leads to the switch node, and that to every instruction
// that a table or a pointer names.
enum { FPE_NODE_OUTSIDE, FPE_NODE_SWITCH, FPE_NODE_FIRST };

struct fpe_graph {
  LIST(struct fpe_node) nodes; // in the order of their addresses
  int entry;
};

// For the function that `call` is in. False if its code is not all known, or is over 4 MB.
bool fpe_graph_build(const activation *call, arena *memory, struct fpe_graph *graph);

// The node of the instruction at an address, or -1.
int fpe_graph_find(const struct fpe_graph *graph, uint64_t address);

// The nodes on every way from outside to `goal`, in order, with both of those. Empty if none leads
// there.
fpe_node_list fpe_graph_dominators(const struct fpe_graph *graph, int goal, arena *memory);

#endif
