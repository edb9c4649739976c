/* Moves items between the pool and the bins, and undoes such moves. */
#include "sched/binpack/packer.h"

void *packer_array(struct packer *p, size_t count, size_t item_size)
{
    void *array = arena_array(&p->arena, count + 1, item_size);
    p->has_failed |= !array;
    return array;
}

uint32_t copies_beside(const struct packer *p, uint32_t class, const struct item_count *items,
                       size_t item_count, uint32_t most)
{
    const struct item_class *c = &p->classes[class];
    if (!c->most_per_bin && !c->conflicts)
        return most;
    uint32_t allowed = c->most_per_bin ? c->most_per_bin : UINT32_MAX;
    EACH_OF (const struct item_count, other, items, item_count) {
        if (other->class == class)
            allowed -= other->count;
        else if (other->count && c->conflicts && bits_has(c->conflicts, other->class))
            return 0;
    }
    return allowed < most ? allowed : most;
}

void pool_add(struct packer *p, uint32_t class, int64_t count)
{
    if (!count)
        return;
    if (!p->pooled[class]) {
        p->pool_index[class] = (uint32_t)p->pool_count;
        p->pool[p->pool_count++] = class;
    }
    p->pooled[class] = (uint32_t)(p->pooled[class] + count);
    if (!p->pooled[class]) {
        uint32_t last = p->pool[--p->pool_count];
        p->pool[p->pool_index[last] = p->pool_index[class]] = last;
    }
}

double pool_weight(const struct packer *p)
{
    double sum = 0;
    for (size_t i = 0; i < p->pool_count; i++)
        sum += p->weights[p->pool[i]] * p->pooled[p->pool[i]];
    return sum;
}

void pool_leave_out(struct packer *p)
{
    while (p->pool_count) {
        uint32_t class = p->pool[p->pool_count - 1];
        p->left_out[class] += p->pooled[class];
        pool_add(p, class, -(int64_t)p->pooled[class]);
    }
}

/* Call this before a bin changes. */
static void save(struct packer *p, uint32_t slot)
{
    struct bin *bin = &p->bins.at[slot];
    for (size_t level = 0; level < UNDO_LEVELS; level++) {
        struct saved_bins *saved = &p->saved[level];
        size_t count = bin->packed.items.count;
        if (bin->saved_in[level] == saved->serial)
            continue;
        bin->saved_in[level] = saved->serial;
        if (!vec_reserve(&saved->items, saved->items.count + count) ||
            !vec_push(&saved->bins, (struct saved_bin){slot, bin->packed.type, (uint32_t)count})) {
            p->has_failed = true;
            return;
        }
        for (size_t i = 0; i < count; i++)
            vec_put(&saved->items, bin->packed.items.at[i]);
    }
}

static void open_in_slot(struct packer *p, uint32_t slot, uint32_t type)
{
    save(p, slot);
    p->bins.at[slot].packed.type = type;
    memcpy(p->bins.at[slot].free, p->types[type].room, p->dimensions * sizeof(int64_t));
    p->bins_left[type]--;
    p->price += p->types[type].price;
}

uint32_t bin_open(struct packer *p, uint32_t type)
{
    while (p->vacant.count) {
        uint32_t slot = p->vacant.at[--p->vacant.count];
        p->bins.at[slot].is_listed_vacant = false;
        if (p->bins.at[slot].packed.type == NO_TYPE) {
            open_in_slot(p, slot, type);
            return slot;
        }
    }
    struct bin bin = {{NO_TYPE}, packer_array(p, p->dimensions, sizeof(int64_t))};
    if (!bin.free || !vec_reserve(&p->vacant, p->bins.count + 1) || !vec_push(&p->bins, bin)) {
        p->has_failed = true;
        return 0;
    }
    open_in_slot(p, (uint32_t)p->bins.count - 1, type);
    return (uint32_t)p->bins.count - 1;
}

void bin_add(struct packer *p, uint32_t slot, uint32_t class, int64_t count)
{
    if (p->has_failed || !count)
        return;
    save(p, slot);
    struct packed_bin *bin = &p->bins.at[slot].packed;
    size_t i = 0;
    while (i < bin->items.count && bin->items.at[i].class != class)
        i++;
    if (i == bin->items.count && !vec_push(&bin->items, (struct item_count){class})) {
        p->has_failed = true;
        return;
    }
    bin->items.at[i].count = (uint32_t)(bin->items.at[i].count + count);
    if (!bin->items.at[i].count)
        bin->items.at[i] = bin->items.at[--bin->items.count];
    room_take(p, p->bins.at[slot].free, class, count);
    pool_add(p, class, -count);
    p->work -= (int64_t)(16 + i);
}

void bin_close(struct packer *p, uint32_t slot)
{
    struct bin *bin = &p->bins.at[slot];
    if (bin->packed.type == NO_TYPE)
        return;
    save(p, slot);
    EACH_IN (i, &bin->packed.items)
        pool_add(p, bin->packed.items.at[i].class, bin->packed.items.at[i].count);
    p->work -= (int64_t)(16 + 4 * bin->packed.items.count);
    p->bins_left[bin->packed.type]++;
    p->price -= p->types[bin->packed.type].price;
    bin->packed.items.count = 0;
    bin->packed.type = NO_TYPE;
    if (!bin->is_listed_vacant)
        vec_put(&p->vacant, slot);
    bin->is_listed_vacant = true;
}

double bin_worth(const struct packed_bin *bin, const double *of_class)
{
    double sum = 0;
    EACH_IN (i, &bin->items)
        sum += of_class[bin->items.at[i].class] * bin->items.at[i].count;
    return sum;
}

void bins_keep(struct packer *p, enum undo_level level)
{
    p->saved[level].serial++;
    p->saved[level].bins.count = p->saved[level].items.count = 0;
}

void bins_restore(struct packer *p, enum undo_level level)
{
    const struct saved_bins *saved = &p->saved[level];
    size_t next = 0;
    EACH_IN (i, &saved->bins)
        bin_close(p, saved->bins.at[i].slot);
    EACH_OF (const struct saved_bin, bin, saved->bins.at, saved->bins.count) {
        if (bin->type != NO_TYPE)
            open_in_slot(p, bin->slot, bin->type);
        for (size_t i = 0; i < bin->item_count; i++, next++)
            bin_add(p, bin->slot, saved->items.at[next].class, saved->items.at[next].count);
    }
    bins_keep(p, level);
}
