/* Reads the cards that a node agent has registered in its node's annotations or capacity, and what
 * else shows that GPUs are shared. A register that cannot be read is no error: the node then has no
 * cards that we know of. */
#include "kube/objects/annotations.h"
#include "kube/objects/cards.h"
#include "kube/objects/read.h"

#include <inttypes.h>

static int64_t units_of(struct reader *r, quantities list, const char *resource)
{
    const struct quantity *quantity = quantities_find(list, atom_text(r->atoms, resource));
    return quantity ? quantity->units : 0;
}

/* Adds a card to the list that is being built. Returns false if it lacks something. */
static bool add_card(struct reader *r, struct card card, const char *mode)
{
    if (!card.name || !card.type || strpbrk(card.name, ",:;") || card.slots < 0 ||
        card.mebibytes < 0 || card.cores < 0)
        return false;
    card.is_partitioned = text_is(mode, "mig");
    /* Volcano has no other mode. */
    card.mode = atom_text(
        r->atoms, card.is_partitioned || (mode && card.system == CARDS_HAMI) ? mode : "hami-core");
    list_add(r->atoms, ATOM_OF(r->atoms, struct card, &card));
    return true;
}

/* HAMi leaves out a number that is 0. */
static int64_t number_in(const struct doc *map, const char *key)
{
    const struct doc *value = doc_get(map, key);
    return !value ? 0 : value->type == DOC_NUMBER ? card_number(value->text) : -1;
}

static bool add_hami_json_cards(struct reader *r, const char *text, LIST(char) cordoned)
{
    struct arena arena = {0};
    const char *wrapped = arena_format(&arena, "{\"cards\": %s}", text);
    const struct doc *doc = doc_parse(&arena, wrapped, strlen(wrapped));
    bool is_read = doc_get(doc, "cards");
    EACH_DOC (item, doc, "cards") {
        const char *name = doc_text(item, "id"), *type = doc_text(item, "type");
        struct card card = {name ? atom_text(r->atoms, name) : NULL,
                            atom_text(r->atoms, type ? type : ""),
                            .system = CARDS_HAMI,
                            .slots = number_in(item, "count"),
                            .mebibytes = number_in(item, "devmem"),
                            .cores = number_in(item, "devcore"),
                            .numa = number_in(item, "numa")};
        const struct doc *health = doc_get(item, "health");
        card.is_healthy = health && health->type == DOC_BOOL && doc_is_true(health) &&
                          !list_has(cordoned, card.name);
        is_read &= add_card(r, card, doc_text(item, "mode"));
    }
    arena_free(&arena);
    return is_read;
}

/* Older versions of HAMi write "uuid,slots,MiB,cores,type,numa,healthy,index,mode:" for each card,
 * at first without the last two. */
static bool add_hami_cards(struct reader *r, const char *text, LIST(char) cordoned)
{
    if (text[strspn(text, " \t\r\n")] == '[')
        return add_hami_json_cards(r, text, cordoned);
    LIST(char) entries = card_list_items(r->atoms, text, ":");
    EACH (i, entries) {
        LIST(char) f = card_list_items(r->atoms, entries[i], ",");
        if (list_count(f) < 7 ||
            !add_card(r,
                      (struct card){f[0], f[4], NULL, CARDS_HAMI, card_number(f[1]),
                                    card_number(f[2]), card_number(f[3]), card_number(f[5]),
                                    card_flag(f[6]) && !list_has(cordoned, f[0])},
                      list_count(f) > 8 ? f[8] : NULL))
            return false;
    }
    return true;
}

/* Each card is "uuid,slots,MiB,type,healthy,mode:". Volcano tries the last one first. */
static bool add_vgpu_cards(struct reader *r, const char *text)
{
    LIST(char) entries = card_list_items(r->atoms, text, ":");
    for (size_t i = list_count(entries); i--;) {
        LIST(char) f = card_list_items(r->atoms, entries[i], ",");
        if (list_count(f) < 5 ||
            !add_card(r,
                      (struct card){f[0], f[3], NULL, CARDS_VGPU, card_number(f[1]),
                                    card_number(f[2]), ALL_CORES, 0, card_flag(f[4])},
                      list_count(f) > 5 ? f[5] : NULL))
            return false;
    }
    return entries;
}

static bool add_gpu_share_cards(struct reader *r, quantities capacity, const char *unhealthy_ids)
{
    int64_t count = units_of(r, capacity, GPU_SHARE_NUMBER),
            total = units_of(r, capacity, GPU_SHARE_MEMORY);
    LIST(char) unhealthy = card_list_items(r->atoms, unhealthy_ids, ",");
    if (!count || count > MAX_NODE_CARDS || total / count > INT32_MAX)
        return false;
    for (int64_t i = 0; i < count; i++) {
        const char *name = atom_format(r->atoms, "%" PRId64, i);
        add_card(r,
                 (struct card){name, atom_text(r->atoms, ""), NULL, CARDS_GPU_SHARE, INT32_MAX,
                               total / count, ALL_CORES, 0, !list_has(unhealthy, name)},
                 NULL);
    }
    return true;
}

