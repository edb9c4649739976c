/* HAMi and Volcano's vGPU write "uuid,NVIDIA,MiB,cores:" for each card, with ";" between
 * containers. Volcano's gpu-share writes indexes. KAI labels the pods that share a card alike. */
#include "kube/translate/card_assignments.h"

#include "kube/objects/annotations.h"
#include "kube/translate/device_pools.h"
#include "kube/translate/tasks.h"

#include <inttypes.h>

/* What a pod uses of one card. */
struct share {
    const char *name;
    int64_t slots, mebibytes, cores;
};

struct share_list {
    struct share *at;
    size_t count, capacity;
};

const struct grant *card_grant_of(struct cluster *cluster, task_id task)
{
    LIST(struct grant) grants = task_grants(cluster, task);
    LIST(struct device) cards = grants ? cards_on(cluster, task_at(cluster, task)->node) : NULL;
    EACH (i, cards ? grants : NULL) {
        LIST(struct allocated_device) devices =
            grants[i]->devices ? grants[i]->devices->devices : NULL;
        if (devices && ((const struct device_id *)devices[0]->id)->driver ==
                           ((const struct device_id *)cards[0]->id)->driver)
            return grants[i];
    }
    return NULL;
}

static const char *name_of(const struct allocated_device *device)
{
    return ((const struct device_id *)device->id)->name;
}

static const struct card *find_card(LIST(struct device) cards, const char *name)
{
    EACH (i, cards)
        if (card_of_device(cards[i])->name == name)
            return card_of_device(cards[i]);
    return NULL;
}

/* Adds the use of a container. One that ends before the others start only raises the pod's peak. */
static void add_share(struct share_list *shares, struct share use, bool is_peak)
{
    struct share *held = NULL;
    EACH_IN (i, shares)
        held = shares->at[i].name == use.name ? &shares->at[i] : held;
    if (!held) {
        must_push(shares, use);
    } else if (is_peak) {
        held->mebibytes = use.mebibytes > held->mebibytes ? use.mebibytes : held->mebibytes;
        held->cores = use.cores > held->cores ? use.cores : held->cores;
    } else {
        *held = (struct share){use.name, held->slots + 1, held->mebibytes + use.mebibytes,
                               held->cores + use.cores};
    }
}

/* The entries that are not empty are those of the containers that ask, in order. As in HAMi, an
 * init container counts until the pod runs. */
static bool read_uuids(struct atoms *atoms, const struct pod *pod, const char *text,
                       struct share_list *shares)
{
    const struct card_needs *needs = pod->engine.translation->cards;
    LIST(char) containers = card_list_items(atoms, text, ";");
    bool knows_roles = needs && list_count(needs->uses) == list_count(containers);
    for (size_t c = list_count(containers); c--;) {
        bool is_init =
            knows_roles && pod->spec->containers[needs->uses[c]->container]->role == INIT_CONTAINER;
        LIST(char) entries = card_list_items(atoms, containers[c], ":");
        EACH (i, is_init && pod->is_running ? NULL : entries) {
            LIST(char) f = card_list_items(atoms, entries[i], ",");
            if (list_count(f) < 4 || card_number(f[2]) < 0 || card_number(f[3]) < 0 ||
                shares->count > MAX_NODE_CARDS)
                return false;
            add_share(shares, (struct share){f[0], 1, card_number(f[2]), card_number(f[3])},
                      is_init);
        }
        if (!entries)
            return false;
    }
    return containers;
}

static void add_request(struct share_list *shares, const struct card *card,
                        const struct card_request *request)
{
    must_push(shares,
              (struct share){card->name, 1, card_request_mebibytes(request, card->mebibytes),
                             request->cores});
}

static bool read_indexes(struct atoms *atoms, const struct pod *pod, LIST(struct device) cards,
                         struct share_list *shares)
{
    const struct card_request *request = pod->engine.translation->cards->requests[0];
    LIST(char) indexes =
        card_list_items(atoms, kube_label(pod->object.annotations, GPU_SHARE_INDEX), ",");
    EACH (i, indexes) {
        const struct card *card = find_card(cards, indexes[i]);
        if (!card)
            return false;
        add_request(shares, card, request);
    }
    return (int64_t)list_count(indexes) >= request->count;
}

static LIST(char) kai_groups_of(struct atoms *atoms, const struct pod *pod)
{
    size_t begin = list_begin(atoms);
    EACH (i, pod->labels)
        if (text_is(pod->labels[i]->key, KAI_GROUP) ||
            text_begins(pod->labels[i]->key, KAI_GROUP "/"))
            list_add(atoms, pod->labels[i]->value);
    return list_end_distinct(atoms, begin);
}

/* KAI does not say which card a group or a whole GPU is, so each takes the next card that the pods
 * before it have left. A reservation pod stands for its group, and takes nothing more. */
static bool read_kai_groups(struct kube *kube, const struct pod *pod, node_id node,
                            LIST(struct device) cards, struct share_list *shares)
{
    const struct card_needs *needs = pod->engine.translation->cards;
    LIST(char) groups = kai_groups_of(kube->atoms, pod);
    if (needs->is_plain && groups)
        return true;
    if (!needs->is_plain &&
        (needs->invalid || (int64_t)list_count(groups) < needs->requests[0]->count))
        return false;
    size_t count = list_count(cards), next = 0;
    const void **user_of = must_array(count, const void *);
    EACH_TASK_ON (task, kube->cluster, node) {
        const struct grant *grant = card_grant_of(kube->cluster, task);
        LIST(char) theirs = grant ? kai_groups_of(kube->atoms, kube_pod_of_task(kube, task)) : NULL;
        EACH (i, grant ? grant->devices->devices : NULL)
            user_of[card_number(name_of(grant->devices->devices[i]))] =
                i < list_count(theirs) ? (const void *)theirs[i] : grant;
    }
    size_t wanted = groups ? list_count(groups) : (size_t)needs->requests[0]->count;
    for (size_t i = 0; i < wanted && shares->count == i; i++) {
        size_t at = groups ? 0 : count;
        while (at < count && user_of[at] != groups[i])
            at++;
        while (at == count && next < count && user_of[next])
            next++;
        at = at < count ? at : next++;
        if (at < count)
            add_request(shares, card_of_device(cards[at]), needs->requests[0]);
    }
    free((void *)user_of);
    return shares->count == wanted;
}

