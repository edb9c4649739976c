/* Runs the solver: drops the useless types, packs greedily a few times, and then searches. */
#include "sched/binpack/bound.h"
#include "sched/binpack/search.h"

#include <math.h>

enum {
    MAX_GREEDY_PASSES = 200,
    /* Where some items must be left out, only this part of the budget is used to place more. */
    OVERLOAD_DIVISOR = 16,
};

static const double correction_step = 0.3;

static bool dominates(const struct packer *p, const struct bin_type *a, const struct bin_type *b)
{
    if (a->limit != ANY_NUMBER_OF_BINS || a->price > b->price || !size_fits(p, b->room, a->room))
        return false;
    for (size_t c = 0; a->allows && a->allows != b->allows && c < p->class_count; c += 64) {
        uint64_t needed = b->allows ? b->allows[c / 64] : UINT64_MAX;
        if (needed & ~a->allows[c / 64] & bits_first(p->class_count - c))
            return false;
    }
    return true;
}

static bool takes_any_class(const struct packer *p, uint32_t type)
{
    for (uint32_t c = 0; c < p->class_count; c++)
        if (type_takes(p, type, c))
            return true;
    return false;
}

static void list_useful_types(struct packer *p)
{
    for (uint32_t t = 0; t < p->type_count; t++) {
        const struct bin_type *type = &p->types[t];
        bool is_useful = (p->bins_left[t] = type->limit) > 0 && takes_any_class(p, t);
        /* Of two equal types, the first stays. */
        for (size_t other = 0;
             is_useful && type->limit == ANY_NUMBER_OF_BINS && other < p->type_count; other++)
            is_useful = !dominates(p, &p->types[other], type) ||
                        (other >= t && dominates(p, type, &p->types[other]));
        p->priced_type_count += is_useful && type->price > 0;
        if (is_useful && !vec_push(&p->useful_types, t))
            p->has_failed = true;
    }
}

/* Pools the items that some bin could take, and leaves out the others. */
static void pool_items(struct packer *p)
{
    for (uint32_t c = 0; c < p->class_count; c++) {
        size_t i = 0;
        while (i < p->useful_types.count && !type_takes(p, p->useful_types.at[i], c))
            i++;
        p->is_hopeless[c] = i == p->useful_types.count;
        if (p->is_hopeless[c])
            p->left_out[c] = p->classes[c].count;
        else
            pool_add(p, c, p->classes[c].count);
    }
}

static void load_start(struct packer *p, const struct packed_bins *start)
{
    EACH_OF (const struct packed_bin, given, start->at, start->count) {
        if (!p->bins_left[given->type])
            continue;
        uint32_t slot = bin_open(p, given->type);
        if (p->has_failed)
            return;
        const struct bin *bin = &p->bins.at[slot];
        EACH_OF (const struct item_count, item, given->items.at, given->items.count) {
            uint32_t c = item->class,
                     count = item->count < p->pooled[c] ? item->count : p->pooled[c];
            count = copies_in_room(p, p->classes[c].size, bin->free, count);
            if (type_allows(&p->types[given->type], c))
                bin_add(p, slot, c,
                        copies_beside(p, c, bin->packed.items.at, bin->packed.items.count, count));
        }
        if (!bin->packed.items.count)
            bin_close(p, slot);
    }
}

/* Moves each weight toward what the class's items really cost in the bins that they got, so that
 * the next pass takes more care of those that ended up in wasteful bins, or in none. This is the
 * sequential value correction of Mukhacheva and Zalgaller. */
static void correct_weights(struct packer *p, double *costs)
{
    double total_cost = 0, total_weight = 0;
    memset(costs, 0, p->class_count * sizeof *costs);
    EACH_OF (const struct bin, bin, p->bins.at, p->bins.count) {
        if (bin->packed.type == NO_TYPE)
            continue;
        double weight = bin_worth(&bin->packed, p->weights);
        double cost = p->price > 0 && p->types[bin->packed.type].price > 0
                          ? p->types[bin->packed.type].price / p->price
                          : p->room_values[bin->packed.type];
        EACH_OF (const struct item_count, item, bin->packed.items.at, bin->packed.items.count)
            costs[item->class] += item->count * cost / weight;
        total_cost += cost;
        total_weight += weight;
    }
    for (size_t c = 0; total_cost > 0 && c < p->class_count; c++) {
        if (!p->classes[c].count || p->is_hopeless[c])
            continue;
        double ratio =
            (costs[c] * total_weight / total_cost + 2.0 * p->pooled[c]) / p->classes[c].count;
        p->weights[c] *= 1 + correction_step * (fmin(ratio, 2) - 1);
    }
}

/* Returns options with which one greedy pass takes about this much work, within reason. */
static struct greedy_options options_for(const struct packer *p, int64_t work)
{
    double items = 1;
    for (size_t i = 0; i < p->pool_count; i++)
        items += p->pooled[p->pool[i]];
    double pairs = (double)work / (items * (double)(p->dimensions + 1) / 2);
    double types = fmin(fmax(sqrt(pairs / 8), 4), fmin(32, (double)p->useful_types.count + 1));
    return (struct greedy_options){INFINITY, (size_t)types,
                                   (size_t)fmin(fmax(pairs / types, 24), 512)};
}

/* Returns whether the pool and the price are better than `left_out` and `best_price`. A pass may
 * not trade one class's items for another's, unless nothing has been promised. */
