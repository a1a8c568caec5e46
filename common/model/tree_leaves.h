/* What a printed class holds and does by itself, apart from its children. */
#ifndef SS_MODEL_TREE_LEAVES_H
#define SS_MODEL_TREE_LEAVES_H

#include "common/model/layers.h"
#include "common/model/tree_parse.h"

typedef struct ss_leaf_tensor {
    const char *name;
    ss_shape shape;
    bool is_counter; /* a buffer of int64 */
} ss_leaf_tensor;

/* An operator over all tokens. Widths of 0 mean that it takes any width and keeps it. */
typedef struct ss_leaf_op {
    const char *name; /* an elementwise one's */
    uint64_t in, out;
    int32_t weight, bias; /* among the leaf's parameters, or SS_NONE */
    ss_gemm gemm;         /* without m; all 0 for an elementwise operator */
} ss_leaf_op;

typedef enum ss_leaf_match {
    SS_LEAF_UNKNOWN,
    SS_LEAF_EXACT,
    SS_LEAF_ALIKE, /* its name and arguments are those of a subclass of a known class */
} ss_leaf_match;

typedef struct ss_leaf {
    ss_leaf_match match;
    const char *like; /* the known class */
    SS_VEC(ss_leaf_tensor) parameters, buffers;
    SS_VEC(ss_leaf_op) ops;
    ss_layer_kind kind; /* a layer of the builder's that says the same, or SS_LAYER_OTHER */
    int variant;        /* as in ss_layer; for a linear layer, whether it is transposed */
    double rate;
    uint64_t width;    /* the model's width here, as its printed sizes suggest; or 0 */
    bool unsized;      /* its sizes were not printed, and come from the width that was passed in */
    const char *guess; /* a sentence on what else print hides of this class, or NULL */
} ss_leaf;

/* `before` is the sibling printed before `node`, or NULL. `width` is the model's around it, or 0
 * while that is not known. Refuses quantised layers, and known classes with impossible arguments.
 */
ss_status ss_leaf_describe(ss_arena *arena, const ss_printed *node, const ss_printed *before,
                           uint64_t width, ss_leaf *leaf_out, ss_error *err);

#endif
