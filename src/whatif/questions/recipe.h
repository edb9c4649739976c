/* Between the files that look for fixes: a candidate, and trying it. */
#ifndef WHATIF_QUESTIONS_RECIPE_H
#define WHATIF_QUESTIONS_RECIPE_H

#include "whatif/questions/fixes.h"
#include "whatif/questions/shuffle.h"

static inline bool remedy_is_dialects(enum remedy_kind kind)
{
    return kind != REMEDY_UNCORDON && kind != REMEDY_MOVE && kind != REMEDY_NODES;
}

/* Remedies come in the order of their kinds. Those that are not the dialect's have their details
 * here.
 */
struct recipe {
    size_t count;
    struct remedy remedies[2];
    struct node_list uncordoned;
    struct shuffle shuffle;
    struct size_goal goal;
    struct new_node_list added;
};

struct kitchen {
    struct scene *scene;
    LIST(char) subjects;
    /* Sets of names: the subjects; they and their victims; and the others that are stuck. */
    struct map is_subject, is_blamed, excused;
    size_t plays_left;
    struct outcome outcome;

    bool checks_reruns; /* at each step of perfecting a recipe */
    size_t reruns, last_to_fail;
    size_t most_stuck; /* of the others, with no fix: in our own order, or if it is known, in any */
    bool knows_most_stuck;
};

/* False if a remedy would be refused. */
bool recipe_apply(struct scene *scene, const struct recipe *recipe);
/* Fills in its details and makes it as mild as it can be. False if it does not work. */
bool recipe_perfect(struct kitchen *k, struct recipe *recipe);
void recipe_free(struct recipe *recipe);
/* For one that works in our own order. Call it with no recipe applied. */
bool recipe_fails_a_rerun(struct kitchen *k, const struct recipe *recipe);

#endif
