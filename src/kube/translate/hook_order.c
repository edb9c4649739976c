/* Implements hook_order.h. */
#include "kube/translate/hook_order.h"

#include "kube/objects/kinds.h"

enum {
    INSTALL_EVENTS = PRE_INSTALL | POST_INSTALL,
    UPGRADE_EVENTS = PRE_UPGRADE | POST_UPGRADE,
    ARGO_EVENTS = PRE_SYNC | SYNC | POST_SYNC,
};

const char *hook_event_name(enum hook_event event)
{
    static const char *const names[] = {"pre-install",  "post-install", "pre-upgrade",
                                        "post-upgrade", "PreSync",      "Sync",
                                        "PostSync"};
    return names[__builtin_ctz(event)];
}

bool deploy_item_is_in_dump(struct kube *kube, const struct deploy_item *item)
{
    const struct other_object *other = item->other;
    if (item->object)
        return store_get(&kube->store, item->object->kind, item->object->key);
    assert(other);
    const char *resource = kind_resource(kube->atoms, other->kind, other->api_version),
               *key = kube_key(kube, other->namespace, item->name);
    return map_find(&kube->input.other_objects, MAP_KEY(kube_other_key(kube, resource, key)));
}

/* Claims often outlive their release, and objects outside a namespace are often shared. */
static bool shows_that_release_exists(struct kube *kube, const struct deploy_item *item)
{
    const struct object *object = item->object;
    return (!object || (object->namespace && object->kind != KIND_CLAIM)) &&
           deploy_item_is_in_dump(kube, item);
}

/* Finds the items whose release exists. Labels tell the releases of one proposal apart, and an
 * object without such a label may belong to any of them. */
static struct map find_upgraded(struct kube *kube)
{
    struct map exists = {0}, upgraded = {0}; /* the first maps a release's name to 1 or 0 */
    bool any_exists = false, unlabelled_exists = false;
    EACH_IN (i, &kube->proposal.items) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        if (item->events)
            continue;
        bool shows = shows_that_release_exists(kube, item);
        any_exists |= shows;
        if (item->release)
            must_slot(&exists, item->release)->number |= shows;
        else
            unlabelled_exists |= shows;
    }
    EACH_IN (i, &kube->proposal.items) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        const struct map_slot *own = map_find(&exists, MAP_KEY(item->release));
        if (own ? own->number || unlabelled_exists : any_exists)
            must_slot(&upgraded, item);
    }
    map_free(&exists);
    return upgraded;
}

/* Returns -1 for a step before the release, 1 for one after it, and 0 for one within it. */
static int side_of(const struct deploy_step *step)
{
    return step->event & (PRE_INSTALL | PRE_UPGRADE | PRE_SYNC)      ? -1
           : step->event & (POST_INSTALL | POST_UPGRADE | POST_SYNC) ? 1
                                                                     : 0;
}

static bool runs_pods(const struct deploy_item *item)
{
    return item->object && kind_runs_pods(item->object->kind);
}

/* Helm orders hooks by weight, then by name, and then by kind, with workloads after the kinds that
 * their pods need. */
static int compare_steps(const void *left, const void *right)
{
    const struct deploy_step *a = left, *b = right;
    const struct deploy_item *x = a->item, *y = b->item;
    if (side_of(a) != side_of(b))
        return ORDER(side_of(a), side_of(b));
    if (side_of(a) && x->weight != y->weight)
        return ORDER(x->weight, y->weight);
    if (side_of(a) && x->name != y->name)
        return strcmp(x->name, y->name);
    return runs_pods(x) != runs_pods(y) ? ORDER(runs_pods(x), runs_pods(y))
                                        : ORDER(a->position, b->position);
}

static bool share_a_phase(const struct deploy_step *a, const struct deploy_step *b)
{
    return side_of(a) == side_of(b) && (!side_of(a) || (a->event & b->event & ARGO_EVENTS &&
                                                        a->item->weight == b->item->weight));
}

/* The release has a phase even if it is empty. */
static void number_phases(struct deploy_order *order)
{
    struct deploy_step *steps = order->steps.at;
    size_t next = 0;
    for (int side = -1; side <= 1; side++) {
        if (!side)
            order->release_phase = next++;
        EACH_IN (i, &order->steps) {
            if (side_of(&steps[i]) != side)
                continue;
            next += side && (!i || !share_a_phase(&steps[i - 1], &steps[i]));
            steps[i].phase = next - 1;
        }
        EACH_IN (i, &order->steps)
            if (side_of(&steps[i]) == side)
                steps[i].last_phase_of_side = next - 1;
    }
    order->phase_count = next;
}

static bool differs_on_upgrade(unsigned events)
{
    return !(events & PRE_INSTALL) != !(events & PRE_UPGRADE) ||
           !(events & POST_INSTALL) != !(events & POST_UPGRADE);
}

struct deploy_order deploy_order_make(struct kube *kube)
{
    struct deploy_order order = {.upgraded = find_upgraded(kube)};
    EACH_IN (i, &kube->proposal.items) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        bool is_upgrade = map_find(&order.upgraded, MAP_KEY(item));
        unsigned events =
            item->events & (ARGO_EVENTS | (is_upgrade ? UPGRADE_EVENTS : INSTALL_EVENTS));
        if (!item->events)
            must_push(&order.steps, (struct deploy_step){item, i});
        for (unsigned event = 1; event <= events; event <<= 1)
            if (events & event)
                must_push(&order.steps, (struct deploy_step){item, i, event});
        if (!is_upgrade && differs_on_upgrade(item->events))
            ASSUME(kube, "the dump holds nothing of the release, so its install hooks run and its "
                         "upgrade hooks do not");
    }
    vec_sort(&order.steps, compare_steps);
    number_phases(&order);
    return order;
}

void deploy_order_free(struct deploy_order *order)
{
    vec_free(&order->steps);
    map_free(&order->upgraded);
}
