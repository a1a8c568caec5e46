#include "common/plan/file/tables.h"

#include "common/base/size.h"
#include "common/base/text.h"
#include "common/plan/file/rank_list.h"

#define WORLD "world" /* the communicator that needs no entry */
#define MOST_SECTIONS 65536U
#define COMM_BYTES_PER_RANK 20 /* its place, and up to four slots of the hash table */

static ss_status add_comm(ss_plan_reader *r, ss_position at, ss_comm comm)
{
    uint32_t world_size = r->plan->machine.world_size;
    if (r->plan->comms.count == SS_MAX_COMMS)
        return ss_fail_at(r->err, at, "the plan has more than the limit of %s comms; use fewer",
                          ss_format_count(r->scratch, SS_MAX_COMMS));
    if (!comm.members.count)
        SS_PUSH(r->arena, comm.members, (ss_rank_run){0, world_size, 1});
    uint64_t ranks = ss_rank_list_size(&comm.members) * ss_max(ss_rank_list_size(&comm.offsets), 1);
    SS_TRY(ss_charge(r, at,
                     ss_min(ranks, world_size) * COMM_BYTES_PER_RANK +
                         (comm.members.capacity + comm.offsets.capacity) * sizeof(ss_rank_run)));
    ss_error why;
    if (ss_comm_expand(r->arena, &comm, world_size, &why) != SS_OK)
        return ss_fail_at(r->err, at, "communicator %.60s: %s", comm.name, why.message);
    ss_name_entry(r->scratch, &r->comms, comm.name, r->plan->comms.count);
    SS_PUSH(r->arena, r->plan->comms, comm);
    return SS_OK;
}

static ss_status read_runs(ss_plan_reader *r, const ss_node *node, ss_rank_runs *runs_out)
{
    return node ? ss_read_rank_list(r->arena, node, r->plan->machine.world_size, runs_out, r->err)
                : SS_OK;
}

static ss_status read_comm(ss_plan_reader *r, const ss_node *map)
{
    static const char *const keys[] = {"name", "members", "offsets", "joins_replicas", NULL};
    ss_comm comm = {0};
    SS_TRY(ss_node_check_keys(map, "a communicator", keys, 1, r->err));
    SS_TRY(ss_get_text(r, map, "name", &comm.name));
    SS_TRY(read_runs(r, ss_node_get(map, "members"), &comm.members));
    SS_TRY(read_runs(r, ss_node_get(map, "offsets"), &comm.offsets));
    SS_TRY(ss_get_flag(r, map, "joins_replicas", &comm.joins_replicas));
    return add_comm(r, map->at, comm);
}

ss_status ss_find_comm(ss_plan_reader *r, const ss_node *node, ss_position at, uint16_t *comm_out)
{
    ss_node world = {.kind = SS_NODE_SCALAR, .at = at, .key = "comm", .text = WORLD};
    node = node ? node : &world;
    if (ss_equal(node->text, WORLD) && !ss_lookup_get(&r->comms, WORLD))
        SS_TRY(add_comm(r, at, (ss_comm){.name = WORLD}));
    uint32_t index = 0;
    SS_TRY(ss_find_entry(r, node, &r->comms, "comms", r->plan->comms.count, &index));
    *comm_out = (uint16_t)index;
    return SS_OK;
}

static void add_stream(ss_plan_reader *r, const char *name)
{
    ss_name_entry(r->scratch, &r->streams, name, r->plan->streams.count);
    SS_PUSH(r->arena, r->plan->streams, name);
}

static ss_status read_stream(ss_plan_reader *r, const ss_node *node)
{
    const char *name = "";
    SS_TRY(ss_keep_text(r, node, &name));
    add_stream(r, name);
    return SS_OK;
}

static void add_section(ss_plan_reader *r, ss_section section)
{
    ss_name_entry(r->scratch, &r->sections, section.name, r->plan->sections.count);
    SS_PUSH(r->arena, r->plan->sections, section);
}

static ss_status read_section(ss_plan_reader *r, const ss_node *map)
{
    static const char *const keys[] = {"kind", "name", NULL};
    uint8_t kind = SS_SECTION_OTHER;
    SS_TRY(ss_node_check_keys(map, "a section", keys, 0, r->err));
    SS_TRY(SS_GET_WORD(r, map, "kind", section_kinds, &kind));
    ss_section section = {kind, r->words.section_kinds[kind]};
    SS_TRY(ss_get_text(r, map, "name", &section.name));
    add_section(r, section);
    return SS_OK;
}

