/* An exchange takes items of at most two classes out of a bin, so that one offered item fits. It
 * then fills the room that is left with other offered items. This is where the search spends its
 * time. */
#include "sched/binpack/exchange.h"

struct exchange {
    struct item_count out[2], in[MAX_OFFERED];
    size_t in_count;
    double gain;
};

struct exchanger {
    struct packer *p;
    const struct offered_items *offered;
    struct bin *bin;
    uint32_t first; /* the class that must get in */
    int64_t *lack;  /* how much room that class lacks in each dimension */
    struct exchange best;
};

void exchange_offer(struct packer *p, struct offered_items *offered)
{
    offered->count = p->pool_count < MAX_OFFERED ? p->pool_count : MAX_OFFERED;
    offered->weight = 0;
    size_t from = packer_draw(p, p->pool_count);
    for (size_t n = 0; n < offered->count; n++) {
        uint32_t class = p->pool[(from + n) % p->pool_count];
        size_t i = n;
        for (; i && p->weights[offered->classes[i - 1]] < p->weights[class]; i--)
            offered->classes[i] = offered->classes[i - 1];
        offered->classes[i] = class;
        offered->weight += p->weights[class] * p->pooled[class];
    }
    p->work -= (int64_t)(8 * offered->count);
}

/* Tries taking `a_count` of the bin's entry `a` and `b_count` of its entry `b`. */
static void try_exchange(struct exchanger *e, struct item_count *a, uint32_t a_count,
                         struct item_count *b, uint32_t b_count)
{
    struct packer *p = e->p;
    const struct packed_bin *bin = &e->bin->packed;
    int64_t *free = e->lack + p->dimensions;
    struct exchange x;
    x.out[0] = (struct item_count){a->class, a_count};
    x.out[1] = (struct item_count){b->class, b_count};
    x.in_count = 0;
    x.gain = -p->weights[a->class] * a_count - p->weights[b->class] * b_count;
    const int64_t *a_size = p->classes[a->class].size, *b_size = p->classes[b->class].size;
    for (size_t d = 0; d < p->dimensions; d++)
        free[d] = e->bin->free[d] + a_size[d] * a_count + b_size[d] * b_count;
    a->count -= a_count;
    b->count -= b_count;
    for (size_t i = 0; i <= e->offered->count && (!i || x.in_count); i++) {
        uint32_t class = i ? e->offered->classes[i - 1] : e->first;
        if (i && class == e->first)
            continue;
        uint32_t copies = copies_in_room(p, p->classes[class].size, free, p->pooled[class]);
        if (!copies || !type_allows(&p->types[bin->type], class))
            continue;
        copies = copies_beside(p, class, bin->items.at, bin->items.count, copies);
        copies = copies_beside(p, class, x.in, x.in_count, copies);
        if (!copies)
            continue;
        x.in[x.in_count++] = (struct item_count){class, copies};
        x.gain += p->weights[class] * copies;
        room_take(p, free, class, copies);
    }
    a->count += a_count;
    b->count += b_count;
    p->work -= (int64_t)((4 + e->offered->count) * (p->dimensions + 1) / 2);
    if (x.gain > e->best.gain)
        e->best = x;
}

/* Returns how many of an entry's items must go, at least 1, to make the room that is lacking once
 * an item of size `gone` has gone too. Returns 0 if all of them are not enough. */
static uint32_t count_to_take(const struct exchanger *e, struct item_count entry,
                              const int64_t *gone)
{
    const int64_t *size = e->p->classes[entry.class].size;
    int64_t count = 1;
    for (size_t d = 0; d < e->p->dimensions; d++) {
        int64_t lack = e->lack[d] - (gone ? gone[d] : 0);
        if (lack > size[d] * entry.count)
            return 0;
        if (lack > size[d] * count)
            count = (lack - 1) / size[d] + 1;
    }
    return (uint32_t)count;
}

static void try_exchanges(struct exchanger *e)
{
    struct packer *p = e->p;
    struct item_count *items = e->bin->packed.items.at, none = {e->first};
    size_t count = e->bin->packed.items.count;
    for (size_t d = 0; d < p->dimensions; d++)
        e->lack[d] = p->classes[e->first].size[d] - e->bin->free[d];
    if (size_fits(p, p->classes[e->first].size, e->bin->free))
        try_exchange(e, &none, 0, &none, 0);
    for (struct item_count *a = items; a < items + count; a++) {
        double affordable = e->offered->weight - e->best.gain - p->weights[a->class];
        p->work -= 4;
        if (affordable <= 0 || a->class == e->first)
            continue;
        uint32_t taken = count_to_take(e, *a, NULL);
        if (taken)
            try_exchange(e, a, taken, &none, 0);
        if (taken && taken < a->count)
            try_exchange(e, a, taken + 1, &none, 0);
        for (struct item_count *b = items; b < items + count; b++) {
            if (b == a || (b < a && b->count == 1) || p->weights[b->class] >= affordable ||
                b->class == e->first)
                continue;
            p->work -= 3;
            if ((taken = count_to_take(e, *b, p->classes[a->class].size)))
                try_exchange(e, a, 1, b, taken);
        }
        p->work -= (int64_t)count;
    }
}

bool exchange_with_bin(struct packer *p, const struct offered_items *offered, uint32_t slot)
{
    struct exchanger e = {p, offered, &p->bins.at[slot], .lack = offered->scratch};
    p->work -= 8;
    if (!e.bin->packed.items.count)
        return false;
    e.best.gain = 1e-9 * offered->weight; /* so that rounding is no gain */
    for (size_t i = 0; i < offered->count; i++) {
        e.first = offered->classes[i];
        p->work -= (int64_t)p->dimensions;
        if (type_takes(p, e.bin->packed.type, e.first))
            try_exchanges(&e);
    }
    if (!e.best.in_count)
        return false;
    for (size_t i = 0; i < 2; i++)
        bin_add(p, slot, e.best.out[i].class, -(int64_t)e.best.out[i].count);
    for (size_t i = 0; i < e.best.in_count; i++)
        bin_add(p, slot, e.best.in[i].class, e.best.in[i].count);
    return true;
}
