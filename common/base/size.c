#include "common/base/size.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "common/base/number.h"
#include "common/base/text.h"

/* Step over "G", "Gi" and the like, and return the factor. */
static long double take_prefix(const char **text)
{
    static const char prefixes[] = "kmgtp";
    const char *found = **text ? strchr(prefixes, tolower((unsigned char)**text)) : NULL;
    if (!found)
        return 1;
    bool binary = tolower((unsigned char)(*text)[1]) == 'i';
    *text += 1 + binary;
    long double factor = 1;
    for (const char *prefix = prefixes; prefix <= found; prefix++)
        factor *= binary ? 1024 : 1000;
    return factor;
}

/* The bytes in one such unit, or 0 if it is none. */
static long double unit_bytes(const char *text)
{
    static const struct {
        const char *name;
        int bits;
    } units[] = {{"b", 8},   {"b/s", 8},  {"byte", 8},  {"bytes", 8},
                 {"bit", 1}, {"bits", 1}, {"bit/s", 1}, {"bps", 1}};
    const char *name = text;
    long double factor = take_prefix(&name);
    size_t length = strcspn(name, " \t\n");
    for (size_t i = 0; i < SS_COUNT(units); i++) {
        if (strlen(units[i].name) != length || strncasecmp(name, units[i].name, length) != 0)
            continue;
        /* "Gb" is bits to some and bytes to others, and "GBps" the reverse. */
        bool mixed_case = isupper((unsigned char)*text) && name != text;
        bool doubtful =
            (name[0] == 'b' && !isalpha((unsigned char)name[1])) || ss_starts_with(name, "Bps");
        if ((mixed_case && doubtful) || *ss_skip_spaces(name + length))
            return 0;
        return factor * units[i].bits / 8;
    }
    return 0;
}

bool ss_parse_size(const char *text, uint64_t *bytes_out)
{
    long double number = 0;
    const char *unit = ss_scan_number(text, &number);
    if (!unit || number < 0)
        return false;
    if (!*unit)
        return ss_whole_number(number, bytes_out);
    long double bytes = unit_bytes(unit);
    return bytes > 0 && ss_whole_number(roundl(number * bytes), bytes_out);
}

/* A unit is used only above 1 of it, and GiB is the largest: format_size() in c10. */
const char *ss_format_bytes(ss_arena *arena, uint64_t bytes)
{
    if (bytes <= SS_KIB)
        return ss_format(arena, "%" PRIu64 " bytes", bytes);
    if (bytes <= SS_MIB)
        return ss_format(arena, "%.2f KiB", (double)bytes / SS_KIB);
    if (bytes <= SS_GIB)
        return ss_format(arena, "%.2f MiB", (double)bytes / SS_MIB);
    return ss_format(arena, "%.2f GiB", (double)bytes / SS_GIB);
}

const char *ss_format_count(ss_arena *arena, uint64_t count)
{
    uint64_t scale = 1;
    while (count / scale >= 1000)
        scale *= 1000;
    ss_text text = {.arena = arena};
    ss_text_printf(&text, "%" PRIu64, count / scale);
    for (scale /= 1000; scale > 0; scale /= 1000)
        ss_text_printf(&text, ",%03" PRIu64, count / scale % 1000);
    return ss_text_string(&text);
}
