/* Checks the relations between queues and their limits, as YuniKorn does when it loads
 * queues.yaml. */
#include "kube/batch/yunikorn.h"

/* A queue with its ancestors. */
struct queue_chain {
    const struct declared_queue *queue;
    const struct queue_chain *parent;
};

/* A document node that only carries the record's line, for an error message. */
#define AT(record) (&(struct doc){.line = (uint32_t)(record)->line})

/* Returns the name of a resource that both lists have and that is larger in `small`, or NULL. */
static const char *exceeded_resource(const struct reader *r, const struct amount *small,
                                     const struct amount *large)
{
    EACH_AMOUNT (i, small) {
        EACH_AMOUNT (j, large) {
            const char *name = kube_of(r)->cluster->resources.at[small[i].resource]->name;
            if (small[i].resource == large[j].resource && small[i].value > large[j].value)
                return name == kube_of(r)->names.cpu ? "vcore" : name;
        }
    }
    return NULL;
}

/* Returns the queue's guarantee. If it has none, or with `only_children`, returns the sum of its
 * children's. */
static wide guaranteed(const struct declared_queue *queue, int64_t resource, bool only_children)
{
    wide all = only_children ? 0 : amounts_value(queue->guaranteed, resource);
    for (size_t i = 0, count = all ? 0 : list_count(queue->children); i < count; i++)
        all += guaranteed(queue->children[i], resource, false);
    return all;
}

static void check_child_guarantees(struct reader *r, const struct declared_queue *queue,
                                   const struct amount *bounds, const char *what)
{
    EACH_AMOUNT (i, bounds) {
        struct amount children_total = {
            bounds[i].resource,
            (int64_t)wide_min(guaranteed(queue, bounds[i].resource, true), INT64_MAX)};
        const char *name = exceeded_resource(r, amounts_make(r->atoms, &children_total, 1), bounds);
        if (name)
            field_fail(r, AT(queue), "the children of %.200s are guaranteed more %.80s than its %s",
                       queue->name, name, what);
    }
}

static void check_names(struct reader *r, const struct declared_queue *queue, bool of_groups)
{
    LIST(char) seen = NULL;
    const char *everyone = atom_text(r->atoms, "*");
    EACH (i, queue->limits) {
        const struct user_limit *limit = queue->limits[i];
        LIST(char) names = of_groups ? limit->groups : limit->users;
        EACH (j, names) {
            if (list_has(seen, names[j]))
                field_fail(r, AT(limit), "\"%.80s\" has two limits in %.200s", names[j],
                           queue->name);
            if (list_has(seen, everyone))
                field_fail(r, AT(limit), "the limit for \"*\" must come last in %.200s",
                           queue->name);
            if (of_groups && names[j] == everyone && !seen)
                field_fail(r, AT(limit),
                           "a limit for the group \"*\" needs one for a named group before it");
            seen = list_join(r->atoms, seen, list_of_one(r->atoms, names[j]));
        }
    }
}

static bool have_a_name_in_common(const struct user_limit *a, const struct user_limit *b)
{
    bool found = false;
    EACH (i, a->users)
        found |= list_has(b->users, a->users[i]);
    EACH (i, a->groups)
        found |= list_has(b->groups, a->groups[i]);
    return found;
}

static void check_limit(struct reader *r, const struct queue_chain *at,
                        const struct user_limit *limit)
{
    const struct declared_queue *queue = at->queue;
    bool has_bound = limit->max_running;
    EACH_AMOUNT (i, limit->max_resources)
        has_bound |= limit->max_resources[i].value > 0;
    if (!limit->users && !limit->groups)
        field_fail(r, AT(limit), "this limit names no users and no groups");
    if (!has_bound)
        field_fail(r, AT(limit), "this limit needs maxresources or maxapplications above 0");
    if (exceeded_resource(r, limit->max_resources, queue->max_resources) ||
        (queue->max_running && limit->max_running > queue->max_running))
        field_fail(r, AT(limit), "this limit is above the maximum of its queue, %.200s",
                   queue->name);
    for (const struct queue_chain *above = at->parent; above; above = above->parent) {
        EACH (i, above->queue->limits) {
            const struct user_limit *outer = above->queue->limits[i];
            if (have_a_name_in_common(limit, outer) &&
                (exceeded_resource(r, limit->max_resources, outer->max_resources) ||
                 (outer->max_running && limit->max_running > outer->max_running)))
                field_fail(r, AT(limit),
                           "this limit is above the limit for the same name in %.200s",
                           above->queue->name);
        }
    }
}

static void check_queue(struct reader *r, const struct queue_chain *at)
{
    const struct declared_queue *queue = at->queue, *parent = at->parent ? at->parent->queue : NULL;
    const char *name = exceeded_resource(r, queue->guaranteed, queue->max_resources);
    if (name)
        field_fail(r, AT(queue), "%.200s is guaranteed more %.80s than its max", queue->name, name);
    for (const struct queue_chain *above = at->parent; above; above = above->parent)
        if ((name = exceeded_resource(r, queue->max_resources, above->queue->max_resources)))
            field_fail(r, AT(queue), "%.200s has a higher max of %.80s than %.200s", queue->name,
                       name, above->queue->name);
    if (parent && parent->max_running &&
        (!queue->max_running || queue->max_running > parent->max_running))
        field_fail(r, AT(queue), "%.200s needs a maxapplications of at most %d, as its parent has",
                   queue->name, (int)parent->max_running);
    check_child_guarantees(r, queue, queue->guaranteed, "own guarantee");
    check_child_guarantees(r, queue, queue->max_resources, "max");
    check_names(r, queue, false);
    check_names(r, queue, true);
    EACH (i, queue->limits)
        check_limit(r, at, queue->limits[i]);
    EACH (i, queue->children)
        check_queue(r, &(struct queue_chain){queue->children[i], at});
}

void yunikorn_check(struct reader *r, const struct declared_queue *root)
{
    check_queue(r, &(struct queue_chain){root, NULL});
}
