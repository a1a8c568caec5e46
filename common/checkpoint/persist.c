#include "common/checkpoint/persist.h"

#include "common/checkpoint/folder.h"
#include "common/checkpoint/load.h"
#include "common/checkpoint/pretrained.h"
#include "common/checkpoint/save.h"

struct ss_persist {
    const ss_plan *plan;
    const ss_peers *peers;
    ss_pretrained pretrained;
    ss_folder folder; /* process 0 alone changes it */
    bool uncommitted; /* a save has closed since the last commit */

    /* The save or load under way, if `scratch` is set. */
    ss_arena *scratch;
    ss_saver *saver; /* NULL in a load */
    ss_loader loader;
};

ss_status ss_persist_create(ss_arena *arena, const ss_plan *plan, const char *folder,
                            const ss_peers *peers, ss_persist **persist_out, ss_error *err)
{
    if (plan->annotation->job->parallel.tensor.size > 1)
        return ss_fail_at(err, ss_job_position(plan->annotation->job, "parallel.tensor"),
                          "files of weights that parallel.tensor splits are not modelled; run this "
                          "job without %s",
                          folder ? "--checkpoint-dir" : "model.weights");
    ss_persist *persist = SS_NEW(arena, ss_persist, 1);
    *persist = (ss_persist){.plan = plan, .peers = peers, .folder = {.lock = SS_NONE}};
    if (folder)
        persist->folder = ss_folder_at(arena, folder);
    const char *weights = ss_trained_model(plan->annotation->job)->weights_path;
    if (weights) {
        ss_status status = ss_pretrained_open(arena, &persist->pretrained, weights,
                                              plan->annotation->model, peers, err);
        if (status != SS_OK) {
            ss_persist_destroy(persist);
            return status;
        }
    }
    *persist_out = persist;
    return SS_OK;
}

static void end_request(ss_persist *persist)
{
    ss_saver_close(persist->saver);
    ss_source_close(&persist->loader.source);
    ss_arena_free(persist->scratch);
    persist->saver = NULL;
    persist->scratch = NULL;
}

static void drop_uncommitted(ss_persist *persist)
{
    end_request(persist);
    ss_arena *scratch = ss_arena_create();
    ss_folder_abandon(scratch, &persist->folder);
    ss_arena_free(scratch);
    persist->uncommitted = false;
}

void ss_persist_destroy(ss_persist *persist)
{
    if (!persist)
        return;
    drop_uncommitted(persist);
    ss_source_close(&persist->pretrained.source);
}

ss_status ss_persist_read_initial(ss_persist *persist, const ss_piece *piece, ss_error *err)
{
    ss_pretrained *pretrained = &persist->pretrained;
    if (!pretrained->by_parameter)
        return SS_OK;
    return ss_source_read(&pretrained->source, pretrained->by_parameter[piece->weight], piece, err);
}

static ss_status open_save(ss_persist *persist, const ss_request *request,
                           const ss_training_state *training, ss_error *err)
{
    persist->saver = ss_saver_open(request, persist->folder.staging, training, SS_FILE_LIMIT_BYTES);
    ss_status status = SS_OK;
    if (persist->peers->index == 0)
        status =
            ss_folder_stage(request->arena, &persist->folder, request->part, request->sharded, err);
    return ss_peers_agree(persist->peers, status, err);
}

ss_status ss_persist_open(ss_persist *persist, uint32_t action, ss_training_state *training,
                          ss_error *err)
{
    const ss_job *job = persist->plan->annotation->job;
    SS_INVARIANT(persist->folder.path && !persist->scratch);
    SS_INVARIANT(action >= 1 && action <= job->program.count);
    const ss_action *own = &job->program.at[action - 1];
    bool saves = ss_is_save(own);
    bool of_model = own->kind == SS_ACTION_SAVE_MODEL || own->kind == SS_ACTION_LOAD_MODEL;
    if (!saves)
        SS_TRY(ss_persist_commit(persist, err));

    persist->scratch = ss_arena_create();
    ss_request request = {.arena = persist->scratch,
                          .plan = persist->plan,
                          .peers = persist->peers,
                          .at = own->at,
                          .part = of_model ? SS_PART_MODEL : SS_PART_OPTIMIZER,
                          .sharded = own->sharded};
    ss_status status =
        saves ? open_save(persist, &request, training, err)
              : ss_loader_open(&persist->loader, &request, persist->folder.path, training, err);
    if (status != SS_OK)
        drop_uncommitted(persist);
    return status;
}

ss_status ss_persist_write(ss_persist *persist, uint32_t rank, const ss_piece *piece, ss_error *err)
{
    SS_INVARIANT(persist->saver);
    return ss_saver_write(persist->saver, rank, piece, err);
}

ss_status ss_persist_read(ss_persist *persist, const ss_piece *piece, ss_error *err)
{
    SS_INVARIANT(persist->scratch && !persist->saver);
    return ss_loader_read(&persist->loader, piece, err);
}

ss_status ss_persist_close(ss_persist *persist, ss_error *err)
{
    ss_status status = SS_OK;
    if (persist->saver) {
        status = ss_saver_finish(persist->saver, err);
        persist->uncommitted = true;
    }
    if (status == SS_OK)
        end_request(persist);
    else
        drop_uncommitted(persist);
    return status;
}

ss_status ss_persist_commit(ss_persist *persist, ss_error *err)
{
    ss_status status = SS_OK;
    /* A save that never closed spoils those that were to be committed with it. */
    if (persist->uncommitted && !persist->saver) {
        if (persist->peers->index == 0) {
            ss_arena *scratch = ss_arena_create();
            status = ss_folder_commit(scratch, &persist->folder, err);
            ss_arena_free(scratch);
        }
        status = ss_peers_agree(persist->peers, status, err);
    }
    drop_uncommitted(persist);
    return status;
}