/* HAMi's register outlives its agent. The agent offers each slot as a GPU, so a node that offers
 * just one for each card is served by NVIDIA's own device plugin again. */
static bool is_left_over(LIST(struct card) cards, int64_t offered)
{
    int64_t healthy = 0, slots = 0;
    EACH (i, cards) {
        healthy += cards[i]->is_healthy;
        slots += cards[i]->is_healthy ? cards[i]->slots : 0;
    }
    return offered == healthy && offered == (int64_t)list_count(cards) && slots > offered;
}

static void note_evidence(struct kube *kube, const struct node_cards *node)
{
    struct card_evidence *seen = &kube->input.cards;
    seen->has_hami_nodes |= node->system == CARDS_HAMI;
    EACH (i, node->cards) {
        int64_t mebibytes = node->cards[i]->mebibytes;
        if (mebibytes > seen->largest_mebibytes)
            seen->largest_mebibytes = mebibytes;
        if (node->system == CARDS_HAMI && mebibytes &&
            (!seen->smallest_hami_mebibytes || mebibytes < seen->smallest_hami_mebibytes))
            seen->smallest_hami_mebibytes = mebibytes;
    }
}

const struct label *read_node_cards(struct reader *r, const struct doc *doc, quantities allocatable,
                                    quantities capacity)
{
    const struct doc *annotations = doc_get(doc_get(doc, "metadata"), "annotations");
    const char *hami = doc_text(annotations, HAMI_REGISTER), *source = NULL;
    bool has_volcano_resources = false;
    EACH (i, allocatable)
        has_volcano_resources |= text_begins(allocatable[i]->name, "volcano.sh/");
    if (!hami && !has_volcano_resources)
        return NULL;
    struct node_cards node = {0};
    bool is_read = false;
    size_t begin = list_begin(r->atoms);
    if (units_of(r, allocatable, VGPU_NUMBER)) {
        node.system = CARDS_VGPU;
        source = "annotation " VGPU_REGISTER;
        /* Volcano's NewGPUDevices ignores the register unless the node offers these too. */
        is_read = !units_of(r, allocatable, VGPU_MEMORY) || !units_of(r, allocatable, VGPU_CORES) ||
                  add_vgpu_cards(r, doc_text(annotations, VGPU_REGISTER));
    } else if (units_of(r, allocatable, GPU_SHARE_MEMORY) ||
               units_of(r, allocatable, GPU_SHARE_NUMBER)) {
        node.system = CARDS_GPU_SHARE;
        source = "capacity of " GPU_SHARE_NUMBER;
        is_read = add_gpu_share_cards(r, capacity, doc_text(annotations, GPU_SHARE_UNHEALTHY));
    } else if (hami) {
        node.system = CARDS_HAMI;
        source = "annotation " HAMI_REGISTER;
        is_read = add_hami_cards(
            r, hami, card_list_items(r->atoms, doc_text(annotations, HAMI_CORDON), ","));
    }
    node.cards = list_end(r->atoms, begin);
    if (!node.system || (node.system == CARDS_HAMI && is_read && node.cards &&
                         is_left_over(node.cards, units_of(r, allocatable, NVIDIA_GPU))))
        return NULL;
    EACH (i, node.cards)
        if (node.cards[i]->is_partitioned)
            node.unknown = atom_text(r->atoms, "its cards use MIG, which stowplan does not model");
    if (!is_read || list_count(node.cards) > MAX_NODE_CARDS) {
        node.cards = NULL;
        node.unknown = atom_format(r->atoms, "its %s is missing or cannot be read", source);
    }
    note_evidence(kube_of(r), &node);
    return label_make(r->atoms, atom_private(r->atoms, KEY_CARDS),
                      ATOM_OF(r->atoms, struct node_cards, &node));
}

void read_card_annotations(struct reader *r, const struct doc *holder, struct pod_spec *spec)
{
    static const struct doc_filter kept[] = {EACH_CARD_REQUEST_ANNOTATION(KEEP)};
    spec->card_annotations =
        read_listed_annotations(r, field_map(r, holder, "metadata"), kept, COUNT_OF(kept), true);
    kube_of(r)->input.cards.has_kai_pods |= text_is(spec->scheduler, KAI_SCHEDULER);
    kube_of(r)->input.cards.has_kai_fractions |= pod_spec_has_kai_fraction(spec);
}

void read_bound_pod_evidence(struct reader *r, const struct pod *pod)
{
    struct card_evidence *seen = &kube_of(r)->input.cards;
    seen->has_hami_pods |= text_is(pod->spec->scheduler, HAMI_SCHEDULER) && !pod->finished;
}
