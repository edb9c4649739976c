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

/* Returns the upgrade events that match the install events in a set. */
static unsigned as_upgrade(unsigned events)
{
    return (events & PRE_INSTALL ? PRE_UPGRADE : 0) | (events & POST_INSTALL ? POST_UPGRADE : 0);
}

static unsigned upgrade_only(unsigned events)
{
    return events & UPGRADE_EVENTS & ~as_upgrade(events);
}

/* Charts often carry Argo CD's annotations for those of their users who need them. */
static bool is_deployed_by_argo(struct kube *kube)
{
    if (notes_is_accepted(&kube->notes, ASSUME_ARGO_CD))
        return true;
    const struct deploy_item *argo_hook = NULL;
    bool is_chart = kube->proposal.is_from_helm;
    EACH_IN (i, &kube->proposal.items) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        argo_hook = !argo_hook && item->events & ARGO_EVENTS ? item : argo_hook;
        is_chart |= (item->events & HELM_EVENTS) != 0;
    }
    if (argo_hook && is_chart)
        kube_doubt(kube, ASSUME_HELM, argo_hook->id,
                   atom_text(kube->atoms, "is a hook only for Argo CD, and is judged as Helm would "
                                          "deploy it; for Argo CD, pass --assume argo-cd"));
    else if (argo_hook)
        ASSUME(kube, "Argo CD deploys the proposal, since it has hooks that only Argo CD runs");
    return argo_hook && !is_chart;
}

static bool is_needed_in_upgrade(struct kube *kube, const struct deploy_item *needed)
{
    EACH_IN (i, &kube->proposal.items) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        if (item->events & UPGRADE_EVENTS && list_has(item->needs, needed->id))
            return true;
    }
    return false;
}

/* Notes what it means for a hook that the deployment is judged as an install. */
static void note_install(struct kube *kube, const struct deploy_item *item,
                         enum release_state state)
{
    bool is_install_only = as_upgrade(item->events) & ~item->events;
    const char *difference =
        upgrade_only(item->events) ? "runs only in an upgrade"
        : is_install_only && item->is_deleted_after && is_needed_in_upgrade(kube, item)
            ? "exists only in an install"
            : NULL;
    if (state == RELEASE_MAY_EXIST && difference && !item->creator)
        kube_doubt(kube, ASSUME_UNLISTED, item->id,
                   atom_format(kube->atoms,
                               "is a hook that %s; this is judged as an install, but the dump does "
                               "not show that the release is new",
                               difference));
    else if (is_install_only || difference)
        ASSUME(kube, "the dump holds nothing of the release, so its install hooks run and its "
                     "upgrade hooks do not");
}

/* Argo CD runs Helm's install hooks and its upgrade hooks in every sync. */
static unsigned events_to_run(struct kube *kube, const struct deploy_item *item,
                              enum release_state state, bool is_argo)
{
    if (is_argo)
        return item->events & ~as_upgrade(item->events);
    if (state == RELEASE_EXISTS)
        return item->events & UPGRADE_EVENTS;
    note_install(kube, item, state);
    return item->events & INSTALL_EVENTS;
}

struct deploy_order deploy_order_make(struct kube *kube)
{
    struct deploy_order order = {.releases = releases_find(kube)};
    bool is_argo = is_deployed_by_argo(kube);
    EACH_IN (i, &kube->proposal.items) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        unsigned events =
            events_to_run(kube, item, release_state_of(&order.releases, item), is_argo);
        if (!item->events || (!is_argo && item->events & ARGO_EVENTS))
            must_push(&order.steps, (struct deploy_step){item, i});
        for (unsigned event = 1; event <= events; event <<= 1)
            if (events & event)
                must_push(&order.steps, (struct deploy_step){item, i, event});
    }
    vec_sort(&order.steps, compare_steps);
    number_phases(&order);
    return order;
}

void deploy_order_free(struct deploy_order *order)
{
    vec_free(&order->steps);
    releases_free(&order->releases);
}
