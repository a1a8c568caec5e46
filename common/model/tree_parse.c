/* Brackets give the structure, as indentation is often lost in pasting. */
#include "common/model/tree_parse.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/limits.h"
#include "common/base/size.h"
#include "common/model/tree_lines.h"

#define MAX_PATH_BYTES 512

/* A module whose closing bracket is still to come. */
typedef struct frame {
    ss_printed *node;
    ss_text arguments;
    size_t brackets; /* open within the arguments */
    size_t path_bytes;
    uint32_t child_indent;
    uint64_t entries; /* printed so far, as a ModuleList numbers them */
    bool numbered;
} frame;

typedef struct parser {
    ss_arena *arena;
    ss_printout printout;
    frame open[SS_TREE_MAX_DEPTH];
    size_t depth;
    ss_position closed_at; /* of the root */
    ss_error *err;
} parser;

static ss_position position_of(const ss_tree_line *line, const char *within)
{
    ss_position at = line->at;
    at.column += (uint32_t)(within - line->text);
    return at;
}

static bool is_wrapper(const ss_printed *node)
{
    if (node->children.count != 1)
        return false;
    const char *inner = node->children.at[0]->name;
    if (ss_equal(inner, "module"))
        return ss_ends_with(node->class_name, "DataParallel") ||
               ss_equal(node->class_name, "DeepSpeedEngine");
    return ss_equal(inner, "_fsdp_wrapped_module") || ss_equal(inner, "_fpw_module") ||
           ss_equal(inner, "_checkpoint_wrapped_module") || ss_equal(inner, "_orig_mod");
}

static void unwrap(parser *p, ss_printed *node)
{
    if (is_wrapper(node)) {
        ss_printed inner = *node->children.at[0];
        inner.name = node->name;
        inner.first = node->first;
        inner.count = node->count;
        *node = inner;
        p->printout.had_wrappers = true;
    } else if (ss_glob_matches("FSDP[A-Z]*", node->class_name)) {
        node->class_name += strlen("FSDP"); /* fully_shard swaps in a subclass of this name */
        p->printout.had_wrappers = true;
    }
}

typedef struct member {
    const char *name;
    ss_position at;
} member;

static int compare_members(const void *left, const void *right)
{
    const member *a = left;
    const member *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->at.line > b->at.line) - (a->at.line < b->at.line);
}

static ss_status check_names_differ(const parser *p, const ss_printed *node)
{
    SS_VEC(member) members = {0};
    SS_EACH (child, node->children)
        SS_PUSH(p->arena, members, (member){(*child)->name, (*child)->at});
    SS_EACH (parameter, node->parameters)
        SS_PUSH(p->arena, members, (member){parameter->name, parameter->at});
    if (members.count < 2)
        return SS_OK;
    qsort(members.at, members.count, sizeof *members.at, compare_members);
    for (size_t i = 1; i < members.count; i++) {
        if (ss_equal(members.at[i].name, members.at[i - 1].name))
            return ss_fail_at(p->err, members.at[i].at,
                              "%s already has a '%s'; fix the brackets, or keep one rank's lines",
                              node->class_name, members.at[i].name);
    }
    return SS_OK;
}

static ss_status close_module(parser *p, ss_position at)
{
    frame *closed = &p->open[--p->depth];
    closed->node->arguments = ss_text_string(&closed->arguments);
    SS_TRY(check_names_differ(p, closed->node));
    unwrap(p, closed->node);
    p->closed_at = at;
    return SS_OK;
}

/* The length of the quoted string at `text`, or else 1. */
static size_t token_length(const char *text)
{
    const char *end = *text == '\'' || *text == '"' ? strchr(text + 1, *text) : NULL;
    return end ? (size_t)(end - text) + 1 : 1;
}

/* The rest of a line: arguments of the innermost open module, and brackets that close modules. */
static ss_status read_arguments(parser *p, const ss_tree_line *line, const char *text)
{
    if (ss_starts_with(text, "...") || ss_starts_with(text, "\xe2\x80\xa6"))
        return ss_fail_at(p->err, position_of(line, text),
                          "modules were left out here; give the whole text");
    while (*text && p->depth) {
        frame *top = &p->open[p->depth - 1];
        size_t length = token_length(text);
        if (*text == ')' && !top->brackets) {
            SS_TRY(close_module(p, position_of(line, text)));
        } else {
            if (!top->brackets && ss_tree_label_length(text))
                return ss_fail_at(p->err, position_of(line, text),
                                  "a module starts in the middle of this line; give each a line of "
                                  "its own, as print does");
            top->brackets += (size_t)(*text == '(');
            top->brackets -= (size_t)(*text == ')');
            ss_text_append(&top->arguments, text, length);
        }
        text += length;
    }
    if (p->depth && p->open[p->depth - 1].arguments.length)
        ss_text_append(&p->open[p->depth - 1].arguments, "\n", 1);
    return SS_OK;
}