static bool is_better(const struct packer *p, double best_price, bool may_trade)
{
    int64_t more = 0;
    for (size_t c = 0; c < p->class_count; c++) {
        int64_t own = p->is_hopeless[c] ? 0 : (int64_t)p->left_out[c] - p->pooled[c];
        if (own < 0 && !may_trade)
            return false;
        more += own;
    }
    return more ? more > 0 : p->price < best_price * (1 - 1e-9);
}

/* Pools what the best packing leaves out. `left_out` stays, for is_better(). */
static void pool_left_out(struct packer *p)
{
    for (uint32_t c = 0; c < p->class_count; c++)
        if (!p->is_hopeless[c])
            pool_add(p, c, p->left_out[c]);
}

/* Records the pool as what the best packing leaves out, and returns whether that is nothing. */
static bool record_left_out(struct packer *p)
{
    bool is_complete = !p->pool_count;
    for (size_t c = 0; c < p->class_count; c++)
        p->left_out[c] = p->is_hopeless[c] ? p->left_out[c] : 0;
    pool_leave_out(p);
    return is_complete;
}

/* Packs everything anew several times, and keeps the best. Returns whether that places all. */
static bool pack_greedily(struct packer *p, struct greedy *g, double bound, bool has_start)
{
    double *costs = packer_array(p, p->class_count, sizeof *costs);
    int64_t work = p->work / (p->useful_types.count > 1 ? 3 : 20);
    int64_t stop_at = p->work - work, pass_work = 0;
    bool is_complete = record_left_out(p);
    for (size_t pass = 0; pass < MAX_GREEDY_PASSES && !p->has_failed; pass++) {
        double best_price = p->price;
        int64_t before = p->work;
        if ((is_complete && best_price * (1 - 1e-7) <= bound) ||
            ((pass || has_start) && p->work - pass_work < stop_at))
            break;
        bins_keep(p, UNDO_ATTEMPT);
        pool_left_out(p);
        EACH_IN (slot, &p->bins)
            bin_close(p, (uint32_t)slot);
        struct greedy_options options = options_for(p, work / 2);
        options.noise = pass ? 0.02 : 0;
        greedy_pack(g, options);
        correct_weights(p, costs);
        if (!is_better(p, best_price, !has_start))
            bins_restore(p, UNDO_ATTEMPT);
        is_complete = record_left_out(p);
        p->work -= (int64_t)(8 * p->class_count);
        pass_work = before - p->work;
    }
    return is_complete;
}

static double solve(struct packer *p, const struct packed_bins *start)
{
    list_useful_types(p);
    pool_items(p);
    double bound = bound_and_value_items(p);
    struct greedy *g = p->has_failed ? NULL : greedy_create(p);
    if (!g)
        return 0;
    memcpy(p->weights, p->values, p->class_count * sizeof *p->weights);
    load_start(p, start);
    if (isinf(bound))
        p->work /= OVERLOAD_DIVISOR;
    if (!pack_greedily(p, g, bound, start->count > 0)) {
        search_place_more(p, g, p->price > 0 ? p->work / 2 : 0);
        bound = bound_and_value_items(p);
    }
    if (!p->has_failed)
        search_lower_price(p, g, bound);
    return bound;
}

/* Moves the bins into the result. */
static bool take_result(struct packer *p, double bound, struct binpack_result *out)
{
    if (p->has_failed || !vec_reserve(&out->bins, p->bins.count))
        return false;
    EACH_OF (struct bin, bin, p->bins.at, p->bins.count) {
        if (bin->packed.type == NO_TYPE)
            continue;
        out->price += p->types[bin->packed.type].price;
        vec_put(&out->bins, bin->packed);
        bin->packed = (struct packed_bin){NO_TYPE};
    }
    out->lower_bound = fmin(bound, out->price); /* they can differ by rounding */
    return true;
}

stow_status binpack_solve(const struct binpack_problem *problem, struct binpack_result *out)
{
    size_t classes = problem->class_count, types = problem->type_count;
    *out = (struct binpack_result){.left_out = calloc(classes + 1, sizeof *out->left_out)};
    struct packer p = {problem->dimensions,
                       classes,
                       types,
                       problem->classes,
                       problem->types,
                       .has_failed = !out->left_out,
                       .work = problem->work,
                       .left_out = out->left_out,
                       .saved = {{1}, {1}}};
    p.bins_left = packer_array(&p, types, sizeof *p.bins_left);
    p.room_values = packer_array(&p, types, sizeof *p.room_values);
    p.values = packer_array(&p, classes, sizeof *p.values);
    p.weights = packer_array(&p, classes, sizeof *p.weights);
    p.is_hopeless = packer_array(&p, classes, sizeof *p.is_hopeless);
    p.pooled = packer_array(&p, classes, sizeof *p.pooled);
    p.pool = packer_array(&p, classes, sizeof *p.pool);
    p.pool_index = packer_array(&p, classes, sizeof *p.pool_index);
    bool is_solved = !p.has_failed && take_result(&p, solve(&p, &problem->start), out);
    EACH_IN (i, &p.bins)
        vec_free(&p.bins.at[i].packed.items);
    for (size_t level = 0; level < UNDO_LEVELS; level++) {
        vec_free(&p.saved[level].bins);
        vec_free(&p.saved[level].items);
    }
    vec_free(&p.bins);
    vec_free(&p.vacant);
    vec_free(&p.useful_types);
    arena_free(&p.arena);
    return is_solved ? STOW_OK : STOW_ENOMEM;
}

void packed_bins_free(struct packed_bins *bins)
{
    EACH_IN (i, bins)
        vec_free(&bins->at[i].items);
    vec_free(bins);
}

void binpack_result_free(struct binpack_result *result)
{
    packed_bins_free(&result->bins);
    free(result->left_out);
    result->left_out = NULL;
}
