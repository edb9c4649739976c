/* Between the files that look for fixes: a candidate, and trying it. */
#ifndef WHATIF_QUESTIONS_FIX_CANDIDATE_H
#define WHATIF_QUESTIONS_FIX_CANDIDATE_H

#include "whatif/questions/fixes.h"
#include "whatif/questions/relocation.h"

static inline bool fix_kind_is_frontend_specific(enum fix_kind kind)
{
    return kind != FIX_UNCORDON && kind != FIX_MOVE && kind != FIX_NODES;
}

/* Remedies come in the order of their kinds. Those that are not the dialect's have their details
 * here.
 */
struct fix_candidate {
    size_t count;
    struct fix_change changes[2];
    struct node_list uncordoned;
    struct relocations moves;
    struct size_goal goal;
    struct new_node_list added;
};

struct fix_search {
    struct simulation *sim;
    LIST(char) targets;
    /* Sets of names: the subjects; they and their victims; and the others that are stuck. */
    struct map target_set, targets_and_victims, already_stuck;
    size_t runs_left;
    struct outcome outcome;

    bool checks_reruns; /* at each step of perfecting a recipe */
    size_t reruns, last_failed_rerun;
    size_t max_stuck; /* of the others, with no fix: in our own order, or if it is known, in any */
    bool knows_max_stuck;
};

/* False if a remedy would be refused. */
bool fix_candidate_apply(struct simulation *sim, const struct fix_candidate *candidate);
/* Fills in its details and makes it as mild as it can be. False if it does not work. */
bool fix_candidate_refine(struct fix_search *s, struct fix_candidate *candidate);
void fix_candidate_free(struct fix_candidate *candidate);
/* For one that works in our own order. Call it with no recipe applied. */
bool fix_candidate_fails_a_rerun(struct fix_search *s, const struct fix_candidate *candidate);

#endif
