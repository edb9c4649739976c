/* Explains why a task does not fit a host, by turning the engine's rejections into Aurora's
 * vetoes. */
#include "lib/aurora/state.h"
#include "sched/engine/diagnosis.h"

/* The scores of the vetoes other than resources, by stow_aurora_veto_type. */
static const int32_t scores[] = {1000000, 100000, 10000, 10000};

static void add_shortfalls(const struct aurora_host *host, const struct aurora_config *config,
                           stow_aurora_veto_list *out)
{
    /* A shortfall is scored as a fraction of its resource's range. The range of CPU is 16 cores, in
     * thousandths like its amounts. */
    static const struct {
        const char *name;
        int64_t range;
    } kinds[DIMENSION_COUNT] = {{"CPU", 16000}, {"RAM", 24576}, {"disk", 460800}, {"ports", 1000},
                                {"GPU", 4},     {"CPU", 16000}, {"RAM", 24576}};
    for (size_t i = 0; i < DIMENSION_COUNT; i++) {
        int64_t shortfall = config->needs[i] - host->offer[i],
                score = 1000 * shortfall / kinds[i].range;
        if (shortfall > 0)
            out->at[out->count++] = (stow_aurora_veto){
                STOW_AURORA_VETO_RESOURCES, score < 1000 ? (int32_t)score : 1000, kinds[i].name};
    }
}

/* Returns a filter's place in Aurora's order of checks. The profile's order differs: it has
 * maintenance after the constraints, which are cheaper to test. */
static int64_t step_of(const struct filter *filter)
{
    return filter->reason == STOW_AURORA_VETO_LIMIT ? STOW_AURORA_VETO_CONSTRAINT : filter->reason;
}

static stow_aurora_veto_list vetoes_on(stow_aurora *a, const struct task_class *class, task_id id,
                                       node_id node)
{
    stow_aurora_veto_list vetoes = {a->cluster->nodes[node].def->name};
    const struct aurora_host *host = &a->hosts.at[node];
    const struct filter *first = NULL;
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (step_of(f) < (first ? step_of(first) : STOW_AURORA_VETO_RESOURCES) &&
            filter_rejects_node(a->cluster, f, node))
            first = f;
    if (first) {
        const char *mode = host->mode == STOW_AURORA_MODE_DRAINED ? "drained" : "draining";
        vetoes.at[vetoes.count++] =
            (stow_aurora_veto){(stow_aurora_veto_type)first->reason, scores[first->reason],
                               first->subject ? first->subject : mode};
    } else {
        add_shortfalls(host, a->tasks.at[id].group->config, &vetoes);
    }
    if (!vetoes.count && host->reserved_for && host->reserved_for != a->tasks.at[id].group->serial)
        vetoes.at[vetoes.count++] = (stow_aurora_veto){STOW_AURORA_VETO_RESERVED, 0, vetoes.host};
    bool is_dynamic = vetoes.at[0].type == STOW_AURORA_VETO_LIMIT ||
                      vetoes.at[0].type == STOW_AURORA_VETO_RESERVED;
    vetoes.group = !vetoes.count ? STOW_AURORA_VETOES_EMPTY
                   : is_dynamic  ? STOW_AURORA_VETOES_DYNAMIC
                                 : STOW_AURORA_VETOES_STATIC;
    return vetoes;
}

/* Returns how far the task is from fitting. A veto with a score of 0 is still worse than no
 * veto. */
static int64_t distance(const stow_aurora_veto_list *vetoes)
{
    int64_t sum = vetoes->count > 0;
    for (size_t i = 0; i < vetoes->count; i++)
        sum += vetoes->at[i].score;
    return sum;
}

static stow_status explain(stow_aurora *a, stow_aurora_task name, const char *host,
                           stow_aurora_veto_list *out, stow_error *err)
{
    task_id id;
    node_id node = NO_NODE;
    struct task_class *class;
    *out = (stow_aurora_veto_list){0};
    TRY(aurora_find_task(a, name, true, &id, err));
    if (host)
        TRY(aurora_find_host(a, host, &node, err));
    if (!a->cluster->node_count)
        return STOW_OK;
    TRY(task_class_of(a->cluster, id, &class));
    if (host)
        *out = vetoes_on(a, class, id, node);
    for (node_id block = 0; !host && block < a->cluster->block_count; block++) {
        EACH_BIT (lane, a->offered.at[block]) {
            stow_aurora_veto_list own =
                vetoes_on(a, class, id, block * BLOCK_NODES + (node_id)lane);
            if (!out->host || distance(&own) < distance(out))
                *out = own;
        }
    }
    return cache_status(a->cluster);
}

stow_status stow_aurora_vetoes(stow_aurora *a, stow_aurora_task task, const char *host,
                               stow_aurora_veto_list *out, stow_error *err)
{
    return aurora_leave(a, explain(aurora_enter(a), task, host, out, err), err);
}
