/* Choosing the root cause. A failure on one rank outranks the timeouts that it causes on the
 * others, and a line that names a collective outranks one that does not. */
#include "common/diagnose/diagnosis.h"

#include <signal.h>
#include <string.h>

#include "common/base/size.h"
#include "common/base/text.h"

typedef struct reasoning {
    ss_arena *arena;
    const ss_evidence *evidence;
    const ss_log *log;
    ss_diagnosis *diagnosis;
    ss_ranks waiting; /* in any stall, or in a timeout that names no collective */
} reasoning;

static void note(reasoning *r, const char *text)
{
    ss_strings_add_once(r->arena, &r->diagnosis->notes, text);
}

static ss_ranks ranks_that_exited(const reasoning *r, int32_t code, bool only_first)
{
    ss_ranks ranks = {0};
    SS_EACH (seen, r->log->exits) {
        if (seen->code == code && (seen->is_first || !only_first))
            ss_ranks_add(r->arena, &ranks, seen->rank, seen->rank);
    }
    return ranks;
}

/* Before torch 2.2 a Python error has no prefix, so its rank comes from the GPU or the launcher. */
static ss_ranks ranks_of(const reasoning *r, ss_log_pattern pattern)
{
    const ss_failure *failure = &r->log->failures[pattern];
    if (failure->ranks.count)
        return failure->ranks;
    if (ss_meaning_of(pattern)->kind == SS_HOST_OUT_OF_MEMORY)
        return ranks_that_exited(r, -SIGKILL, false);
    ss_ranks ranks = {0};
    ss_ranks devices = {0};
    SS_EACH (seen, r->log->exits) {
        if (seen->code == 1 &&
            (!failure->devices.count || ss_ranks_contain(&failure->devices, seen->local_rank))) {
            ss_ranks_add(r->arena, &ranks, seen->rank, seen->rank);
            ss_ranks_add(r->arena, &devices, seen->local_rank, seen->local_rank);
        }
    }
    if (ranks.count && ss_ranks_size(&devices) >= ss_ranks_size(&failure->devices)) {
        if (!failure->devices.count)
            ss_strings_add_once(r->arena, &r->diagnosis->assumptions,
                                "The error names no rank, so the ranks that the launcher saw fail "
                                "are taken for it; others may have raised it too.");
        return ranks;
    }
    bool by_label =
        failure->labels.count && !r->log->exits.count &&
        (!failure->devices.count || failure->labels.at[0].first >= failure->devices.at[0].first);
    if (by_label || failure->devices.count)
        ss_strings_add_once(
            r->arena, &r->diagnosis->assumptions,
            by_label
                ? "The error names no rank, so the launcher's label is taken for it."
                : "The error names no rank, so the GPU's number is taken for it, as on one node.");
    return by_label ? failure->labels : failure->devices;
}

static const char *memory_figures(ss_arena *arena, const ss_failure *failure)
{
    ss_text text = {.arena = arena};
    if (!failure->allocated)
        return "";
    ss_text_printf(&text, " Of its %s, tensors held %s, the allocator's cache %s, and %s was free.",
                   ss_format_bytes(arena, failure->capacity),
                   ss_format_bytes(arena, failure->allocated),
                   ss_format_bytes(arena, failure->cached), ss_format_bytes(arena, failure->free));
    uint64_t accounted = ss_add(ss_add(failure->allocated, failure->cached), failure->free);
    if (accounted < failure->capacity / 4 * 3)
        ss_text_printf(
            &text, " The other %s was not this allocator's: look for other processes on the GPU.",
            ss_format_bytes(arena, failure->capacity - accounted));
    else if (failure->cached > failure->bytes && failure->cached > failure->capacity / 10)
        ss_text_put(&text, " The cache was large enough but in pieces; "
                           "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True may help.");
    return ss_text_string(&text);
}

