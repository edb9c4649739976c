#include "nomad/whatif/scene.h"

#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/translate.h"
#include "whatif/questions/trial.h"

#include <inttypes.h>

static void start_plan(struct nomad_scene *ns, bool is_move)
{
    ns->plan.made.count = ns->plan.evicted.count = ns->plan.waiting.count = 0;
    ns->plan.departures = ns->displaced = ns->unknown_jobs.count = ns->unfinished.count = 0;
    ns->plan.is_move = is_move;
}

/* An evaluation takes back the task of what fails. The first of each group gets one again. */
static void tally(struct nomad_scene *ns, struct outcome *out)
{
    const struct nomad_group *last = NULL;
    outcome_clear(out);
    out->departures = ns->plan.departures - ns->displaced;
    EACH_IN (i, &ns->plan.made) {
        struct nomad_alloc *alloc = ns->plan.made.at[i];
        if (alloc_is_kept(alloc) && alloc->task != NO_TASK)
            must_push(&out->placed, alloc->task);
        if (alloc->fate != FATE_WAITS)
            continue;
        if (alloc->group != last && !job_is_per_node(alloc->group->job) &&
            !alloc_is_barred(alloc)) {
            translate_planned(ns->nomad, alloc);
            last = alloc->group;
        }
        must_push(&out->missed,
                  (struct miss){nomad_alloc_name(ns->nomad, alloc), alloc->task, alloc->counts});
    }
}

static void play(struct scene *scene, struct outcome *out)
{
    struct nomad_scene *ns = nomad_scene_of(scene);
    start_plan(ns, false);
    nomad_plan_all(&ns->plan);
    tally(ns, out);
}

static void describe(struct scene *scene, bool in_words, struct plan_view *out)
{
    (void)in_words;
    struct nomad_scene *ns = nomad_scene_of(scene);
    EACH_IN (i, &ns->unknown_jobs)
        notes_add_unknown(scene->notes, scene->atoms, ns->unknown_jobs.at[i],
                          atom_text(scene->atoms,
                                    "its allocations must move, but the input lacks the job; "
                                    "add the output of: nomad job inspect"));
    for (size_t i = 0; !scene->forces && i < ns->unfinished.count; i++)
        notes_doubt(scene->notes, scene->atoms, ASSUME_READY, ns->unfinished.at[i],
                    atom_text(scene->atoms, "the drain waits for this batch work, and stops it for "
                                            "good if it has not finished by the deadline"));
    nomad_plan_view(&ns->plan, out);
}

/* No departure frees room on an open node, so what is blocked stays blocked. */
static void expect(struct scene *scene, enum leaving how)
{
    struct nomad_scene *ns = nomad_scene_of(scene);
    cluster_allow_shutting(scene->cluster, OUTSIDE_BY_STATE);
    ns->nomad->shut_state = atom_text(scene->atoms, how == DRAINED ? "draining" : "down");
    EACH_IN (i, &ns->plan.waiting) {
        ns->plan.waiting.at[i]->agenda.count = 0;
        ns->plan.waiting.at[i]->is_waiting = false;
    }
}

struct tenant nomad_tenant(struct scene *scene, task_id task, enum leaving how)
{
    const struct nomad *nomad = nomad_scene_of(scene)->nomad;
    const struct nomad_alloc *alloc = nomad->alloc_of_task.at[task];
    const struct nomad_job *job = alloc->roster->job;
    const struct nomad_group *group = job_group(job, alloc->group_name);
    if (job && job_is_per_node(job))
        return (struct tenant){TENURE_PINNED};
    if (!alloc_is_live(alloc) || alloc->has_successor ||
        (job && (job->is_stopped || (job->group_count && !group))))
        return (struct tenant){TENURE_ENDING};
    uint64_t concerns = group && group->is_sticky ? BIT(CONCERN_LOCAL_DATA) : 0;
    for (size_t i = 0; how == DRAINED && group && i < list_count(group->volumes); i++)
        concerns |= group->volumes[i]->is_read_only ? 0 : BIT(CONCERN_HOST_DATA);
    if (how == DRAINED && job && job_is_batch(job))
        return (struct tenant){TENURE_ENDING, (unsigned)(concerns | BIT(CONCERN_UNFINISHED))};
    if (how == UNREACHABLE && obstacle_while_disconnected(nomad, alloc))
        return (struct tenant){TENURE_BARE, (unsigned)(concerns | BIT(CONCERN_OUTSTAYS)),
                               CONCERN_OUTSTAYS};
    return (struct tenant){TENURE_REPLACED, (unsigned)concerns};
}

static void begin_move(struct scene *scene, bool wakes_all)
{
    (void)wakes_all;
    start_plan(nomad_scene_of(scene), true);
}

