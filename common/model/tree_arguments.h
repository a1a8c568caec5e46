/* The arguments that a module prints: "3, 64, kernel_size=(7, 7), bias=False". */
#ifndef SS_MODEL_TREE_ARGUMENTS_H
#define SS_MODEL_TREE_ARGUMENTS_H

#include "common/job/job.h"

typedef struct ss_argument {
    const char *key; /* NULL for a positional one */
    const char *value;
} ss_argument;

typedef struct ss_arguments {
    SS_VEC(ss_argument) items;
    const char *lacking; /* the key of the first one asked for that was absent or malformed */
} ss_arguments;

#define SS_BY_KEY_ONLY SIZE_MAX

/* Commas and line ends outside brackets separate arguments. */
ss_arguments ss_arguments_split(ss_arena *arena, const char *text);

/* The argument of this key, or else the one at `position` if that has no key; or NULL. */
const char *ss_argument_text(const ss_arguments *arguments, size_t position, const char *key);

/* These set `lacking` if the argument is malformed, or absent with no fallback (0), and then give a
 * harmless value. Sizes are at least 1. */
uint64_t ss_argument_size(ss_arguments *arguments, size_t position, const char *key,
                          uint64_t fallback);
ss_shape ss_argument_shape(ss_arguments *arguments, size_t position, const char *key);
bool ss_argument_flag(ss_arguments *arguments, const char *key, bool fallback);
double ss_argument_rate(ss_arguments *arguments, size_t position, const char *key);

/* "3x4", "(3, 4)", "[3]", "torch.Size([3])", "3", or "" for a scalar. False for anything else. */
bool ss_parse_shape(const char *text, ss_shape *shape_out);

#endif
