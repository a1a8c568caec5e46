#include "common/checkpoint/save.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/json_writer.h"
#include "common/base/size.h"
#include "common/planner/engines.h"

/* What one file holds of one tensor. */
typedef struct item {
    const char *name, *whole_shape;
    const ss_tensor *tensor;
    size_t slot;
    ss_dtype dtype;
    uint64_t first, count;
    const struct file *file;
    uint64_t begin; /* in bytes from the start of the file's data */
    uint64_t written, checksum;
} item;

typedef struct file {
    const char *name, *path;
    SS_VEC(item) items;
    uint64_t data_offset, data_bytes;
    bool leads; /* the save's first file */
} file;

/* What one rank writes: all files of a full save, or one of a sharded save. */
typedef struct share {
    SS_VEC(file) files;
    item **by_slot; /* NULL unless this process writes it */
} share;

struct ss_saver {
    ss_request request;
    const char *folder;
    uint64_t limit_bytes, steps;
    const uint64_t *updates;
    const ss_entry **entries; /* by weight; NULL if the first share holds all of it */
    share *shares;
    uint32_t share_count;
    uint64_t id;
    ss_handle handle;
};

/* Learn how the buffers that hold the wrapped model's weights are cut. */
static void find_shards(ss_saver *saver)
{
    const ss_program *program = ss_plan_program(saver->request.plan, 0);
    int32_t *layout_of = SS_NEW(saver->request.arena, int32_t, program->buffer_count);
    for (size_t i = 0; i < ss_min(program->annotation->wrapped_at, program->ops.count); i++) {
        const ss_op *op = &program->ops.at[i];
        if (op->kind == SS_OP_ALLOC)
            layout_of[op->buffers[0]] = op->alloc.layout;
    }
    SS_EACH (buffer, program->annotation->weights) {
        const ss_layout *layout = &program->annotation->layouts.at[layout_of[*buffer]];
        if (layout->parts == 1)
            continue;
        saver->share_count = layout->parts;
        SS_EACH (entry, layout->entries)
            saver->entries[entry->weight] = entry;
    }
}

ss_saver *ss_saver_open(const ss_request *request, const char *folder,
                        const ss_training_state *training, uint64_t limit_bytes)
{
    ss_arena *arena = request->arena;
    size_t count = request->plan->annotation->model->parameters.count;
    ss_saver *saver = SS_NEW(arena, ss_saver, 1);
    *saver = (ss_saver){
        .request = *request,
        .folder = folder,
        .limit_bytes = request->sharded ? UINT64_MAX : limit_bytes,
        .steps = training->steps,
        .updates =
            memcpy(SS_NEW(arena, uint64_t, count), training->updates, count * sizeof(uint64_t)),
        .entries = SS_NEW(arena, const ss_entry *, count),
        .share_count = 1,
    };
    if (request->sharded)
        find_shards(saver);
    saver->shares = SS_NEW(arena, share, saver->share_count);
    return saver;
}

void ss_saver_close(ss_saver *saver)
{
    if (saver)
        ss_handle_drop(&saver->handle);
}

static void add_note(ss_arena *arena, ss_header *header, const char *key, const char *name,
                     const char *value)
{
    ss_header_note note = {ss_format(arena, "%s%s", key, name), value};
    SS_PUSH(arena, header->notes, note);
}

static const char *decimal(ss_arena *arena, uint64_t value)
{
    return ss_format(arena, "%" PRIu64, value);
}

static uint64_t item_bytes(const item *own)
{
    return own->count * ss_dtype_bytes(own->dtype);
}

static void describe_item(ss_arena *arena, const item *own, bool sharded, ss_header *header)
{
    const ss_shape *shape = &own->tensor->shape;
    ss_header_tensor tensor = {.name = own->name,
                               .dtype = ss_safetensors_dtype_name(own->dtype),
                               .dims = sharded ? &own->count : shape->dims,
                               .rank = sharded ? 1 : shape->rank,
                               .begin = own->begin,
                               .end = own->begin + item_bytes(own)};
    SS_PUSH(arena, header->tensors, tensor);
    add_note(arena, header, SS_NOTE_CHECKSUM, own->name, ss_checksum_text(arena, own->checksum));
    if (sharded) {
        add_note(arena, header, SS_NOTE_FIRST, own->name, decimal(arena, own->first));
        add_note(arena, header, SS_NOTE_SHAPE, own->name, own->whole_shape);
    }
}

static void describe_updates(const ss_saver *saver, ss_arena *arena, ss_header *header)
{
    const ss_tensors *parameters = &saver->request.plan->annotation->model->parameters;
    for (int32_t weight = 0; weight < (int32_t)parameters->count; weight++) {
        if (saver->updates[weight] > 0 && ss_request_weight(&saver->request, weight) == weight)
            add_note(arena, header, SS_NOTE_UPDATES, parameters->at[weight].name,
                     decimal(arena, saver->updates[weight]));
    }
}

