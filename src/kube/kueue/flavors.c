/* Implements flavors.h. Kueue's counterpart is assignFlavors, in pkg/scheduler/flavorassigner. */
#include "kube/kueue/flavors.h"

#include "kube/kueue/domains.h"
#include "kube/kueue/preemption.h"
#include "kube/kueue/queues.h"
#include "kube/kueue/usage.h"

/* The choice of flavors for one set, or for the sets that share a group name. */
struct choice {
    struct kueue *kueue;
    struct kueue_job *job;
    const struct kueue_queue *def;
    struct kueue_set *first;
    quantities requests; /* of all their pods */
    struct text reasons;
};

static bool are_grouped(const struct kueue_set *a, const struct kueue_set *b)
{
    return a == b || (a->topology && b->topology && a->topology->group &&
                      a->topology->group == b->topology->group);
}

#define EACH_SET_OF(set, c)                                                                        \
    EACH_OF (struct kueue_set, set, (c)->job->sets.at, (c)->job->sets.count)                       \
        if (are_grouped((c)->first, set))

static bool is_preferred(const struct kueue_queue *def, struct flavor_rank a, struct flavor_rank b)
{
    if (a.fit != b.fit && (a.fit <= FLAVOR_LACKS_VICTIMS || b.fit <= FLAVOR_LACKS_VICTIMS))
        return a.fit > b.fit;
    if (a.fit == b.fit || (def->prefers_preemption && a.borrowing != b.borrowing))
        return a.fit != FLAVOR_NEVER_FITS && a.borrowing < b.borrowing;
    return a.fit > b.fit;
}

static bool ends_search(const struct kueue_queue *def, struct flavor_rank rank)
{
    return rank.fit > FLAVOR_LACKS_VICTIMS &&
           (rank.fit == FLAVOR_FITS || !def->passes_preemption) &&
           (!rank.borrowing || !def->passes_borrowing);
}

/* Returns whether the flavor's labels meet the requirements on those keys that the flavor has. */
static bool allows(const struct kueue_flavor *flavor, selector requirements)
{
    EACH (i, requirements)
        EACH (j, flavor->nodes)
            if (flavor->nodes[j]->key == requirements[i]->key &&
                !requirement_accepts(requirements[i], flavor->nodes[j]->labels[0]->value))
                return false;
    return true;
}

static bool requests_any(const struct kueue_set *set, LIST(char) resources)
{
    EACH (i, resources)
        if (quantities_find(set->requests, resources[i]))
            return true;
    return false;
}

/* Returns why the set cannot use the flavor whatever its quota, or NULL. */
static const char *why_unsuitable(const struct choice *c, const struct kueue_set *set,
                                  const struct kueue_flavor *flavor, LIST(char) covered)
{
    if (flavor->topology && !domains_are_needed(c->job->queue, set))
        return "is only for pods that ask for a topology";
    if (set->topology && !flavor->topology && requests_any(set, covered))
        return "has no topology";
    if (set->topology && flavor->topology && !domains_have_levels(c->kueue, flavor, set->topology))
        return "lacks the topology level that it asks for";
    EACH (i, flavor->taints)
        if (!flavor->taints[i]->soft &&
            !taint_is_tolerated(flavor->taints[i], flavor->tolerations) &&
            !taint_is_tolerated(flavor->taints[i], set->spec->tolerations))
            return atom_format(c->kueue->kube->atoms, "has the untolerated taint %s",
                               flavor->taints[i]->key);
    matcher terms = set->spec->required_nodes;
    bool matches = !terms;
    for (size_t i = 0; terms && i < list_count(terms); i++)
        matches |= allows(flavor, terms[i]);
    return matches && allows(flavor, set->spec->node_selector) ? NULL
                                                               : "does not match its node affinity";
}

static struct flavor_rank rank_preemption(const struct choice *c, size_t column, millis amount)
{
    struct kueue_job_list victims = {0};
    struct kueue_use use = {column, amount, true};
    preemption_choose_jobs(c->kueue, c->job, &(struct kueue_use_list){&use, 1}, false, &victims);
    struct flavor_rank rank = {victims.count ? FLAVOR_RECLAIMS : FLAVOR_LACKS_VICTIMS};
    EACH_IN (i, &victims) {
        usage_add_job(c->kueue, victims.at[i], -1);
        rank.fit = victims.at[i]->queue == c->job->queue ? FLAVOR_PREEMPTS : rank.fit;
    }
    rank.borrowing = quota_lowest_that_fits(c->job->queue->quota, column, amount)->height;
    EACH_IN (i, &victims)
        usage_add_job(c->kueue, victims.at[i], 1);
    vec_free(&victims);
    return rank;
}

