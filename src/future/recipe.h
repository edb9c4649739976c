/* Between the files that look for fixes: a candidate, and trying it. */
#ifndef FUTURE_RECIPE_H
#define FUTURE_RECIPE_H

#include "future/fixes.h"
#include "future/shuffle.h"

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
    struct map is_subject, excused; /* sets of names; the latter are stuck whatever is done */
    size_t plays_left;
    struct outcome outcome;
};

/* False if a remedy would be refused. */
bool recipe_apply(struct scene *scene, const struct recipe *recipe);
/* Fills in its details and makes it as mild as it can be. False if it does not work. */
bool recipe_perfect(struct kitchen *k, struct recipe *recipe);
void recipe_free(struct recipe *recipe);

/* Whether the outcome has no miss but the excused. */
bool kitchen_is_content(const struct kitchen *k);

#endif
