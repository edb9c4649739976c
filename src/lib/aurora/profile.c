/* Aurora's vetoes as a profile of the engine. Aurora takes the first offer that fits, so the only
 * score is a host's place in the order of offers. The engine's cached node sets and rankings do the
 * work of Aurora's static bans. */
#include "lib/aurora/state.h"
#include "sched/plugins/profiles.h"

/* The settings of the plugins here, which let them reach the scheduler. It is an atom. */
struct plugin_settings {
    const stow_aurora *aurora;
};
ATOM_LAYOUT(struct plugin_settings, POINTERS(aurora));

/* The state of a filter or a score for one task class. */
struct plugin_state {
    const stow_aurora *aurora;
    const struct aurora_config *config;
};

static const struct plugin_state *state_of(struct preparation *p)
{
    struct plugin_state *state = prepare_array(p, 1, sizeof *state);
    if (state)
        *state = (struct plugin_state){
            ((const struct plugin_settings *)p->config->settings)->aurora, p->clause};
    return state;
}

/* Keeps the hosts that have an offer and are not reserved for another group. */
static uint64_t filter_by_offer(const struct filter *filter, const struct node_block *block,
                                uint64_t live)
{
    const struct plugin_state *state = filter->state;
    const stow_aurora *a = state->aurora;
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
             owner != ((const struct aurora_group *)map_get(&a->groups, state->config))->serial))
            live &= ~BIT(lane);
    }
    return live;
}

static uint64_t filter_by_mode(const struct filter *filter, const struct node_block *block,
                               uint64_t live)
{
    const struct aurora_host *hosts =
        ((const struct plugin_state *)filter->state)->aurora->hosts.at;
    EACH_BIT (lane, live)
        live &= hosts[block_node(block, lane)].mode >= STOW_AURORA_MODE_DRAINING ? ~BIT(lane)
                                                                                 : UINT64_MAX;
    return live;
}

static uint64_t filter_by_amounts(const struct filter *filter, const struct node_block *block,
                                  uint64_t live)
{
    const struct plugin_state *state = filter->state;
    EACH_BIT (lane, live) {
        const int64_t *offer = state->aurora->hosts.at[block_node(block, lane)].offer;
        int64_t signs = 0;
        for (size_t i = 0; i < DIMENSION_COUNT; i++)
            signs |= offer[i] - state->config->needs[i];
        live &= signs < 0 ? ~BIT(lane) : UINT64_MAX;
    }
    return live;
}

static void prepare_filter(struct preparation *p)
{
    block_filter *test = p->config->reason == AURORA_LACKS_OFFER             ? filter_by_offer
                         : p->config->reason == STOW_AURORA_VETO_MAINTENANCE ? filter_by_mode
                                                                             : filter_by_amounts;
    add_filter(p, (struct filter){test, state_of(p), p->config->reason});
}

/* Scores the hosts by maintenance mode, and then by the configured order of offers. */
static void score_offers(const struct score *score, const struct node_block *block, double *totals)
{
    static const enum dimension keys[] = {0, DIMENSION_CPU, DIMENSION_RAM, DIMENSION_DISK,
                                          DIMENSION_REVOCABLE_CPU};
    const stow_aurora *a = ((const struct plugin_state *)score->state)->aurora;
    stow_aurora_order order = a->options.offer_order;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        const struct aurora_host *host = &a->hosts.at[block_node(block, lane)];
        totals[lane] -=
            (double)((int64_t)host->mode << 41 | (order ? host->offer[keys[order]] : 0));
    }
}

static void prepare_score(struct preparation *p)
{
    add_score(p, (struct score){.local = score_offers, .state = state_of(p)});
}

static const struct plugin host_plugin = {prepare_filter}, order_plugin = {prepare_score};

const struct profile *aurora_profile(stow_aurora *a)
{
    const void *settings = ATOM(a->atoms, struct plugin_settings, a);
    /* clang-format off */
    struct profile_table table = {{
        {"offer", &host_plugin, AURORA_CONFIG, AURORA_LACKS_OFFER, .settings = settings},
        {"dedicated", &node_constraint_plugin, AURORA_DEDICATION},
        {"values", &node_constraint_plugin, AURORA_VALUES},
        {"limits", &aurora_limit_plugin, AURORA_CONFIG, .settings = a->job_key},
        {"maintenance", &host_plugin, AURORA_CONFIG, STOW_AURORA_VETO_MAINTENANCE,
         .settings = settings},
        {"resources", &host_plugin, AURORA_CONFIG, STOW_AURORA_VETO_RESOURCES,
         .settings = settings},
        {"order", &order_plugin, AURORA_CONFIG, .weight = 1, .settings = settings},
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
