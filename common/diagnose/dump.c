#include "common/diagnose/dump.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/document.h"
#include "common/base/size.h"
#include "common/diagnose/pickle.h"

/* A pickle can name one long list many times, so all that is read of it has a bound. */
enum {
    MOST_KEYS = 64,
    LONGEST_TEXT = 512,
    MOST_GROUPS = 65536,
    STEPS_A_BYTE = 16,
    NOTE_COUNT = 1021
};

typedef enum field {
    OTHER,
    NAME,
    GROUP,
    SEQ,
    P2P_SEQ,
    OLD_SEQ,
    RECORD_ID,
    IS_P2P,
    INPUT_SIZES,
    OUTPUT_SIZES,
    INPUT_DTYPES,
    STATE,
    RETIRED,
    FRAMES,
    FIELD_COUNT
} field;

static const char *const field_names[FIELD_COUNT] = {[NAME] = "profiling_name",
                                                     [GROUP] = "process_group",
                                                     [SEQ] = "collective_seq_id",
                                                     [P2P_SEQ] = "p2p_seq_id",
                                                     [OLD_SEQ] = "seq_id",
                                                     [RECORD_ID] = "record_id",
                                                     [IS_P2P] = "is_p2p",
                                                     [INPUT_SIZES] = "input_sizes",
                                                     [OUTPUT_SIZES] = "output_sizes",
                                                     [INPUT_DTYPES] = "input_dtypes",
                                                     [STATE] = "state",
                                                     [RETIRED] = "retired",
                                                     [FRAMES] = "frames"};

/* A pickle gives repeated keys, names and frames by reference. What was worked out for one is noted
 * by its address, which saves most of the time. */
typedef struct note {
    const void *about, *answer;
} note;
typedef note notes[NOTE_COUNT];

typedef struct entry {
    const char *group, *description;
    ss_dump_entry record;
    uint64_t peer; /* of a send or receive; else SS_UNKNOWN */
    bool is_transfer;
} entry;

typedef struct reader {
    ss_dumps *dumps;
    ss_arena *scratch;
    uint64_t steps_left;
    SS_VEC(entry) entries;
    bool has_overflowed, on_gloo;
    notes fields, ops, frames, kept;
} reader;

static const ss_dump_values *items_of(ss_dump_value value, ss_dump_value_kind kind)
{
    static const ss_dump_values none = {0};
    return value.kind == kind ? value.items : &none;
}

static const char *text_of(ss_dump_value value)
{
    bool is_text =
        value.kind == SS_DUMP_STRING && strnlen(value.string, LONGEST_TEXT) < LONGEST_TEXT;
    return is_text ? value.string : NULL;
}

/* JSON gives some counts as strings. */
static uint64_t count_of(ss_dump_value value)
{
    const char *text = text_of(value);
    if (text && *text >= '0' && *text <= '9')
        return strtoull(text, NULL, 10);
    return value.kind == SS_DUMP_INTEGER && value.integer >= 0 ? (uint64_t)value.integer
                                                               : SS_UNKNOWN;
}

static ss_dump_value get(ss_dump_value dict, const char *key)
{
    const ss_dump_values *items = items_of(dict, SS_DUMP_DICT);
    for (size_t i = 0; i + 1 < ss_min(items->count, 2 * MOST_KEYS); i += 2) {
        const ss_dump_value *own = &items->at[i];
        if (own->kind == SS_DUMP_STRING && *own->string == *key && strcmp(own->string, key) == 0)
            return own[1];
    }
    return (ss_dump_value){SS_DUMP_NONE};
}

static ss_dump_value item(ss_dump_value list, size_t index)
{
    const ss_dump_values *items = items_of(list, SS_DUMP_LIST);
    return index < items->count ? items->at[index] : (ss_dump_value){SS_DUMP_NONE};
}

static bool spend(reader *r, uint64_t steps)
{
    r->steps_left -= ss_min(steps, r->steps_left);
    return r->steps_left > 0;
}