static ss_status read_frame(ss_plan_reader *r, const ss_node *map, ss_frame *frame)
{
    static const char *const keys[] = {"file", "line", "function", "text", NULL};
    SS_TRY(ss_node_check_keys(map, "a frame", keys, 3, r->err));
    SS_TRY(ss_get_text(r, map, "file", &frame->file));
    SS_TRY(ss_get_number(r, map, "line", 0, UINT32_MAX, &frame->line));
    SS_TRY(ss_get_text(r, map, "function", &frame->function));
    return ss_get_text(r, map, "text", &frame->text);
}

static ss_status read_stack(ss_plan_reader *r, const ss_node *list, ss_stack *stack_out)
{
    SS_TRY(ss_check_list(r, list, SIZE_MAX));
    if (!list || !list->items.count)
        return SS_OK;
    SS_TRY(ss_charge(r, list->at, list->items.count * sizeof(ss_frame)));
    *stack_out = (ss_stack){SS_NEW(r->arena, ss_frame, list->items.count), list->items.count, 0};
    for (size_t i = 0; i < list->items.count; i++)
        SS_TRY(read_frame(r, list->items.at[i], &stack_out->at[i]));
    return SS_OK;
}

ss_status ss_read_origin(ss_plan_reader *r, const ss_node *map, ss_origin *origin_out)
{
    static const char *const keys[] = {"label", "phase", "unit", "parameter", "stack", NULL};
    uint8_t phase = SS_PHASE_SCRIPT;
    SS_TRY(ss_node_check_keys(map, "an origin", keys, 0, r->err));
    SS_TRY(SS_GET_WORD(r, map, "phase", phases, &phase));
    *origin_out = (ss_origin){.phase = phase};
    SS_TRY(ss_get_text(r, map, "label", &origin_out->label));
    SS_TRY(ss_get_text(r, map, "unit", &origin_out->unit));
    SS_TRY(ss_get_text(r, map, "parameter", &origin_out->parameter));
    return read_stack(r, ss_node_get(map, "stack"), &origin_out->stack);
}

ss_status ss_read_exception(ss_plan_reader *r, const ss_node *map, ss_exception *exception_out)
{
    static const char *const keys[] = {"message", "kind", "summary", "cause", "module", NULL};
    uint8_t kind = SS_RAISES_OTHER;
    SS_TRY(ss_node_check_keys(map, "an exception", keys, 0, r->err));
    SS_TRY(SS_GET_WORD(r, map, "kind", exception_kinds, &kind));
    *exception_out = (ss_exception){.kind = kind};
    SS_TRY(ss_get_text(r, map, "message", &exception_out->message));
    SS_TRY(ss_get_text(r, map, "summary", &exception_out->summary));
    SS_TRY(ss_get_text(r, map, "cause", &exception_out->cause));
    return ss_get_text(r, map, "module", &exception_out->module);
}

static ss_status read_table(ss_plan_reader *r, const ss_node *list, size_t most,
                            ss_status (*read_entry)(ss_plan_reader *r, const ss_node *entry))
{
    SS_TRY(ss_check_list(r, list, most));
    for (size_t i = 0; list && i < list->items.count; i++)
        SS_TRY(read_entry(r, list->items.at[i]));
    return SS_OK;
}

/* Their entries come with the operations, in whatever order the file has them. */
static ss_status make_room(ss_plan_reader *r, const ss_node *root)
{
    SS_TRY(ss_check_list(r, ss_node_get(root, "origins"), SIZE_MAX));
    SS_TRY(ss_check_list(r, ss_node_get(root, "exceptions"), SIZE_MAX));
    r->origin_count = ss_max(r->origin_count, 1);
    SS_TRY(
        ss_charge(r, root->at,
                  r->origin_count * sizeof(ss_origin) + r->exception_count * sizeof(ss_exception)));
    for (size_t i = 0; i < r->origin_count; i++)
        SS_PUSH(r->arena, r->plan->origins, (ss_origin){.phase = SS_PHASE_SCRIPT});
    for (size_t i = 0; i < r->exception_count; i++)
        SS_PUSH(r->arena, r->plan->exceptions, (ss_exception){0});
    return SS_OK;
}

ss_status ss_read_plan_tables(ss_plan_reader *r, const ss_node *root)
{
    r->comms = r->streams = r->sections = (ss_lookup){.arena = r->scratch};
    SS_TRY(read_table(r, ss_node_get(root, "comms"), SS_MAX_COMMS, read_comm));
    SS_TRY(read_table(r, ss_node_get(root, "streams"), SS_MAX_STREAMS, read_stream));
    SS_TRY(read_table(r, ss_node_get(root, "sections"), MOST_SECTIONS, read_section));
    if (!r->plan->streams.count)
        add_stream(r, "default");
    if (!r->plan->sections.count)
        add_section(r, (ss_section){SS_SECTION_OTHER, "program"});
    return make_room(r, root);
}
