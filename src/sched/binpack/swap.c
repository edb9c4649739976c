/* Many small gaps take no item where one large gap would. So a swap is made if it raises the sum of
 * the squares of the two bins' free room, which is measured in the value of items. */
#include "sched/binpack/swap.h"

static bool sizes_allow_swap(const struct packer *p, const struct bin *a, const int64_t *from_a,
                             const struct bin *b, const int64_t *from_b)
{
    for (size_t d = 0; d < p->dimensions; d++)
        if (from_b[d] - from_a[d] > a->free[d] || from_a[d] - from_b[d] > b->free[d])
            return false;
    return true;
}

/* Returns whether the bin's rules accept an item of the class in place of one from `leaving`. */
static bool rules_allow(const struct packer *p, const struct packed_bin *bin,
                        struct item_count *leaving, uint32_t class)
{
    leaving->count--;
    bool allows = type_allows(&p->types[bin->type], class) &&
                  copies_beside(p, class, bin->items.at, bin->items.count, 1);
    leaving->count++;
    return allows;
}

static double free_value(const struct packer *p, const struct packed_bin *bin)
{
    return p->room_values[bin->type] - bin_worth(bin, p->values);
}

void swap_between_bins(struct packer *p)
{
    uint32_t slot_a = (uint32_t)packer_draw(p, p->bins.count);
    uint32_t slot_b = (uint32_t)packer_draw(p, p->bins.count);
    p->work -= 16;
    if (slot_a == slot_b)
        return;
    const struct bin *a = &p->bins.at[slot_a], *b = &p->bins.at[slot_b];
    if (!a->packed.items.count || !b->packed.items.count)
        return;
    double lead = free_value(p, &a->packed) - free_value(p, &b->packed);
    EACH_OF (struct item_count, x, a->packed.items.at, a->packed.items.count) {
        p->work -= (int64_t)(4 * b->packed.items.count);
        EACH_OF (struct item_count, y, b->packed.items.at, b->packed.items.count) {
            uint32_t from_a = x->class, from_b = y->class;
            double shift = p->values[from_a] - p->values[from_b];
            if (shift * (lead + shift) <= 0 ||
                !sizes_allow_swap(p, a, p->classes[from_a].size, b, p->classes[from_b].size) ||
                !rules_allow(p, &a->packed, x, from_b) || !rules_allow(p, &b->packed, y, from_a))
                continue;
            bin_add(p, slot_a, from_a, -1);
            bin_add(p, slot_b, from_b, -1);
            bin_add(p, slot_a, from_b, 1);
            bin_add(p, slot_b, from_a, 1);
            return;
        }
    }
}
