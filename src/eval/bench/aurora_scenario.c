/* Reads and checks a case of `bench aurora`. */
#include "eval/bench/aurora_scenario.h"

#define RESOURCE_KEYS "cpu_milli ram_mb disk_mb ports gpus"

enum {
    MAX_COUNT = 1000000
};

static stow_aurora_resources read_resources(struct reader *r, const struct doc *map,
                                            const char *keys)
{
    field_allow_only(r, map, keys);
    return (stow_aurora_resources){field_count(r, map, "cpu_milli", 0),
                                   field_count(r, map, "ram_mb", 0),
                                   field_count(r, map, "disk_mb", 0),
                                   field_count(r, map, "ports", 0), field_count(r, map, "gpus", 0)};
}

static stow_aurora_constraint read_constraint(struct reader *r, const struct doc *item)
{
    field_allow_only(r, item, "attribute values negated limit");
    LIST(char) listed = field_texts(r, item, "values");
    const char **values = scenario_array(r, list_count(listed), sizeof *values);
    EACH (i, listed)
        values[i] = listed[i];
    if (!listed == !doc_get(item, "limit"))
        field_fail(r, item, "a constraint has either values or a limit");
    field_required(r, item, "attribute");
    field_choice(r, item, "attribute", "host rack", 0);
    return (stow_aurora_constraint){field_text(r, item, "attribute"), listed ? values : NULL,
                                    field_bool(r, item, "negated"),
                                    (uint32_t)field_count(r, item, "limit", 0)};
}

static stow_aurora_config read_task(struct reader *r, const struct doc *doc, const char *key)
{
    const struct doc *map = value_of_type(r, field_required(r, doc, key), DOC_MAP);
    stow_aurora_constraint *next =
        scenario_array(r, scenario_length(r, map, "constraints"), sizeof *next);
    stow_aurora_config config = {sizeof config,
                                 "jmh",
                                 "dev",
                                 "benchmark",
                                 read_resources(r, map, RESOURCE_KEYS " constraints tier priority"),
                                 next};
    config.tier = (stow_aurora_tier)field_choice(r, map, "tier", "preemptible preferred", 0);
    config.priority = (int32_t)field_count(r, map, "priority", 1);
    EACH_ITEM (item, r, map, "constraints")
        *next++ = read_constraint(r, item);
    return config;
}

/* Reads a fraction of the hosts, and returns it as a number of hosts. */
static size_t read_fraction(struct reader *r, const struct doc *doc, const char *key,
                            unsigned hosts)
{
    return (size_t)(value_real(r, doc_get(doc, key), 0, 0, 1) * hosts + 0.5);
}

void aurora_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out)
{
    struct aurora_scenario *s = scenario_array(r, 0, sizeof *s);
    out->settings = s;
    field_allow_only(r, doc,
                     SCENARIO_CASE_KEYS " hosts offer overhead siblings victims running pending "
                                        "pending_tasks operation operations changes published");
    out->nodes = (unsigned)value_integer(r, field_required(r, doc, "hosts"), 1, 1, MAX_COUNT);
    s->options = (stow_aurora_options){
        sizeof s->options,
        .overhead = read_resources(r, field_map(r, doc, "overhead"), RESOURCE_KEYS),
        .batch_size = 5, .preemption_delay_ms = 1};
    s->offer.resources = read_resources(
        r, value_of_type(r, field_required(r, doc, "offer"), DOC_MAP), RESOURCE_KEYS);
    s->sibling = s->victim = read_task(r, doc, "running");
    s->victim.role = "victim";
    s->pending = read_task(r, doc, "pending");
    s->siblings = read_fraction(r, doc, "siblings", out->nodes);
    s->victims = read_fraction(r, doc, "victims", out->nodes);
    s->pending_tasks = (size_t)value_integer(r, doc_get(doc, "pending_tasks"), 1, 1, 100000);
    s->operations = (size_t)value_integer(r, doc_get(doc, "operations"), 1000, 0, MAX_COUNT);
    s->changes = (size_t)value_integer(r, doc_get(doc, "changes"), 0, 0, MAX_COUNT);
    s->operation =
        (enum aurora_operation)field_choice(r, doc, "operation", "attempt search preempt", 0);
    s->published = value_real(r, doc_get(doc, "published"), 0, 1e-6, 1e9);
    if (s->siblings + s->victims > out->nodes + 1)
        field_fail(r, doc_get(doc, "victims"), "siblings and victims add up to more than 1");
    if (s->changes && !s->siblings && !s->victims)
        field_fail(r, doc_get(doc, "changes"),
                   "a change ends a running task, and there are no siblings or victims");
}
