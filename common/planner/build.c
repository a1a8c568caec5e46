#include "common/planner/build.h"

#include "common/base/indices.h"
#include "common/base/limits.h"
#include "common/base/size.h"
#include "common/base/text.h"
#include "common/plan/cursor.h"
#include "common/planner/classes.h"
#include "common/planner/script.h"

/* What the classes' planners share. */
typedef struct builder {
    ss_arena *arena, *scratch;
    const ss_job *job;
    const ss_model *model;
    ss_plan *plan;
    ss_origin_table origins;
    const ss_units *units[2]; /* with ties kept, and cut */
    const ss_route *whole_route;
    ss_action_routes *routes;
    size_t op_budget;
} builder;

static ss_status fail_on_module(const builder *b, ss_position at, const char *name, ss_error *err)
{
    const ss_model *model = b->model;
    const char **names = SS_NEW(b->scratch, const char *, model->modules.count);
    for (size_t i = 0; i < model->modules.count; i++)
        names[i] = model->modules.at[i].name;
    const char *nearest = ss_nearest(name, names, model->modules.count);
    if (nearest && *nearest)
        return ss_fail_at(err, at, "the model has no module '%s'; did you mean '%s'?", name,
                          nearest);
    return ss_fail_at(err, at, "the model has no module '%s'; give a dotted path such as '%s'",
                      name, names[model->modules.count - 1]);
}

static ss_status check_globs(const builder *b, const ss_strings *globs, ss_position at,
                             ss_error *err)
{
    SS_EACH (glob, *globs) {
        bool matches = false;
        SS_EACH (module, b->model->modules)
            matches = matches || ss_glob_matches(*glob, module->name);
        if (!matches)
            return fail_on_module(b, at, *glob, err);
    }
    return SS_OK;
}

static ss_status route_call(builder *b, const ss_action *action, ss_action_routes *routes,
                            ss_error *err)
{
    const ss_model *model = b->model;
    routes->module = ss_model_find_module(model, action->module);
    if (routes->module == SS_NONE)
        return fail_on_module(b, action->at, action->module, err);
    const ss_route *route = ss_route_through(b->scratch, model, routes->module);
    if (!route)
        return ss_fail_at(err, action->at,
                          "'%s' is never called by the model's forward; name a module that is",
                          action->module);
    if (action->via != SS_VIA_ROOT)
        routes->usual = route;
    return SS_OK;
}

static ss_status route_actions(builder *b, ss_error *err)
{
    const ss_job *job = b->job;
    b->whole_route = ss_route_skipping(b->scratch, b->model, NULL);
    b->routes = SS_NEW(b->scratch, ss_action_routes, job->program.count);
    size_t steps = 0;
    for (size_t i = 0; i < job->program.count; i++) {
        const ss_action *action = &job->program.at[i];
        b->routes[i].usual = b->whole_route;
        steps += action->kind == SS_ACTION_CALL || action->skip.modules.count
                     ? (size_t)b->whole_route->count
                     : 0;
        if (steps > SS_MAX_PLAN_OPS)
            return ss_fail_at(err, action->at,
                              "too many actions call or skip modules; use `repeat`");
        if (action->kind == SS_ACTION_CALL)
            SS_TRY(route_call(b, action, &b->routes[i], err));
        if (!action->skip.modules.count)
            continue;
        SS_TRY(check_globs(b, &action->skip.modules, action->at, err));
        b->routes[i].skipping = ss_route_skipping(b->scratch, b->model, &action->skip.modules);
    }
    return SS_OK;
}

static const ss_units *units_of_rank(builder *b, uint32_t rank)
{
    const ss_job *job = b->job;
    /* FSDP2's to_empty swaps the contents of its parameters, which keeps ties. */
    bool cuts = ss_builds_on_meta(job, rank) && !job->model.retie && job->parallel.api != SS_FSDP2;
    if (!b->units[cuts])
        b->units[cuts] = ss_units_wrap(b->arena, job, b->model, cuts);
    return b->units[cuts];
}

/* A job that makes no group of its own uses the default one, and counts its collectives there. */
static void choose_groups(ss_planner *p)
{
    const ss_parallel *parallel = &p->job->parallel;
    bool own_groups = ss_is_hybrid(p->job) || parallel->tensor.size > 1 ||
                      (parallel->api == SS_FSDP2 && parallel->strategy == SS_NO_SHARD);
    bool world_shards = parallel->shard_size == p->job->world_size;
    p->shard_group = !own_groups && world_shards ? SS_GROUP_WORLD : SS_GROUP_SHARD;
    p->replica_group = own_groups ? SS_GROUP_REPLICA : SS_GROUP_WORLD;
}

