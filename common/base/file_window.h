/* The part of a long UTF-8 file that a parser has in memory. Private to this folder. */
#ifndef SS_BASE_FILE_WINDOW_H
#define SS_BASE_FILE_WINDOW_H

#include <stdio.h>

#include "common/base/arena.h"
#include "common/base/error.h"

typedef struct ss_file_window {
    FILE *file;
    char *text; /* terminated */
    size_t length;
    const char *refill_at; /* a parser that has come this far slides the window */
    uint64_t offset;       /* of `text` in the file */
    uint64_t dropped;      /* bytes read of which the parser has kept nothing */
    bool failed;           /* the text then ends, and `err` says why */
    ss_error err;
} ss_file_window;

/* Returns the start of the text, past any byte order mark. */
const char *ss_file_window_open(ss_arena *arena, FILE *file, const char *name,
                                ss_file_window *window_out);

/* Forget what precedes `next`, which is `at` in the file, and read on. Returns where it now is. */
const char *ss_file_window_slide(ss_file_window *window, const char *next, ss_position at);

static inline uint64_t ss_file_window_offset(const ss_file_window *window, const char *next)
{
    return window->offset + (uint64_t)(next - window->text);
}

#endif