/* `text` is "Class(" and whatever follows. A class that words its own repr may have no bracket. */
static ss_status open_module(parser *p, const ss_tree_line *line, const char *text,
                             ss_printed *node)
{
    size_t length = ss_tree_class_length(text);
    node->at = position_of(line, text);
    if (!length)
        return ss_fail_at(p->err, node->at, "expected a class, as in '(fc): Linear(...)'");
    size_t path_bytes = (p->depth ? p->open[p->depth - 1].path_bytes : 0) + strlen(node->name) + 1;
    if (p->depth == SS_TREE_MAX_DEPTH || path_bytes > MAX_PATH_BYTES)
        return ss_fail_at(p->err, node->at,
                          "modules nest at most %d deep, with dotted names of at most %d bytes",
                          SS_TREE_MAX_DEPTH, MAX_PATH_BYTES);
    node->class_name = ss_copy_string(p->arena, text, length);
    p->open[p->depth++] = (frame){.node = node,
                                  .arguments = {.arena = p->arena},
                                  .path_bytes = path_bytes,
                                  .numbered = ss_equal(node->class_name, "ModuleList")};
    if (text[length] != '(')
        return close_module(p, node->at);
    return read_arguments(p, line, text + length + 1);
}

/* Read the digits at *text and step over them. False if there are none. */
static bool read_number(const char **text, uint64_t *value_out)
{
    char *end = NULL;
    if (**text < '0' || **text > '9')
        return false;
    *value_out = strtoull(*text, &end, 10);
    *text = end;
    return true;
}

/* Step over the "28 x " of "(0-27): 28 x Class(", if it is there. */
static ss_status read_repeat(const parser *p, const ss_tree_line *line, const char **text,
                             ss_printed *node)
{
    const char *range = node->name;
    uint64_t last = 0;
    if (!read_number(text, &node->count))
        return SS_OK;
    bool is_range = read_number(&range, &node->first) && *range++ == '-' &&
                    read_number(&range, &last) && !*range && ss_starts_with(*text, " x ");
    if (node->count > SS_TREE_MAX_ENTRIES)
        return ss_fail_at(p->err, line->at, "a module may repeat at most %d times",
                          SS_TREE_MAX_ENTRIES);
    if (!is_range || last <= node->first || last - node->first != node->count - 1 || !node->count)
        return ss_fail_at(p->err, line->at,
                          "the range and the count of a repeat must agree, as in '(0-27): 28 x '");
    *text = ss_tree_skip_blanks(*text + strlen(" x "));
    return SS_OK;
}

/* A gap in a list's numbers means that layers were cut out of the text. */
static ss_status count_entry(const parser *p, frame *parent, const ss_tree_line *line,
                             const ss_printed *node)
{
    bool in_turn = node->first == parent->entries;
    if (node->count > 1)
        parent->numbered = true;
    else if (parent->numbered)
        in_turn = ss_equal(node->name, ss_format(p->arena, "%" PRIu64, parent->entries));
    if (parent->numbered && !in_turn)
        return ss_fail_at(p->err, line->at,
                          "expected entry (%" PRIu64 ") of %s, not (%s); give every layer, and "
                          "check the brackets above",
                          parent->entries, parent->node->class_name, node->name);
    parent->entries += node->count;
    return SS_OK;
}

static void check_indentation(parser *p, frame *parent, const ss_tree_line *line)
{
    if (!parent->entries)
        parent->child_indent = line->indent;
    else if (line->indent != parent->child_indent && !p->printout.misindented.line)
        p->printout.misindented = line->at;
}

