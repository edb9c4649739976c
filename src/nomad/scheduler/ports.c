/* Ports are per address. A static one must be free on the first address of its host network. A
 * dynamic one takes the lowest that is free on any, where Nomad takes one at random. */
#include "nomad/scheduler/profile.h"

enum {
    PORT_WORDS = (MAX_PORT + 1) / 64
};

static bool serves(const struct host *host, const struct host_address *address,
                   const struct port_request *ask)
{
    return address->network == (side_is_target(ask->network)
                                    ? labels_value(host->targets, ask->network)
                                    : ask->network);
}

const struct host_address *ports_address(const struct host *host, const struct port_request *ask)
{
    EACH (i, host->addresses)
        if (serves(host, host->addresses[i], ask))
            return host->addresses[i];
    return NULL;
}

static bool is_reserved(const struct host_address *address, int64_t port)
{
    EACH (i, address->reserved)
        if (port >= address->reserved[i]->first && port <= address->reserved[i]->last)
            return true;
    return false;
}

static bool is_taken(const struct cluster *cluster, node_id node,
                     const struct host_address *address, int64_t port)
{
    EACH_HOLDING (held, cluster, node)
        if (held->number == port && held->of == address->address && held->type == ITEM_PORT)
            return true;
    return is_reserved(address, port);
}

static uint64_t narrow_static(const struct filter *filter, const struct node_block *block,
                              uint64_t live)
{
    const struct port_request *ask = filter->subject;
    EACH_BIT (lane, live) {
        node_id node = block_node(block, lane);
        const struct host_address *address = ports_address(host_at(block->cluster, node), ask);
        if (address && is_taken(block->cluster, node, address, ask->number))
            live &= ~BIT(lane);
    }
    return live;
}

struct port_search {
    LIST(struct port_request) asks;
    struct holding *found; /* for each of them */
    uint64_t taken[PORT_WORDS];
};

/* The lowest in the node's range that no task holds, and no earlier ask has found. 0 if none. */
static int64_t lowest_free(struct port_search *search, const struct cluster *cluster, node_id node,
                           const struct host_address *address)
{
    struct port_range range = host_at(cluster, node)->hardware->dynamic_ports;
    memset(search->taken, 0, sizeof search->taken);
    EACH_HOLDING (held, cluster, node)
        if (held->type == ITEM_PORT && held->of == address->address)
            bits_add(search->taken, (size_t)held->number);
    EACH (i, search->asks)
        if (search->found[i].of == address->address)
            bits_add(search->taken, (size_t)search->found[i].number);
    for (int64_t port = range.first; port <= range.last; port++)
        if (!bits_has(search->taken, (size_t)port) && !is_reserved(address, port))
            return port;
    return 0;
}

static bool solve(struct port_search *search, const struct cluster *cluster, node_id node)
{
    const struct host *host = host_at(cluster, node);
    EACH (i, search->asks) {
        const struct host_address *address = ports_address(host, search->asks[i]);
        search->found[i] = (struct holding){address ? address->address : NULL, NULL, ITEM_PORT,
                                            search->asks[i]->number};
    }
    EACH (i, search->asks) {
        struct holding *found = &search->found[i];
        for (size_t j = 0; !found->number && j < list_count(host->addresses); j++) {
            if (!serves(host, host->addresses[j], search->asks[i]))
                continue;
            found->number = lowest_free(search, cluster, node, host->addresses[j]);
            found->of = host->addresses[j]->address;
        }
        if (!found->number && found->of)
            return false;
    }
    return true;
}

/* Whether the range is wider than all that could be taken of it, as it nearly always is. */
static bool has_plenty(const struct cluster *cluster, node_id node, int64_t taken)
{
    const struct host *host = host_at(cluster, node);
    if (!host->addresses)
        return true;
    struct port_range range = host->hardware->dynamic_ports;
    int64_t left = range.last - range.first + 1 - taken;
    EACH (i, host->addresses) {
        EACH (j, host->addresses[i]->reserved) {
            const struct port_range *reserved = host->addresses[i]->reserved[j];
            left -= reserved->last < range.first ? 0 : reserved->last - reserved->first + 1;
        }
    }
    return left >= 0;
}

static uint64_t narrow_dynamic(const struct filter *filter, const struct node_block *block,
                               uint64_t live)
{
    struct port_search *search = (struct port_search *)filter->state;
    const struct amount *port = filter->config->settings;
    const int64_t *held = block->cluster->resources.at[port->resource]->used;
    EACH_BIT (lane, live) {
        node_id node = block_node(block, lane);
        if (!has_plenty(block->cluster, node, held[node] + (int64_t)list_count(search->asks)) &&
            !solve(search, block->cluster, node))
            live &= ~BIT(lane);
    }
    return live;
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    struct port_search *search = (struct port_search *)filter->state;
    solve(search, cluster, node);
    EACH (i, search->asks)
        assigned_item_grant(&cluster->atoms, search->found[i], filter->config->settings, 1);
}

static void prepare(struct preparation *p)
{
    LIST(struct port_request) asks = p->clause;
    struct port_search *search = asks ? prepare_array(p, 1, sizeof *search) : NULL;
    if (!search)
        return;
    search->asks = asks;
    search->found = prepare_array(p, list_count(asks), sizeof *search->found);
    EACH (i, asks)
        if (asks[i]->number && !asks[i]->ignores_collision)
            add_filter(p, (struct filter){.test = narrow_static,
                                          .reason = EXHAUSTED_OF_PORT,
                                          .subject = asks[i],
                                          .resolvable = true});
    add_filter(p, (struct filter){.test = narrow_dynamic,
                                  .state = search,
                                  .reason = EXHAUSTED_OF_DYNAMIC_PORTS,
                                  .resolvable = true,
                                  .assign = assign});
}

const struct plugin ports_plugin = {prepare};
