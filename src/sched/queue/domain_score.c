/* Scores each domain, and gives each feasible node the score of its lowest domain. */
#include "sched/queue/domain_score.h"

#include "base/core/error.h"
#include "sched/engine/choose.h"
#include "sched/queue/parts.h"

#include <math.h>

enum {
    MAX_NODE_SCORE = 100,
    MAX_FADED_TIERS = 32, /* higher tiers weigh as much as this one */
};

struct scored_domain {
    double score;
    double among_best; /* added only to the nodes that tie for the highest score */
    /* For the weighted mean of the used fractions. */
    double used, capacity, fraction_sum;
    bool is_overused;
};

struct domain_scores {
    const struct domain_scoring *scoring;
    const struct domain_tree *tree;
    int64_t lowest_tier, root_tier; /* Volcano's root is one tier above the highest */
    struct scored_domain *of;
};

static void find_tiers(struct domain_scores *s)
{
    s->lowest_tier = s->root_tier = ROOT_TIER;
    int64_t highest = 0;
    for (size_t domain = 1; domain < s->tree->domains.count; domain++) {
        s->lowest_tier = (int64_t)wide_min(s->lowest_tier, s->tree->domains.at[domain].tier);
        highest = (int64_t)wide_max(highest, s->tree->domains.at[domain].tier);
    }
    s->root_tier = highest + 1;
    s->lowest_tier = highest ? s->lowest_tier : s->root_tier;
}

static int64_t tier_of(const struct domain_scores *s, uint32_t domain)
{
    return domain ? s->tree->domains.at[domain].tier : s->root_tier;
}

static void add_used_fractions(const struct domain_scores *s, const struct resource *resource,
                               int64_t request, int64_t weight)
{
    EACH_IN (domain, &s->tree->domains)
        s->of[domain].used = s->of[domain].capacity = 0;
    for (size_t domain = s->tree->domains.count; domain--;) {
        const struct tree_domain *at = &s->tree->domains.at[domain];
        struct scored_domain *own = &s->of[domain];
        for (uint32_t i = at->first_node; i < at->own_end; i++) {
            own->used += (double)resource->used[s->tree->nodes.at[i]];
            own->capacity += (double)resource->capacity[s->tree->nodes.at[i]];
        }
        if (own->used + (double)request > own->capacity)
            own->is_overused = true;
        else
            own->fraction_sum += (double)weight * (own->used + (double)request) / own->capacity;
        if (domain) {
            s->of[at->parent].used += own->used;
            s->of[at->parent].capacity += own->capacity;
        }
    }
}

/* A tier in which a node has no domain counts as full, so such nodes are used first. */
static void score_by_use(const struct domain_scores *s, const struct cluster *cluster, task_id task)
{
    const struct amount *weights = s->scoring->weights;
    double weight_sum = 0, of_tier[MAX_FADED_TIERS], tier_sum = 0;
    EACH_AMOUNT (i, weights) {
        int64_t request = amounts_value(task_spec(cluster, task)->requests, weights[i].resource);
        if (!request)
            continue;
        add_used_fractions(s, cluster->resources.at[weights[i].resource], request,
                           weights[i].value);
        weight_sum += (double)weights[i].value;
    }
    for (int i = 0; i < MAX_FADED_TIERS && i <= s->root_tier - s->lowest_tier; i++)
        tier_sum += of_tier[i] = pow((double)s->scoring->fading_millionths / 1e6, i);
    for (uint32_t domain = 0; domain < s->tree->domains.count; domain++) {
        struct scored_domain *own = &s->of[domain];
        double use = own->is_overused || weight_sum <= 0 ? 0 : own->fraction_sum / weight_sum;
        double share = of_tier[wide_min(tier_of(s, domain) - s->lowest_tier, MAX_FADED_TIERS - 1)];
        own->score = (domain ? s->of[s->tree->domains.at[domain].parent].score : 1) -
                     share / tier_sum * (1 - use);
    }
}

/* Volcano looks only for a domain of the lowest tier around a node. */
static void count_member(const struct domain_scores *s, node_id node, uint32_t *pin)
{
    uint32_t domain = node == NO_NODE ? ROOT_DOMAIN : s->tree->domain_of.at[node];
    if (!domain || tier_of(s, domain) != s->lowest_tier)
        return;
    s->of[domain].among_best++;
    *pin = *pin == UNPINNED ? domain : domain_join(s->tree, *pin, domain);
}

static void score_by_closeness(const struct domain_scores *s, const struct parts *parts,
                               uint32_t part)
{
    const struct attempt *a = parts->attempt;
    uint32_t pin = parts->all.at[part].was_bound ? parts->all.at[part].pin : UNPINNED;
    uint32_t members = parts->all.at[part].was_bound;
    EACH_OWN_MEMBER (member, parts, part) {
        members++;
        count_member(s, task_at(a->tree->cluster, a->members.at[member].task)->node, &pin);
    }
    for (uint32_t domain = 1; pin != UNPINNED && domain < s->tree->domains.count; domain++) {
        if (tier_of(s, domain) != s->lowest_tier)
            continue;
        s->of[domain].among_best /= members;
        s->of[domain].score =
            (double)(s->root_tier - tier_of(s, domain_join(s->tree, pin, domain))) /
            (double)(s->root_tier - s->lowest_tier);
    }
}

static void add_scores(const void *context, const struct feasible_nodes *feasible, double *totals)
{
    const struct domain_scores *s = context;
    double best = -1;
    size_t tied = 0;
    for (size_t i = 0; i < feasible->count; i++) {
        double score = s->of[s->tree->domain_of.at[feasible->nodes[i]]].score;
        tied = score > best ? 1 : tied + (score == best);
        best = fmax(best, score);
    }
    for (size_t i = 0; i < feasible->count; i++) {
        const struct scored_domain *own = &s->of[s->tree->domain_of.at[feasible->nodes[i]]];
        totals[i] += (double)(MAX_NODE_SCORE * s->scoring->weight) *
                     (own->score + (tied > 1 && own->score == best ? own->among_best : 0));
    }
}

stow_status domain_score_choose(const struct attempt *a, task_id task, const uint64_t *among,
                                node_id *out)
{
    struct cluster *cluster = a->tree->cluster;
    const struct domain_scoring *scoring = a->job->def.scoring;
    struct domain_scores s = {scoring, queue_tree_domains(a->tree, scoring->layout)};
    if (!s.tree || !(s.of = calloc(s.tree->domains.count, sizeof *s.of)))
        return STOW_ENOMEM;
    find_tiers(&s);
    if (a->parts && a->topology == a->job->def.topology &&
        a->parts->all.at[a->part].subgroup->last_tier)
        score_by_closeness(&s, a->parts, a->part);
    else if (scoring->packs_other_tasks)
        score_by_use(&s, cluster, task);
    stow_status status = choose_node_adding(cluster, task, among ? among : cluster->present,
                                            &(struct added_score){add_scores, &s}, out);
    free(s.of);
    return status;
}