static ss_status read_parameter(const parser *p, const ss_tree_line *line, const char *name,
                                ss_printed *owner)
{
    const char *size = strstr(line->text, " of size ");
    if (!size)
        return ss_fail_at(p->err, line->at, "expected a size, as in '[torch.float32 of size 3x4]'");
    size += strlen(" of size ");
    SS_PUSH(p->arena, owner->parameters,
            (ss_printed_parameter){name, ss_copy_string(p->arena, size, strcspn(size, " ]")),
                                   position_of(line, size)});
    return SS_OK;
}

static ss_status read_child(parser *p, const ss_tree_line *line)
{
    frame *parent = &p->open[p->depth - 1];
    size_t label = ss_tree_label_length(line->text);
    const char *text = ss_tree_skip_blanks(line->text + label);
    ss_printed *node = SS_NEW(p->arena, ss_printed, 1);
    node->name = ss_copy_string(p->arena, line->text + 1, label - strlen("():"));
    node->count = 1;
    if (strchr(node->name, '.'))
        return ss_fail_at(p->err, line->at, "a module's own name has no dot; nest it instead");
    SS_TRY(read_repeat(p, line, &text, node));
    check_indentation(p, parent, line);
    SS_TRY(count_entry(p, parent, line, node));
    if (ss_starts_with(text, "Parameter containing:"))
        return read_parameter(p, line, node->name, parent->node);
    if (ss_equal(text, "None") || ss_starts_with(text, "Object of type:") ||
        ss_starts_with(text, "Tensor containing:"))
        return SS_OK;
    SS_PUSH(p->arena, parent->node->children, node);
    return open_module(p, line, text, node);
}

static ss_status read_line(parser *p, const ss_tree_line *line)
{
    const frame *top = &p->open[p->depth - 1];
    if (top->brackets)
        return read_arguments(p, line, line->text);
    if (ss_tree_label_length(line->text))
        return read_child(p, line);
    return read_arguments(p, line, line->text);
}

/* Indentation, where there is any, shows best where a bracket went missing or astray. */
static ss_status fail_unbalanced(const parser *p, const ss_tree_line *stray)
{
    if (p->printout.misindented.line)
        return ss_fail_at(p->err, p->printout.misindented,
                          "the brackets do not balance, and first disagree with the indentation "
                          "here; add or remove a ')' above this line");
    if (stray)
        return ss_fail_at(p->err, stray->at,
                          "this module comes after the model's last bracket, on line %" PRIu32
                          "; remove a ')' above it",
                          p->closed_at.line);
    const ss_printed *node = p->open[p->depth - 1].node;
    return ss_fail_at(p->err, node->at,
                      "'%s(' is never closed; give the whole text of print(model)",
                      node->class_name);
}

static ss_status check_length(ss_arena *arena, const char *path, const char *text, ss_error *err)
{
    for (uint32_t line = 1; (text = strchr(text, '\n')) && *++text; line++)
        if (line == SS_MAX_LINES)
            return ss_fail_at(err, (ss_position){path, line + 1, 1},
                              "the text has more than %s lines; give only those of the model",
                              ss_format_count(arena, SS_MAX_LINES));
    return SS_OK;
}

ss_status ss_tree_parse(ss_arena *arena, const char *path, const char *text,
                        ss_printout *printout_out, ss_error *err)
{
    SS_TRY(check_length(arena, path, text, err));
    ss_tree_lines lines = ss_tree_find_lines(arena, path, text);
    if (!lines.count)
        return ss_fail_at(err, (ss_position){path, 1, 1},
                          "found no printed model; expected the lines of print(model), such as "
                          "'Net(' and '(fc): Linear(in_features=8, out_features=2, bias=True)'");
    if (ss_tree_label_length(lines.at[0].text))
        return ss_fail_at(err, lines.at[0].at,
                          "the text starts inside a model; give it from its first line, 'Class('");
    parser p = {.arena = arena, .printout.root = SS_NEW(arena, ss_printed, 1), .err = err};
    p.printout.root->name = "";
    p.printout.root->count = 1;
    SS_TRY(open_module(&p, &lines.at[0], lines.at[0].text, p.printout.root));
    size_t next = 1;
    for (; next < lines.count && p.depth; next++)
        SS_TRY(read_line(&p, &lines.at[next]));
    if (p.depth)
        return fail_unbalanced(&p, NULL);
    for (; next < lines.count && !ss_tree_starts_model(lines.at[next].text); next++) {
        if (ss_tree_is_child(lines.at[next].text))
            return fail_unbalanced(&p, &lines.at[next]);
    }
    *printout_out = p.printout;
    return SS_OK;
}
