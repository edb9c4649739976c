/* Chooses the resources that `top` shows for Kubernetes, and describes taints and devices. */
#include "kube/frontend/top.h"

#include "kube/batch/batch_state.h"
#include "kube/frontend/frontend.h"
#include "kube/translate/card_pools.h"
#include "kube/whatif/device_doubts.h"
#include "kube/whatif/doubts.h"
#include "kube/whatif/simulation.h"

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct resource *const *)a)->name,
                  (*(const struct resource *const *)b)->name);
}

/* Chooses CPU, memory and pods, and then the other resources by name. Unless `all` is set, it
 * leaves out the built-in resources that no pod requests. */
static void choose_resources(const struct kube *kube, struct top_view *top, bool all)
{
    const char *const first[] = {kube->names.cpu, kube->names.memory, kube->names.pods};
    for (size_t i = 0; i < COUNT_OF(first); i++) {
        int64_t number;
        if (cluster_resource(kube->cluster, first[i], &number) == STOW_OK)
            must_push(&top->resources, top->cluster->resources.at[number]);
    }
    size_t fixed = top->resources.count;
    EACH_IN (i, &top->cluster->resources) {
        const struct resource *resource = top->cluster->resources.at[i];
        if (text_is_one_of(resource->name, "cpu memory") || !resource_is_tracked(resource->name))
            continue;
        if (resource->total_used ||
            ((all || strchr(resource->name, '/')) && resource->total_capacity))
            must_push(&top->resources, resource);
    }
    if (top->resources.count > fixed)
        qsort(top->resources.at + fixed, top->resources.count - fixed, sizeof(struct resource *),
              by_name);
}

static const void *node_label(const struct kube *kube, node_id node, const char *key)
{
    return labels_value(kube->cluster->nodes[node].def->labels, key);
}

static const char *taint_text(const struct kube *kube, const struct taint *taint)
{
    return atom_format(kube->atoms, "%s%s%s:%s", taint->key, *taint->value ? "=" : "", taint->value,
                       taint->effect);
}

const char *kube_top_node_state(const struct frontend *frontend, node_id node, bool in_full)
{
    const struct kube *kube = kube_of_frontend(frontend);
    LIST(struct taint) taints = node_label(kube, node, kube->names.taints);
    struct text text = {0};
    if (node_label(kube, node, kube->names.cordon))
        text_add(&text, "cordoned");
    EACH (i, taints) {
        const char *slash = strrchr(taints[i]->key, '/');
        if (text.count && text_is(taints[i]->key, TAINT_UNSCHEDULABLE))
            continue;
        text_separate(&text, ",");
        text_add(&text, "%s",
                 in_full ? taint_text(kube, taints[i])
                 : slash ? slash + 1
                         : taints[i]->key);
    }
    return text_finish(&text, kube->atoms);
}

void kube_top_write_node(const struct frontend *frontend, node_id node, json_writer *json)
{
    const struct kube *kube = kube_of_frontend(frontend);
    LIST(struct taint) taints = node_label(kube, node, kube->names.taints);
    json_bool(json, "cordoned", node_label(kube, node, kube->names.cordon));
    json_open_list(json, "taints");
    EACH (i, taints)
        json_text(json, NULL, taint_text(kube, taints[i]));
    json_close_list(json);
}

/* Returns the first of some attributes that is a text, in any domain, or NULL. */
static const char *attribute_text(const struct device_description *device, const char *names)
{
    EACH (i, device->attributes)
        if (device->attributes[i]->type == DRA_STRING &&
            text_is_one_of(strrchr(device->attributes[i]->name, '/') + 1, names))
            return device->attributes[i]->text;
    return NULL;
}

/* No attribute is standard. These are the names that the common drivers use for a model, and for
 * the size of a partition. */
struct device_name kube_top_name_device(const struct frontend *frontend,
                                        const struct device *device)
{
    const struct device_description *description = device->description;
    const struct card *card = card_of_device(device);
    if (card)
        return (struct device_name){description->driver,
                                    card->type ? card->type : atom_text(frontend->atoms, ""),
                                    !card->is_healthy};
    const char *model = attribute_text(description, "productName model modelName"),
               *profile = attribute_text(description, "profile partitionProfile");
    return (struct device_name){description->driver,
                                model && profile
                                    ? atom_format(frontend->atoms, "%s %s", model, profile)
                                : model   ? model
                                : profile ? profile
                                          : atom_text(frontend->atoms, "")};
}

long double kube_top_capacity_unit(const struct device *device, const char *capacity)
{
    const struct card *card = card_of_device(device);
    if (!card)
        return 0.001L;
    if (text_is(capacity, CARD_MEMORY))
        return 1 << 20;
    return card->system == CARDS_HAMI || card->system == CARDS_VGPU; /* only these limit the rest */
}

stow_status kube_top(struct frontend *frontend, struct simulation *sim, bool shows_all,
                     struct top_view *out)
{
    struct kube *kube = kube_of_frontend(frontend);
    *out =
        (struct top_view){kube->cluster, .headings = "CPU\tMEMORY\tPODS", .state_heading = "TAINTS",
                          .legend = "Requested/allocatable", .pending = kube->build->pending.count};
    if (!kube->proposal.is_given)
        TRY(kube_run_submit_pending(&kube_sim_of(sim)->run));
    queue_tree_refresh(&kube->queue_tree);
    doubts_note_if_no_nodes(kube);
    device_doubts_note_totals(kube);
    choose_resources(kube, out, shows_all);
    return STOW_OK;
}

struct queues_view kube_top_queues(struct frontend *frontend)
{
    struct kube *kube = kube_of_frontend(frontend);
    const struct batch_state *batch = kube->batch;
    return (struct queues_view){&kube->queue_tree, &batch->caps, &batch->queue_refusals,
                                kube->names.pods};
}

const char *kube_top_amount_text(const struct frontend *frontend, const char *resource, wide amount)
{
    return atom_text(frontend->atoms, amount_format(resource, amount).text);
}
