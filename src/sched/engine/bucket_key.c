/* Lays out the bits of a bucket key, and computes the keys for a block of nodes. */
#include "sched/engine/bucket_key.h"

enum {
    COUNT_BITS = 9 /* enough for more tasks than any real node runs */
};

static bool add_part(struct key_layout *layout, unsigned *used, struct key_part part, unsigned bits)
{
    if (layout->count == MAX_KEY_PARTS || *used + bits > 64)
        return false;
    part.shift = *used;
    *used += bits;
    layout->parts[layout->count++] = part;
    return true;
}

static bool has_domain_part(const struct key_layout *layout, const struct topology *topology)
{
    for (size_t i = 0; i < layout->count; i++)
        if (layout->parts[i].kind == PART_SHARED_DOMAIN &&
            layout->parts[i].input->counter->topology == topology)
            return true;
    return false;
}

static bool add_input(struct key_layout *layout, unsigned *used, const struct node_input *input)
{
    if (input->set)
        return add_part(layout, used, (struct key_part){PART_SET, 0, input}, 1);
    if (input->values) {
        int64_t range = (int64_t)input->values->highest - input->values->lowest;
        return add_part(layout, used, (struct key_part){PART_VALUE, 0, input},
                        bits_needed((uint64_t)range));
    }
    const struct topology *topology = input->counter->topology;
    if (topology->shared_domains && !has_domain_part(layout, topology) &&
        !add_part(layout, used, (struct key_part){PART_SHARED_DOMAIN, 0, input},
                  bits_needed(topology->domains.count)))
        return false;
    return !topology->lone_domains ||
           add_part(layout, used, (struct key_part){PART_LONE_COUNT, 0, input}, COUNT_BITS);
}

bool key_layout_make(struct key_layout *layout, const struct task_class *class)
{
    unsigned used = 1; /* the lowest bit is always set */
    layout->count = 0;
    for (size_t i = 0; i < class->input_count; i++)
        if (!add_input(layout, &used, &class->inputs[i]))
            return false;
    return true;
}

static void add_domains(const struct key_part *part, const struct node_block *block, uint64_t *keys)
{
    const struct topology *topology = part->input->counter->topology;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        uint32_t domain = topology->domain_of[block_node(block, lane)];
        if (!topology->lone_domains || topology->domains.at[domain].node_count > 1)
            keys[lane] |= (uint64_t)domain << part->shift;
    }
}

static bool add_counts(const struct key_part *part, const struct node_block *block, uint64_t *keys)
{
    const struct counter *counter = part->input->counter;
    const struct topology *topology = counter->topology;
    /* For listed nodes, finding which ones have a count would cost as much as reading the counts.
     */
    uint64_t all = 0, counted = bits_first(block->lanes);
    if (!block->listed || topology->shared_domains || !counter->total)
        counted = counter->total ? block_lanes_in(block, &counter->lone_nodes, counted) : 0;
    EACH_BIT (lane, counted) {
        uint64_t count = (uint64_t)counter_at_node(counter, block_node(block, lane));
        keys[lane] += count << part->shift;
        all |= count + 1;
    }
    for (size_t lane = 0; lane < block->lanes; lane++) {
        uint32_t domain = topology->domain_of[block_node(block, lane)];
        bool lone = topology->shared_domains ? topology->domains.at[domain].node_count == 1
                                             : domain != NO_DOMAIN;
        keys[lane] += (uint64_t)lone << part->shift;
    }
    return all < BIT(COUNT_BITS);
}

static bool apply_part(struct key_part part, struct node_block block, uint64_t *keys)
{
    const struct node_input input = *part.input;
    if (part.kind == PART_LONE_COUNT)
        return add_counts(&part, &block, keys);
    if (part.kind == PART_SHARED_DOMAIN) {
        add_domains(&part, &block, keys);
        return true;
    }
    for (size_t lane = 0; lane < block.lanes; lane++) {
        node_id node = block_node(&block, lane);
        int64_t value = input.set ? bits_has(input.set, node)
                                  : (int64_t)input.values->of[node] - input.values->lowest;
        keys[lane] |= (uint64_t)value << part.shift;
    }
    return true;
}

bool key_layout_apply(const struct key_layout *layout, const struct node_block *block,
                      uint64_t *keys)
{
    for (size_t lane = 0; lane < block->lanes; lane++)
        keys[lane] = 1;
    for (size_t i = 0; i < layout->count; i++)
        if (!apply_part(layout->parts[i], *block, keys))
            return false;
    return true;
}

uint64_t key_layout_without_counts(const struct key_layout *layout, uint64_t key)
{
    EACH_OF (const struct key_part, part, layout->parts, layout->count) {
        uint64_t field = bits_first(COUNT_BITS) << part->shift;
        if (part->kind == PART_LONE_COUNT && key & field)
            key = (key & ~field) | BIT(part->shift);
    }
    return key;
}
