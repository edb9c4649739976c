/* Racks and blocks are labels of the nodes, from which the engine makes its domain tree. */
#include "eval/replay/racks.h"

#include "kube/batch/volcano_topology.h"

/* Sets `*count` to a flag's number, or to 0 if the flag is a label's key or NULL. */
static stow_status read_count(const char *name, const char *flag, size_t *count, stow_error *err)
{
    bool is_number = flag && !flag[strspn(flag, "+-.0123456789")];
    char *end = NULL;
    long number = is_number ? strtol(flag, &end, 10) : 0;
    if (is_number && (*end || number < 1 || number > MAX_TRACE_NODES))
        return error_set(err, STOW_EINVAL,
                         "--%s \"%.80s\" is not a label, or a number from 1 to %d", name, flag,
                         MAX_TRACE_NODES);
    *count = (size_t)number;
    return STOW_OK;
}

static struct kube_node *node_at(const struct trace *trace, size_t index)
{
    return store_get(&trace->kube->store, KIND_NODE, trace->nodes.at[index]);
}

/* Gives each run of `count` values of the label `inner` one value of the label `key`. */
static void number_domains(struct trace *trace, const char *key, const char *inner, size_t count)
{
    struct atoms *atoms = trace->kube->atoms;
    struct map positions = {0};
    EACH_IN (i, &trace->nodes) {
        struct kube_node *node = node_at(trace, i);
        const char *value = labels_value(node->labels, inner);
        if (!value)
            continue;
        struct map_slot *position = must_slot(&positions, value);
        position->number = position->number ? position->number : (int64_t)positions.count;
        const char *name = atom_format(atoms, "%zu", (size_t)(position->number - 1) / count);
        node->labels =
            list_join(atoms, node->labels, list_of_one(atoms, label_make(atoms, key, name)));
    }
    map_free(&positions);
}

static size_t count_labelled(const struct trace *trace, const char *key, const char *other)
{
    size_t count = 0;
    EACH_IN (i, &trace->nodes) {
        label_list labels = node_at(trace, i)->labels;
        count += labels_value(labels, key) && labels_value(labels, other);
    }
    return count;
}

/* Writes the key of one level, or NULL if the nodes do not have that level. */
static stow_status define_level(struct trace *trace, const char *name, const char *flag,
                                const char *inner, const char **key, stow_error *err)
{
    struct atoms *atoms = trace->kube->atoms;
    size_t count = 0;
    TRY(read_count(name, flag, &count, err));
    *key = count ? atom_private(atoms, name) : atom_text(atoms, flag ? flag : name);
    if (count)
        number_domains(trace, *key, inner, count);
    if (count_labelled(trace, *key, *key))
        return STOW_OK;
    *key = NULL;
    return flag ? error_set(err, STOW_EINVAL, "--%s: no node has the label \"%.80s\"", name, flag)
                : STOW_OK;
}

static stow_status check_jobs(struct trace *trace, stow_error *err)
{
    bool has_gangs = false;
    EACH_OF (struct trace_job, job, trace->jobs.at, trace->jobs.count) {
        enum rack_level widest = job->required > job->preferred ? job->required : job->preferred;
        const char *name = trace->racks.levels ? BLOCK_LABEL : RACK_LABEL;
        if (widest > list_count(trace->racks.levels))
            return error_set(err, STOW_EINVAL,
                             "%s: the job %.80s asks for a level that the nodes do not have; give "
                             "them a column %s, or use --%s",
                             trace->name, job->name, name, name);
        if (trace->racks.levels && !trace->racks.are_asked_for && job->count > 1) {
            job->preferred = LEVEL_RACK;
            has_gangs = true;
        }
    }
    if (has_gangs)
        ASSUME(trace->kube, "the trace has no column require or prefer, so each job of several "
                            "tasks prefers a rack");
    return STOW_OK;
}