static const void *recall(reader *r, note *known, const void *about,
                          const void *(*work_out)(reader *r, const void *about))
{
    known += (uintptr_t)about % NOTE_COUNT;
    if (known->about != about)
        *known = (note){about, work_out(r, about)};
    return known->answer;
}

static const void *field_named(__attribute__((unused)) reader *r, const void *key)
{
    field i = FIELD_COUNT - 1;
    while (i > OTHER && (*field_names[i] != *(const char *)key || !ss_equal(field_names[i], key)))
        i--;
    return &field_names[i];
}

static void read_fields(reader *r, ss_dump_value dict, ss_dump_value fields_out[FIELD_COUNT])
{
    const ss_dump_values *items = items_of(dict, SS_DUMP_DICT);
    for (size_t i = 0; i + 1 < ss_min(items->count, 2 * MOST_KEYS); i += 2) {
        if (items->at[i].kind != SS_DUMP_STRING)
            continue;
        const char *const *name = recall(r, r->fields, items->at[i].string, field_named);
        fields_out[name - field_names] = items->at[i + 1];
    }
}

static const void *op_named(__attribute__((unused)) reader *r, const void *name)
{
    const char *colon = strchr(name, ':');
    return ss_seen_op_named(colon ? colon + 1 : name);
}

/* The one copy of a text that outlives the reader. */
static const void *keep(reader *r, const void *text)
{
    ss_dumps *dumps = r->dumps;
    if (!text)
        return NULL;
    dumps->strings.arena = dumps->arena;
    char *kept = ss_lookup_get(&dumps->strings, text);
    if (!kept) {
        kept = ss_copy_string(dumps->arena, text, strlen(text));
        *ss_lookup_slot(&dumps->strings, kept) = kept;
    }
    return kept;
}

static uint64_t total_numel(reader *r, ss_dump_value shapes)
{
    const ss_dump_values *tensors = items_of(shapes, SS_DUMP_LIST);
    uint64_t total = tensors->count ? 0 : SS_UNKNOWN;
    SS_EACH (shape, *tensors) {
        const ss_dump_values *dims = items_of(*shape, SS_DUMP_LIST);
        uint64_t numel = 1;
        if (!spend(r, 1 + dims->count))
            return SS_UNKNOWN;
        SS_EACH (dim, *dims)
            numel = ss_mul(numel, count_of(*dim));
        total = ss_add(total, numel);
    }
    return total;
}

/* NULL for a library's. */
static const void *describe_frame(reader *r, const void *items)
{
    ss_dump_value frame = {SS_DUMP_DICT, .items = (ss_dump_values *)items};
    const char *file = spend(r, MOST_KEYS) ? text_of(get(frame, "filename")) : NULL;
    if (!file || strstr(file, "/torch/") || strstr(file, "/lib/python") ||
        !ss_ends_with(file, ".py"))
        return NULL;
    const char *slash = strrchr(file, '/');
    const char *function = text_of(get(frame, "name"));
    return ss_format(r->scratch, "%s:%ju in %s", slash ? slash + 1 : file,
                     (uintmax_t)count_of(get(frame, "line")), function ? function : "?");
}

static const char *script_line(reader *r, ss_dump_value frames)
{
    const ss_dump_values *list = items_of(frames, SS_DUMP_LIST);
    const char *where = NULL;
    for (size_t i = 0; i < list->count && !where && spend(r, 1); i++)
        where = recall(r, r->frames, items_of(list->at[i], SS_DUMP_DICT), describe_frame);
    return where;
}

static ss_record_state state_of(const ss_dump_value *fields, bool on_gloo)
{
    const char *state = text_of(fields[STATE]);
    if (ss_equal(state, "completed"))
        return SS_RECORD_COMPLETED;
    /* NCCL's watchdog also retires work that timed out, but gloo never leaves `scheduled`. */
    if (on_gloo && count_of(fields[RETIRED]) == 1)
        return SS_RECORD_RETIRED;
    return ss_equal(state, "started") ? SS_RECORD_STARTED : SS_RECORD_SCHEDULED;
}

