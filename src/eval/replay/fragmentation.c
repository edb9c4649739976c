#include "eval/replay/fragmentation.h"

#include "base/util/must.h"
#include "sched/plugins/plugins.h"

#include <assert.h>

static const double typical_part = 0.95;

struct kind_key {
    const void *constraint;
    int64_t cpu, milli;
};
ATOM_LAYOUT(struct kind_key, LINKS(constraint), NUMBERS(cpu, milli));

struct counted_kind {
    struct typical_kind kind;
    const struct spec *spec;
    size_t serial;
};

static int by_frequency(const void *left, const void *right)
{
    const struct counted_kind *a = left, *b = right;
    return a->kind.count != b->kind.count         ? ORDER(b->kind.count, a->kind.count)
           : a->kind.size.cpu != b->kind.size.cpu ? ORDER(b->kind.size.cpu, a->kind.size.cpu)
                                                  : ORDER(a->serial, b->serial);
}

static int by_cpu(const void *left, const void *right)
{
    return ORDER(((const struct typical_kind *)left)->size.cpu,
                 ((const struct typical_kind *)right)->size.cpu);
}

static const uint64_t *own_nodes(struct cluster *cluster, const struct spec *spec,
                                 struct arena *arena)
{
    const uint64_t *nodes = spec_allowed_nodes(cluster, spec);
    must_hold(nodes);
    size_t bytes = cluster->block_count * sizeof *nodes;
    return nodes == cluster->present ? NULL : memcpy(must(arena_take(arena, bytes)), nodes, bytes);
}

void typical_make(struct typical *out, struct cluster *cluster,
                  const struct device_settings *settings, struct arena *arena)
{
    VEC(struct counted_kind) all = {0};
    struct map places = {0};
    double tasks = 0;
    *out = (struct typical){devices_find(cluster, settings)};
    EACH (i, cluster->forecast) {
        const struct spec *spec = cluster->forecast[i]->spec;
        struct resource_vector size = size_of_spec(&out->devices, spec);
        size_t row = must_row(&places,
                              ATOM(&cluster->atoms, struct kind_key,
                                   spec_clause(spec, CLAUSE_NODE_MATCH), size.cpu, size.milli),
                              &all, (struct counted_kind){{size}, spec, i});
        all.at[row].kind.count += (double)cluster->forecast[i]->count;
        tasks += (double)cluster->forecast[i]->count;
    }
    vec_sort(&all, by_frequency);
    out->kinds = must(arena_array(arena, all.count + 1, sizeof *out->kinds));
    for (size_t i = 0; i < all.count && out->tasks < typical_part * tasks; i++) {
        out->tasks += all.at[i].kind.count;
        if (!all.at[i].kind.size.milli)
            continue;
        all.at[i].kind.nodes = own_nodes(cluster, all.at[i].spec, arena);
        out->kinds[out->count++] = all.at[i].kind;
    }
    qsort(out->kinds, out->count, sizeof *out->kinds, by_cpu);
    vec_free(&all);
    map_free(&places);
}

/* The sum is of whole numbers, so two rooms that are equally fragmented tie exactly. */
double typical_fragments(const void *typical, node_id node, const struct free_resources *room)
{
    const struct typical *t = typical;
    int64_t whole = room->whole_devices * DEVICE_MILLI, all = whole;
    for (size_t i = 0; i < room->partial_count; i++)
        all += room->milli_left[i];
    double unusable = t->tasks * (double)all;
    for (const struct typical_kind *k = t->kinds;
         all && k < t->kinds + t->count && k->size.cpu <= room->cpu; k++) {
        int64_t usable = whole >= k->size.milli ? whole : 0;
        for (size_t i = 0; size_is_fraction(k->size) && i < room->partial_count; i++)
            usable += room->milli_left[i] >= k->size.milli ? room->milli_left[i] : 0;
        if (!k->nodes || bits_has(k->nodes, node))
            unusable -= k->count * (double)usable;
    }
    return all && t->count ? unusable / t->tasks : 0;
}
