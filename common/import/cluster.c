#include "common/import/cluster.h"

#include <inttypes.h>

#include "common/base/size.h"

static ss_node *argument(ss_import *import, const char *name, const char *text)
{
    ss_node *node = SS_NEW(import->arena, ss_node, 1);
    *node = (ss_node){
        .kind = SS_NODE_SCALAR, .at = {name, 0, 0}, .key = "the number of GPUs", .text = text};
    return node;
}

/* A scenario's own size, as if a launcher had given it. */
static ss_status read_scenario_size(ss_import *import)
{
    const ss_node *cluster = ss_node_get(import->scenario, "cluster");
    const ss_node *per_node = ss_node_get(cluster, "gpus_per_node");

    SS_TRY(ss_setting_take(import, SS_SET_MACHINES, ss_node_get(cluster, "nodes")));
    SS_TRY(ss_setting_take(import, SS_SET_PROCESSES, per_node));
    if (per_node && !import->settings[SS_SET_MACHINES].node)
        ss_setting_derive(import, SS_SET_MACHINES, 1, per_node);
    import->settings[SS_SET_PROCESSES].value *=
        ss_max(1, ss_setting_value(import, SS_SET_MACHINES));
    return SS_OK;
}

static void put_size(ss_import *import, uint64_t nodes, uint64_t per_node, ss_setting_id nodes_from)
{
    ss_arena *arena = import->arena;

    ss_put_setting(import, "cluster.nodes", ss_format(arena, "%" PRIu64, nodes), nodes_from);
    ss_put_setting(import, "cluster.gpus_per_node", ss_format(arena, "%" PRIu64, per_node),
                   SS_SET_PROCESSES);
}

/* Fill nodes of at most `most` GPUs evenly. */
static void spread(ss_import *import, uint64_t gpus, uint64_t most)
{
    uint64_t per_node = ss_max(1, ss_min(gpus, most));

    while (gpus % per_node != 0)
        per_node--;
    put_size(import, gpus / per_node, per_node, SS_SET_PROCESSES);
    if (gpus > per_node && !ss_is_overridden(import, "cluster.gpus_per_node"))
        ss_import_assume(import, "The %" PRIu64 " GPUs are %" PRIu64 " nodes of %" PRIu64 ".", gpus,
                         gpus / per_node, per_node);
}

static ss_status describe_size(ss_import *import)
{
    const ss_library_setting machines = import->settings[SS_SET_MACHINES];
    uint64_t written = ss_setting_value(import, SS_SET_PROCESSES);
    const char *given = import->arguments->gpus;

    SS_TRY(ss_setting_take(import, SS_SET_PROCESSES,
                           given ? argument(import, "--gpus", given) : NULL));
    if (!given && !written)
        ss_setting_reset(import, SS_SET_PROCESSES, SS_USUAL_NODE_GPUS * ss_max(1, machines.value),
                         SS_SHARDSIM);
    uint64_t gpus = ss_setting_value(import, SS_SET_PROCESSES);
    if (!machines.node || (given && gpus != written && machines.value == 1))
        spread(import, gpus, SS_USUAL_NODE_GPUS);
    else if (given && written && gpus != written)
        spread(import, gpus, written / machines.value);
    else if (gpus % machines.value == 0)
        put_size(import, machines.value, gpus / machines.value, SS_SET_MACHINES);
    else
        return ss_node_refuse(machines.node, import->err,
                              "that does not divide the %" PRIu64 " processes, which are those of "
                              "all machines together; correct one of the two",
                              gpus);
    return SS_OK;
}

ss_status ss_describe_cluster(ss_import *import)
{
    const ss_job_files *arguments = import->arguments;
    const ss_node *cluster = ss_node_get(import->scenario, "cluster");

    /* The scenario's reader will say what is wrong with these. */
    if (import->scenario->kind != SS_NODE_MAP || (cluster && cluster->kind != SS_NODE_MAP))
        return SS_OK;
    if (arguments->gpu) {
        ss_put_node(import, "cluster.gpu", argument(import, "--gpu", arguments->gpu));
        SS_PUSH(import->arena, import->comments, (ss_import_note){"cluster.gpu", "--gpu"});
    }
    if (arguments->scenario && !arguments->gpus)
        return SS_OK;
    if (arguments->scenario)
        SS_TRY(read_scenario_size(import));
    return describe_size(import);
}