static ss_text format_header(const ss_saver *saver, ss_arena *arena, const file *target)
{
    ss_header header = {0};
    add_note(arena, &header, "format", "", "pt");
    add_note(arena, &header, SS_NOTE_VERSION, "", SS_CHECKPOINT_VERSION);
    add_note(arena, &header, SS_NOTE_STEPS, "", decimal(arena, saver->steps));
    add_note(arena, &header, SS_NOTE_SAVE, "", ss_checksum_text(arena, saver->id));
    if (target->leads && saver->request.part == SS_PART_OPTIMIZER)
        describe_updates(saver, arena, &header);
    SS_EACH (own, target->items)
        describe_item(arena, own, saver->request.sharded, &header);
    add_note(arena, &header, SS_NOTE_SEAL, "",
             ss_checksum_text(arena, ss_header_seal(arena, &header)));
    return ss_header_format(arena, &header);
}

static void add_item(const ss_saver *saver, share *own, int32_t weight, ss_content content,
                     ss_slice slice)
{
    ss_arena *arena = saver->request.arena;
    const ss_plan *plan = saver->request.plan;
    const ss_tensor *tensor = &plan->annotation->model->parameters.at[weight];
    ss_precision precision =
        ss_weight_precision(plan->annotation->job, plan->annotation->model,
                            ss_plan_program(plan, 0)->annotation->units, weight);
    item added = {.name = ss_stored_name(arena, tensor->name, content),
                  .whole_shape = ss_dims_text(arena, tensor->shape.dims, tensor->shape.rank),
                  .tensor = tensor,
                  .slot = ss_request_slot(weight, content),
                  .dtype = content == SS_CONTENT_WEIGHTS ? precision.stored : precision.moments,
                  .first = slice.first,
                  .count = slice.count};
    added.checksum = ss_checksum_start(arena, added.dtype, added.whole_shape);
    file *last = &own->files.at[own->files.count - 1];
    if (last->items.count > 0 && last->data_bytes + item_bytes(&added) > saver->limit_bytes) {
        SS_PUSH(arena, own->files, (file){0});
        last = &own->files.at[own->files.count - 1];
    }
    SS_PUSH(arena, last->items, added);
    last->data_bytes += item_bytes(&added);
}

/* Widest dtype first, which keeps every tensor aligned. */
static int in_file_order(const void *a, const void *b)
{
    const item *x = a;
    const item *y = b;
    int narrower = (int)ss_dtype_bytes(y->dtype) - (int)ss_dtype_bytes(x->dtype);
    return narrower ? narrower : (x->slot > y->slot) - (x->slot < y->slot);
}

static void place_items(const ss_saver *saver, share *own, file *target)
{
    if (target->items.at)
        qsort(target->items.at, target->items.count, sizeof(item), in_file_order);
    uint64_t begin = 0;
    SS_EACH (placed, target->items) {
        placed->file = target;
        placed->begin = begin;
        begin += item_bytes(placed);
        own->by_slot[placed->slot] = placed;
    }
    ss_arena *scratch = ss_arena_create();
    target->data_offset = format_header(saver, scratch, target).length;
    ss_arena_free(scratch);
}

static ss_file_id file_id(const ss_saver *saver, uint32_t share_index, uint32_t file_index)
{
    ss_part part = saver->request.part;
    uint32_t files = (uint32_t)saver->shares[share_index].files.count;
    if (saver->request.sharded)
        return (ss_file_id){part, SS_FILE_SHARD, share_index, saver->share_count};
    return (ss_file_id){part, files > 1 ? SS_FILE_INDEXED : SS_FILE_SINGLE, file_index + 1, files};
}

static void begin_share(ss_saver *saver, uint32_t index)
{
    const ss_request *request = &saver->request;
    const ss_tensors *parameters = &request->plan->annotation->model->parameters;
    share *own = &saver->shares[index];
    own->by_slot = SS_NEW(request->arena, item *, ss_request_slots(request));
    SS_PUSH(request->arena, own->files, (file){.leads = index == 0});
    for (int32_t weight = 0; weight < (int32_t)parameters->count; weight++) {
        uint64_t numel = parameters->at[weight].numel;
        ss_slice slice = saver->entries[weight] ? ss_entry_slice(saver->entries[weight], index)
                                                : (ss_slice){.count = index == 0 ? numel : 0};
        bool holds = slice.count > 0 || (numel == 0 && index == 0);
        for (ss_content content = 0; holds && content < SS_CONTENT_KINDS; content++) {
            if (ss_request_covers(request, saver->updates, weight, content))
                add_item(saver, own, weight, content, slice);
        }
    }
    for (uint32_t i = 0; i < own->files.count; i++) {
        file *target = &own->files.at[i];
        target->name = ss_file_name(request->arena, file_id(saver, index, i));
        target->path = ss_format(request->arena, "%s/%s", saver->folder, target->name);
        place_items(saver, own, target);
    }
}

