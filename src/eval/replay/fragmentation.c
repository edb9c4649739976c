/* Finds the typical workload, and computes a node's fragmentation for it. */
#include "eval/replay/fragmentation.h"

#include "base/util/must.h"
#include "sched/plugins/plugins.h"

#include <assert.h>

static const double typical_fraction = 0.95;

struct type_key {
    const void *constraint;
    int64_t cpu, milli;
};
ATOM_LAYOUT(struct type_key, LINKS(constraint), NUMBERS(cpu, milli));

struct counted_type {
    struct task_type type;
    const struct spec *spec;
    size_t serial;
};

static int by_frequency(const void *left, const void *right)
{
    const struct counted_type *a = left, *b = right;
    return a->type.count != b->type.count         ? ORDER(b->type.count, a->type.count)
           : a->type.size.cpu != b->type.size.cpu ? ORDER(b->type.size.cpu, a->type.size.cpu)
                                                  : ORDER(a->serial, b->serial);
}

static int by_cpu(const void *left, const void *right)
{
    return ORDER(((const struct task_type *)left)->size.cpu,
                 ((const struct task_type *)right)->size.cpu);
}

static const uint64_t *copy_feasible_nodes(struct cluster *cluster, const struct spec *spec,
                                           struct arena *arena)
{
    const uint64_t *nodes = spec_allowed_nodes(cluster, spec);
    must_have_memory(nodes);
    size_t bytes = cluster->block_count * sizeof *nodes;
    return nodes == cluster->present ? NULL : memcpy(must(arena_take(arena, bytes)), nodes, bytes);
}

void typical_workload_make(struct typical_workload *out, struct cluster *cluster,
                           const struct device_settings *settings, struct arena *arena)
{
    VEC(struct counted_type) all = {0};
    struct map positions = {0};
    double tasks = 0;
    *out = (struct typical_workload){devices_find(cluster, settings)};
    EACH (i, cluster->forecast) {
        const struct spec *spec = cluster->forecast[i]->spec;
        struct resource_vector size = size_of_spec(&out->devices, spec);
        size_t row = must_row(&positions,
                              ATOM(&cluster->atoms, struct type_key,
                                   spec_clause(spec, CLAUSE_NODE_MATCH), size.cpu, size.milli),
                              &all, (struct counted_type){{size}, spec, i});
        all.at[row].type.count += (double)cluster->forecast[i]->count;
        tasks += (double)cluster->forecast[i]->count;
    }
    vec_sort(&all, by_frequency);
    out->types = must(arena_array(arena, all.count + 1, sizeof *out->types));
    for (size_t i = 0; i < all.count && out->tasks < typical_fraction * tasks; i++) {
        out->tasks += all.at[i].type.count;
        if (!all.at[i].type.size.milli)
            continue;
        all.at[i].type.nodes = copy_feasible_nodes(cluster, all.at[i].spec, arena);
        out->types[out->count++] = all.at[i].type;
    }
    qsort(out->types, out->count, sizeof *out->types, by_cpu);
    vec_free(&all);
    map_free(&positions);
}

/* The sum has only whole terms, so two nodes that are equally fragmented tie exactly. */
double node_fragmentation(const void *typical, node_id node, const struct free_resources *available)
{
    const struct typical_workload *t = typical;
    int64_t whole = available->whole_devices * DEVICE_MILLI, all = whole;
    for (size_t i = 0; i < available->partial_count; i++)
        all += available->milli_left[i];
    double unusable = t->tasks * (double)all;
    for (const struct task_type *k = t->types;
         all && k < t->types + t->count && k->size.cpu <= available->cpu; k++) {
        int64_t usable = whole >= k->size.milli ? whole : 0;
        for (size_t i = 0; size_is_fraction(k->size) && i < available->partial_count; i++)
            usable += available->milli_left[i] >= k->size.milli ? available->milli_left[i] : 0;
        if (!k->nodes || bits_has(k->nodes, node))
            unusable -= k->count * (double)usable;
    }
    return all && t->count ? unusable / t->tasks : 0;
}
