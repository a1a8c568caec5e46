/* Python's tracebacks and exceptions. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "common/base/size.h"
#include "common/base/text.h"
#include "common/diagnose/keywords.h"

enum { LINE_NUMBER_SIZE = 24 };

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

/* The start of the dotted name that ends at `end`. */
static const char *name_before(const ss_hit *hit, const char *limit, const char *end)
{
    const char *at = end;
    while (at > limit && is_name_character(at[-1]) &&
           (at == end || !(ss_gap_before(hit->window, at) & SS_GAP_SPACE)))
        at--;
    return at;
}

static bool holds_any(const char *from, const char *to, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (ss_find(from, to, patterns[i]))
            return true;
    }
    return false;
}

static void read_traceback(const ss_hit *hit)
{
    ss_log_rank *rank = ss_log_rank_of(hit->log, ss_prefix_rank(hit));
    rank->where[0] = rank->module[0] = '\0';
}

/* From a source line such as `patches = net.embedding(images)`, the part after the model. */
static void read_called_module(const ss_hit *source, ss_log_rank *rank)
{
    static const char *const not_models[] = {"self.", "torch.", "F.", "nn."};
    const char *call = ss_find(source->start, ss_line_end(source->window, source->start), "(");
    const char *name = call ? name_before(source, source->start, call) : NULL;
    const char *dot = name ? ss_find(name, call, ".") : NULL;
    if (!dot || holds_any(name, name + 1, not_models, SS_COUNT(not_models)))
        return;
    dot++;
    ss_take(&dot, "module.");
    const char *module_end = ss_find_last(dot, call, ".forward(");
    if (!ss_take(&dot, "generate(") && !ss_take(&dot, "forward("))
        ss_window_quote(source->window, dot, module_end ? module_end : call, rank->module,
                        sizeof rank->module);
}

static void read_frame(const ss_hit *hit)
{
    static const char *const libraries[] = {"-packages", "/lib/python", "<frozen", "/bin/"};
    const char *end = ss_message_end(hit);
    const char *path_end = ss_find(hit->rest, end, "\", line");
    const char *at = path_end;
    uint64_t line = 0;
    if (!at || !ss_take(&at, "\", line #,", &line) ||
        holds_any(hit->rest, path_end, libraries, SS_COUNT(libraries)))
        return;
    uint64_t number = ss_prefix_rank(hit);
    ss_log_rank *rank = ss_log_rank_of(hit->log, number);
    const char *slash = ss_find_last(hit->rest, path_end, "/");
    char file[SS_NAME_SIZE - LINE_NUMBER_SIZE];
    ss_window_quote(hit->window, slash ? slash + 1 : hit->rest, path_end, file, sizeof file);
    (void)snprintf(rank->where, sizeof rank->where, "%s:%ju", file, (uintmax_t)line);
    rank->module[0] = '\0';

    ss_hit source = *hit;
    source.start = ss_find(end, ss_line_end(hit->window, end), "(");
    if (source.start && ss_prefix_rank(&source) == number) {
        source.start = end;
        if (!ss_find(end, ss_line_end(hit->window, end), "Traceback ("))
            read_called_module(&source, rank);
    }
}

/* Any exception. Those that only pass on another process's failure are left out. */
static void read_exception(const ss_hit *hit)
{
    static const char *const consequences[] = {"ChildFailedError",
                                               "SignalException",
                                               "CalledProcessError",
                                               "ProcessExitedException",
                                               "ProcessRaisedException",
                                               "DistBackendError",
                                               "DistNetworkError",
                                               "DistStoreError",
                                               "Rendezvous",
                                               "NCCL",
                                               "nccl",
                                               "gloo",
                                               "by peer",
                                               "monitoredBarrier",
                                               "BrokenPipe",
                                               "Timed out"};
    const char *name = name_before(hit, ss_message_start(hit), hit->rest - 1);
    const char *end = ss_message_end(hit);
    bool is_class = name < hit->start || ss_starts_with(hit->start, "Exception");
    hit->log->lost_peer |=
        ss_find(name, end, "by peer") || ss_find(name, end, "remote process exited");
    if (!is_class || holds_any(name, end, consequences, SS_COUNT(consequences)))
        return;
    ss_log_rank *rank = ss_log_rank_of(hit->log, ss_prefix_rank(hit));
    if (hit->window->lines.count > 1 || !*rank->exception)
        ss_window_quote(hit->window, name, end, rank->exception, sizeof rank->exception);
}

static void read_with_subject(const ss_hit *hit, const char *from, const char *to)
{
    ss_failure *failure = &hit->log->failures[hit->pattern];
    ss_read_pattern(hit);
    if (!failure->subject && from && to && from < to)
        failure->subject = ss_quote(hit, from, to);
}

static void read_mixed_tensor(const ss_hit *hit)
{
    const char *at = hit->rest;
    if (ss_take(&at, "distributed and non-distributed") || ss_take(&at, "torch.Tensor and DTensor"))
        read_with_subject(hit, ss_find_last(ss_message_start(hit), hit->start, "aten."),
                          hit->start - 1);
}

