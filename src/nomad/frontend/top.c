/* Chooses the resources that `top` shows for Nomad, and describes each node's pool and state. */
#include "nomad/frontend/top.h"

#include "nomad/frontend/frontend.h"
#include "nomad/scheduler/doubts.h"
#include "nomad/whatif/simulation.h"

const char *nomad_top_amount_text(const struct frontend *frontend, const char *resource,
                                  wide amount)
{
    (void)resource;
    return atom_format(frontend->atoms, "%.0Lf", (long double)amount);
}

const char *nomad_top_node_state(const struct frontend *frontend, node_id node, bool in_full)
{
    const struct node_traits *traits = &nomad_of_frontend(frontend)->nodes.at[node]->traits;
    bool has_class = in_full && *traits->node_class;
    return atom_format(frontend->atoms, "%s/%s%s%s%s%s", traits->pool, traits->datacenter,
                       has_class ? " " : "", has_class ? traits->node_class : "",
                       traits->state ? " " : "", traits->state ? traits->state : "");
}

void nomad_top_write_node(const struct frontend *frontend, node_id node, json_writer *json)
{
    const struct nomad_node *nomad_node = nomad_of_frontend(frontend)->nodes.at[node];
    json_text(json, "node_id", nomad_node->id);
    json_text(json, "datacenter", nomad_node->traits.datacenter);
    json_text(json, "class", nomad_node->traits.node_class);
    json_text(json, "state", nomad_node->traits.state ? nomad_node->traits.state : "ready");
}

static bool is_any_node_over_half_full(const struct nomad *nomad, const struct resource *resource)
{
    for (node_id node = 0; node < nomad->nodes.count; node++)
        if (2 * resource->used[node] > resource->capacity[node])
            return true;
    return false;
}

/* Returns whether `top` shows the resource. Ports are never shown, because nodes have no capacity
 * for that resource: it only counts the ports in use. */
static bool is_shown(const struct nomad *nomad, const struct resource *resource, bool shows_all)
{
    if (resource->number == nomad->resources.ports)
        return false;
    if (shows_all)
        return true;
    if (resource->number == nomad->resources.cores)
        return resource->total_used != 0;
    if (resource->number == nomad->resources.disk)
        return is_any_node_over_half_full(nomad, resource);
    return true;
}

stow_status nomad_top(struct frontend *frontend, struct simulation *sim, bool shows_all,
                      struct top_view *out)
{
    struct nomad *nomad = nomad_of_frontend(frontend);
    struct cluster *cluster = nomad->cluster;
    struct resource *const *resources = cluster->resources.at;
    *out = (struct top_view){cluster,
                             .headings = "CPU\tMEMORY\tALLOCS",
                             .may_be_unlimited = resources[nomad->resources.slots],
                             .no_limit = NO_ALLOC_LIMIT,
                             .state_heading = "POOL/DATACENTER",
                             .legend = "Allocated/capacity in MHz and MB"};
    struct nomad_plan *plan = &nomad_sim_of(sim)->plan;
    if (!frontend->has_proposals)
        nomad_plan_reconcile_existing(plan);
    out->pending = nomad_plan_unplaced_count(plan);
    doubts_note_usage(nomad);

    const int64_t column_order[] = {nomad->resources.cpu, nomad->resources.memory,
                                    nomad->resources.slots, nomad->resources.disk,
                                    nomad->resources.cores};
    for (size_t i = 0; i < cluster->resources.count; i++) {
        const struct resource *resource =
            resources[i < COUNT_OF(column_order) ? column_order[i] : (int64_t)i];
        if (is_shown(nomad, resource, shows_all))
            must_push(&out->resources, resource);
    }
    return STOW_OK;
}