ss_status ss_saver_write(ss_saver *saver, uint32_t rank, const ss_piece *piece, ss_error *err)
{
    const ss_comm *shards = saver->request.plan->annotation->shards;
    uint32_t index = saver->share_count == 1 ? 0 : ss_comm_index(shards, rank);
    if (!saver->shares[index].by_slot)
        begin_share(saver, index);
    item *target = saver->shares[index].by_slot[ss_request_slot(piece->weight, piece->content)];
    if (!target)
        return SS_OK;
    SS_INVARIANT(piece->dtype == target->dtype);
    uint64_t first = ss_max(piece->first, target->first);
    uint64_t end = ss_min(piece->first + piece->count, target->first + target->count);
    if (first >= end)
        return SS_OK;

    uint64_t width = ss_dtype_bytes(target->dtype);
    const void *data = (const char *)piece->data + (first - piece->first) * width;
    uint64_t offset = target->file->data_offset + target->begin + (first - target->first) * width;
    SS_TRY(ss_handle_write(&saver->handle, target->file->path, offset, data, (end - first) * width,
                           err));
    target->checksum += ss_checksum_elements(target->dtype, data, first, end - first);
    target->written += end - first;
    return SS_OK;
}

/* Process 0 takes the shares that got no piece: they may rightly be empty. */
static void adopt_orphans(ss_saver *saver)
{
    uint64_t *writers = SS_NEW(saver->request.arena, uint64_t, saver->share_count);
    for (uint32_t i = 0; i < saver->share_count; i++)
        writers[i] = saver->shares[i].by_slot != NULL;
    saver->request.peers->sum(writers, saver->share_count);
    for (uint32_t i = 0; i < saver->share_count; i++) {
        SS_INVARIANT(writers[i] <= 1);
        if (writers[i] == 0 && saver->request.peers->index == 0)
            begin_share(saver, i);
    }
}

/* Also adds the file's checksums to the save's id. */
static ss_status check_whole(ss_saver *saver, const file *target, ss_error *err)
{
    SS_EACH (own, target->items) {
        SS_INVARIANT(own->written <= own->count);
        if (own->written < own->count)
            return ss_fail_at(err, saver->request.at,
                              "this save leaves tensor '%s' out of %s, so it could not be loaded; "
                              "every rank that holds a shard must take part",
                              own->name, target->name);
        saver->id += own->checksum;
    }
    return SS_OK;
}

static ss_status write_header(ss_saver *saver, const file *target, ss_error *err)
{
    ss_arena *scratch = ss_arena_create();
    ss_text header = format_header(saver, scratch, target);
    SS_INVARIANT(header.length == target->data_offset);
    ss_status status =
        ss_handle_finish(&saver->handle, target->path, header.bytes, header.length, err);
    ss_arena_free(scratch);
    return status;
}

static ss_status write_index(ss_saver *saver, const share *own, ss_error *err)
{
    ss_arena *arena = saver->request.arena;
    uint64_t total_bytes = 0;
    SS_EACH (target, own->files)
        total_bytes += target->data_bytes;
    ss_text text = {.arena = arena};
    ss_json json = {.text = &text};
    ss_json_begin_object(&json, NULL);
    ss_json_begin_object(&json, "metadata");
    ss_json_string(&json, SS_NOTE_VERSION, SS_CHECKPOINT_VERSION);
    ss_json_count(&json, "total_size", total_bytes);
    ss_json_end_object(&json);
    ss_json_begin_object(&json, "weight_map");
    SS_EACH (target, own->files) {
        SS_EACH (listed, target->items)
            ss_json_string(&json, listed->name, target->name);
    }
    ss_json_end_object(&json);
    ss_json_end_object(&json);
    ss_text_put(&text, "\n");
    const char *name = ss_file_name(arena, (ss_file_id){saver->request.part, SS_FILE_INDEX});
    return ss_handle_finish(&saver->handle, ss_format(arena, "%s/%s", saver->folder, name),
                            text.bytes, text.length, err);
}

static ss_status for_own_files(ss_saver *saver,
                               ss_status (*visit)(ss_saver *, const file *, ss_error *),
                               ss_error *err)
{
    for (uint32_t i = 0; i < saver->share_count; i++) {
        SS_EACH (target, saver->shares[i].files)
            SS_TRY(visit(saver, target, err));
    }
    return SS_OK;
}

ss_status ss_saver_finish(ss_saver *saver, ss_error *err)
{
    const ss_peers *peers = saver->request.peers;
    adopt_orphans(saver);
    SS_TRY(ss_peers_agree(peers, for_own_files(saver, check_whole, err), err));
    peers->sum(&saver->id, 1);
    saver->id += saver->steps;
    ss_status status = for_own_files(saver, write_header, err);
    if (status == SS_OK && saver->shares[0].files.count > 1)
        status = write_index(saver, &saver->shares[0], err);
    return ss_peers_agree(peers, status, err);
}
