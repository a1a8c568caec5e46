/* The scanner: it slides a window over the log and looks up every four characters in a table of
 * keywords, so its cost does not grow with their number. */
#include "common/diagnose/log.h"

#include <ctype.h>
#include <string.h>

#include "common/base/size.h"
#include "common/base/text.h"
#include "common/diagnose/keywords.h"

enum {
    WINDOW_BYTES = 128 * 1024,
    HASH_BITS = 14,
    MOST_KEYWORDS = 127,
    SYMPTOM_SIZE = 1200,
    HEADER_BYTES = 40,    /* from `[rank3]:` to the end of the C++ logger's time stamp */
    MOST_INTRUDERS = 8,   /* whole lines between the two halves of one */
    NEAR_LINE_START = 100 /* what launchers put before a line is shorter */
};

typedef struct ss_log_stream {
    ss_window window, joined;
    size_t scanned;
    /* Chains of keywords by the hash of their start. Entry 0 is the end. */
    uint8_t first[1 << HASH_BITS], next[MOST_KEYWORDS + 1];
    const ss_keyword *keywords[MOST_KEYWORDS + 1];
    uint8_t keyword_count;
} stream;

static uint32_t hash(const char *text)
{
    uint32_t word;
    memcpy(&word, text, sizeof word);
    return word * 2654435761U >> (32 - HASH_BITS);
}

static void scan(ss_log *log, const ss_window *window, size_t from, size_t to)
{
    const stream *s = log->stream;
    for (const char *at = window->text + from, *end = window->text + to; at < end; at++) {
        for (uint8_t i = s->first[hash(at)]; i; i = s->next[i]) {
            ss_hit hit = {log, window, at, at, s->keywords[i]->sign};
            if (ss_take(&hit.rest, s->keywords[i]->text))
                s->keywords[i]->read(&hit);
        }
    }
}

/* The first place where a process begins a line of its own: `[rank3]:`, or a bare `[E304 ...`. */
static const char *find_header(const char *from, const char *to)
{
    uint64_t number = 0;
    for (; (from = ss_find(from, to, "[")); from++) {
        const char *at = from;
        if (ss_take(&at, "[rank#]:", &number) || ss_take(&at, "[E#:", &number) ||
            ss_take(&at, "[E ProcessGroup"))
            return from;
    }
    return NULL;
}

/* A process that writes into the middle of another's line leaves the rest of that line to follow
 * its own. Read the two halves again as one: if they are not, they make no message. */
static void read_interrupted(const ss_hit *hit)
{
    stream *s = hit->log->stream;
    const ss_window *window = hit->window;
    if (window == &s->joined || !find_header(hit->start, hit->start + 1))
        return;
    const char *start = ss_line_start(window, hit->start);
    if (hit->start - start < (ptrdiff_t)strlen("[rank0]:Error"))
        return;
    const char *rest = ss_line_end(window, hit->start);
    for (int i = 0; i < MOST_INTRUDERS && *rest; i++) {
        const char *end = ss_line_end(window, rest);
        if (!find_header(rest, rest + ss_min((size_t)(end - rest), NEAR_LINE_START))) {
            ss_window_join(&s->joined, window, hit->start, rest);
            scan(hit->log, &s->joined, 0, s->joined.length);
            return;
        }
        if (!find_header(rest, rest + 1))
            return;
        rest = end;
    }
}

static void read_prefix(const ss_hit *hit)
{
    const char *at = hit->rest;
    uint64_t rank = 0;
    if (ss_take(&at, "#]:", &rank) && rank < SS_MAX_SEEN_RANKS)
        hit->log->world_size = (uint32_t)ss_max(hit->log->world_size, rank + 1);
    if (!(ss_gap_before(hit->window, hit->start) & SS_GAP_BREAK) || hit->window->wrap_width)
        read_interrupted(hit);
}

static const ss_keyword prefix_keywords[] = {
    {"[rank", read_prefix}, {"[E Process", read_interrupted}, {0}};

static void add_keywords(stream *s, const ss_keyword *keyword)
{
    for (; keyword->text; keyword++) {
        char start[sizeof(uint32_t)];
        const char *text = keyword->text;
        for (size_t i = 0; i < sizeof start; i++) {
            text += strspn(text, " ");
            SS_INVARIANT(*text && s->keyword_count < MOST_KEYWORDS);
            start[i] = *text++;
        }
        uint8_t index = ++s->keyword_count;
        s->keywords[index] = keyword;
        s->next[index] = s->first[hash(start)];
        s->first[hash(start)] = index;
    }
}

ss_log *ss_log_create(ss_arena *arena)
{
    ss_log *log = SS_NEW(arena, ss_log, 1);
    stream *s = SS_NEW(arena, stream, 1);
    log->arena = arena;
    log->stream = s;
    s->window = ss_window_create(arena, WINDOW_BYTES);
    s->joined = ss_window_create(arena, 2 * SS_WINDOW_REACH);
    add_keywords(s, prefix_keywords);
    add_keywords(s, ss_collective_keywords);
    add_keywords(s, ss_exception_keywords);
    add_keywords(s, ss_memory_keywords);
    add_keywords(s, ss_launcher_keywords);
    return log;
}