/* The job's earlier sets count too, through its `uses`. */
static struct flavor_rank rank_quota(struct choice *c, const char *flavor,
                                     const struct quantity *request, size_t column)
{
    const struct quota_node *quota = c->job->queue->quota;
    millis amount = quantity_millis(request), available = quota_available(quota, column),
           most = quota_potential(quota, column);
    EACH_OF (const struct kueue_use, use, c->job->uses.at, c->job->uses.count)
        amount += use->column == column ? use->amount : 0;
    const struct quota_node *lender = quota_lowest_that_fits(quota, column, amount);
    if (amount <= available)
        return (struct flavor_rank){FLAVOR_FITS, lender->height};
    text_separate(&c->reasons, "; ");
    text_add(&c->reasons, "it needs %s %s of the flavor %s, and the ClusterQueue %s %s %s%s",
             quantity_format(request->name, amount).text, request->name, flavor,
             c->job->queue->name, amount > most ? "may use at most" : "has",
             quantity_format(request->name, amount > most ? most : available).text,
             amount > most ? "" : " left");
    if (amount > most)
        return (struct flavor_rank){FLAVOR_NEVER_FITS};
    c->job->is_contended = true;
    return amount <= quota->accounts[column].nominal || lender->parent ||
                   c->def->may_preempt_to_borrow
               ? rank_preemption(c, column, amount)
               : (struct flavor_rank){FLAVOR_NEVER_FITS};
}

/* What a flavor would give for one resource group. */
struct offer {
    const struct kueue_flavor *flavor;
    struct flavor_rank rank; /* of its least preferred resource */
    size_t borrowing;        /* the highest of any resource */
    struct kueue_use_list uses;
};

static struct offer make_offer(struct choice *c, const struct kueue_resource_group *group,
                               const char *name)
{
    struct offer offer = {store_get(&c->kueue->kube->store, KIND_KUEUE_FLAVOR, name)};
    const char *why = NULL;
    EACH_SET_OF (set, c)
        why = why ? why : why_unsuitable(c, set, offer.flavor, group->resources);
    if (why) {
        text_separate(&c->reasons, "; ");
        text_add(&c->reasons, "the flavor %s %s", name, why);
        return offer;
    }
    offer.rank.fit = FLAVOR_FITS;
    EACH (i, c->requests) {
        if (!list_has(group->resources, c->requests[i]->name))
            continue;
        size_t column = queues_column(c->kueue, name, c->requests[i]->name);
        struct flavor_rank rank = rank_quota(c, name, c->requests[i], column);
        offer.rank = is_preferred(c->def, offer.rank, rank) ? rank : offer.rank;
        offer.borrowing = rank.borrowing > offer.borrowing ? rank.borrowing : offer.borrowing;
        must_push(&offer.uses, (struct kueue_use){column, quantity_millis(c->requests[i]),
                                                  rank.fit != FLAVOR_FITS});
    }
    return offer;
}

static struct flavor_rank choose_in_group(struct choice *c, size_t index)
{
    const struct kueue_resource_group *group = c->def->groups[index];
    struct offer best = {0};
    size_t next = c->first->first_flavor[index], count = list_count(group->flavors),
           earlier_reasons = c->reasons.count;
    for (bool is_done = false; !is_done && next < count; next++) {
        struct offer offer = make_offer(c, group, group->flavors[next]->flavor);
        is_done = ends_search(c->def, offer.rank);
        if (is_done || is_preferred(c->def, offer.rank, best.rank)) {
            vec_free(&best.uses);
            best = offer;
        } else {
            vec_free(&offer.uses);
        }
    }
    EACH_OF (const struct kueue_use, use, best.uses.at, best.uses.count) {
        struct kueue_use *sum = usage_entry(&c->job->uses, use->column);
        sum->amount += use->amount;
        sum->needs_preemption |= use->needs_preemption;
    }
    vec_free(&best.uses);
    EACH_SET_OF (set, c) {
        bool gets_flavor = requests_any(set, group->resources) || !set->requests ||
                           list_has(group->resources, c->kueue->kube->names.pods);
        set->flavors[index] = gets_flavor ? best.flavor : NULL;
        set->next_flavor[index] = next < count ? (uint32_t)next : 0;
    }
    if (best.rank.fit == FLAVOR_FITS && c->reasons.count)
        c->reasons.at[c->reasons.count = earlier_reasons] = '\0';
    return (struct flavor_rank){best.rank.fit, best.borrowing};
}

