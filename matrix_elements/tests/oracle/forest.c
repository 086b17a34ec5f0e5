#include "matrix_elements/tests/oracle/forest.h"

#include <string.h>

enum { UNLIMITED = 99 };

static const char *const names[HIGGS + 1][2] = {
    [1] = {"d", "d~"},     [2] = {"u", "u~"},    [3] = {"s", "s~"},     [4] = {"c", "c~"},
    [5] = {"b", "b~"},     [6] = {"t", "t~"},    [11] = {"e-", "e+"},   [12] = {"ve", "ve~"},
    [13] = {"mu-", "mu+"}, [14] = {"vm", "vm~"}, [15] = {"ta-", "ta+"}, [16] = {"vt", "vt~"},
    [GLUON] = {"g"},       [PHOTON] = {"a"},     [Z_BOSON] = {"z"},     [W_BOSON] = {"w+", "w-"},
    [HIGGS] = {"h"}};

static const char *name_of(int pdg) {
  return names[abs(pdg)][pdg < 0];
}

static int pdg_of(const char *name) {
  for (int pdg = -HIGGS; pdg <= HIGGS; pdg++)
    if (name_of(pdg) && strcmp(name_of(pdg), name) == 0)
      return pdg;
  abort();
}

/* Returns whether the text gives any coupling order. In MadGraph, QED=2 means QED<=2. */
static bool text_parse(forest *self, const char *text) {
  char *copy = strdup(text), *rest;
  bool excluding = false, has_orders = false;
  self->most_qcd = self->most_qed = self->most_weighted = UNLIMITED;
  for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
    const char *equals = strchr(word, '=');
    if (equals) {
      *(word[0] == 'W'   ? &self->most_weighted
        : word[1] == 'C' ? &self->most_qcd
                         : &self->most_qed) = atoi(equals + 1);
      has_orders = true;
    } else if (*word == '>') {
      self->incoming = self->legs;
    } else if (*word == '/') {
      excluding = true;
    } else if (excluding) {
      self->excluded[abs(pdg_of(word))] = true;
    } else {
      self->pdg[self->legs++] = pdg_of(word);
    }
  }
  free(copy);
  return has_orders;
}

static void tree_add(forest *self, tree node) {
  tree *copy = malloc(sizeof *copy);
  *copy = node;
  copy->next = self->trees[node.legs];
  self->trees[node.legs] = copy;
}

static int incoming_pdg(const forest *self, int leg) {
  return leg < self->incoming ? self->pdg[leg] : antiparticle(self->pdg[leg]);
}

/* Adds every vertex at which the node's children can meet. */
static void vertices_add(forest *self, const theory *model, tree node) {
  int pdg[4], count = node.child_count + 1;
  bool strong = false;
  for (int i = 0; i < node.child_count; i++) {
    const tree *child = node.children[i];
    pdg[i] = child->pdg;
    strong |= child->pdg == GLUON;
    node.qcd += child->qcd;
    node.qed += child->qed;
    node.has_quartic |= child->has_quartic || count == 4;
    node.is_later_term |= child->is_later_term;
  }
  bool is_root = node.legs == (1U << (self->legs - 1)) - 1;
  for (int result = -HIGGS; result <= HIGGS; result++) {
    pdg[count - 1] = antiparticle(result);
    bool wanted = is_root ? pdg[count - 1] == incoming_pdg(self, self->legs - 1)
                          : !self->excluded[abs(result)];
    if (!name_of(result) || !wanted || !vertex_exists(model, pdg, count))
      continue;
    tree added = node;
    added.pdg = result;
    *(strong || result == GLUON ? &added.qcd : &added.qed) += count - 2;
    for (; added.term < (strong && count == 4 ? 3 : 1); added.term++) {
      added.is_later_term |= added.term > 0;
      tree_add(self, added);
    }
  }
}

/* Shares the remaining legs among further children. The next child takes the lowest of them. */
static void children_choose(forest *self, const theory *model, tree node, unsigned remaining) {
  if (!remaining) {
    vertices_add(self, model, node);
    return;
  }
  for (unsigned part = remaining; part && node.child_count < 3; part = (part - 1) & remaining)
    if (part != node.legs && part & remaining & -remaining)
      for (tree *child = self->trees[part]; child; child = child->next) {
        tree grown = node;
        grown.children[grown.child_count++] = child;
        children_choose(self, model, grown, remaining & ~part);
      }
}

tree *forest_grow(forest *self, const theory *model, const char *text) {
  bool has_orders = text_parse(self, text);
  unsigned all = (1U << (self->legs - 1)) - 1;
  for (unsigned legs = 1; legs <= all; legs++)
    if (legs & (legs - 1))
      children_choose(self, model, (tree){.legs = legs}, legs);
    else
      tree_add(self, (tree){.legs = legs, .pdg = incoming_pdg(self, __builtin_ctz(legs))});

  for (const tree *each = self->trees[all]; each && !has_orders && self->incoming == 2;
       each = each->next)
    if (each->qcd + 2 * each->qed < self->most_weighted)
      self->most_weighted = each->qcd + 2 * each->qed;
  for (tree **link = &self->trees[all]; *link;) {
    tree *each = *link;
    if (each->qcd <= self->most_qcd && each->qed <= self->most_qed &&
        each->qcd + 2 * each->qed <= self->most_weighted) {
      link = &each->next;
    } else {
      *link = each->next;
      free(each);
    }
  }
  return self->trees[all];
}

void forest_free(forest *self) {
  for (size_t legs = 0; legs < sizeof self->trees / sizeof(tree *); legs++)
    for (tree *each = self->trees[legs], *next; each; each = next) {
      next = each->next;
      free(each);
    }
}

/* Lists the legs at the two ends of each finished fermion line, antifermion first. Returns the leg
 * at which the node's own line began, if that is a fermion's. */
static int fermions_pair(const tree *node, int *order, int *count) {
  if (!node->child_count)
    return __builtin_ctz(node->legs);
  int ends[2] = {-1, -1};
  for (int i = 0; i < node->child_count; i++) {
    int leg = fermions_pair(node->children[i], order, count);
    if (is_fermion(node->children[i]->pdg))
      ends[node->children[i]->pdg > 0] = leg;
  }
  if (ends[0] >= 0 && ends[1] >= 0) {
    order[(*count)++] = ends[0];
    order[(*count)++] = ends[1];
  }
  return ends[node->pdg > 0];
}

int diagram_sign(const tree *root, int legs) {
  int order[FPE_ME_MAX_LEGS] = {0}, count = 0, sign = 1;
  int open = fermions_pair(root, order, &count);
  if (is_fermion(root->pdg)) {
    order[count++] = root->pdg > 0 ? legs - 1 : open;
    order[count++] = root->pdg > 0 ? open : legs - 1;
  }
  for (int i = 0; i < count; i++)
    for (int j = 0; j < i; j++)
      sign = order[j] > order[i] ? -sign : sign;
  return sign;
}