/* "nccl:send 1->2", "nccl:recv 3<-0" */
static uint64_t peer_of(const char *name)
{
    const char *arrow = strpbrk(name, "<-");
    return arrow && arrow[1] ? count_of((ss_dump_value){SS_DUMP_STRING, .string = arrow + 2})
                             : SS_UNKNOWN;
}

static bool read_entry(reader *r, ss_dump_value dict)
{
    ss_dump_value fields[FIELD_COUNT] = {0};
    read_fields(r, dict, fields);
    const char *name = text_of(fields[NAME]);
    ss_dump_value group = fields[GROUP];
    entry e = {.group = text_of(item(group, 0)), .description = text_of(item(group, 1))};
    e.is_transfer = count_of(fields[IS_P2P]) == 1;
    e.record.seq = count_of(fields[e.is_transfer ? P2P_SEQ : SEQ]);
    if (e.record.seq == SS_UNKNOWN)
        e.record.seq = count_of(fields[OLD_SEQ]); /* before torch 2.4 */
    if (!name || !e.group || e.record.seq == SS_UNKNOWN || !spend(r, MOST_KEYS))
        return false;
    bool on_gloo = ss_starts_with(name, "gloo:");
    e.record.call = (ss_seen_call){
        recall(r, r->ops, name, op_named), total_numel(r, fields[INPUT_SIZES]),
        total_numel(r, fields[OUTPUT_SIZES]), text_of(item(fields[INPUT_DTYPES], 0))};
    if (e.record.call.op->agreement == SS_AGREE_ON_NEITHER)
        e.record.call.scalar = NULL;
    e.record.state = state_of(fields, on_gloo);
    e.record.where = script_line(r, fields[FRAMES]);
    e.is_transfer |= ss_equal(e.record.call.op->name, "send_recv");
    e.peer = e.is_transfer ? peer_of(name) : SS_UNKNOWN;
    r->on_gloo |= on_gloo;
    if (!r->entries.count) {
        uint64_t first = count_of(fields[RECORD_ID]);
        r->has_overflowed = first == SS_UNKNOWN ? e.record.seq > 1 : first > 0;
    }
    SS_PUSH(r->scratch, r->entries, e);
    return r->steps_left > 0;
}

static ss_dump_group *group_named(reader *r, const char *name, const char *description)
{
    ss_dumps *dumps = r->dumps;
    dumps->group_of.arena = dumps->arena;
    ss_dump_group *group = ss_lookup_get(&dumps->group_of, name);
    if (group || dumps->groups.count == MOST_GROUPS)
        return group;
    group = SS_NEW(dumps->arena, ss_dump_group, 1);
    group->name = keep(r, name);
    group->is_world = ss_equal(name, "0") || ss_equal(description, "default_pg");
    *ss_lookup_slot(&dumps->group_of, group->name) = group;
    SS_PUSH(dumps->arena, dumps->groups, group);
    return group;
}

static void list_member(ss_dumps *dumps, ss_dump_group *group, uint64_t rank)
{
    if (rank >= SS_MAX_SEEN_RANKS)
        return;
    SS_PUSH(dumps->arena, group->listed, (int32_t)rank);
    dumps->world_size = (uint32_t)ss_max(dumps->world_size, rank + 1);
}

/* `ranks` is the text of a list. Gloo gives one group, without a name: it still counts ranks. */
static void add_config(reader *r, const char *name, ss_dump_value config)
{
    ss_dump_group *group = group_named(r, name, text_of(get(config, "desc")));
    ss_dump_value ranks = get(config, "ranks");
    if (!group || group->listed.count)
        return;
    SS_EACH (rank, *items_of(ranks, SS_DUMP_LIST)) {
        if (!spend(r, STEPS_A_BYTE))
            return;
        list_member(r->dumps, group, count_of(*rank));
    }
    const char *at = ranks.kind == SS_DUMP_STRING && r->steps_left ? ranks.string : "";
    spend(r, STEPS_A_BYTE * strlen(at));
    for (char *end = NULL; (at = strpbrk(at, "0123456789")); at = end)
        list_member(r->dumps, group, strtoull(at, &end, 10));
}

