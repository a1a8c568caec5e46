/* Telling a plan's file from others, and choosing its parser. */
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "common/base/limits.h"
#include "common/base/number.h"
#include "common/base/size.h"
#include "common/plan/file.h"
#include "common/plan/file/read.h"
#include "common/plan/file/words.h"

#define LOOKED_AT_BYTES                                                                            \
    (256 * SS_KIB) /* at each end: sorted keys have the format's near the last */
#define STREAMED_FROM_BYTES (2 * SS_MIB) /* less cannot pass SS_MAX_VALUES */
#define LONGEST_COMMENT 1000

/* NULL unless it is a regular file: looking into a pipe would use it up. */
static FILE *open_regular(const char *path, uint64_t *bytes_out)
{
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return NULL;
    *bytes_out = (uint64_t)info.st_size;
    return fopen(path, "rbe");
}

/* Only ASCII is kept, which makes every encoding read alike. */
static const char *read_ascii(ss_arena *arena, FILE *file)
{
    char *text = SS_NEW(arena, char, LOOKED_AT_BYTES + 1);
    size_t length = fread(text, 1, LOOKED_AT_BYTES, file);
    size_t kept = 0;
    for (size_t i = 0; i < length; i++)
        if (text[i] && (unsigned char)text[i] < 0x80)
            text[kept++] = text[i];
    text[kept] = '\0';
    return text;
}

/* Whether the word at `key` is a map's key, and no part of a comment or of some text. */
static bool is_key(const char *text, const char *key)
{
    const char *after = key + strlen(SS_PLAN_KEY);
    bool is_quoted = key > text && *after == key[-1] && strchr("\"'", *after);
    if (*ss_skip_spaces(after + is_quoted) != ':')
        return false;
    const char *before = key - is_quoted;
    while (before > text && (before[-1] == ' ' || before[-1] == '\t'))
        before--;
    if (before > text && !strchr("\n\r{,", before[-1]))
        return false;
    while (before > text && key - before < LONGEST_COMMENT && !strchr("\n\r#", before[-1]))
        before--;
    return before == text || before[-1] != '#' || (is_quoted && *after == '"');
}

static bool has_format_key(const char *text)
{
    for (const char *key = text; (key = strstr(key, SS_PLAN_KEY)); key++)
        if (is_key(text, key))
            return true;
    return false;
}

/* The file is not parsed, so that a damaged plan is still refused as a plan. */
bool ss_is_plan_file(const char *path)
{
    uint64_t bytes = 0;
    FILE *file = open_regular(path, &bytes);
    if (!file)
        return false;
    ss_arena *arena = ss_arena_create();
    bool found = has_format_key(read_ascii(arena, file));
    if (!found && bytes > LOOKED_AT_BYTES && fseek(file, -(long)LOOKED_AT_BYTES, SEEK_END) == 0)
        found = has_format_key(read_ascii(arena, file));
    ss_arena_free(arena);
    (void)fclose(file);
    return found;
}

static bool starts_as_utf8_json(FILE *file)
{
    char start[64] = {0};
    if (!fread(start, 1, sizeof start - 1, file))
        return false;
    const char *brace = ss_skip_spaces(start + strspn(start, "\xEF\xBB\xBF"));
    return *brace == '{' && *ss_skip_spaces(brace + 1) == '"';
}

static ss_status read_whole(ss_arena *arena, const char *path, ss_plan **plan_out, ss_error *err)
{
    ss_arena *scratch = ss_arena_create();
    const char *extension = strrchr(path, '.');
    bool is_json = extension && strcasecmp(extension, ".json") == 0;
    const char *text = "";
    ss_node *root = NULL;
    ss_status status = ss_read_text(scratch, path, &text, err);
    if (status == SS_OK)
        status = (is_json ? ss_parse_json : ss_parse_yaml)(scratch, path, text, &root, err);
    if (status == SS_OK)
        status = ss_plan_read_from(arena, (ss_plan_source){path, root}, plan_out, err);
    ss_arena_free(scratch);
    return status;
}

ss_status ss_plan_read(ss_arena *arena, const char *path, ss_plan **plan_out, ss_error *err)
{
    uint64_t bytes = 0;
    FILE *file = open_regular(path, &bytes);
    ss_status status = SS_OK;
    if (bytes > SS_MAX_PLAN_MIB * SS_MIB)
        status = ss_fail_at(err, (ss_position){.file = path},
                            "the plan is larger than the limit of %d MiB; use loops, and one "
                            "program for ranks that do the same",
                            SS_MAX_PLAN_MIB);
    else if (file && bytes >= STREAMED_FROM_BYTES && starts_as_utf8_json(file))
        status = ss_plan_read_from(arena, (ss_plan_source){path, NULL, file, bytes}, plan_out, err);
    else
        status = read_whole(arena, path, plan_out, err);
    if (file)
        (void)fclose(file);
    return status;
}