static const char *cause_of(ss_arena *arena, ss_log_pattern pattern, const ss_failure *failure,
                            const char *module)
{
    ss_text text = {.arena = arena};
    if (pattern == SS_PATTERN_GPU_MEMORY && failure->bytes)
        ss_text_printf(&text, "The GPU had no room for %s.",
                       ss_format_bytes(arena, failure->bytes));
    else
        ss_text_put(&text, ss_meaning_of(pattern)->cause);
    if (pattern == SS_PATTERN_HOST_MEMORY && failure->bytes)
        ss_text_printf(&text, " The message names %s.", ss_format_bytes(arena, failure->bytes));
    if (failure->failed_allocs.count)
        ss_text_printf(&text, " The first clone that the log shows to fail is %s.",
                       failure->failed_allocs.at[0].name);
    if (failure->failed_allocs.count && failure->allocated)
        ss_text_printf(&text, " The GPU had no room for its %s.",
                       ss_format_bytes(arena, failure->bytes));
    ss_text_put(&text, memory_figures(arena, failure));
    if (failure->subject)
        ss_text_printf(&text, " The message names %s.", failure->subject);
    if (failure->where && module)
        ss_text_printf(&text, " The script called %s at %s.", module, failure->where);
    else if (failure->where && pattern != SS_PATTERN_FAILED_CLONE)
        ss_text_printf(&text, " The script was at %s.", failure->where);
    return ss_text_string(&text);
}

static void add_failure(reasoning *r, ss_log_pattern pattern)
{
    const ss_failure *failure = &r->log->failures[pattern];
    const ss_pattern_meaning *meaning = ss_meaning_of(pattern);
    ss_diagnosis *diagnosis = r->diagnosis;
    const char *module = meaning->kind == SS_SHARDED_ACCESS ? failure->module : NULL;
    ss_finding finding = {.kind = meaning->kind,
                          .action = SS_NONE,
                          .ranks = ranks_of(r, pattern),
                          .summary = meaning->what,
                          .cause = cause_of(r->arena, pattern, failure, module),
                          .symptom = failure->symptom,
                          .has_device = failure->has_device,
                          .device = failure->device,
                          .bytes = failure->bytes,
                          .module = module};
    SS_EACH (alloc, failure->failed_allocs)
        SS_PUSH(r->arena, finding.failed_allocs, *alloc);
    if (!diagnosis->findings.count) {
        diagnosis->failure = failure;
        diagnosis->pattern = pattern;
        if (meaning->kind != SS_COLLECTIVE_MISMATCH)
            diagnosis->culprits = finding.ranks;
    }
    SS_PUSH(r->arena, diagnosis->findings, finding);
}

/* A launcher looks only every few seconds, and calls the lowest rank that has failed the first. */
static bool only_lost_a_peer(const ss_log *log, const ss_exit *seen)
{
    const ss_log_rank *rank = seen->rank < log->ranks.count ? log->ranks.at[seen->rank] : NULL;
    return log->lost_peer && !*log->unnamed.exception && !(rank && *rank->exception);
}

/* Launchers also kill the processes that outlive another's failure. */
static bool was_killed_first(const reasoning *r)
{
    const ss_log *log = r->log;
    if (log->was_cancelled || log->failures[SS_PATTERN_HOST_MEMORY].order)
        return false;
    ss_ranks first = ranks_that_exited(r, -SIGKILL, true);
    bool follows_timeout = false;
    for (ss_log_pattern pattern = 0; pattern < SS_PATTERN_COUNT; pattern++) {
        uint64_t order = log->failures[pattern].order;
        if (!order || order >= log->failures[SS_PATTERN_KILLED].order ||
            pattern == SS_PATTERN_FAILED_CLONE)
            continue;
        if (ss_meaning_of(pattern)->kind != SS_HANG)
            return false;
        follows_timeout = true;
    }
    if (first.count)
        return !follows_timeout || !ss_ranks_overlap(&first, &r->waiting);
    SS_EACH (seen, log->exits) {
        if (seen->is_first && !only_lost_a_peer(log, seen))
            return false;
    }
    return !follows_timeout;
}

static bool is_a_cause(const reasoning *r, ss_log_pattern pattern)
{
    return r->log->failures[pattern].order && pattern != SS_PATTERN_FAILED_CLONE &&
           (pattern != SS_PATTERN_KILLED || was_killed_first(r));
}

static void add_causes(reasoning *r)
{
    for (uint64_t order = 1; order <= r->log->failure_count; order++) {
        for (ss_log_pattern pattern = 0; pattern < SS_FIRST_VAGUE_PATTERN; pattern++) {
            if (r->log->failures[pattern].order == order && is_a_cause(r, pattern))
                add_failure(r, pattern);
        }
    }
}

/* A timeout that names no collective still shows who waited, and sometimes for whom. */
static void add_vague_stall(reasoning *r, ss_log_pattern pattern)
{
    const ss_failure *failure = &r->log->failures[pattern];
    ss_stall stall = {.seq = SS_UNKNOWN, .symptom = failure->symptom, .waiting = failure->ranks};
    stall.absent = ss_ranks_without(r->arena, &failure->awaited, &failure->ranks);
    if (failure->ranks.count && !r->log->is_folded) {
        ss_ranks_add(r->arena, &stall.silent, 0, r->log->world_size - 1);
        stall.silent = ss_ranks_without(r->arena, &stall.silent, &stall.waiting);
        stall.silent = ss_ranks_without(r->arena, &stall.silent, &stall.absent);
    }
    SS_PUSH(r->arena, r->diagnosis->stalls, stall);
}

