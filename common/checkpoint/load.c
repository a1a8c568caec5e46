#include "common/checkpoint/load.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static ss_status open_own(ss_loader *loader, const char *folder, ss_error *err)
{
    const ss_request *request = &loader->request;
    const char *part = ss_part_name(request->part);
    SS_TRY(ss_source_open_folder(&loader->source, folder, request->part, request->sharded, err));
    if (!loader->source.path)
        return ss_fail(err, SS_EINPUT,
                       "%s: there is no %s.safetensors or other saved %s here; run a job with "
                       "save_%s and this --checkpoint-dir first",
                       folder, part, part, part);
    if (!loader->source.own)
        return ss_fail(err, SS_EINPUT,
                       "%s: not a shardsim checkpoint, as its __metadata__ has no " SS_NOTE_VERSION
                       "; model.weights reads weights from elsewhere",
                       loader->source.path);
    return SS_OK;
}

/* Saving the model alone keeps the older optimizer, which then fits neither it nor the live one. */
static ss_status check_pair(const ss_source *optimizer, const char *folder, uint64_t live_steps,
                            ss_error *err)
{
    if (optimizer->steps == live_steps)
        return SS_OK;
    ss_source model = {.arena = optimizer->arena};
    ss_status status = ss_source_open_folder(&model, folder, SS_PART_MODEL, false, err);
    ss_source_close(&model);
    if (status != SS_OK || !model.own || model.steps == optimizer->steps)
        return status;
    return ss_fail(err, SS_EINPUT,
                   "%s: this optimizer was saved after step %" PRIu64 ", but %s after step "
                   "%" PRIu64 "; save both together, or load only the model",
                   optimizer->path, optimizer->steps, model.path, model.steps);
}

static ss_status read_updates(const ss_loader *loader, uint64_t *updates, ss_error *err)
{
    const ss_model *model = loader->request.plan->annotation->model;
    SS_EACH (note, loader->source.first_header.notes) {
        if (!ss_starts_with(note->key, SS_NOTE_UPDATES))
            continue;
        const char *name = note->key + strlen(SS_NOTE_UPDATES);
        int32_t weight = ss_model_find_parameter(model, name);
        if (weight == SS_NONE || ss_request_weight(&loader->request, weight) != weight ||
            !model->parameters.at[weight].trainable)
            return ss_fail(err, SS_EINPUT,
                           "%s: it has state for tensor '%s', which this job does not train",
                           loader->source.path, name);
        updates[weight] = strtoull(note->value, NULL, 10);
    }
    return SS_OK;
}

static ss_status take_all(ss_loader *loader, const uint64_t *updates, ss_error *err)
{
    const ss_request *request = &loader->request;
    const ss_tensors *parameters = &request->plan->annotation->model->parameters;
    for (int32_t weight = 0; weight < (int32_t)parameters->count; weight++) {
        const ss_tensor *tensor = &parameters->at[weight];
        for (ss_content content = 0; content < SS_CONTENT_KINDS; content++) {
            if (!ss_request_covers(request, updates, weight, content))
                continue;
            const char *name = ss_stored_name(request->arena, tensor->name, content);
            ss_stored stored = ss_source_find(&loader->source, name);
            SS_TRY(ss_source_take(&loader->source, stored, tensor, content, err));
            loader->by_slot[ss_request_slot(weight, content)] = stored;
        }
    }
    SS_EACH (stretch, loader->source.stretches) {
        if (!stretch->taken)
            return ss_fail(err, SS_EINPUT,
                           "%s: tensor '%s' is extra: this job's %s has no such one",
                           stretch->file->path, stretch->name, ss_part_name(request->part));
    }
    return SS_OK;
}

static ss_status match(ss_loader *loader, const char *folder, uint64_t live_steps,
                       uint64_t *updates, ss_error *err)
{
    SS_TRY(open_own(loader, folder, err));
    if (loader->request.part == SS_PART_OPTIMIZER) {
        SS_TRY(check_pair(&loader->source, folder, live_steps, err));
        SS_TRY(read_updates(loader, updates, err));
    }
    return take_all(loader, updates, err);
}

ss_status ss_loader_open(ss_loader *loader, const ss_request *request, const char *folder,
                         ss_training_state *training, ss_error *err)
{
    *loader = (ss_loader){.request = *request,
                          .source = {.arena = request->arena},
                          .by_slot = SS_NEW(request->arena, ss_stored, ss_request_slots(request))};
    size_t count = request->plan->annotation->model->parameters.count;
    uint64_t *updates = SS_NEW(request->arena, uint64_t, count);
    ss_status status = match(loader, folder, training->steps, updates, err);
    SS_TRY(ss_peers_agree(request->peers, status, err));
    SS_TRY(ss_source_verify(&loader->source, request->peers, err));
    training->steps = loader->source.steps;
    if (request->part == SS_PART_OPTIMIZER)
        memcpy(training->updates, updates, count * sizeof *updates);
    return SS_OK;
}

ss_status ss_loader_read(ss_loader *loader, const ss_piece *piece, ss_error *err)
{
    SS_INVARIANT((piece->content == SS_CONTENT_WEIGHTS) == (loader->request.part == SS_PART_MODEL));
    int32_t weight = ss_request_weight(&loader->request, piece->weight);
    ss_stored stored = loader->by_slot[ss_request_slot(weight, piece->content)];
    if (stored.count == 0)
        memset(piece->data, 0, piece->count * ss_dtype_bytes(piece->dtype));
    return ss_source_read(&loader->source, stored, piece, err);
}