/* Returns false if the pod may use cards that it does not show. */
static bool read_shares(struct kube *kube, const struct pod *pod, node_id node,
                        LIST(struct device) cards, struct share_list *shares)
{
    int64_t system = card_of_device(cards[0])->system;
    const struct card_needs *needs = pod->engine.translation->cards;
    bool asks = needs && needs->system == system, is_hami = system == CARDS_HAMI;
    if (system == CARDS_GPU_SHARE)
        return !asks || read_indexes(kube->atoms, pod, cards, shares);
    if (system == CARDS_KAI)
        return !asks || read_kai_groups(kube, pod, node, cards, shares);
    label_list annotations = pod->object.annotations;
    const char *assigned_on = kube_label(annotations, is_hami ? HAMI_NODE : VGPU_NODE),
               *text = kube_label(annotations, is_hami ? HAMI_ASSIGNED : VGPU_ASSIGNED);
    if (!text || (assigned_on && assigned_on != pod->node))
        return !asks;
    return read_uuids(kube->atoms, pod, text, shares);
}

static const struct allocated_device *device_of(struct atoms *atoms, enum card_system system,
                                                const struct share *share)
{
    size_t begin = list_begin(atoms);
    list_add(atoms, ATOM(atoms, struct device_amount, atom_text(atoms, CARD_SLOTS), share->slots));
    list_add(atoms,
             ATOM(atoms, struct device_amount, atom_text(atoms, CARD_MEMORY), share->mebibytes));
    list_add(atoms, ATOM(atoms, struct device_amount, atom_text(atoms, CARD_CORES), share->cores));
    LIST(struct device_amount) consumed = list_end(atoms, begin);
    return ATOM(atoms, struct allocated_device, card_id(atoms, system, share->name), consumed,
                ACCESS_SHARE);
}

LIST(struct grant) card_assignment_join(struct kube *kube, const struct pod *pod, node_id node,
                                        LIST(struct grant) grants)
{
    struct atoms *atoms = kube->atoms;
    LIST(struct device) cards = node == NO_NODE ? NULL : cards_on(kube->cluster, node);
    if (!cards)
        return grants;
    struct share_list shares = {0};
    bool is_read = read_shares(kube, pod, node, cards, &shares);
    size_t begin = list_begin(atoms);
    EACH_OF (const struct share, share, shares.at, is_read ? shares.count : 0)
        list_add(atoms,
                 device_of(atoms, (enum card_system)card_of_device(cards[0])->system, share));
    EACH (i, is_read ? NULL : cards)
        list_add(atoms, ATOM(atoms, struct allocated_device, cards[i]->id, NULL, ACCESS_WHOLE));
    vec_free(&shares);
    LIST(struct allocated_device) devices = list_end(atoms, begin);
    if (!devices)
        return grants;
    const struct grant *grant =
        ATOM(atoms, struct grant, .devices = ATOM(atoms, struct device_allocation, devices));
    return list_join(atoms, grants, list_of_one(atoms, grant));
}

const struct pod *card_assignment_unreadable_on(struct kube *kube, node_id node)
{
    EACH_TASK_ON (task, kube->cluster, node) {
        const struct grant *grant = card_grant_of(kube->cluster, task);
        if (grant && grant->devices->devices[0]->access == ACCESS_WHOLE)
            return kube_pod_of_task(kube, task);
    }
    return NULL;
}

static void add_container_cards(struct text *text, const struct card_use *use,
                                LIST(struct allocated_device) devices, LIST(struct device) cards)
{
    int64_t left = use->asked->count;
    EACH (i, devices) {
        const struct card *card = find_card(cards, name_of(devices[i]));
        if (devices[i]->request == use->request && left-- > 0)
            text_add(text, "%s,NVIDIA,%" PRId64 ",%" PRId64 ":", card->name,
                     card_request_mebibytes(use->asked, card->mebibytes), use->asked->cores);
    }
}

/* HAMi's agent counts on an entry for every container, and Volcano leaves out the empty ones. */
const char *card_assignment_text(struct kube *kube, const struct pod *pod)
{
    const struct card_needs *needs = pod->engine.translation->cards;
    LIST(struct allocated_device) devices =
        card_grant_of(kube->cluster, pod->engine.task)->devices->devices;
    LIST(struct device) cards = cards_on(kube->cluster, pod_node_id(kube, pod));
    struct text text = {0};
    size_t next = 0;
    EACH (i, needs->uses ? NULL : devices)
        text_add(&text, "%s%s", i ? "," : "", name_of(devices[i]));
    EACH (c, needs->uses ? pod->spec->containers : NULL) {
        if (next < list_count(needs->uses) && needs->uses[next]->container == (int64_t)c) {
            text_add(&text, "%s", next && needs->system == CARDS_VGPU ? ";" : "");
            add_container_cards(&text, needs->uses[next++], devices, cards);
        }
        text_add(&text, "%s", needs->system == CARDS_HAMI ? ";" : "");
    }
    return text_finish(&text, kube->atoms);
}