/* Returns KUEUE_MAX_GROUPS if no group covers the resource. */
static size_t group_of(const struct kueue_queue *def, const char *resource)
{
    EACH (g, def->groups)
        if (list_has(def->groups[g]->resources, resource))
            return g;
    return KUEUE_MAX_GROUPS;
}

static void add_requests(struct choice *c, const struct kueue_set *set)
{
    struct kube *kube = c->kueue->kube;
    size_t begin = list_begin(kube->atoms);
    EACH (i, set->requests)
        list_add(kube->atoms, quantity_make(kube->atoms, set->requests[i]->name,
                                            quantity_millis(set->requests[i]) * set->count));
    c->requests = quantities_merge(kube->atoms, c->requests, list_end(kube->atoms, begin), ADD_UP);
    if (group_of(c->def, kube->names.pods) < KUEUE_MAX_GROUPS)
        c->requests =
            quantities_merge(kube->atoms, c->requests,
                             list_of_one(kube->atoms, quantity_make(kube->atoms, kube->names.pods,
                                                                    (millis)set->count * 1000)),
                             ADD_UP);
}

/* Kueue can be told to ignore resources by prefix, or all that a queue does not cover. An admitted
 * job shows that one of these is so, but not which. They agree on what that job left out, in a
 * queue that does not cover it. */
static bool is_uncounted(const struct choice *c, const char *resource, size_t group)
{
    bool was_left_out = list_has(c->kueue->uncounted, resource),
         is_covered = group < KUEUE_MAX_GROUPS;
    if (c->kueue->uncounted && was_left_out == is_covered)
        c->job->doubt = queues_not_modelled(
            c->kueue->kube,
            atom_format(c->kueue->kube->atoms, "a configuration that may exclude %s", resource));
    return was_left_out && !is_covered;
}

static void choose_for_sets(struct choice *c, struct flavor_rank *worst)
{
    c->requests = NULL;
    EACH_SET_OF (set, c)
        add_requests(c, set);
    bool is_done[KUEUE_MAX_GROUPS] = {0};
    for (size_t i = 0; worst->fit != FLAVOR_NEVER_FITS && i < list_count(c->requests); i++) {
        size_t group = group_of(c->def, c->requests[i]->name);
        if (quantity_millis(c->requests[i]) && is_uncounted(c, c->requests[i]->name, group))
            continue;
        if (group == KUEUE_MAX_GROUPS && quantity_millis(c->requests[i])) {
            text_separate(&c->reasons, "; ");
            text_add(&c->reasons, "the ClusterQueue %s has no quota for %s", c->job->queue->name,
                     c->requests[i]->name);
            worst->fit = FLAVOR_NEVER_FITS;
        } else if (group < KUEUE_MAX_GROUPS && !is_done[group]) {
            struct flavor_rank rank = choose_in_group(c, group);
            is_done[group] = true;
            worst->fit = rank.fit < worst->fit ? rank.fit : worst->fit;
            worst->borrowing =
                rank.borrowing > worst->borrowing ? rank.borrowing : worst->borrowing;
        }
    }
}

struct flavor_rank flavors_assign(struct kueue *kueue, struct kueue_job *job)
{
    struct choice c = {kueue, job, job->queue->def};
    struct flavor_rank worst = {FLAVOR_FITS};
    job->uses.count = 0;
    EACH_OF (struct kueue_set, set, job->sets.at, job->sets.count) {
        memset((void *)set->flavors, 0, sizeof set->flavors);
        memset(set->next_flavor, 0, sizeof set->next_flavor);
    }
    EACH_IN (i, &job->sets) {
        size_t first = 0;
        while (!are_grouped(&job->sets.at[first], &job->sets.at[i]))
            first++;
        c.first = &job->sets.at[i];
        if (first == i)
            choose_for_sets(&c, &worst);
    }
    job->refusal = text_finish(&c.reasons, kueue->kube->atoms);
    return worst;
}

void flavor_add_to_spec(struct atoms *atoms, const struct kueue_flavor *flavor,
                        struct pod_spec *spec)
{
    spec->tolerations = list_join(atoms, spec->tolerations, flavor->tolerations);
    size_t begin = list_begin(atoms);
    list_add_all(atoms, spec->node_selector);
    list_add_all(atoms, flavor->nodes);
    spec->node_selector = list_end_distinct(atoms, begin);
}
