/* Drains and losses come after the play, and where that puts its tasks may decide them. These try
 * them after each rerun of the play. */
#ifndef WHATIF_QUESTIONS_SEQUELS_H
#define WHATIF_QUESTIONS_SEQUELS_H

#include "whatif/questions/vacate.h"

struct sequels {
    size_t play;      /* the rerun of it that the answer is to follow */
    uint64_t *failed; /* a set of the regions whose future fails after some play */
    bool fails_first; /* after that of our own order, for some region */
};

/* Before the play. It changes nothing. */
struct sequels sequels_survey(struct scene *scene, const struct region_list *regions,
                              enum leaving how);
/* The same, for whether there are none that fail. It stops at the first. */
bool sequels_all_hold(struct scene *scene, const struct region_list *regions, enum leaving how);
/* Puts in doubt each of the regions' futures that has failed after another play. */
void sequels_doubt(struct scene *scene, const struct sequels *sequels, struct vacating *futures,
                   size_t count);

/* The set of the regions that are tried after a play: none if it has placed nothing, and of many,
 * only those where it has put something. The caller frees it. */
uint64_t *sequels_regions_to_try(const struct cluster *cluster, const struct outcome *play,
                                 const struct region_list *regions);

#endif
