/* The text of print(model) as a tree of what was printed, with the wrappers taken off. */
#ifndef SS_MODEL_TREE_PARSE_H
#define SS_MODEL_TREE_PARSE_H

#include "common/base/text.h"

#define SS_TREE_MAX_DEPTH 64
#define SS_TREE_MAX_ENTRIES 250000 /* modules and tensors, with the repeats written out */

/* A line "(name): Parameter containing: [torch.float32 of size 3x4]". */
typedef struct ss_printed_parameter {
    const char *name, *size; /* "3x4" */
    ss_position at;
} ss_printed_parameter;

/* "(name): Class(arguments children)", or "(first-last): count x Class(arguments children)". */
typedef struct ss_printed {
    const char *name, *class_name;
    const char *arguments; /* its extra_repr, lines and all */
    ss_position at;
    uint64_t first, count; /* more than one are named first, first + 1, ... */
    SS_VEC(ss_printed_parameter) parameters;
    SS_VEC(struct ss_printed *) children;
    struct ss_leaf *leaf; /* for tree_leaves.h to fill in */
} ss_printed;

typedef struct ss_printout {
    ss_printed *root;
    bool had_wrappers;
    ss_position misindented; /* the first line whose indentation denies the brackets; or line 0 */
} ss_printout;

/* Reads the first model printed in `text`. Failures are SS_EINPUT, positioned in `path`. */
ss_status ss_tree_parse(ss_arena *arena, const char *path, const char *text,
                        ss_printout *printout_out, ss_error *err);

#endif
