/* Scenario files: a format, a suite, and cases, each of which a sweep may multiply. */
#ifndef EVAL_BENCH_SCENARIO_H
#define EVAL_BENCH_SCENARIO_H

#include "eval/bench/suite.h"
#include "sched/engine/cluster.h"

/* The keys of a case that its suite leaves to us. */
#define SCENARIO_CASE_KEYS "name sweep routine repeat"

/* All zeros is empty. */
struct scenario {
    VEC(struct bench_case) cases;
    struct arena arena;
    struct cluster *scratch; /* for its atoms, and to check resources against */
};

/* The reader's atoms are the scratch cluster's, which the caller has made. */
void scenario_read(struct reader *r, const struct doc *object, struct scenario *out);
void scenario_free(struct scenario *scenario);

/* Zeroed memory that lasts as long as the scenario that is being read. */
static inline void *scenario_array(struct reader *r, size_t count, size_t size)
{
    return must(arena_array(&((struct scenario *)r->target)->arena, count + 1, size));
}

/* How many items the list under a key has. */
static inline size_t scenario_length(struct reader *r, const struct doc *parent, const char *key)
{
    const struct doc *list = field_of_type(r, parent, key, DOC_LIST);
    return list ? list->length : 0;
}

#endif
