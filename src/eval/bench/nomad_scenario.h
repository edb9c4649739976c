/* The clusters and jobs of Nomad's scheduler benchmark, written as its API would print them. */
#ifndef EVAL_BENCH_NOMAD_SCENARIO_H
#define EVAL_BENCH_NOMAD_SCENARIO_H

#include "eval/bench/scenario.h"

struct nomad_scenario {
    unsigned nodes, racks, allocs;
    bool spreads;
    bool is_mixed; /* no two nodes need be of one size */
};

void nomad_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out);
void nomad_scenario_write_nodes(const struct nomad_scenario *scenario, struct text *out);
/* Jobs with different serials share nothing but their sizes. */
void nomad_scenario_write_job(const struct nomad_scenario *scenario, size_t serial,
                              struct text *out);

#endif
