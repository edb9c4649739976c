/* The public calls on tasks. */
#include "lib/api/handle.h"
#include "sched/engine/transaction.h"

/* Returns the engine's label key for a public one. */
static const char *key_of(struct atoms *atoms, const char *key)
{
    return strcmp(key, STOW_KEY_NODE) == 0 ? atom_private(atoms, KEY_NAME) : atom_text(atoms, key);
}

static selector make_selector(struct atoms *atoms, const stow_label *list)
{
    size_t begin = list_begin(atoms);
    for (; list && list->key; list++) {
        const char *key = key_of(atoms, list->key);
        list_add(atoms, require_value(atoms, key, atom_text(atoms, list->value)));
    }
    return list_end(atoms, begin);
}

static LIST(struct spread_constraint) make_spreads(struct atoms *atoms, const stow_spread *list,
                                                   selector nodes)
{
    for (const stow_spread *s = list; s && s->topology_key; s++)
        nodes = selector_with_key(atoms, nodes, key_of(atoms, s->topology_key));
    size_t begin = list_begin(atoms);
    for (; list && list->topology_key; list++) {
        selector counted = make_selector(atoms, list->selector);
        list_add(atoms,
                 ATOM(atoms, struct spread_constraint, .counted = counted, .self_selector = counted,
                      .topology = key_of(atoms, list->topology_key),
                      .scope = list_of_one(atoms, list_of_one(atoms, nodes)),
                      .max_skew = list->max_skew, .min_domains = 1));
    }
    return list_end(atoms, begin);
}

static const struct spec *make_spec(stow_cluster *cluster, const stow_task *task,
                                    const struct amount *requests)
{
    struct atoms *atoms = &cluster->engine->atoms;
    struct spec_draft draft = {.profile = cluster->profile,
                               .requests = requests,
                               .priority = task->priority,
                               .may_preempt = true};
    selector nodes = make_selector(atoms, task->node_selector);
    if (nodes)
        draft.clauses[CLAUSE_NODE_MATCH] =
            list_of_one(atoms, ATOM(atoms, struct node_constraint, list_of_one(atoms, nodes), NULL,
                                    REASON_NODE_MATCH));
    draft.clauses[CLAUSE_HARD_SPREAD] = make_spreads(atoms, task->spread, nodes);

    size_t begin = list_begin(atoms);
    for (const stow_label *t = task->tolerations; t && t->key; t++)
        list_add(atoms, ATOM(atoms, struct toleration, .key = atom_text(atoms, t->key),
                             .value = atom_text(atoms, t->value)));
    draft.clauses[CLAUSE_TOLERATIONS] = list_end(atoms, begin);

    for (const stow_avoid *a = task->avoid; a && a->topology_key; a++)
        list_add(atoms, ATOM(atoms, struct affinity_term, make_selector(atoms, a->selector),
                             key_of(atoms, a->topology_key), TERM_REQUIRED_ANTI_AFFINITY, 1));
    draft.terms = list_end(atoms, begin);
    return spec_make(atoms, &draft);
}

static stow_status add(stow_cluster *cluster, const struct task_def *def, node_id node)
{
    task_id id;
    TRY(atoms_check(&cluster->engine->atoms));
    if (!map_reserve(&cluster->task_by_name, 1))
        return STOW_ENOMEM;
    TRY(task_add(cluster->engine, def, &id));
    if (node != NO_NODE)
        TRY(task_bind(cluster->engine, id, node, NULL));
    map_slot(&cluster->task_by_name, MAP_KEY(def->name))->number = id;
    return STOW_OK;
}

static stow_status check(const stow_task *task, stow_error *err)
{
    if (task->size != sizeof *task || !task->name)
        return error_set(err, STOW_EINVAL,
                         "a task needs a name, and sizeof(stow_task) as its size");
    for (const stow_spread *s = task->spread; s && s->topology_key; s++) {
        if (s->max_skew < 1)
            return error_set(err, STOW_EINVAL, "%s: max_skew is below 1", task->name);
        TRY(handle_check_selector(s->selector, task->name, err));
    }
    for (const stow_avoid *a = task->avoid; a && a->topology_key; a++)
        TRY(handle_check_selector(a->selector, task->name, err));
    TRY(handle_check_selector(task->node_selector, task->name, err));
    return handle_check_labels(task->labels, task->name, err);
}

static stow_status describe_and_add(stow_cluster *cluster, const stow_task *task, stow_error *err)
{
    TRY(check(task, err));
    struct atoms *atoms = handle_enter(cluster);
    node_id node = NO_NODE;
    if (task->node)
        TRY(handle_find_node(cluster, task->node, &node, err));
    const struct amount *requests;
    TRY(handle_amounts(cluster, task->requests, task->name, &requests, err));
    struct task_def def = {.name = atom_text(atoms, task->name), .replaceable = true};
    TRY(handle_set_error(cluster, STOW_OK, "add a task", err));
    if (map_find(&cluster->task_by_name, MAP_KEY(def.name)))
        return error_set(err, STOW_EEXIST, "there is a task %s already", task->name);

    def.spec = make_spec(cluster, task, requests);
    size_t begin = list_begin(atoms);
    handle_add_labels(atoms, task->labels);
    def.labels = list_end(atoms, begin);
    struct transaction both = transaction_begin(cluster->engine);
    stow_status status = transaction_end(cluster->engine, both, add(cluster, &def, node));
    return handle_set_error(cluster, status, "add a task", err);
}

stow_status stow_task_add(stow_cluster *cluster, const stow_task *task, stow_error *err)
{
    size_t resources = cluster->engine->resources.count;
    stow_status status = describe_and_add(cluster, task, err);
    if (status != STOW_OK)
        cluster_forget_resources(cluster->engine, resources);
    return status;
}

static stow_status find_task(stow_cluster *cluster, const char *name, task_id *out, stow_error *err)
{
    const char *atom = atom_text(handle_enter(cluster), name);
    TRY(handle_set_error(cluster, STOW_OK, "find a task", err));
    const struct map_slot *slot = map_find(&cluster->task_by_name, MAP_KEY(atom));
    *out = slot ? (task_id)slot->number : NO_TASK;
    if (!slot)
        return error_set(err, STOW_ENOENT, "there is no task %s", name ? name : "with no name");
    return STOW_OK;
}

stow_status stow_task_remove(stow_cluster *cluster, const char *name, stow_error *err)
{
    task_id id;
    TRY(find_task(cluster, name, &id, err));
    const char *atom = task_at(cluster->engine, id)->name;
    TRY(handle_set_error(cluster, task_remove(cluster->engine, id), "remove a task", err));
    map_remove(&cluster->task_by_name, MAP_KEY(atom));
    return STOW_OK;
}

static stow_status move(struct cluster *engine, task_id id, node_id node)
{
    if (task_at(engine, id)->node != NO_NODE)
        TRY(task_unbind(engine, id));
    return node == NO_NODE ? STOW_OK : task_bind(engine, id, node, NULL);
}

stow_status stow_task_bind(stow_cluster *cluster, const char *task, const char *node,
                           stow_error *err)
{
    task_id id;
    node_id target = NO_NODE;
    TRY(find_task(cluster, task, &id, err));
    if (node)
        TRY(handle_find_node(cluster, node, &target, err));
    struct transaction both = transaction_begin(cluster->engine);
    stow_status status = transaction_end(cluster->engine, both, move(cluster->engine, id, target));
    return handle_set_error(cluster, status, "bind a task", err);
}
