#include "traps/x86_64/trace/graph.h"

#include "symbolize/module.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CODE_BYTES = 4 << 20, MAX_CASES = 1 << 14, RELATIVE_TO_END = 5 };

// In a long function, only the code within so many bytes of the call's place gets nodes.
static const uint64_t REACH = 16 << 10;

typedef struct code_range {
  uint64_t start, end; // in the file
} code_range;

typedef struct builder {
  const activation *call;
  arena *memory;
  struct fpe_graph *graph;
  LIST(code_range) ranges; // the first has the entry
  bool has_all_ranges;
  fpe_node_list indirect_jumps;
  LIST(uint64_t) entrances; // where code without nodes leads
  LIST(uint64_t) constants; // the addresses that the code mentions
} builder;

// The compiler moves unlikely code away from its function, and only DWARF says where to.
static void find_ranges(builder *build) {
  const activation *call = build->call;
  const uint64_t address = call->address - call->is_return_address;
  scope_chain chain;
  symbol function;
  Dwarf_Addr base, start, end;
  build->has_all_ranges = scope_chain_find(call->code, address, &chain) && chain.count > 0;
  for (ptrdiff_t next = 0;
       build->has_all_ranges && (next = dwarf_ranges(chain.scopes, next, &base, &start, &end)) > 0;)
    *LIST_ADD(build->memory, build->ranges) =
        (code_range){start + address - chain.pc, end + address - chain.pc};
  if (!build->has_all_ranges && module_find_symbol(call->code, address, &function) &&
      !strstr(function.name, ".cold"))
    *LIST_ADD(build->memory, build->ranges) =
        (code_range){function.start, function.start + function.size};
}

static void note_constants(builder *build, const ZydisDecodedInstruction *info, uint64_t end) {
  if (info->raw.disp.size == 32 && info->raw.modrm.mod == 0)
    *LIST_ADD(build->memory, build->constants) =
        info->raw.disp.value + (info->raw.modrm.rm == RELATIVE_TO_END ? end : 0);
  if (info->raw.imm[0].size >= 32 && !info->raw.imm[0].is_relative && !build->call->bias)
    *LIST_ADD(build->memory, build->constants) = info->raw.imm[0].value.u;
}

// Of an instruction that is too far away for a node, only where it may lead matters.
static void add_instruction(builder *build, const ZydisDecodedInstruction *info, uint64_t address,
                            bool is_near) {
  const ZydisMnemonic mnemonic = info->mnemonic;
  const uint64_t end = address + info->length;
  const struct fpe_node node = {
      .address = address,
      .is_padding = mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_INT3,
      .falls_through = mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_RET &&
                       mnemonic != ZYDIS_MNEMONIC_UD2,
      .target = info->raw.imm[0].is_relative && mnemonic != ZYDIS_MNEMONIC_CALL
                    ? end + info->raw.imm[0].value.s
                    : 0};
  note_constants(build, info, end);
  if (mnemonic == ZYDIS_MNEMONIC_JMP && !node.target)
    *LIST_ADD(build->memory, build->indirect_jumps) =
        is_near ? (int)build->graph->nodes.count : FPE_NODE_OUTSIDE;
  if (is_near)
    *LIST_ADD(build->memory, build->graph->nodes) = node;
  else if (node.target)
    *LIST_ADD(build->memory, build->entrances) = node.target;
}

static bool add_range(builder *build, code_range range) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  size_t size;
  const uint8_t *bytes = module_read_code(build->call->code, range.start, &size);
  if (!bytes || range.end - range.start > size || range.end - range.start > MAX_CODE_BYTES)
    return false;
  const size_t first = build->graph->nodes.count;
  ZydisDecodedInstruction info;
  for (uint64_t at = range.start; at < range.end; at += info.length) {
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes + (at - range.start),
                                                    range.end - at, &info)))
      return false;
    const bool is_near =
        range.end - range.start < 2 * REACH || at - build->call->address + REACH < 2 * REACH;
    if (is_near && at > range.start && build->graph->nodes.count == first)
      *LIST_ADD(build->memory, build->entrances) = at + build->call->bias;
    add_instruction(build, &info, at + build->call->bias, is_near);
  }
  build->graph->nodes.items[build->graph->nodes.count - 1].falls_through = false;
  return true;
}