static void scan_up_to(ss_log *log, size_t end)
{
    stream *s = log->stream;
    ss_window_find_wrap_width(&s->window);
    scan(log, &s->window, s->scanned, end);
    s->scanned = end;
}

void ss_log_feed(ss_log *log, const char *bytes, size_t length)
{
    stream *s = log->stream;
    while (length > 0) {
        size_t piece = ss_min(length, s->window.capacity - s->window.length);
        ss_window_add(&s->window, bytes, piece);
        bytes += piece;
        length -= piece;
        if (s->window.length == s->window.capacity) {
            scan_up_to(log, s->window.length - 2 * SS_WINDOW_REACH);
            ss_window_drop(&s->window, s->scanned - SS_WINDOW_REACH);
            s->scanned = SS_WINDOW_REACH;
        }
    }
}

void ss_log_end_file(ss_log *log)
{
    stream *s = log->stream;
    ss_log_feed(log, "\n", 1);
    scan_up_to(log, s->window.length);
    ss_window_clear(&s->window);
    s->scanned = 0;
}

ss_log_rank *ss_log_rank_of(ss_log *log, uint64_t rank)
{
    if (rank >= SS_MAX_SEEN_RANKS)
        return &log->unnamed;
    while (log->ranks.count <= rank)
        SS_PUSH(log->arena, log->ranks, NULL);
    if (!log->ranks.at[rank])
        log->ranks.at[rank] = SS_NEW(log->arena, ss_log_rank, 1);
    log->world_size = (uint32_t)ss_max(log->world_size, rank + 1);
    return log->ranks.at[rank];
}

const char *ss_message_start(const ss_hit *hit)
{
    const char *start = ss_line_start(hit->window, hit->start);
    for (const char *next = start; (next = find_header(next, hit->start)); next++) {
        bool follows_prefix = next[1] == 'E' && next - start < HEADER_BYTES && start[1] == 'r';
        if (!follows_prefix)
            start = next;
    }
    return start;
}

const char *ss_message_end(const ss_hit *hit)
{
    const char *end = ss_line_end(hit->window, hit->rest - 1);
    const char *header = find_header(hit->rest, end);
    return header ? header : end;
}

uint64_t ss_prefix_rank(const ss_hit *hit)
{
    const char *at = ss_message_start(hit);
    uint64_t rank = 0;
    return ss_take(&at, "[rank#]:", &rank) && rank < SS_MAX_SEEN_RANKS ? rank : SS_UNKNOWN;
}

const char *ss_quote(const ss_hit *hit, const char *from, const char *to)
{
    char quote[SYMPTOM_SIZE];
    ss_window_quote(hit->window, from, to, quote, sizeof quote);
    return ss_copy_string(hit->log->arena, quote, strlen(quote));
}

/* The task of Slurm's `3: `, torchrun's `[default3]:` or mpirun's `[1,3]<stderr>:`. */
static uint64_t label_of(const ss_hit *hit)
{
    const char *at = ss_line_start(hit->window, hit->start);
    int32_t slurm_label = ss_line_label(hit->window, hit->start);
    uint64_t label = 0;
    if (ss_take(&at, "[default#]:", &label) || ss_take(&at, "[1,#]<std", &label))
        return label;
    return slurm_label == SS_NONE ? SS_UNKNOWN : (uint64_t)slurm_label;
}

static const char *copy_unless_empty(ss_arena *arena, const char *text)
{
    return *text ? ss_copy_string(arena, text, strlen(text)) : NULL;
}

bool ss_note_failure(const ss_hit *hit, ss_sign sign, uint64_t rank, const char *from)
{
    ss_log *log = hit->log;
    ss_failure *failure = &log->failures[sign];
    const ss_log_rank *record = ss_log_rank_of(log, rank);
    uint64_t label = label_of(hit);
    if (rank < SS_MAX_SEEN_RANKS)
        ss_ranks_add(log->arena, &failure->ranks, (uint32_t)rank, (uint32_t)rank);
    else if (label < SS_MAX_SEEN_RANKS)
        ss_ranks_add(log->arena, &failure->labels, (uint32_t)label, (uint32_t)label);
    if (failure->order)
        return false;
    failure->order = ++log->failure_count;
    failure->symptom = ss_quote(hit, from, ss_message_end(hit));
    failure->where = copy_unless_empty(log->arena, record->where);
    failure->module = copy_unless_empty(log->arena, record->module);
    return true;
}

/* Python's messages are quoted from the exception's name, if it stands before the keyword. */
void ss_read_sign(const ss_hit *hit)
{
    const char *start = ss_message_start(hit);
    const char *from = ss_find_last(start, hit->start, "Error:");
    while (from && from > start && isalpha((unsigned char)from[-1]) &&
           !(ss_gap_before(hit->window, from) & SS_GAP_SPACE))
        from--;
    ss_note_failure(hit, hit->sign, ss_prefix_rank(hit), from ? from : hit->start);
}
