/* Sizer. */
#ifndef WHATIF_QUESTIONS_SIZER_H
#define WHATIF_QUESTIONS_SIZER_H

#include "whatif/questions/size.h"

enum {
    MAX_LOCATIONS = 64
};

/* How many of each type. */
struct node_mix {
    size_t of[MAX_NODE_TYPES];
};

struct sizer {
    struct simulation *sim;
    struct size_goal *goal;
    size_t type_count;
    LIST(void) locations[MAX_NODE_TYPES]; /* label lists, the emptiest first; NULL for anywhere */
    double costs[MAX_NODE_TYPES];
    size_t counts[MAX_NODE_TYPES][MAX_LOCATIONS];
    size_t min_failures;       /* the fewest failures that can be had */
    struct stuck_specs *stuck; /* to be told of each failure, or NULL */
    struct new_node_list nodes;
    struct outcome outcome;

    bool checks_reruns;
    size_t last_failed_rerun; /* a rerun, which is tried first */
    size_t max_tasks;         /* in one play or one loss */
    bool loses_tasks;         /* that nothing would replace */
};

static inline size_t sizer_location_count(const struct sizer *s, size_t type)
{
    size_t count = list_count(s->locations[type]);
    return !count ? 1 : count < MAX_LOCATIONS ? count : MAX_LOCATIONS;
}

/* Works out the locations and the cost of each of the goal's types. Call it when they change. */
void sizer_prepare_types(struct sizer *s);
/* Fills `counts` by spreading each type's nodes evenly over its locations. Each type starts at the
 * location after the one where the type before it stopped. */
void sizer_distribute(struct sizer *s, const struct node_mix *mix);
/* Fills `nodes` from `counts`, and names the nodes. */
void sizer_list_nodes(struct sizer *s);

/* Returns how many failures are left once the nodes of `counts` are added. It may stop counting
 * when it has passed `enough`. If `checks_reruns` is set and a rerun does worse than the default
 * order, it returns `enough` + 1. */
size_t sizer_count_failures(struct sizer *s, size_t enough);

#endif
