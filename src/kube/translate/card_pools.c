/* Implements card_pools.h. KAI has no register, so its cards are made from the node's GPUs. */
#include "kube/translate/card_pools.h"

#include "kube/translate/device_pools.h"
#include "sched/plugins/devices.h"

#include <inttypes.h>

const char *card_system_name(enum card_system system)
{
    static const char *const names[] = {[CARDS_HAMI] = "HAMi",
                                        [CARDS_VGPU] = "Volcano's vGPU",
                                        [CARDS_GPU_SHARE] = "Volcano's gpu-share",
                                        [CARDS_KAI] = "KAI"};
    return names[system];
}

const void *card_id(struct atoms *atoms, enum card_system system, const char *name)
{
    return ATOM(atoms, struct device_id, atom_text(atoms, card_system_name(system)),
                atom_text(atoms, "cards"), name);
}

/* Adds the card's device to the list that is being built. */
static void add_device(struct atoms *atoms, const struct card *card)
{
    const struct {
        const char *name;
        int64_t value;
    } amounts[] = {
        {CARD_SLOTS, card->slots}, {CARD_MEMORY, card->mebibytes}, {CARD_CORES, card->cores}};
    size_t begin = list_begin(atoms);
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        list_add(atoms, ATOM(atoms, struct device_capacity, atom_text(atoms, amounts[i].name), NULL,
                             amounts[i].value));
    LIST(struct device_capacity) capacities = list_end(atoms, begin);
    const struct device_id *id = card_id(atoms, (enum card_system)card->system, card->name);
    const struct label *numa =
        label_make(atoms, atom_text(atoms, CARD_NUMA), atom_format(atoms, "%" PRId64, card->numa));
    list_add(atoms, ATOM(atoms, struct device, id,
                         ATOM(atoms, struct device_description, id->driver,
                              .card = ATOM_OF(atoms, struct card, card), .is_shareable = true),
                         list_of_one(atoms, numa), capacities, .is_shareable = true));
}

/* As KAI's getNodeGpuMemory does, this takes a huge number to be bytes, and rounds down. */
static int64_t kai_mebibytes(const struct kube_node *node)
{
    const char *label = kube_label(node->labels, "nvidia.com/gpu.memory");
    long long memory;
    if (!label || !text_to_integer(label, &memory) || memory < 0)
        return 100;
    memory = memory < 1 << 20 ? memory : memory >> 20;
    return memory > INT32_MAX ? INT32_MAX : memory - memory % 100;
}

static bool has_mig(const struct kube_node *node)
{
    const char *label = kube_label(node->labels, "node-role.kubernetes.io/mig-enabled");
    EACH (i, label ? NULL : node->allocatable)
        if (text_begins(node->allocatable[i]->name, "nvidia.com/mig-"))
            return true;
    return text_is(label, "true");
}

static void add_kai_devices(struct atoms *atoms, const struct kube_node *node, int64_t count)
{
    struct card card = {.system = CARDS_KAI,
                        .slots = INT32_MAX,
                        .mebibytes = kai_mebibytes(node),
                        .cores = ALL_CORES,
                        .is_healthy = true,
                        .is_partitioned = has_mig(node)};
    for (int64_t i = 0; i < count && i < MAX_NODE_CARDS; i++) {
        card.name = atom_format(atoms, "%" PRId64, i);
        add_device(atoms, &card);
    }
}

LIST(struct device_pool) card_pools_of(struct kube *kube, const struct kube_node *node,
                                       bool is_copy, struct amount_list *capacity)
{
    struct atoms *atoms = kube->atoms;
    const struct node_cards *own = labels_value(node->labels, kube->names.cards);
    if (!own && !kube->input.cards.has_hami_nodes && !kube_counts_kai_cards(kube))
        return NULL;
    const struct quantity *gpus = quantities_find(node->allocatable, atom_text(atoms, NVIDIA_GPU));
    size_t begin = list_begin(atoms);
    EACH (i, own ? own->cards : NULL) {
        struct card card = *own->cards[i];
        if (is_copy) {
            card.name = atom_format(atoms, "new-%zu", i);
            card.is_healthy = true;
        }
        add_device(atoms, &card);
    }
    if (!own && gpus && kube_counts_kai_cards(kube))
        add_kai_devices(atoms, node, gpus->units);
    else if (!own && gpus && gpus->units)
        must_have_memory(translate_amount(kube, atom_private(atoms, RESOURCE_PLAIN_GPUS), 1000,
                                          capacity) != STOW_ENOMEM);
    LIST(struct device) devices = list_end(atoms, begin);
    if (devices)
        must_have_memory(translate_amount(kube, atom_private(atoms, RESOURCE_CARD_MILLI),
                                          (millis)list_count(devices) * DEVICE_MILLI * 1000,
                                          capacity) != STOW_ENOMEM);
    return devices ? list_of_one(atoms, ATOM(atoms, struct device_pool, kube->names.cards, devices))
                   : NULL;
}

LIST(struct device) cards_on(const struct cluster *cluster, node_id node)
{
    LIST(struct device_pool) pools = cluster->nodes[node].def->device_pools;
    LIST(struct device) last = pools ? pools[list_count(pools) - 1]->devices : NULL;
    return last && card_of_device(last[0]) ? last : NULL;
}
