/* Numbers as people write them. */
#ifndef SS_BASE_NUMBER_H
#define SS_BASE_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

/* Read the decimal number that starts `text`, after any spaces: "8", "-.5", "1e8", "100_000".
 * Returns what follows it and any further spaces, or NULL if there is no such number. A long double
 * holds every 64-bit count exactly. */
const char *ss_scan_number(const char *text, long double *value_out);

/* False unless `value` is whole and fits. */
bool ss_whole_number(long double value, uint64_t *count_out);

/* Step over the JSON number that starts `text`; NULL if there is none. */
const char *ss_skip_json_number(const char *text);

const char *ss_skip_spaces(const char *text);

#endif