static void add_stall(reasoning *r)
{
    const ss_failure *failures = r->log->failures;
    ss_diagnosis *diagnosis = r->diagnosis;
    ss_log_pattern pattern = SS_FIRST_VAGUE_PATTERN;
    while (pattern < SS_PATTERN_COUNT && !failures[pattern].order)
        pattern++;
    bool is_vague = !diagnosis->stalls.count && pattern < SS_PATTERN_COUNT;
    if (is_vague && ss_meaning_of(pattern)->kind != SS_HANG) {
        add_failure(r, pattern);
        return;
    }
    if (is_vague)
        add_vague_stall(r, pattern);
    diagnosis->stall = ss_root_stall(r->arena, &diagnosis->stalls);
    if (!diagnosis->stall)
        return;
    ss_finding finding = ss_stall_finding(r->arena, r->evidence, diagnosis);
    if (is_vague)
        finding.cause = ss_format(r->arena, "%s %s", ss_meaning_of(pattern)->cause, finding.cause);
    if (!finding.symptom && pattern < SS_PATTERN_COUNT)
        finding.symptom = failures[pattern].symptom;
    SS_PUSH(r->arena, diagnosis->findings, finding);
}

static void note_exception(reasoning *r)
{
    const ss_log *log = r->log;
    for (uint32_t rank = 0; rank < log->ranks.count; rank++) {
        if (log->ranks.at[rank] && *log->ranks.at[rank]->exception) {
            note(r, ss_format(
                        r->arena,
                        "Rank %u raised `%s`, which is no failure of sharding that shardsim knows.",
                        rank, log->ranks.at[rank]->exception));
            return;
        }
    }
    if (*log->unnamed.exception)
        note(r, ss_format(r->arena,
                          "The log has `%s`, which is no failure of sharding that shardsim knows.",
                          log->unnamed.exception));
}

static void note_nccl(reasoning *r)
{
    const ss_log *log = r->log;
    if (log->nccl_error) {
        const char *who = log->nccl_error_rank == SS_UNKNOWN
                              ? "A rank"
                              : ss_format(r->arena, "Rank %ju", (uintmax_t)log->nccl_error_rank);
        note(r, ss_format(r->arena, "%s got `%s`.", who, log->nccl_error));
    }
    if (log->network_warning)
        note(r, ss_format(r->arena, "The log has `%s`.", log->network_warning));
    if (log->network_warning || (log->nccl_error && strstr(log->nccl_error, "network")))
        note(r, "That points at the network, or at a process that died on another node: read the "
                "other nodes' logs, and run nccl-tests.");
}

static void note_quiet_dumps(reasoning *r)
{
    const ss_dumps *dumps = &r->evidence->dumps;
    bool has_records = false;
    SS_EACH (group, dumps->groups)
        has_records |= (*group)->tracks.count > 0;
    if (!has_records)
        note(r, "The dumps hold no collectives. Set TORCH_FR_BUFFER_SIZE=2000, or "
                "TORCH_NCCL_TRACE_BUFFER_SIZE in older releases, and run again.");
    else if (dumps->on_gloo && r->diagnosis->undumped.count)
        note(r, "The dumps given agree. Gloo records a call that timed out as finished, so if "
                "the job hung, suspect the ranks without one.");
    else
        note(r, "The dumps agree, and no collective in them is left open.");
}

