/* The loose matching of text.h: globs and misspellings. */
#include <ctype.h>
#include <string.h>

#include "common/base/size.h"
#include "common/base/text.h"
#include "common/base/utf8.h"

enum { LONGEST_SUGGESTION = 96, SHORTEST_PART = 3 };

/* An invalid byte stands for itself. */
static uint32_t take_character(const char **text)
{
    uint32_t code = (unsigned char)**text;
    *text += code < 0x80 ? 1 : ss_max(ss_utf8_decode(*text, &code), 1);
    return code;
}

/* Whether the members from `at` to `end`, such as "a-z_", include `code`. */
static bool set_includes(const char *at, const char *end, uint32_t code)
{
    while (at < end) {
        uint32_t first = take_character(&at);
        uint32_t last = first;
        if (*at == '-' && at + 1 < end) {
            at++;
            last = take_character(&at);
        }
        if (first <= code && code <= last)
            return true;
    }
    return false;
}

/* Step over one element of the glob, other than `*`, and say whether it accepts `code`. */
static bool take_element(const char **glob, uint32_t code)
{
    uint32_t element = take_character(glob);
    if (element == '[') {
        bool negated = **glob == '!';
        const char *members = *glob + negated;
        const char *end = *members ? strchr(members + 1, ']') : NULL;
        if (end) {
            *glob = end + 1;
            return set_includes(members, end, code) != negated;
        }
    }
    return element == '?' || element == code;
}

/* Only the latest `*` is ever retried, so the cost is at most the product of the two lengths. */
bool ss_glob_matches(const char *glob, const char *name)
{
    const char *after_star = NULL;
    const char *retry = name;
    while (*name) {
        if (*glob == '*') {
            after_star = ++glob;
            retry = name;
        } else if (!*glob || !take_element(&glob, take_character(&name))) {
            if (!after_star)
                return false;
            take_character(&retry);
            glob = after_star;
            name = retry;
        }
    }
    return glob[strspn(glob, "*")] == '\0';
}

bool ss_any_glob_matches(const ss_strings *globs, const char *name)
{
    SS_EACH (glob, *globs) {
        if (ss_glob_matches(*glob, name))
            return true;
    }
    return false;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours, whatever the letter case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t cost[LONGEST_SUGGESTION + 1][LONGEST_SUGGESTION + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            uint64_t best = ss_min(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = ss_min(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = ss_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

size_t ss_edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, LONGEST_SUGGESTION + 1);
    size_t b_length = strnlen(b, LONGEST_SUGGESTION + 1);
    bool is_too_long = ss_max(a_length, b_length) > LONGEST_SUGGESTION;
    return is_too_long ? SIZE_MAX : edit_distance(a, a_length, b, b_length);
}

const char *ss_nearest(const char *word, const char *const *choices, size_t count)
{
    size_t word_length = strnlen(word, LONGEST_SUGGESTION + 1);
    const char *nearest = NULL;
    size_t nearest_distance = SIZE_MAX;
    for (size_t i = 0; i < count && word_length <= LONGEST_SUGGESTION; i++) {
        size_t length = choices[i] ? strlen(choices[i]) : 0;
        if (length == 0 || length > LONGEST_SUGGESTION)
            continue;
        size_t distance = edit_distance(word, word_length, choices[i], length);
        bool misspelt = distance <= ss_max(word_length, length) / 3;
        bool part = ss_min(word_length, length) >= SHORTEST_PART &&
                    (strcasestr(choices[i], word) || strcasestr(word, choices[i]));
        if ((misspelt || part) && distance < nearest_distance) {
            nearest = choices[i];
            nearest_distance = distance;
        }
    }
    return nearest;
}