static void add_entry(reader *r, uint32_t rank, entry *e)
{
    ss_dumps *dumps = r->dumps;
    ss_dump_group *group = group_named(r, e->group, e->description);
    if (!group)
        return;
    if (!group->tracks.count || group->tracks.at[group->tracks.count - 1].rank != rank)
        SS_PUSH(dumps->arena, group->tracks, (ss_track){.rank = rank});
    ss_track *track = &group->tracks.at[group->tracks.count - 1];
    e->record.call.scalar = recall(r, r->kept, e->record.call.scalar, keep);
    e->record.where = recall(r, r->kept, e->record.where, keep);
    if (e->is_transfer) {
        if (!track->transfer.call.op && e->record.state < SS_RECORD_RETIRED) {
            track->transfer = e->record;
            track->peer = e->peer;
        }
        return;
    }
    /* Coalesced calls share a number, and the last stands for them all. */
    size_t count = track->records.count;
    if (count && track->records.at[count - 1].seq == e->record.seq)
        track->records.at[count - 1] = e->record;
    else if (!count || track->records.at[count - 1].seq < e->record.seq)
        SS_PUSH(dumps->arena, track->records, e->record);
}

static ss_status parse(ss_arena *scratch, const char *name, const char *bytes, size_t length,
                       ss_dump_value *root_out, ss_error *err)
{
    if (length == 0)
        return ss_fail_at(err, (ss_position){name}, "the dump is empty");
    if (ss_is_pickle(bytes, length))
        return ss_parse_pickle(scratch, name, bytes, length, root_out, err);
    const char *text = NULL;
    ss_node *root = NULL;
    SS_TRY(ss_decode_text(scratch, name, bytes, length, &text, err));
    SS_TRY(ss_parse_json(scratch, name, text, &root, err));
    *root_out = ss_dump_value_of_node(scratch, root);
    return SS_OK;
}

static ss_status read_dump(reader *r, uint32_t rank, const char *name, ss_dump_value root,
                           ss_error *err)
{
    ss_dump_value entries = get(root, "entries");
    if (entries.kind != SS_DUMP_LIST &&
        (entries.kind || get(root, "pg_config").kind != SS_DUMP_DICT))
        return ss_fail_at(err, (ss_position){name},
                          "not a Flight Recorder dump: it has no list of `entries`");
    SS_EACH (fields, *items_of(entries, SS_DUMP_LIST)) {
        if (!read_entry(r, *fields))
            return ss_fail_at(
                err, (ss_position){name},
                "entry %zu is damaged; it needs a `process_group`, a `collective_seq_id`, "
                "a `profiling_name` and sizes of a sane length",
                r->entries.count + 1);
    }
    ss_dumps *dumps = r->dumps;
    const ss_dump_values *configs = items_of(get(root, "pg_config"), SS_DUMP_DICT);
    for (size_t i = 0; i + 1 < configs->count; i += 2) {
        if (text_of(configs->at[i]))
            add_config(r, configs->at[i].string, configs->at[i + 1]);
    }
    SS_EACH (e, r->entries)
        add_entry(r, rank, e);
    ss_ranks_add(dumps->arena, &dumps->ranks, rank, rank);
    if (r->has_overflowed)
        ss_ranks_add(dumps->arena, &dumps->overflowed, rank, rank);
    dumps->world_size = (uint32_t)ss_max(dumps->world_size, rank + 1);
    dumps->on_gloo |= r->on_gloo;
    return SS_OK;
}

ss_status ss_dumps_add(ss_dumps *dumps, uint32_t rank, const char *name, const char *bytes,
                       size_t length, ss_error *err)
{
    reader r = {.dumps = dumps,
                .scratch = ss_arena_create(),
                .steps_left = ss_mul(length, 2 * STEPS_A_BYTE)};
    ss_dump_value root = {SS_DUMP_NONE};
    ss_status status = parse(r.scratch, name, bytes, length, &root, err);
    if (status == SS_OK)
        status = read_dump(&r, rank, name, root, err);
    ss_arena_free(r.scratch);
    return status;
}
