#include "common/import/flags.h"

#include <ctype.h>
#include <string.h>

#include "common/base/document.h"
#include "common/base/lookup.h"

#define MAX_WORDS 100000U
#define COMMAND_ENDS "\n;|&<>"

typedef struct scanner {
    ss_arena *arena;
    const char *next;
    ss_position at;
    ss_node *root;
    ss_lookup flags;
    ss_node *open; /* the flag that takes the values that follow */
} scanner;

static char advance(scanner *s)
{
    char c = *s->next++;
    s->at.line += c == '\n';
    s->at.column = c == '\n' ? 1 : s->at.column + 1;
    return c;
}

/* Pass a backslash that ends its line, trailing spaces and all. */
static bool skip_continuation(scanner *s)
{
    if (*s->next != '\\' || s->next[1 + strspn(s->next + 1, " \t")] != '\n')
        return false;
    while (advance(s) != '\n')
        continue;
    return true;
}

static bool skip_to_word(scanner *s)
{
    while (*s->next) {
        if (*s->next == '#') {
            while (*s->next && *s->next != '\n')
                advance(s);
        } else if (strchr(" \t" COMMAND_ENDS, *s->next)) {
            if (strchr(COMMAND_ENDS, advance(s)))
                s->open = NULL;
        } else if (!skip_continuation(s)) {
            return true;
        }
    }
    return false;
}

static ss_status scan_word(scanner *s, const char **word_out, ss_error *err)
{
    ss_text word = {.arena = s->arena};
    ss_position start = s->at;
    char quote = '\0';

    while (*s->next && (quote || !strchr(" \t" COMMAND_ENDS, *s->next))) {
        if (quote != '\'' && skip_continuation(s))
            continue;
        char c = advance(s);
        if (quote ? c == quote : c == '"' || c == '\'') {
            quote = quote ? '\0' : c;
            continue;
        }
        if (c == '\\' && quote != '\'' && *s->next)
            c = advance(s);
        ss_text_append(&word, &c, 1);
    }
    if (quote)
        return ss_fail_at(err, start, "this quotation never ends; close it with %c", quote);
    if (strstr(ss_text_string(&word), SS_UNDECODED))
        return ss_fail_at(err, start, "this word is not UTF-8; save the file as UTF-8");
    *word_out = ss_text_string(&word);
    return SS_OK;
}

static void add_value(scanner *s, const char *text, ss_position at)
{
    ss_node *value = SS_NEW(s->arena, ss_node, 1);
    *value = (ss_node){.kind = SS_NODE_SCALAR, .at = at, .text = text};
    SS_PUSH(s->arena, s->open->items, value);
}

static void open_flag(scanner *s, const char *word, ss_position at)
{
    size_t length = strcspn(word, "=");
    char *key = ss_copy_string(s->arena, word, length);

    for (char *hyphen = strchr(key, '-'); hyphen; hyphen = strchr(hyphen, '-'))
        *hyphen = '_';
    void **slot = ss_lookup_slot(&s->flags, key);
    if (!*slot) {
        *slot = SS_NEW(s->arena, ss_node, 1);
        SS_PUSH(s->arena, s->root->items, (ss_node *)*slot);
    }
    s->open = *slot;
    *s->open = (ss_node){.kind = SS_NODE_LIST, .at = at, .key = key, .key_at = at};
    if (word[length] == '=') {
        add_value(s, word + length + 1, at);
        s->open = NULL;
    }
}

/* A launcher's last flag is followed by the script, which is no value of it. */
static bool starts_script(const char *word)
{
    return ss_ends_with(word, ".py") || ss_equal(word, "-m");
}

static bool sets_torch_variable(const char *word)
{
    return (ss_starts_with(word, "PYTORCH_") || ss_starts_with(word, "TORCH_")) &&
           strchr(word, '=');
}

static void close_flag(ss_node *flag)
{
    if (flag->items.count > 1)
        return;
    flag->kind = SS_NODE_SCALAR;
    flag->text = flag->items.count ? flag->items.at[0]->text : "true";
    flag->at = flag->items.count ? flag->items.at[0]->at : flag->at;
    flag->items.count = 0;
}

ss_status ss_parse_flags(ss_arena *arena, const char *name, const char *text, ss_node **root_out,
                         ss_error *err)
{
    scanner s = {arena, text, {name, 1, 1}, SS_NEW(arena, ss_node, 1), {.arena = arena}, NULL};

    *s.root = (ss_node){.kind = SS_NODE_MAP, .at = s.at};
    for (uint32_t words = 0; skip_to_word(&s); words++) {
        ss_position at = s.at;
        const char *word = "";
        if (words == MAX_WORDS)
            return ss_fail_at(err, at, "there are more than %u words; give the command alone",
                              MAX_WORDS);
        SS_TRY(scan_word(&s, &word, err));
        /* The 2 of `2>&1` is no value either. */
        if (starts_script(word) || *s.next == '>')
            s.open = NULL;
        else if (ss_starts_with(word, "--") && isalpha((unsigned char)word[2]))
            open_flag(&s, word + 2, at);
        else if (sets_torch_variable(word))
            open_flag(&s, word, at);
        else if (s.open)
            add_value(&s, word, at);
    }
    SS_EACH (flag, s.root->items)
        close_flag(*flag);
    *root_out = s.root;
    return SS_OK;
}
