/* Writing plain data in Python's pickle format, with only the opcodes that PyTorch's own dumps use.
 * As with ss_json, each call takes the member's key, or NULL inside a list and at the top. */
#ifndef SS_REPORT_PICKLE_H
#define SS_REPORT_PICKLE_H

#include "common/base/lookup.h"
#include "common/base/text.h"

typedef struct ss_pickle {
    ss_text bytes;
    ss_lookup strings; /* to their numbers in the memo */
    uint32_t remembered;
} ss_pickle;

ss_pickle ss_pickle_start(ss_arena *arena);
void ss_pickle_stop(ss_pickle *pickle);

void ss_pickle_begin_dict(ss_pickle *pickle, const char *key);
void ss_pickle_end_dict(ss_pickle *pickle);
void ss_pickle_begin_list(ss_pickle *pickle, const char *key);
void ss_pickle_end_list(ss_pickle *pickle);
void ss_pickle_count(ss_pickle *pickle, const char *key, uint64_t value);
void ss_pickle_pair(ss_pickle *pickle, const char *key, uint64_t first, uint64_t second);

/* The string is valid UTF-8, and lasts as long as the pickle. */
void ss_pickle_string(ss_pickle *pickle, const char *key, const char *value);

/* A number, never 0, by which the value just written can be written again. */
uint32_t ss_pickle_remember(ss_pickle *pickle);
void ss_pickle_recall(ss_pickle *pickle, const char *key, uint32_t number);

#endif
