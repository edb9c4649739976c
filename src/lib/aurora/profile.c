/* Aurora's vetoes as a profile of the engine. First fit is a score: the place in the order of
 * offers. The engine's sets and rankings do the work of Aurora's static bans. */
#include "lib/aurora/state.h"
#include "sched/plugins/profiles.h"

/* An atom, and every rule's settings. */
struct link {
    const stow_aurora *aurora;
};
ATOM_LAYOUT(struct link, POINTERS(aurora));

struct asker {
    const stow_aurora *aurora;
    const struct aurora_config *config;
};

static const struct asker *asker_of(struct preparation *p)
{
    struct asker *asker = prepare_array(p, 1, sizeof *asker);
    if (asker)
        *asker = (struct asker){((const struct link *)p->config->settings)->aurora, p->clause};
    return asker;
}

static uint64_t narrow_to_offers(const struct filter *filter, const struct node_block *block,
                                 uint64_t live)
{
    const struct asker *asker = filter->state;
    const stow_aurora *a = asker->aurora;
    if (!block->listed)
        live &= a->offered.at[block->first / BLOCK_NODES];
    if (!block->listed && !a->reservations.count)
        return live;
    EACH_BIT (lane, live) {
        node_id node = block_node(block, lane);
        uint32_t owner =
            bits_has(a->offered.at, node) ? a->hosts.at[node].reserved_for : UINT32_MAX;
        if (owner == UINT32_MAX ||
            (owner &&
             owner != ((const struct aurora_group *)map_get(&a->groups, asker->config))->serial))
            live &= ~BIT(lane);
    }
    return live;
}

static uint64_t narrow_by_mode(const struct filter *filter, const struct node_block *block,
                               uint64_t live)
{
    const struct aurora_host *hosts = ((const struct asker *)filter->state)->aurora->hosts.at;
    EACH_BIT (lane, live)
        live &= hosts[block_node(block, lane)].mode >= STOW_AURORA_MODE_DRAINING ? ~BIT(lane)
                                                                                 : UINT64_MAX;
    return live;
}

static uint64_t narrow_by_amounts(const struct filter *filter, const struct node_block *block,
                                  uint64_t live)
{
    const struct asker *asker = filter->state;
    EACH_BIT (lane, live) {
        const int64_t *offer = asker->aurora->hosts.at[block_node(block, lane)].offer;
        int64_t signs = 0;
        for (size_t i = 0; i < DIMENSION_COUNT; i++)
            signs |= offer[i] - asker->config->needs[i];
        live &= signs < 0 ? ~BIT(lane) : UINT64_MAX;
    }
    return live;
}

static void prepare_filter(struct preparation *p)
{
    block_filter *narrow = p->config->reason == AURORA_LACKS_OFFER             ? narrow_to_offers
                           : p->config->reason == STOW_AURORA_VETO_MAINTENANCE ? narrow_by_mode
                                                                               : narrow_by_amounts;
    add_filter(p, (struct filter){narrow, asker_of(p), p->config->reason});
}

static void score_offers(const struct score *score, const struct node_block *block, double *totals)
{
    static const enum dimension keys[] = {0, DIMENSION_CPU, DIMENSION_RAM, DIMENSION_DISK,
                                          DIMENSION_REVOCABLE_CPU};
    const stow_aurora *a = ((const struct asker *)score->state)->aurora;
    stow_aurora_order order = a->options.offer_order;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        const struct aurora_host *host = &a->hosts.at[block_node(block, lane)];
        totals[lane] -=
            (double)((int64_t)host->mode << 41 | (order ? host->offer[keys[order]] : 0));
    }
}

static void prepare_score(struct preparation *p)
{
    add_score(p, (struct score){.local = score_offers, .state = asker_of(p)});
}

static const struct plugin host_plugin = {prepare_filter}, order_plugin = {prepare_score};

const struct profile *aurora_profile(stow_aurora *a)
{
    const void *link = ATOM(a->atoms, struct link, a);
    /* clang-format off */
    struct profile_table table = {{
        {"offer",       &host_plugin,         AURORA_CONFIG, AURORA_LACKS_OFFER,    .settings = link},
        {"dedicated",   &node_constraint_plugin,    AURORA_DEDICATION},
        {"values",      &node_constraint_plugin,    AURORA_VALUES},
        {"limits",      &aurora_limit_plugin, AURORA_CONFIG,                        .settings = a->job_key},
        {"maintenance", &host_plugin,         AURORA_CONFIG, STOW_AURORA_VETO_MAINTENANCE, .settings = link},
        {"resources",   &host_plugin,         AURORA_CONFIG, STOW_AURORA_VETO_RESOURCES,   .settings = link},
        {"order",       &order_plugin,        AURORA_CONFIG, .weight = 1,           .settings = link},
    }, 7};
    /* clang-format on */
    return profile_make(a->atoms, &table);
}

uint64_t aurora_pass_constraints(const struct task_class *class, const struct node_block *block,
                                 uint64_t live)
{
    for (const struct filter *f = class->filters; live && f < class->filters + class->filter_count;
         f++)
        if (f->reason < STOW_AURORA_VETO_RESOURCES)
            live = f->test(f, block, live);
    return live;
}
