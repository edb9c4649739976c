/* Picks the few node types that a search should try, out of thousands. It judges a type by
 * arithmetic: which tasks its empty node could take, and how many for its price. */
#ifndef WHATIF_QUESTIONS_SHORTLIST_H
#define WHATIF_QUESTIONS_SHORTLIST_H

#include "whatif/questions/node_types.h"

/* What a node type offers, and what the tasks ask for. A zeroed struct is empty. */
struct shortlist {
    size_t type_count, resource_count;
    int64_t *room;    /* for each type and resource, what an empty node has free */
    double *costs;    /* for each type; never 0 */
    bool *is_unusual; /* for each type: it is picked only for tasks that no other type can take */
    VEC(struct demand {
        const struct amount *requests;
        double count;
        uint64_t *types; /* a bit set of the types whose labels and taints allow these tasks */
        double worth;    /* the least that the room for one such task costs; 0 if none fits */
        bool is_covered;
    }) demands;
};

void shortlist_init(struct shortlist *list, size_t type_count, size_t resource_count);
/* Appends a demand that no type allows yet, and returns its index. */
size_t shortlist_add_demand(struct shortlist *list, const struct amount *requests);
/* Writes the indexes of the best types to `out`, and returns their number. That is about `wanted`,
 * or up to `most` if it takes more to give each demand a type. It reorders the demands. */
size_t shortlist_pick(struct shortlist *list, size_t wanted, size_t most, size_t *out);
void shortlist_free(struct shortlist *list);

#endif
