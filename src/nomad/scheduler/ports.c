/* The plugin for ports, which are tracked for each IP address. A static port must be free on the
 * first address of its host network. A dynamic port takes the lowest free number on any address of
 * that network, whereas Nomad picks one at random. */
#include "nomad/scheduler/profile.h"

enum {
    PORT_WORDS = (MAX_PORT + 1) / 64
};

static bool is_in_network(const struct host *host, const struct host_address *address,
                          const struct port_request *request)
{
    return address->network == (operand_is_target(request->network)
                                    ? labels_value(host->targets, request->network)
                                    : request->network);
}

const struct host_address *ports_address(const struct host *host,
                                         const struct port_request *request)
{
    EACH (i, host->addresses)
        if (is_in_network(host, host->addresses[i], request))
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
    EACH_ASSIGNED_ITEM (held, cluster, node)
        if (held->number == port && held->owner == address->address && held->type == ITEM_PORT)
            return true;
    return is_reserved(address, port);
}

static uint64_t filter_by_static_port(const struct filter *filter, const struct node_block *block,
                                      uint64_t live)
{
    const struct port_request *request = filter->subject;
    EACH_BIT (lane, live) {
        node_id node = block_node(block, lane);
        const struct host_address *address = ports_address(host_at(block->cluster, node), request);
        if (address && is_taken(block->cluster, node, address, request->number))
            live &= ~BIT(lane);
    }
    return live;
}

struct port_search {
    LIST(struct port_request) requests;
    struct assigned_item *found; /* the port chosen for each request */
    uint64_t taken[PORT_WORDS];
};

/* Returns the lowest dynamic port that is not reserved, held by a task or chosen for another
 * request. Returns 0 if there is none. */
static int64_t lowest_free(struct port_search *search, const struct cluster *cluster, node_id node,
                           const struct host_address *address)
{
    struct port_range range = host_at(cluster, node)->hardware->dynamic_ports;
    memset(search->taken, 0, sizeof search->taken);
    EACH_ASSIGNED_ITEM (held, cluster, node)
        if (held->type == ITEM_PORT && held->owner == address->address)
            bits_add(search->taken, (size_t)held->number);
    EACH (i, search->requests)
        if (search->found[i].owner == address->address)
            bits_add(search->taken, (size_t)search->found[i].number);
    for (int64_t port = range.first; port <= range.last; port++)
        if (!bits_has(search->taken, (size_t)port) && !is_reserved(address, port))
            return port;
    return 0;
}

static bool choose_ports(struct port_search *search, const struct cluster *cluster, node_id node)
{
    const struct host *host = host_at(cluster, node);
    EACH (i, search->requests) {
        const struct host_address *address = ports_address(host, search->requests[i]);
        search->found[i] = (struct assigned_item){address ? address->address : NULL, NULL,
                                                  ITEM_PORT, search->requests[i]->number};
    }
    EACH (i, search->requests) {
        struct assigned_item *found = &search->found[i];
        for (size_t j = 0; !found->number && j < list_count(host->addresses); j++) {
            if (!is_in_network(host, host->addresses[j], search->requests[i]))
                continue;
            found->number = lowest_free(search, cluster, node, host->addresses[j]);
            found->owner = host->addresses[j]->address;
        }
        if (!found->number && found->owner)
            return false;
    }
    return true;
}

/* Returns true if the dynamic range is certainly large enough. It nearly always is, which avoids a
 * search. */
static bool has_enough_dynamic_ports(const struct cluster *cluster, node_id node, int64_t taken)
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

static uint64_t filter_by_dynamic_ports(const struct filter *filter, const struct node_block *block,
                                        uint64_t live)
{
    struct port_search *search = (struct port_search *)filter->state;
    const struct amount *port = filter->config->settings;
    const int64_t *held = block->cluster->resources.at[port->resource]->used;
    EACH_BIT (lane, live) {
        node_id node = block_node(block, lane);
        if (!has_enough_dynamic_ports(block->cluster, node,
                                      held[node] + (int64_t)list_count(search->requests)) &&
            !choose_ports(search, block->cluster, node))
            live &= ~BIT(lane);
    }
    return live;
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    struct port_search *search = (struct port_search *)filter->state;
    choose_ports(search, cluster, node);
    EACH (i, search->requests)
        assigned_item_grant(&cluster->atoms, search->found[i], filter->config->settings, 1);
}

static void prepare(struct preparation *p)
{
    LIST(struct port_request) requests = p->clause;
    struct port_search *search = requests ? prepare_array(p, 1, sizeof *search) : NULL;
    if (!search)
        return;
    search->requests = requests;
    search->found = prepare_array(p, list_count(requests), sizeof *search->found);
    EACH (i, requests)
        if (requests[i]->number && !requests[i]->ignores_collision)
            add_filter(p, (struct filter){.test = filter_by_static_port,
                                          .reason = EXHAUSTED_OF_PORT,
                                          .subject = requests[i],
                                          .resolvable = true});
    add_filter(p, (struct filter){.test = filter_by_dynamic_ports,
                                  .state = search,
                                  .reason = EXHAUSTED_OF_DYNAMIC_PORTS,
                                  .resolvable = true,
                                  .assign = assign});
}

const struct plugin ports_plugin = {prepare};