static int compare_addresses(const void *a, const void *b) {
  const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

int fpe_graph_find(const struct fpe_graph *graph, uint64_t address) {
  const struct fpe_node *found =
      bsearch(&address, graph->nodes.items + FPE_NODE_FIRST, graph->nodes.count - FPE_NODE_FIRST,
              sizeof *found, compare_addresses);
  return found ? (int)(found - graph->nodes.items) : -1;
}

static bool link_nodes(builder *build, int from, int to) {
  if (to < 0)
    return false;
  *LIST_ADD(build->memory, build->graph->nodes.items[from].next) = to;
  *LIST_ADD(build->memory, build->graph->nodes.items[to].previous) = from;
  return true;
}

// Any constant may be a label, or a table of addresses or of distances. An edge too many only makes
// less known.
static void link_cases(builder *build, uint64_t table) {
  const machine *process = build->call->process;
  link_nodes(build, FPE_NODE_SWITCH, fpe_graph_find(build->graph, table));
  for (size_t size = 4; size <= 8; size += 4)
    for (uint64_t i = 0, entry = 0; i < MAX_CASES; i++)
      if (process->read(process->context, table + i * size, &entry, size) != size ||
          !link_nodes(build, FPE_NODE_SWITCH,
                      fpe_graph_find(build->graph, size == 4 ? table + (int32_t)entry : entry)))
        break;
}

// Whether a jump to no node stays in the code that we have read, or leaves for another function.
static bool is_accounted_for(const builder *build, uint64_t target) {
  symbol function;
  target -= build->call->bias;
  return build->has_all_ranges ||
         (target >= build->ranges.items->start && target < build->ranges.items->end) ||
         (module_find_symbol(build->call->code, target, &function) && function.start == target &&
          !strstr(function.name, ".cold"));
}

static bool link_all(builder *build, uint64_t entry) {
  const struct fpe_node *nodes = build->graph->nodes.items;
  const int count = (int)build->graph->nodes.count;
  build->graph->entry = fpe_graph_find(build->graph, entry);
  link_nodes(build, FPE_NODE_OUTSIDE, build->graph->entry);
  for (int i = FPE_NODE_FIRST; i < count; i++)
    if (nodes[i].target && !link_nodes(build, i, fpe_graph_find(build->graph, nodes[i].target)) &&
        !is_accounted_for(build, nodes[i].target))
      return false;
  LIST_EACH(address, build->entrances)
    link_nodes(build, FPE_NODE_OUTSIDE, fpe_graph_find(build->graph, *address));
  LIST_EACH(jump, build->indirect_jumps)
    link_nodes(build, *jump, FPE_NODE_SWITCH);
  for (size_t i = 0; build->indirect_jumps.count && i < build->constants.count; i++)
    link_cases(build, build->constants.items[i]);
  for (int i = FPE_NODE_FIRST; i < count; i++) {
    if (!nodes[i].previous.count && !nodes[i].is_padding)
      link_nodes(build, FPE_NODE_OUTSIDE, i);
    if (nodes[i].previous.count && nodes[i].falls_through)
      link_nodes(build, i, i + 1);
  }
  return true;
}

bool fpe_graph_build(const activation *call, arena *memory, struct fpe_graph *graph) {
  builder build = {.call = call, .memory = memory, .graph = graph};
  *graph = (struct fpe_graph){0};
  find_ranges(&build);
  if (!build.ranges.count)
    return false;
  const uint64_t entry = build.ranges.items->start + call->bias;
  qsort(build.ranges.items, build.ranges.count, sizeof(code_range), compare_addresses);
  while (graph->nodes.count < FPE_NODE_FIRST)
    (void)LIST_ADD(memory, graph->nodes);
  LIST_EACH(range, build.ranges)
    if (range->start < range->end && !add_range(&build, *range))
      return false;
  return link_all(&build, entry);
}

// One way from outside to `goal`.
static fpe_node_list find_way(const struct fpe_graph *graph, int goal, arena *memory) {
  int *towards = ARENA_NEW(memory, int, graph->nodes.count); // never the outside, so 0 is "unseen"
  fpe_node_list queue = {0}, way = {0};
  *LIST_ADD(memory, queue) = towards[goal] = goal;
  for (size_t i = 0; i < queue.count; i++) {
    const int node = queue.items[i];
    LIST_EACH(before, graph->nodes.items[node].previous)
      if (!towards[*before]) {
        towards[*before] = node;
        *LIST_ADD(memory, queue) = *before;
      }
  }
  for (int node = FPE_NODE_OUTSIDE; towards[node]; node = towards[node]) {
    *LIST_ADD(memory, way) = node;
    if (node == goal)
      break;
  }
  return way;
}

// They all lie on any one way, and are those of its nodes that no detour passes by.
fpe_node_list fpe_graph_dominators(const struct fpe_graph *graph, int goal, arena *memory) {
  enum { UNSEEN = 0, OFF_THE_WAY = -1 };
  const fpe_node_list way = find_way(graph, goal, memory);
  int *place = ARENA_NEW(memory, int, graph->nodes.count); // on the way, from 1
  int *pending = ARENA_NEW(memory, int, graph->nodes.count);
  for (size_t i = 0; i < way.count; i++)
    place[way.items[i]] = (int)i + 1;
  fpe_node_list found = {0};
  int farthest = 0;
  LIST_EACH(node, way) {
    if (farthest <= place[*node])
      *LIST_ADD(memory, found) = *node;
    pending[0] = *node;
    for (int count = 1; count > 0;) {
      const fpe_node_list successors = graph->nodes.items[pending[--count]].next;
      LIST_EACH(next, successors) {
        farthest = place[*next] > farthest ? place[*next] : farthest;
        if (place[*next] == UNSEEN) {
          place[*next] = OFF_THE_WAY;
          pending[count++] = *next;
        }
      }
    }
  }
  return found;
}
