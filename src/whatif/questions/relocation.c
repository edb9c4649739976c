/* Implements relocation.h: makes the probes, and searches the domains that may take them, the most
 * promising first. */
#include "whatif/questions/relocation.h"

#include "sched/plugins/clauses.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/relocation_search.h"
#include "whatif/questions/weighted_id.h"

enum {
    MAX_PROBES = 16384,
    /* No further search begins once this many steps have been taken. */
    QUICK_STEPS = 300000,
    EXACT_STEPS = 100000,
};

struct domain_list {
    struct weighted_id *at; /* each with a lower bound on its moves */
    size_t count, capacity;
};

/* Returns what a task asks for, as the sum of its fractions of the cluster's resources. */
static double share_of_cluster(const struct cluster *cluster, task_id task)
{
    const struct amount *requests = task_spec(cluster, task)->requests;
    double share = 0;
    EACH_AMOUNT (r, requests)
        share += (double)requests[r].value /
                 wide_to_double(cluster->resources.at[requests[r].resource]->total_capacity + 1);
    return share;
}

static bool follows_another(const struct cluster *cluster, task_id task)
{
    LIST(struct affinity_term) terms = task_spec(cluster, task)->terms;
    EACH (i, terms)
        if (terms[i]->kind == TERM_FOLLOWS)
            return true;
    return false;
}

/* Puts alike probes together, with the kind that asks for the most first. Those that follow another
 * task fit only after it, and so come last. */
static void sort_probes(const struct cluster *cluster, struct probe_list *probes)
{
    VEC(struct weighted_id) kinds = {0};
    struct probe_list sorted = {0};
    EACH_IN (i, probes) {
        size_t kind = 0;
        while (kind < kinds.count &&
               !probes_are_alike(cluster, &probes->at[kinds.at[kind].id], &probes->at[i]))
            kind++;
        if (kind == kinds.count)
            must_push(&kinds, (struct weighted_id){0, (uint32_t)i});
        if (!follows_another(cluster, probes->at[i].task))
            kinds.at[kind].weight -= share_of_cluster(cluster, probes->at[i].task);
    }
    vec_sort(&kinds, lightest_first);
    EACH_IN (kind, &kinds)
        EACH_IN (i, probes)
            if (probes_are_alike(cluster, &probes->at[kinds.at[kind].id], &probes->at[i]))
                must_push(&sorted, probes->at[i]);
    vec_free(&kinds);
    vec_free(probes);
    *probes = sorted;
}

/* Probes with required affinity to one another must share a domain too. */
static void gather_by_affinity(struct simulation *sim, struct probe_group *group)
{
    const struct task_class *class = simulation_task_class(sim, group->probes.at[0].task);
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        if (group->layout || !f->gathers_by || !f->gathers_by->topology)
            continue;
        group->layout = ATOM(sim->atoms, struct domain_layout,
                             list_of_one(sim->atoms, f->gathers_by->topology));
        group->tier = 1;
        EACH_OF (struct probe, probe, group->probes.at, group->probes.count)
            probe->is_free = !selector_matches(f->gathers_by->selector,
                                               task_at(sim->cluster, probe->task)->group->labels);
    }
}

static void add_probes(struct simulation *sim, size_t targets, struct probe_group *group)
{
    const struct fix_ops *ops = sim->ops->fixes;
    group->tier = ROOT_TIER;
    if (ops->add_probe_group)
        ops->add_probe_group(sim, group);
    for (size_t i = 0; !ops->add_probe_group && i < targets; i++)
        must_push(&group->probes, (struct probe){ops->add_probe(sim)});
    sort_probes(sim->cluster, &group->probes);
    if (group->probes.count)
        gather_by_affinity(sim, group);
}

/* Lists the widest domains that the group may have, since a wider one never needs more moves. */
static struct domain_list list_domains(struct relocation_problem *p)
{
    const struct domain_tree *tree = &p->tree;
    struct domain_list found = {0};
    for (uint32_t domain = ROOT_DOMAIN; domain < tree->domains.count;) {
        if (tree->domains.at[domain].tier > p->group.tier) {
            domain++;
            continue;
        }
        bool has_members = true;
        EACH_OF (const node_id, node, p->group.member_nodes.at, p->group.member_nodes.count)
            has_members &= domain_contains(tree, domain, tree->domain_of.at[*node]);
        if (has_members)
            must_push(&found,
                      (struct weighted_id){(double)relocation_search_bound(p, domain), domain});
        domain = tree->domains.at[domain].end;
    }
    vec_sort(&found, lightest_first);
    return found;
}

static void search_domains(struct relocation_problem *p)
{
    struct domain_list domains = list_domains(p);
    p->steps_left = QUICK_STEPS;
    EACH_OF (const struct weighted_id, domain, domains.at, domains.count)
        if ((size_t)domain->weight < p->fewest && p->steps_left > 0)
            relocation_search_any(p, domain->id);
    p->steps_left = EXACT_STEPS;
    size_t at_least = IMPOSSIBLE_MOVES;
    EACH_OF (const struct weighted_id, domain, domains.at, domains.count) {
        size_t least = (size_t)domain->weight;
        size_t searched =
            least < p->fewest && p->steps_left > 0 ? relocation_search_fewest(p, domain->id) : 0;
        least = searched > least ? searched : least;
        at_least = least < at_least ? least : at_least;
    }
    p->best.at_least = at_least < 1 ? 1 : at_least < p->fewest ? at_least : p->fewest;
    vec_free(&domains);
}

struct relocations relocations_find(struct simulation *sim, size_t targets)
{
    if (!targets || targets > MAX_PROBES || !sim->cluster->node_count)
        return (struct relocations){0};
    struct relocation_problem p = {sim, .fewest = IMPOSSIBLE_MOVES};
    struct trial trial = trial_begin(sim);
    add_probes(sim, targets, &p.group);
    p.movable = movable_tasks_make(sim);
    must_succeed(domain_tree_update(&p.tree, sim->cluster, p.group.layout));
    if (p.group.probes.count)
        search_domains(&p);
    trial_undo(sim, trial);
    domain_tree_free(&p.tree);
    movable_tasks_free(&p.movable);
    vec_free(&p.group.probes);
    vec_free(&p.group.member_nodes);
    return p.best;
}

bool relocations_apply(struct simulation *sim, const struct relocations *found)
{
    const struct relocation_list *moves = &found->moves;
    task_id *replacements = must_array(moves->count, task_id);
    bool fits = true;
    EACH_IN (i, moves)
        replacements[i] = sim->ops->fixes->start_move(sim, moves->at[i].task);
    for (size_t i = 0; fits && i < moves->count; i++) {
        fits = task_fits_node(sim, replacements[i], moves->at[i].to);
        if (fits)
            sim->ops->fixes->finish_move(sim, replacements[i], moves->at[i].to);
    }
    free(replacements);
    return fits;
}
