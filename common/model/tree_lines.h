/* Finding the lines of one print(model) in a log. */
#ifndef SS_MODEL_TREE_LINES_H
#define SS_MODEL_TREE_LINES_H

#include "common/base/text.h"

typedef struct ss_tree_line {
    const char *text; /* without the log's prefix and the blanks around it */
    ss_position at;   /* of `text` */
    uint32_t indent;
} ss_tree_line;
typedef SS_VEC(ss_tree_line) ss_tree_lines;

/* The lines from the root's class name to the end of the text, less blank ones and those of other
 * ranks. Empty if nothing looks like a printed module. */
ss_tree_lines ss_tree_find_lines(ss_arena *arena, const char *path, const char *text);

/* The length of the class name, "Linear" or "lora.Linear", that `text` starts with; or 0. */
size_t ss_tree_class_length(const char *text);

/* The length of the "(name):" that `text` starts with; or 0. */
size_t ss_tree_label_length(const char *text);

bool ss_tree_is_child(const char *text);     /* it starts "(name): Class(" */
bool ss_tree_starts_model(const char *text); /* it is no child, and ends in "Class(" */

/* `text` after its leading spaces, tabs and the no-break spaces that web pages indent with. */
const char *ss_tree_skip_blanks(const char *text);

#endif
