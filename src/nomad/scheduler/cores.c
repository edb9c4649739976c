/* The plugins for reserved CPU cores. A task takes the free cores with the lowest IDs, and their
 * speed counts as CPU that it uses. */
#include "nomad/scheduler/profile.h"

static bool is_free(const struct cluster *cluster, node_id node, const struct host_core *core)
{
    EACH_ASSIGNED_ITEM (held, cluster, node)
        if (held->type == ITEM_CORE && held->number == core->id)
            return false;
    return true;
}

/* Returns the next free core from `*index` on, or NULL, and advances `*index`. */
static const struct host_core *next_free(const struct cluster *cluster, node_id node, size_t *index)
{
    const struct hardware *hardware =
        cluster->nodes[node].def ? host_at(cluster, node)->hardware : NULL;
    while (hardware && *index < list_count(hardware->cores))
        if (is_free(cluster, node, hardware->cores[(*index)++]))
            return hardware->cores[*index - 1];
    return NULL;
}

int64_t cores_speed(const struct cluster *cluster, node_id node, int64_t count)
{
    int64_t speed = 0;
    const struct host_core *core;
    for (size_t index = 0; count-- && (core = next_free(cluster, node, &index));)
        speed += core->speed;
    return speed;
}

static int64_t count_wanted(const struct filter *filter)
{
    return ((const struct extra_request *)filter->state)->argument;
}

static uint64_t filter_by_core_count(const struct filter *filter, const struct node_block *block,
                                     uint64_t live)
{
    EACH_BIT (lane, live) {
        int64_t missing = count_wanted(filter);
        for (size_t index = 0;
             missing && next_free(block->cluster, block_node(block, lane), &index);)
            missing--;
        live &= missing ? ~BIT(lane) : UINT64_MAX;
    }
    return live;
}

static uint64_t filter_by_cpu(const struct filter *filter, const struct node_block *block,
                              uint64_t live)
{
    const struct resource *cpu = filter->subject;
    EACH_BIT (lane, live) {
        node_id node = block_node(block, lane);
        if (cpu->capacity[node] - cpu->used[node] <
            filter->amount + cores_speed(block->cluster, node, count_wanted(filter)))
            live &= ~BIT(lane);
    }
    return live;
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    const struct amount *resources = filter->config->settings;
    size_t index = 0;
    for (int64_t i = 0; i < count_wanted(filter); i++) {
        const struct host_core *core = next_free(cluster, node, &index);
        struct amount charges[] = {{resources[0].resource, core ? core->speed : 0},
                                   {resources[1].resource, 1}};
        if (core)
            assigned_item_grant(&cluster->atoms,
                                (struct assigned_item){.type = ITEM_CORE, core->id}, charges,
                                COUNT_OF(charges));
    }
}

static void prepare_count(struct preparation *p)
{
    if (p->clause)
        add_filter(p, (struct filter){.test = filter_by_core_count,
                                      .state = p->clause,
                                      .reason = EXHAUSTED_OF_CORES,
                                      .resolvable = true,
                                      .assign = assign});
}

static void prepare_speed(struct preparation *p)
{
    int64_t cpu = ((const struct amount *)p->config->settings)->resource;
    if (p->clause)
        add_filter(p, (struct filter){.test = filter_by_cpu,
                                      .state = p->clause,
                                      .reason = EXHAUSTED_OF_CPU,
                                      .subject = p->cluster->resources.at[cpu],
                                      .amount = amounts_value(p->spec->requests, cpu),
                                      .resolvable = true});
}

const struct plugin cores_plugin = {prepare_count}, cores_cpu_plugin = {prepare_speed};
