/* Searches one domain for the tasks to move, by branch and bound.
 *
 * It goes through the nodes in the order of the bound's table. On each, it chooses how many probes
 * go there and which tasks leave, the most promising choice first. Every choice is made in the
 * engine, so all filters and disruption budgets apply. Probes of several kinds are placed one kind
 * after another. */
#ifndef WHATIF_QUESTIONS_RELOCATION_SEARCH_H
#define WHATIF_QUESTIONS_RELOCATION_SEARCH_H

#include "whatif/questions/relocation.h"
#include "whatif/questions/relocation_bound.h"

/* What the searches of all domains share. */
struct relocation_problem {
    struct simulation *sim;
    /* Alike probes are adjacent, and the kind that asks for the most is first. */
    struct probe_group group;
    struct domain_tree tree;
    struct movable_tasks movable;
    struct relocations best;
    size_t fewest;      /* the moves of `best`, or IMPOSSIBLE_MOVES if nothing has been found */
    int64_t steps_left; /* for all searches together */
};

/* Returns whether two probes are of one kind. */
bool probes_are_alike(const struct cluster *cluster, const struct probe *a, const struct probe *b);

/* Returns a lower bound on the moves with which the group fits in the domain. */
size_t relocation_search_bound(struct relocation_problem *problem, uint32_t domain);
/* Looks quickly for any moves in the domain that are fewer than the problem's best. */
void relocation_search_any(struct relocation_problem *problem, uint32_t domain);
/* Looks for the fewest. Returns a lower bound on the moves, for any that are fewer than the best.
 * It is 0 if the search was cut short. */
size_t relocation_search_fewest(struct relocation_problem *problem, uint32_t domain);

#endif