static void displace(struct scene *scene, task_id task, enum leaving how)
{
    struct nomad_scene *ns = nomad_scene_of(scene);
    struct nomad_alloc *alloc = ns->nomad->alloc_of_task.at[task];
    struct tenant tenant = nomad_tenant(scene, task, how);
    plan_stop(&ns->plan, alloc);
    ns->displaced++;
    if (tenant.concerns & BIT(CONCERN_UNFINISHED))
        must_push(&ns->unfinished, alloc->roster->key);
    if (tenant.tenure != TENURE_REPLACED)
        return;
    if (!alloc->roster->job) {
        must_push(&ns->unknown_jobs, alloc->roster->key);
        return;
    }
    struct nomad_group *group = alloc_current_group(ns->nomad, alloc);
    struct nomad_alloc *want = plan_want(&ns->plan, alloc->roster, group, alloc->index, alloc);
    want->counts = true;
    want->obstacle =
        how == DRAINED ? NULL : obstacle_after_loss(ns->nomad, alloc, group, how == DELETED);
}

static void settle(struct scene *scene, struct outcome *out)
{
    nomad_plan_settle(&nomad_scene_of(scene)->plan);
    tally(nomad_scene_of(scene), out);
}

static const char *node_name(struct scene *scene, node_id node)
{
    return nomad_node_name(nomad_scene_of(scene)->nomad, node);
}

static const char *task_name(struct scene *scene, task_id task)
{
    struct nomad *nomad = nomad_scene_of(scene)->nomad;
    return nomad_alloc_name(nomad, nomad->alloc_of_task.at[task]);
}

static const char *label_key(struct scene *scene, const char *typed)
{
    bool has_prefix =
        text_begins(typed, "meta.") || text_begins(typed, "attr.") || text_begins(typed, "node.");
    return atom_format(scene->atoms,
                       text_begins(typed, "${")                     ? "%s"
                       : has_prefix                                 ? "${%s}"
                       : text_among(typed, "datacenter class pool") ? "${node.%s}"
                                                                    : "${meta.%s}",
                       typed);
}

static const char *amount_text(struct scene *scene, struct amount amount)
{
    const struct nomad *nomad = nomad_scene_of(scene)->nomad;
    return atom_format(scene->atoms, "%" PRId64 "%s", amount.value,
                       amount.resource == nomad->resources.cpu ? " MHz"
                       : amount.resource == nomad->resources.memory ||
                               amount.resource == nomad->resources.disk
                           ? " MB"
                           : "");
}

static bool parse_amount(struct scene *scene, const char *name, const char *text,
                         struct amount *out)
{
    char *end;
    out->value = strtoll(text, &end, 10);
    return text_among(name, "cpu memory disk") && end != text && !*end && out->value >= 0 &&
           out->value <= MAX_NOMAD_AMOUNT &&
           cluster_resource(scene->cluster, name, &out->resource) == STOW_OK;
}

static void release(struct scene *scene)
{
    nomad_plan_free(&nomad_scene_of(scene)->plan);
    vec_free(&nomad_scene_of(scene)->unknown_jobs);
    vec_free(&nomad_scene_of(scene)->unfinished);
    free(scene);
}

static const struct scene_ops ops = {
    .release = release,
    .node_name = node_name,
    .task_name = task_name,
    .label_key = label_key,
    .amount_text = amount_text,
    .parse_amount = parse_amount,
    .play = play,
    .describe = describe,
    .expect = expect,
    .tenant = nomad_tenant,
    .begin_move = begin_move,
    .displace = displace,
    .settle = settle,
    .concerns =
        {
            [CONCERN_LOCAL_DATA] =
                ("has a sticky ephemeral disk, whose data follows it only if migrate is set "
                 "and the node is up"),
            [CONCERN_OUTSTAYS] =
                ("is not replaced until its lost_after has passed: it has replace = false, no "
                 "reschedule attempt left, or an unfinished deployment"),
            [CONCERN_HOST_DATA] = "writes to a host volume, whose contents stay behind",
            [CONCERN_UNFINISHED] = ("is batch work: the drain waits for it until its deadline, and "
                                    "then stops it for good"),
        },
    .check_type = nomad_check_type,
    .add_node = nomad_add_node,
    .list_scalables = nomad_list_scalables,
    .add_replica = nomad_add_replica,
    .subjects = nomad_subjects,
    .list_remedies = nomad_list_remedies,
    .apply = nomad_apply,
    .word = nomad_word,
    .probe = nomad_probe,
    .is_cordoned = nomad_is_cordoned,
    .uncordon = nomad_uncordon,
    .can_move = nomad_can_move,
    .lift = nomad_lift,
    .land = nomad_land,
};

struct scene *nomad_scene_open(struct nomad *nomad)
{
    /* Its limit iterator takes the logarithm of the number of nodes, and at least 2. */
    uint32_t compared = nomad->nodes.count > 4 ? bits_needed(nomad->nodes.count - 1) : 2;
    struct nomad_scene *ns = must_array(0, struct nomad_scene);
    *ns = (struct nomad_scene){{&ops, nomad->cluster, nomad->atoms, &nomad->trail, &nomad->notes,
                                atom_text(nomad->atoms, "${node.datacenter}"), NULL, compared,
                                nomad->proposals.count > 0},
                               nomad,
                               {nomad}};
    return &ns->scene;
}
