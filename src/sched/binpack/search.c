/* The search is a series of attempts. An attempt sets a goal that is a little better than the best
 * packing: one more item, or a lower price. That leaves some items in the pool, and the attempt
 * succeeds if it can empty the pool. Otherwise it is undone.
 *
 * Each step of an attempt lowers the pool's weight, by an exchange with one bin, or by packing a
 * few bins again, perhaps into other types. Items that stay in the pool gain weight, until they
 * displace items that are easier to place. That is what leads out of local optima. As much work as
 * the exchanges take goes into swaps between bins, which gather the free room. */
#include "sched/binpack/search.h"

#include "sched/binpack/exchange.h"
#include "sched/binpack/swap.h"

#include <math.h>

enum {
    BINS_PER_SWEEP = 256,
    FIRST_ATTEMPT_WORK = 20000,
    MAX_REPACKED_BINS = 3,
    SWEEPS_PER_RESET = 500, /* weights that have grown for long no longer say what is hard now */
};

/* The most that a pooled item's weight grows in one sweep over the bins, as a share of its value.
 */
static const double weight_step = 0.15;
/* The work of repacking, for each unit of the work of exchanges. Only repacking changes types. */
static const double repack_with_types = 3, repack_with_one_type = 0.1;
/* The factor by which an attempt at a lower price gets more work than the last that failed. */
static const double attempt_growth = 1.05;

struct search {
    struct packer *p;
    struct greedy *greedy;
    struct offered_items offered;
    size_t next_slot;
    int64_t repack_credit; /* the work that repacking may use, which exchanges earn */
};

/* Packs a few bins and the pool again, and keeps the result unless the pool gets heavier. */
static void repack_bins(struct search *s, double max_price)
{
    struct packer *p = s->p;
    double before = pool_weight(p);
    bins_keep(p, UNDO_STEP);
    for (size_t n = packer_draw(p, MAX_REPACKED_BINS + 1); n && p->bins.count; n--)
        bin_close(p, (uint32_t)packer_draw(p, p->bins.count));
    greedy_pack(s->greedy,
                (struct greedy_options){max_price, 4, 64, 0.25 * packer_draw_fraction(p)});
    if (pool_weight(p) > before)
        bins_restore(p, UNDO_STEP);
    p->work -= (int64_t)(32 + p->pool_count);
}

static void sweep(struct search *s)
{
    struct packer *p = s->p;
    exchange_offer(p, &s->offered);
    if (p->bins.count <= BINS_PER_SWEEP)
        s->next_slot = packer_draw(p, p->bins.count);
    for (size_t n = 0; n < p->bins.count && n < BINS_PER_SWEEP && p->pool_count; n++) {
        s->next_slot = s->next_slot + 1 < p->bins.count ? s->next_slot + 1 : 0;
        if (exchange_with_bin(p, &s->offered, (uint32_t)s->next_slot))
            exchange_offer(p, &s->offered);
    }
}

static void reset_weights(struct packer *p)
{
    memcpy(p->weights, p->values, p->class_count * sizeof *p->weights);
    p->work -= (int64_t)(32 + p->class_count / 4);
}

static void raise_weights(struct packer *p)
{
    for (size_t i = 0; i < p->pool_count; i++)
        p->weights[p->pool[i]] += weight_step * packer_draw_fraction(p) * p->values[p->pool[i]];
}

/* Returns whether the pool could be emptied with this much work. */
static bool empty_pool(struct search *s, double max_price, int64_t work)
{
    struct packer *p = s->p;
    int64_t stop_at = p->work - work;
    double repack_ratio = p->useful_types.count > 1 ? repack_with_types : repack_with_one_type;
    reset_weights(p);
    greedy_pack(s->greedy, (struct greedy_options){max_price, 8, 64, 0.1});
    for (size_t sweeps = 1; p->pool_count && p->work > stop_at && packer_has_work(p); sweeps++) {
        int64_t before = p->work;
        sweep(s);
        s->repack_credit += (int64_t)((double)(before - p->work) * repack_ratio);
        for (int64_t until = p->work - (before - p->work); p->pool_count && p->work > until;)
            swap_between_bins(p);
        while (p->pool_count && s->repack_credit > 0 && packer_has_work(p)) {
            before = p->work;
            repack_bins(s, max_price);
            s->repack_credit -= before - p->work;
        }
        if (sweeps % SWEEPS_PER_RESET)
            raise_weights(p);
        else
            reset_weights(p);
    }
    return !p->pool_count;
}

static struct search search_begin(struct packer *p, struct greedy *g)
{
    return (struct search){p, g, {.scratch = packer_array(p, 2 * p->dimensions, sizeof(int64_t))}};
}

static bool place_one_more(struct search *s, uint32_t class, int64_t work)
{
    struct packer *p = s->p;
    bins_keep(p, UNDO_ATTEMPT);
    p->left_out[class]--;
    pool_add(p, class, 1);
    if (empty_pool(s, INFINITY, work))
        return true;
    bins_restore(p, UNDO_ATTEMPT);
    pool_leave_out(p);
    return false;
}

void search_place_more(struct packer *p, struct greedy *g, int64_t work_to_leave)
{
    struct search s = search_begin(p, g);
    p->work -= work_to_leave;
    bool has_failures = true;
    for (int64_t work = FIRST_ATTEMPT_WORK; has_failures && packer_has_work(p); work *= 4) {
        has_failures = false;
        for (uint32_t c = 0; c < p->class_count; c++) {
            while (p->left_out[c] && !p->is_hopeless[c] && packer_has_work(p) &&
                   place_one_more(&s, c, work))
                continue;
            has_failures |= p->left_out[c] && !p->is_hopeless[c];
        }
    }
    p->work += work_to_leave;
}

/* Returns the bin with the least value for its price, of a few that have a price. */
static uint32_t wasteful_bin(struct packer *p)
{
    uint32_t worst = 0;
    double least = INFINITY;
    for (size_t n = 1 + packer_draw(p, p->priced_type_count > 1 ? 16 : 4 * p->bins.count); n;) {
        uint32_t slot = (uint32_t)packer_draw(p, p->bins.count);
        const struct packed_bin *bin = &p->bins.at[slot].packed;
        p->work -= (int64_t)(4 + bin->items.count);
        if (bin->type == NO_TYPE || p->types[bin->type].price <= 0)
            continue;
        double yield = bin_worth(bin, p->values) / p->types[bin->type].price;
        worst = yield < least ? slot : worst;
        least = fmin(yield, least);
        n--;
    }
    return worst;
}

static bool has_priced_bin(const struct packer *p)
{
    EACH_OF (const struct bin, bin, p->bins.at, p->bins.count)
        if (bin->packed.type != NO_TYPE && p->types[bin->packed.type].price > 0)
            return true;
    return false;
}

void search_lower_price(struct packer *p, struct greedy *g, double bound)
{
    struct search s = search_begin(p, g);
    /* With one price there is only one goal to try, so an attempt has no reason to give up. */
    double work = p->priced_type_count > 1 ? FIRST_ATTEMPT_WORK : (double)p->work;
    while (packer_has_work(p) && p->price * (1 - 1e-7) > bound && has_priced_bin(p)) {
        double max_price = p->price * (1 - 1e-7);
        bins_keep(p, UNDO_ATTEMPT);
        bin_close(p, wasteful_bin(p));
        if (empty_pool(&s, max_price, (int64_t)work))
            continue;
        bins_restore(p, UNDO_ATTEMPT);
        work *= attempt_growth;
    }
}
