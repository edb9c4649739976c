/* A candidate fix, and the functions that test it. Only the search for fixes uses this file. */
#ifndef WHATIF_QUESTIONS_FIX_CANDIDATE_H
#define WHATIF_QUESTIONS_FIX_CANDIDATE_H

#include "whatif/questions/fixes.h"
#include "whatif/questions/relocation.h"

/* Returns whether the frontend lists, applies and describes the changes of this kind. */
static inline bool fix_kind_is_frontend_specific(enum fix_kind kind)
{
    return kind != FIX_UNCORDON && kind != FIX_MOVE && kind != FIX_NODES;
}

static inline bool fix_kind_asks_for_less(enum fix_kind kind)
{
    return kind == FIX_DEVICES || kind == FIX_REQUEST;
}

/* One or two changes, in the order of their kinds. The other members hold the details of the kinds
 * that are not the frontend's: uncordoning, moves and new nodes. */
struct fix_candidate {
    size_t count;
    struct fix_change changes[2];
    struct node_list uncordoned;
    struct relocations moves;
    struct size_goal goal;
    struct new_node_list added;
};

/* The state of one search for fixes. */
struct fix_search {
    struct simulation *sim;
    LIST(char) targets;
    /* Sets of task names: the targets; the targets and the tasks that they evict; and the other
     * tasks that are unplaced even with no fix. */
    struct map target_set, targets_and_victims, already_stuck;
    size_t runs_left;
    struct outcome outcome;

    bool checks_reruns; /* each step of refining a candidate is checked with reruns */
    size_t reruns, last_failed_rerun;
    /* How many other tasks are unplaced with no fix: in the default order, or in the worst rerun
     * once `knows_max_stuck` is set. */
    size_t max_stuck;
    bool knows_max_stuck;
};

/* Applies the candidate's changes. Returns false if one of them would be refused. */
bool fix_candidate_apply(struct simulation *sim, const struct fix_candidate *candidate);
/* Fills in the candidate's details, and makes its changes as small as they can be. Returns false if
 * it does not work. */
bool fix_candidate_refine(struct fix_search *s, struct fix_candidate *candidate);
void fix_candidate_free(struct fix_candidate *candidate);
/* Returns whether a candidate that works in the default order fails in some rerun. Call it with no
 * candidate applied. */
bool fix_candidate_fails_a_rerun(struct fix_search *s, const struct fix_candidate *candidate);

#endif