static void add_notes(reasoning *r)
{
    const ss_log *log = r->log;
    ss_diagnosis *diagnosis = r->diagnosis;
    if (!diagnosis->findings.count)
        note_exception(r);
    else if (diagnosis->findings.at[0].kind == SS_HANG && *log->unnamed.exception &&
             !strstr(diagnosis->findings.at[0].cause, log->unnamed.exception))
        note(r,
             ss_format(r->arena, "A rank that the log does not name raised `%s`, which may be why.",
                       log->unnamed.exception));
    SS_EACH (seen, log->exits) {
        if (seen->is_first && !diagnosis->findings.count && diagnosis->notes.count < 2)
            note(r, ss_format(r->arena, "The launcher saw rank %u fail first, with exit code %d.%s",
                              seen->rank, seen->code,
                              seen->code == -SIGABRT ? " That is usually the NCCL watchdog's "
                                                       "abort; look for its lines further up."
                                                     : ""));
    }
    if (r->evidence->dumps.ranks.count && !diagnosis->findings.count)
        note_quiet_dumps(r);
    if (log->was_cancelled && !diagnosis->findings.count)
        note(r, "The scheduler cancelled the job.");
    if (!diagnosis->findings.count || diagnosis->findings.at[0].kind == SS_HANG)
        note_nccl(r);
    if (!diagnosis->findings.count && !diagnosis->notes.count && !log->world_size)
        note(r, "No line names a rank or an error that shardsim knows. Check that this is the "
                "job's log, and that it includes standard error.");
    if (log->reordered.count)
        note(r, ss_format(r->arena,
                          "FSDP warned that the forward order changed between steps on %s: the "
                          "data decides which modules run there.",
                          ss_ranks_describe(r->arena, &log->reordered)));
    if (log->is_folded && diagnosis->stall)
        note(r, "Ray folded equal lines, so a silent rank proves nothing; RAY_DEDUP_LOGS=0 keeps "
                "them.");
    if (r->evidence->dumps.overflowed.count && diagnosis->stall)
        ss_strings_add_once(r->arena, &diagnosis->assumptions,
                            "The dumps have lost the start of the job; the calls before them are "
                            "taken to have matched.");
}

/* Dumps show more than logs, so where they show a stall the logs' stalls are not needed. */
static void gather_stalls(reasoning *r, uint32_t world_size)
{
    r->diagnosis->stalls = ss_dump_stalls(&r->evidence->dumps);
    if (!r->diagnosis->stalls.count)
        r->diagnosis->stalls = ss_log_stalls(r->log, world_size);
    SS_EACH (stall, r->diagnosis->stalls)
        ss_ranks_merge(r->arena, &r->waiting, &stall->waiting);
    ss_ranks_merge(r->arena, &r->waiting, &r->log->failures[SS_PATTERN_TIMEOUT].ranks);
    ss_ranks_merge(r->arena, &r->waiting, &r->log->failures[SS_PATTERN_STORE_TIMEOUT].ranks);
}

static void find_bystanders(reasoning *r)
{
    ss_diagnosis *diagnosis = r->diagnosis;
    ss_ranks others = ranks_that_exited(r, -SIGTERM, false);
    ss_ranks_merge(r->arena, &others, &r->waiting);
    SS_EACH (seen, r->log->exits) {
        if (only_lost_a_peer(r->log, seen))
            ss_ranks_add(r->arena, &others, seen->rank, seen->rank);
    }
    if (diagnosis->culprits.count)
        diagnosis->bystanders = ss_ranks_without(r->arena, &others, &diagnosis->culprits);
}

ss_diagnosis *ss_diagnose(ss_arena *arena, const ss_evidence *evidence,
                          uint32_t expected_world_size)
{
    ss_diagnosis *diagnosis = SS_NEW(arena, ss_diagnosis, 1);
    reasoning r = {arena, evidence, evidence->log, diagnosis};
    const ss_dumps *dumps = &evidence->dumps;
    diagnosis->world_size = (uint32_t)ss_max(evidence->log->world_size, dumps->world_size);
    diagnosis->unusable = evidence->unusable;
    SS_EACH (group, dumps->groups)
        diagnosis->is_world_size_exact |= (*group)->is_world && (*group)->listed.count;
    if (dumps->ranks.count) {
        ss_ranks_add(arena, &diagnosis->undumped, 0, dumps->world_size - 1);
        diagnosis->undumped = ss_ranks_without(arena, &diagnosis->undumped, &dumps->ranks);
    }
    gather_stalls(&r, (uint32_t)ss_max(diagnosis->world_size, expected_world_size));
    SS_EACH (stall, diagnosis->stalls) {
        SS_EACH (party, stall->parties)
            diagnosis->world_size =
                (uint32_t)ss_max(diagnosis->world_size, ss_implied_group_size(&party->call));
    }

    add_causes(&r);
    if (!diagnosis->findings.count)
        add_stall(&r);
    /* It only warns, so the job goes on and whatever ended it leads. */
    if (r.log->failures[SS_PATTERN_FAILED_CLONE].order &&
        !ss_findings_find(&diagnosis->findings, SS_OUT_OF_MEMORY))
        add_failure(&r, SS_PATTERN_FAILED_CLONE);
    find_bystanders(&r);
    add_notes(&r);
    return diagnosis;
}
