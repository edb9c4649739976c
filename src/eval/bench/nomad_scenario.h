/* The clusters and jobs of Nomad's own scheduler benchmark, generated as Nomad's API would print
 * them. */
#ifndef EVAL_BENCH_NOMAD_SCENARIO_H
#define EVAL_BENCH_NOMAD_SCENARIO_H

#include "eval/bench/scenario.h"

struct nomad_scenario {
    unsigned nodes, racks, allocs;
    /* Whether the job has a spread over the racks. */
    bool spreads;
    bool is_mixed; /* the nodes have random sizes */
};

void nomad_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out);
void nomad_scenario_write_nodes(const struct nomad_scenario *scenario, struct text *out);
/* Appends a job to `out`. Each `serial` gives a separate job of the same size. */
void nomad_scenario_write_job(const struct nomad_scenario *scenario, size_t serial,
                              struct text *out);

#endif