static void plan_class(builder *b, ss_program *program)
{
    static const ss_api_ops *const apis[] = {
        [SS_FSDP1] = &ss_fsdp1_ops, [SS_FSDP2] = &ss_fsdp2_ops, [SS_DDP] = &ss_ddp_ops};
    const ss_model *model = b->model;
    ss_program_annotation *annotation = SS_NEW(b->arena, ss_program_annotation, 1);
    annotation->units = units_of_rank(b, program->rank);
    annotation->wrapped_at = UINT32_MAX;
    annotation->unit_layouts.count = annotation->units->list.count;
    annotation->unit_layouts.at = ss_no_indices(b->arena, annotation->unit_layouts.count);
    program->annotation = annotation;
    program->event_count = 1;

    ss_planner p = {.arena = b->arena,
                    .scratch = ss_arena_create(),
                    .plan = b->plan,
                    .job = b->job,
                    .model = model,
                    .origins = &b->origins,
                    .annotation = annotation,
                    .units = annotation->units,
                    .whole_route = b->whole_route,
                    .program = program,
                    .rank = program->rank,
                    .api = apis[b->job->parallel.api],
                    .op_budget = b->op_budget};
    p.master_of = ss_no_indices(p.scratch, model->parameters.count);
    p.module_buffers = ss_no_indices(p.scratch, model->buffers.count);
    p.layouts_from = SS_NEW(p.scratch, ss_indices, model->parameters.count);
    choose_groups(&p);
    ss_play_script(&p, b->routes);
    ss_arena_free(p.scratch);
    b->op_budget -= program->ops.count;
}

static ss_runtime runtime_of(ss_arena *arena, const ss_job *job)
{
    ss_runtime runtime = {.torch = job->releases.torch.text,
                          .debug_detail = job->env.debug_detail,
                          .rejection = job->imported.cause,
                          .has_profiler = job->profiled != SS_PROFILE_NOTHING};
    runtime.rejects_uneven =
        runtime.debug_detail && ss_rule_holds(&job->releases, SS_TORCH_DETAIL_REJECTS_UNEVEN);
    if (job->profiled == SS_PROFILE_RANKS)
        ss_ranks_add(arena, &runtime.profiled, 0, job->world_size - 1);
    return runtime;
}

static ss_section_kind section_kind(const ss_action *action)
{
    if (ss_is_save(action))
        return SS_SECTION_SAVE;
    if (ss_is_load(action))
        return SS_SECTION_LOAD;
    if (action->kind == SS_ACTION_STEP)
        return SS_SECTION_STEP;
    return action->kind == SS_ACTION_EVAL ? SS_SECTION_EVAL : SS_SECTION_OTHER;
}

static void fill_tables(ss_arena *arena, const ss_job *job, ss_plan *plan)
{
    static const char *const streams[SS_STREAM_COUNT] = {"compute", "copy-in", "gather", "reduce",
                                                         "replica"};
    uint32_t world = job->world_size;
    uint32_t tensor = job->parallel.tensor.size;
    uint32_t shards = job->parallel.shard_size;
    SS_PUSH(arena, plan->comms, ss_comm_strided(arena, "world", world, 1, world));
    SS_PUSH(arena, plan->comms, ss_comm_strided(arena, "shard", shards, tensor, world));
    SS_PUSH(arena, plan->comms,
            ss_comm_strided(arena, "replica", world / tensor / shards, tensor * shards, world));
    for (size_t i = 0; i < SS_COUNT(streams); i++)
        SS_PUSH(arena, plan->streams, streams[i]);
    SS_PUSH(arena, plan->sections, (ss_section){SS_SECTION_SETUP, "set-up"});
    SS_EACH (action, job->program)
        SS_PUSH(arena, plan->sections,
                (ss_section){section_kind(action), ss_action_name(action->kind)});
}

static ss_status build(builder *b, ss_error *err)
{
    const ss_job *job = b->job;
    if (job->parallel.api != SS_DDP)
        SS_TRY(check_globs(b, &job->parallel.wrap.names,
                           ss_job_position(job, "parallel.wrap.names"), err));
    SS_TRY(route_actions(b, err));
    ss_classes_find(b->arena, b->plan, units_of_rank(b, 0));
    SS_EACH (program, b->plan->programs) {
        plan_class(b, program);
        if (!b->op_budget)
            return ss_fail_at(
                err, ss_job_position(job, "program"),
                "the plan needs more than %s operations; use `repeat` for like actions, "
                "or fewer layers or sets of ranks",
                ss_format_count(b->scratch, SS_MAX_PLAN_OPS));
    }
    return ss_plan_find_classes(b->arena, b->plan, err);
}

ss_status ss_plan_build(ss_arena *arena, const ss_job *job, const ss_model *model,
                        ss_plan **plan_out, ss_error *err)
{
    ss_plan *plan = SS_NEW(arena, ss_plan, 1);
    SS_TRY(ss_machine_load(arena, &job->cluster, job->env.alloc_conf, &plan->machine, err));
    plan->title = job->title;
    plan->runtime = runtime_of(arena, job);
    fill_tables(arena, job, plan);
    ss_annotation *annotation = SS_NEW(arena, ss_annotation, 1);
    *annotation = (ss_annotation){.job = job,
                                  .model = model,
                                  .shards = &plan->comms.at[SS_GROUP_SHARD],
                                  .replicas = &plan->comms.at[SS_GROUP_REPLICA]};
    plan->annotation = annotation;

    builder b = {.arena = arena,
                 .scratch = ss_arena_create(),
                 .job = job,
                 .model = model,
                 .plan = plan,
                 .op_budget = SS_MAX_PLAN_OPS};
    b.origins = (ss_origin_table){
        .arena = arena, .scratch = b.scratch, .plan = plan, .annotation = annotation};
    ss_intern_origin(&b.origins, &(ss_origin_key){.module = SS_NONE, .parameter = SS_NONE}, NULL);
    ss_status status = build(&b, err);
    ss_arena_free(b.scratch);
    if (status == SS_OK)
        *plan_out = plan;
    return status;
}
