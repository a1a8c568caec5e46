#include "common/base/number.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NUMBER = 400 }; /* any double, written without an exponent */

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The end of a run of digits, which may have single underscores inside if it is `grouped`. */
static const char *skip_digits(const char *text, bool grouped)
{
    while (is_digit(*text))
        text += grouped && text[1] == '_' && is_digit(text[2]) ? 2 : 1;
    return text;
}

static const char *skip_exponent(const char *text)
{
    if (*text != 'e' && *text != 'E')
        return text;
    const char *digits = text + 1 + (text[1] == '+' || text[1] == '-');
    return is_digit(*digits) ? skip_digits(digits, false) : text;
}

const char *ss_skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

const char *ss_scan_number(const char *text, long double *value_out)
{
    text = ss_skip_spaces(text);
    const char *digits = text + (*text == '+' || *text == '-');
    if (!is_digit(digits[*digits == '.']))
        return NULL;
    const char *end = skip_digits(digits, true);
    end = skip_exponent(*end == '.' ? skip_digits(end + 1, true) : end);
    if (end - text > LONGEST_NUMBER)
        return NULL;

    char plain[LONGEST_NUMBER + 1];
    size_t length = 0;
    for (; text < end; text++) {
        if (*text != '_')
            plain[length++] = *text;
    }
    plain[length] = '\0';
    *value_out = strtold(plain, NULL);
    return ss_skip_spaces(end);
}

bool ss_whole_number(long double value, uint64_t *count_out)
{
    if (!(value >= 0 && value < 0x1p64L) || value != floorl(value))
        return false;
    *count_out = (uint64_t)value;
    return true;
}

const char *ss_skip_json_number(const char *text)
{
    text += *text == '-';
    if (!is_digit(*text))
        return NULL;
    text = *text == '0' ? text + 1 : skip_digits(text, false);
    if (*text == '.' && is_digit(text[1]))
        text = skip_digits(text + 1, false);
    return skip_exponent(text);
}
