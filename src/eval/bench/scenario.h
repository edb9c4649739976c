/* Scenario files. A file names a suite and lists cases. A case may have a sweep, which is a list of
 * parameter values that expands it into many cases. */
#ifndef EVAL_BENCH_SCENARIO_H
#define EVAL_BENCH_SCENARIO_H

#include "eval/bench/suite.h"
#include "sched/engine/cluster.h"

/* The keys that a case may have in every suite. */
#define SCENARIO_CASE_KEYS "name sweep routine repeat"

/* Initialize a scenario with zeros. */
struct scenario {
    VEC(struct bench_case) cases;
    struct arena arena;
    struct cluster *scratch; /* an empty cluster, for its atoms and for parsing resources */
};

/* Reads a scenario file. The caller must create `out->scratch` first, and give the reader its
 * atoms. */
void scenario_read(struct reader *r, const struct doc *object, struct scenario *out);
void scenario_free(struct scenario *scenario);

/* Returns a zeroed array of `count` + 1 items, which the scenario being read owns. */
static inline void *scenario_array(struct reader *r, size_t count, size_t size)
{
    return must(arena_array(&((struct scenario *)r->target)->arena, count + 1, size));
}

/* Returns the length of the list under `key`, or 0 if there is none. */
static inline size_t scenario_length(struct reader *r, const struct doc *parent, const char *key)
{
    const struct doc *list = field_of_type(r, parent, key, DOC_LIST);
    return list ? list->length : 0;
}

#endif