stow_status racks_define(struct trace *trace, const char *rack, const char *block, stow_error *err)
{
    struct atoms *atoms = trace->kube->atoms;
    const char *rack_key, *block_key = NULL;
    TRY(define_level(trace, RACK_LABEL, rack, trace->kube->names.name, &rack_key, err));
    if (!rack_key && block)
        return error_set(err, STOW_EINVAL, "--block needs racks; give --rack too");
    if (rack_key) {
        TRY(define_level(trace, BLOCK_LABEL, block, rack_key, &block_key, err));
        trace->racks.levels = list_join(atoms, block_key ? list_of_one(atoms, block_key) : NULL,
                                        list_of_one(atoms, rack_key));
        size_t inside = count_labelled(trace, rack_key, trace->racks.levels[0]);
        if (inside < trace->nodes.count)
            ASSUME(trace->kube, "nodes that lack a rack%s are in no rack: %zu",
                   block_key ? " or a block" : "", trace->nodes.count - inside);
    }
    return check_jobs(trace, err);
}

static const struct domain_layout *layout_of(const struct trace *trace)
{
    return ATOM(trace->kube->atoms, struct domain_layout, trace->racks.levels);
}

/* Kueue's lowest level is the host, so its tiers are one higher. It starts at the level that the
 * job names, and a job names only one. A job that names none is "unconstrained", and takes the
 * fullest hosts. */
static const struct job_topology *topology_in_kueue(const struct trace *trace,
                                                    const struct trace_job *job)
{
    struct atoms *atoms = trace->kube->atoms;
    enum rack_level level = job->required ? job->required : job->preferred;
    LIST(char) levels = list_join(atoms, level ? trace->racks.levels : NULL,
                                  list_of_one(atoms, trace->kube->names.name));
    return ATOM(atoms, struct job_topology, ATOM(atoms, struct domain_layout, levels),
                ATOM(atoms, struct subgroup, .first_tier = level + 1,
                     .last_tier = job->required ? level + 1 : ROOT_TIER),
                .choice = CHOOSE_FIRST_TIGHTEST,
                .fill = level ? FILL_LEVEL_BY_LEVEL : FILL_FULLEST_FIRST);
}

void racks_confine(struct trace *trace, const struct trace_job *job, enum rack_choice choice,
                   struct job *scheduled)
{
    struct atoms *atoms = trace->kube->atoms;
    struct batch_state *b = trace->kube->batch;
    struct job_def def = scheduled->def;
    bool is_volcano = choice == RACKS_AS_VOLCANO;
    if (choice == RACKS_AS_KUEUE)
        def.topology = topology_in_kueue(trace, job);
    else if (job->required || job->preferred)
        def.topology = ATOM(
            atoms, struct job_topology, layout_of(trace),
            ATOM(atoms, struct subgroup, .last_tier = job->required ? job->required : ROOT_TIER),
            b->config.hyper_node_weights, is_volcano ? CHOOSE_MOST_USED : CHOOSE_LEAST_ROOM,
            is_volcano ? FILL_BY_NODE_SCORE : FILL_FEWEST_DOMAINS);
    def.scoring = is_volcano ? volcano_scoring(b, layout_of(trace)) : NULL;
    must_succeed(job_define(scheduled, def));
}

static const struct domain_tree *tree_of(const struct trace *trace)
{
    const struct domain_tree *tree = queue_tree_domains(&trace->kube->queue_tree, layout_of(trace));
    must_have_memory(tree);
    return tree;
}

bool racks_place_tasks(struct replay_run *run, size_t job, const task_id *tasks)
{
    enum rack_level level = run->trace->jobs.at[job].required;
    if (!level)
        return replay_place_tasks(run, job, tasks, NULL);
    const struct domain_tree *tree = tree_of(run->trace);
    size_t words = run->trace->kube->cluster->block_count;
    uint64_t *among = must_array(words, uint64_t);
    bool is_placed = false;
    EACH_OF (const struct tree_domain, domain, tree->domains.at, tree->domains.count) {
        if (is_placed || domain->tier != level)
            continue;
        memset(among, 0, words * sizeof *among);
        for (uint32_t at = domain->first_node; at < domain->node_end; at++)
            bits_add(among, tree->nodes.at[at]);
        is_placed = replay_place_tasks(run, job, tasks, among);
    }
    free(among);
    return is_placed;
}

bool racks_hold_in_one(struct trace *trace, const struct active_job *active)
{
    if (!trace->racks.levels)
        return false;
    const struct domain_tree *tree = tree_of(trace);
    uint32_t rack = tree->domain_of.at[active->pods[0].node];
    EACH_OF (const struct active_pod, pod, active->pods, active->job->count)
        if (tree->domain_of.at[pod->node] != rack)
            return false;
    return rack != ROOT_DOMAIN;
}
