/* Implements card_messages.h, from the engine's inventory of the node. */
#include "kube/translate/card_messages.h"

#include "kube/translate/card_assignments.h"
#include "kube/translate/translate.h"
#include "sched/engine/device_inventory.h"

#include <inttypes.h>

enum {
    MAX_CARDS_NAMED = 8,
    /* The positions of a card's capacities, and of an option's. */
    AT_SLOTS = 0,
    AT_MEMORY,
    AT_CORES,
};

static void add_request(struct text *text, const struct device_option *option)
{
    const struct capacity_request *memory = option->capacities[AT_MEMORY];
    int64_t cores = option->capacities[AT_CORES]->value;
    text_add(text, "%" PRId64 " %sGPU%s", option->count, option->needs_unused ? "unused " : "",
             plural((size_t)option->count));
    if (option->needs_unused && memory->value == memory->out_of)
        return;
    if (memory->out_of)
        text_add(text, " with %g%% of the memory",
                 100.0 * (double)memory->value / (double)memory->out_of);
    else if (memory->value >= MAX_CARD_AMOUNT)
        text_add(text, " with billions of MiB (the request counts MiB, so it takes no unit)");
    else
        text_add(text, " with %" PRId64 " MiB", memory->value);
    if (cores)
        text_add(text, " and %" PRId64 "%% of the cores", cores);
    text_add(text, " free");
}

const char *card_refusal_summary(struct kube *kube, const struct spec *spec,
                                 const struct filter *filter)
{
    const struct device_claim *claim = spec_card_claim(spec);
    if (!claim || filter->reason != REASON_DEVICES)
        return NULL;
    struct text text = {0};
    text_add(&text, "node(s) %sdidn't have ",
             spec_has_resource_claims(spec) ? "couldn't allocate all claims or " : "");
    EACH (i, claim->requests) {
        text_add(&text, "%s", i ? " as well as " : "");
        add_request(&text, claim->requests[i]->options[0]);
    }
    return text_finish(&text, kube->atoms);
}

/* Returns what keeps the option from a card, or NULL. */
static const char *shortage_of(struct atoms *atoms, const struct device_inventory *inventory,
                               const struct device *device, const struct device_option *option)
{
    const struct card *card = card_of_device(device);
    const struct device_slot *slot = device_inventory_find(inventory, device->id);
    const struct device_supply *supplies = &inventory->supplies[slot->first_capacity];
    const struct capacity_request *memory = option->capacities[AT_MEMORY];
    int64_t wanted =
                memory->out_of ? card->mebibytes * memory->value / memory->out_of : memory->value,
            mebibytes = (int64_t)wide_max(supplies[AT_MEMORY].free, 0),
            cores = (int64_t)wide_max(supplies[AT_CORES].free, 0);
    if (!card->is_healthy)
        return "is unhealthy or cordoned";
    if (option->selectors[0]->judge(option->selectors[0], device->description) != SELECTOR_TRUE)
        return card->is_partitioned ? "uses MIG" : "is not of a type, UUID or mode that it allows";
    if (option->needs_unused && device_slot_is_used(slot))
        return "is in use";
    if (supplies[AT_SLOTS].free <= 0)
        return "has no free slot";
    if (mebibytes < wanted)
        return atom_format(atoms, "has %" PRId64 " MiB free", mebibytes);
    if (!cores || cores < option->capacities[AT_CORES]->value)
        return atom_format(atoms, "has %" PRId64 "%% of the cores free", cores);
    return NULL;
}

static void add_shortages(struct kube *kube, struct text *text, node_id node,
                          const struct device_option *option)
{
    LIST(struct device) cards = cards_on(kube->cluster, node);
    const struct device_inventories *all = must(device_inventories_get(kube->cluster));
    size_t named = 0;
    EACH (i, cards) {
        const char *shortage =
            shortage_of(kube->atoms, all->nodes[node].inventory, cards[i], option);
        if (shortage && named++ < MAX_CARDS_NAMED)
            text_add(text, "%s card %s %s", named > 1 ? "," : ":", card_of_device(cards[i])->name,
                     shortage);
    }
    if (named > MAX_CARDS_NAMED)
        text_add(text, ", and %zu more cards fall short", named - MAX_CARDS_NAMED);
    if ((int64_t)list_count(cards) < option->count)
        text_add(text, "%s it has %zu card%s", named ? ", and" : ":", list_count(cards),
                 plural(list_count(cards)));
}

const char *card_refusal_on(struct kube *kube, const struct spec *spec, const struct filter *filter,
                            node_id node)
{
    const struct device_claim *claim = spec_card_claim(spec);
    if (!claim || filter->reason != REASON_DEVICES)
        return NULL;
    const struct device_needs *needs = spec_clause(spec, CLAUSE_DEVICES);
    struct device_failure failure = device_failure_on(kube->cluster, filter, node);
    if (needs->claims[failure.claim] != claim)
        return NULL;
    const struct pod *unreadable = card_assignment_unreadable_on(kube, node);
    if (unreadable)
        return atom_format(kube->atoms, "node(s) had the pod %s, which does not show its cards",
                           unreadable->object.key);
    if (!cards_on(kube->cluster, node))
        return atom_text(kube->atoms, "node(s) had no registered cards");
    const struct device_option *option = claim->requests[failure.request]->options[0];
    struct text text = {0};
    text_add(&text, "node(s) didn't have ");
    add_request(&text, option);
    if (failure.cause == DEVICE_CONSTRAINT)
        text_add(&text, " on one NUMA node");
    else if (failure.cause == DEVICE_CONFLICT)
        text_add(&text, " beside those of the earlier containers");
    add_shortages(kube, &text, node, option);
    return text_finish(&text, kube->atoms);
}
