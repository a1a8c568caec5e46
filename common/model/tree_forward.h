/* The forward pass of a printed model: a chain through its modules in the order printed. */
#ifndef SS_MODEL_TREE_FORWARD_H
#define SS_MODEL_TREE_FORWARD_H

#include "common/model/tree_leaves.h"

/* A printed module as it was declared. They stand in tree order, the root first. */
typedef struct ss_tree_module {
    int32_t module;
    uint32_t depth;
    const ss_leaf *leaf;
} ss_tree_module;
typedef SS_VEC(ss_tree_module) ss_tree_modules;

void ss_tree_emit_forward(ss_builder *builder, const ss_tree_modules *modules);

#endif