static void read_missing_class(const ss_hit *hit)
{
    const char *at = hit->rest;
    bool is_named = !ss_take(&at, "to wrap");
    read_with_subject(hit, at, is_named ? ss_find(at, ss_message_end(hit), "in the model") : NULL);
}

static void read_shared_parameter(const ss_hit *hit)
{
    const char *name = ss_find_last(ss_message_start(hit), hit->start, "Parameter '");
    if (name)
        ss_take(&name, "Parameter '");
    read_with_subject(hit, name, hit->start);
}

static void read_unused_parameters(const ss_hit *hit)
{
    const char *at = hit->rest;
    uint64_t rank = 0;
    if (!ss_take(&at, "#:", &rank))
        return;
    ss_note_failure(hit, hit->pattern, rank, hit->start);
    if (isalpha((unsigned char)*at))
        read_with_subject(hit, at, ss_message_end(hit));
}

/* A matrix product whose weight came as a vector. */
static void read_size_mismatch(const ss_hit *hit)
{
    const char *at = hit->rest;
    uint64_t n = 0;
    uint64_t numel = 0;
    if (ss_take(&at, "input (")) {
        if (!ss_take(&at, "#), mat (#x#), vec (#)", &n, &n, &n, &numel))
            numel = 0;
    } else if (!ss_take(&at, "#, #x#,", &n, &n, &n) ||
               !ss_take_last_number(hit->window, &at, &numel)) {
        return;
    }
    ss_failure *failure = &hit->log->failures[hit->pattern];
    ss_read_pattern(hit);
    failure->numel = failure->numel ? failure->numel : numel;
}

const ss_keyword ss_exception_keywords[] = {
    {"Traceback (most recent", read_traceback},
    {"File \"", read_frame},
    {"Error:", read_exception},
    {"Exception:", read_exception},
    {"is a view and its base or another view of its base has been modified", ss_read_pattern,
     SS_PATTERN_STALE_VIEW},
    {"out of bounds for storage of size 0", ss_read_pattern, SS_PATTERN_FREED_STORAGE},
    {"non-zero number of elements, but its data is not allocated", ss_read_pattern,
     SS_PATTERN_FREED_STORAGE},
    {"mat2 must be a matrix, got 1-D", ss_read_pattern, SS_PATTERN_FLAT_SHARD},
    {"'weight' must be 2-D", ss_read_pattern, SS_PATTERN_FLAT_SHARD},
    {"weight should have at least three dimensions", ss_read_pattern, SS_PATTERN_FLAT_SHARD},
    {"size mismatch, got", read_size_mismatch, SS_PATTERN_FLAT_SHARD},
    {"got mixed", read_mixed_tensor, SS_PATTERN_MIXED_TENSOR},
    {"uniform `requires_grad`", ss_read_pattern, SS_PATTERN_MIXED_TRAINABLE},
    {"with uniform requires_grad", ss_read_pattern, SS_PATTERN_MIXED_TRAINABLE},
    {"tensors with uniform dtype", ss_read_pattern, SS_PATTERN_MIXED_DTYPES},
    {"requires uniform dtype", ss_read_pattern, SS_PATTERN_MIXED_DTYPES},
    {"expects uniform original parameter dtype", ss_read_pattern, SS_PATTERN_MIXED_DTYPES},
    {"expects uniform gradient dtype", ss_read_pattern, SS_PATTERN_MIXED_DTYPES},
    {"Could not find the transformer layer class", read_missing_class, SS_PATTERN_MISSING_CLASS},
    {"Expected to have finished reduction in the prior", ss_read_pattern,
     SS_PATTERN_UNUSED_PARAMETER},
    {"which did not receive grad for rank", read_unused_parameters, SS_PATTERN_UNUSED_PARAMETER},
    {"' is shared with a parameter already managed", read_shared_parameter,
     SS_PATTERN_TIE_ACROSS_UNITS},
    {"Cannot writeback when the gradient shape", ss_read_pattern, SS_PATTERN_TIE_ACROSS_UNITS},
    {"does not support containers that do not", ss_read_pattern, SS_PATTERN_WRAPPED_CONTAINER},
    {"`_is_root` should not have been set", ss_read_pattern, SS_PATTERN_FALSE_ROOT},
    {"has already been lazily initialized", ss_read_pattern, SS_PATTERN_FALSE_ROOT},
    {"optimizer got an empty parameter list", ss_read_pattern, SS_PATTERN_NOTHING_TRAINS},
    {"is not needed when a module doesn't have any parameter", ss_read_pattern,
     SS_PATTERN_NOTHING_TRAINS},
    {"Tensors of the same index must be on the same device", ss_read_pattern,
     SS_PATTERN_STATE_ON_HOST},
    {"cannot import name 'fully_shard'", ss_read_pattern, SS_PATTERN_NO_FSDP2},
    {"Device does not support bfloat16", ss_read_pattern, SS_PATTERN_NO_BF16},
    {"'FullyShardedDataParallel' object is not iterable", ss_read_pattern,
     SS_PATTERN_WRAPPED_CONTAINER},
    {0},
};
