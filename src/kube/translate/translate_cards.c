/* Turns a pod's requests for shared cards into the last claim of its spec. The rules are those of
 * HAMi's NvidiaGPUDevices.Fit and Volcano's checkNodeGPUSharingPredicateAndScore. */
#include "kube/objects/annotations.h"
#include "kube/translate/card_pools.h"
#include "kube/translate/translator.h"
#include "sched/plugins/devices.h"

#include <ctype.h>

/* Which cards an option accepts. An atom. */
struct card_filter {
    LIST(char) types; /* parts of a type, in any case */
    LIST(char) refused_types;
    LIST(char) names;
    LIST(char) refused_names;
    LIST(char) modes;
    int64_t system;
    int64_t allows_partitioned;
    int64_t needs_scaled_cores; /* the card must offer more or fewer than ALL_CORES */
};
ATOM_LAYOUT(struct card_filter, LINKS(types, refused_types, names, refused_names, modes),
            NUMBERS(system, allows_partitioned, needs_scaled_cores));

static bool contains_in_any_case(const char *text, const char *part)
{
    for (; *text; text++) {
        size_t i = 0;
        while (part[i] && toupper((unsigned char)text[i]) == toupper((unsigned char)part[i]))
            i++;
        if (!part[i])
            return true;
    }
    return false;
}

static bool contains_any(const char *text, LIST(char) parts)
{
    EACH (i, parts)
        if (contains_in_any_case(text, parts[i]))
            return true;
    return false;
}

static enum selector_verdict judge(const struct device_selector *test, const void *description)
{
    const struct card_filter *f = test->operand;
    const struct card *card = ((const struct device_description *)description)->card;
    if (!card || card->system != f->system || !card->is_healthy ||
        (card->is_partitioned && !f->allows_partitioned) ||
        (f->needs_scaled_cores && card->cores == ALL_CORES))
        return SELECTOR_FALSE;
    if (f->system != CARDS_HAMI && f->system != CARDS_VGPU)
        return SELECTOR_TRUE;
    return contains_in_any_case(card->type, "NVIDIA") &&
                   (!f->types || contains_any(card->type, f->types)) &&
                   !contains_any(card->type, f->refused_types) &&
                   (!f->names || list_has(f->names, card->name)) &&
                   !list_has(f->refused_names, card->name) &&
                   (!f->modes || list_has(f->modes, card->mode))
               ? SELECTOR_TRUE
               : SELECTOR_FALSE;
}

static LIST(char) items_of(const struct translator *t, const char *annotation)
{
    return card_list_items(t->atoms, kube_label(t->pod->card_annotations, annotation), ",");
}

static bool lists(const struct translator *t, const char *annotation, const char *item)
{
    return list_has(items_of(t, annotation), atom_text(t->atoms, item));
}

static struct card_filter filter_of(const struct translator *t, const struct card_needs *needs)
{
    bool is_hami = needs->system == CARDS_HAMI;
    struct card_filter filter = {
        items_of(t, USE_GPU_TYPE),
        items_of(t, NO_USE_GPU_TYPE),
        items_of(t, is_hami ? HAMI_USE_UUID : VGPU_USE_UUID),
        items_of(t, is_hami ? HAMI_NO_USE_UUID : VGPU_NO_USE_UUID),
        items_of(t, is_hami ? HAMI_MODE : VGPU_MODE),
        needs->system,
        .allows_partitioned = needs->system == CARDS_KAI && needs->is_plain,
    };
    if (!is_hami && filter.types) /* Volcano then does not read the other list */
        filter.refused_types = NULL;
    /* To HAMi, an empty list of modes allows none. */
    if (is_hami && !filter.modes && kube_label(t->pod->card_annotations, HAMI_MODE))
        filter.modes = list_of_one(t->atoms, atom_text(t->atoms, ""));
    return filter;
}

static const struct device_option *option_of(struct translator *t, struct card_filter filter,
                                             const struct card_request *request,
                                             struct device_option option)
{
    struct atoms *atoms = t->atoms;
    size_t begin = list_begin(atoms);
    list_add(atoms, ATOM(atoms, struct capacity_request, atom_text(atoms, CARD_SLOTS), 1));
    list_add(atoms, ATOM(atoms, struct capacity_request, atom_text(atoms, CARD_MEMORY),
                         request->parts ? request->parts : request->mebibytes,
                         request->parts ? WHOLE_CARD : 0));
    list_add(atoms, ATOM(atoms, struct capacity_request, atom_text(atoms, CARD_CORES),
                         request->cores, .needs_some_free = true));
    option.capacities = list_end(atoms, begin);
    option.selectors = list_of_one(atoms, ATOM(atoms, struct device_selector,
                                               ATOM_OF(atoms, struct card_filter, &filter), judge));
    option.count = request->count;
    return ATOM_OF(atoms, struct device_option, &option);
}

/* `plain_gpus` is NULL unless the pod may also run on GPUs that HAMi does not manage. */
static const struct device_claim *claim_of(struct translator *t, const struct card_needs *needs,
                                           const char *plain_gpus)
{
    struct atoms *atoms = t->atoms;
    bool is_hami = needs->system == CARDS_HAMI,
         is_mutex = is_hami && lists(t, HAMI_GPU_POLICY, "mutex"),
         binds_numa = is_hami && card_flag(kube_label(t->pod->card_annotations, HAMI_NUMA_BIND));
    struct card_filter filter = filter_of(t, needs), scaled = filter;
    scaled.needs_scaled_cores = true;
    struct device_claim claim = {0};
    size_t begin = list_begin(atoms);
    EACH (i, needs->requests) {
        const struct card_request *request = needs->requests[i];
        struct device_option option = {.needs_unused = is_mutex || request->cores == ALL_CORES};
        if (binds_numa && request->count > 1) {
            /* Past the limit, requests share the last constraint, which only asks for more. */
            if (list_count(claim.constraints) < MAX_CLAIM_CONSTRAINTS)
                claim.constraints =
                    list_join(atoms, claim.constraints,
                              list_of_one(atoms, ATOM(atoms, struct device_constraint,
                                                      atom_text(atoms, CARD_NUMA))));
            option.constraints = BIT(list_count(claim.constraints) - 1);
        }
        size_t options = list_begin(atoms);
        list_add(atoms, option_of(t, filter, request, option));
        if (is_hami && !is_mutex && option.needs_unused) {
            option.needs_unused = false;
            list_add(atoms, option_of(t, scaled, request, option));
        }
        list_add(atoms, ATOM(atoms, struct claim_request, list_end(atoms, options), plain_gpus));
    }
    claim.requests = list_end(atoms, begin);
    return ATOM_OF(atoms, struct device_claim, &claim);
}

static bool is_for_hami_scheduler(const struct translator *t)
{
    return text_is(t->pod->scheduler, HAMI_SCHEDULER) ||
           list_has(t->result.profile->extender_resources, atom_text(t->atoms, HAMI_MEMORY));
}

/* Returns whether the answer is about another scheduler than stowplan. */
static bool predicts(const struct translator *t)
{
    return t->kube->translate->predicts_batch_schedulers && !text_is(t->pod->scheduler, "stowplan");
}

static bool may_go_to_a_hami_node(const struct translator *t)
{
    struct node_matchers own = pod_spec_nodes(t->atoms, t->pod);
    EACH_OBJECT (struct kube_node, node, &t->kube->store, KIND_NODE) {
        const struct node_cards *cards = labels_value(node->labels, t->kube->names.cards);
        if (cards && cards->system == CARDS_HAMI && matcher_matches(own.first, node->labels) &&
            matcher_matches(own.second, node->labels))
            return true;
    }
    return false;
}

static void doubt(struct translator *t, enum doubt level, const char *reason)
{
    translator_doubt(t, level, atom_text(t->atoms, reason));
}

static void doubt_unless_stowplan(struct translator *t, const char *reason)
{
    translator_doubt_unless(t, ASSUME_STOWPLAN,
                            atom_format(t->atoms, "%s; stowplan run does", reason));
}

static void check_hami(struct translator *t)
{
    if (!predicts(t))
        return;
    if (is_for_hami_scheduler(t))
        translator_assume(t, atom_text(t->atoms, "HAMi is assumed to have its default settings"));
    else if (may_go_to_a_hami_node(t))
        doubt_unless_stowplan(t, "may be bound to a node of HAMi, whose cards its scheduler does "
                                 "not assign");
}

static void check_volcano(struct translator *t, const struct card_needs *needs)
{
    const struct kube_profile *profile = t->result.profile;
    enum card_switch needed = needs->system == CARDS_VGPU ? SWITCH_VGPU
                              : needs->requests[0]->parts ? SWITCH_GPU_NUMBER
                                                          : SWITCH_GPU_SHARING;
    bool is_configured =
        profile->claims != CLAIMS_AS_IN_KUBERNETES && profile->claims != CLAIMS_NOT_IN_YUNIKORN;
    bool has_percentage = false;
    EACH (i, needs->uses) {
        const struct container *container = t->pod->containers[needs->uses[i]->container];
        has_percentage |= container_card_amount(container, VGPU_PERCENTAGE) > 0;
        if (container->role != APP_CONTAINER)
            doubt(t, YES_IS_UNSURE,
                  "has an init container with a vGPU, which Volcano's node agent cannot serve");
    }
    if (items_of(t, VGPU_GROUP_POLICY))
        doubt(t, YES_IS_UNSURE, "has " VGPU_GROUP_POLICY ", which stowplan does not model");
    if (profile->card_switches & SWITCH_EXCLUSIVE_RULES && needs->system == CARDS_VGPU)
        doubt(t, YES_IS_UNSURE,
              "shares a GPU under deviceshare's exclusive rules, which stowplan does not model");
    if (!predicts(t))
        return;
    if (is_configured && !(profile->card_switches & needed))
        doubt_unless_stowplan(t, "shares a GPU, and Volcano assigns no card without the matching "
                                 "argument of its plugin deviceshare");
    else if (!is_configured && !text_is(t->pod->scheduler, "volcano"))
        doubt_unless_stowplan(t, "shares a GPU as Volcano does, but its scheduler assigns no card");
    else if (has_percentage)
        doubt_unless_stowplan(t, "asks for " VGPU_PERCENTAGE
                                 ", which no node offers and not every Volcano accepts");
}

static void check_kai(struct translator *t, const struct card_needs *needs)
{
    if (needs->is_plain)
        return;
    t->draft.may_preempt = false; /* KAI evicts by its queues */
    if (!kube_counts_kai_cards(t->kube) || translate_serving_class(t, NVIDIA_GPU))
        doubt(t, ALL_IS_UNSURE,
              "asks KAI for part of a GPU, but HAMi or a DeviceClass hands out GPUs too");
    else
        translator_assume(t, atom_text(t->atoms, "KAI is assumed to have GPU sharing turned on"));
}

static bool packs(const struct kube_profile *profile)
{
    EACH (i, profile->engine->plugins)
        if (text_is(profile->engine->plugins[i]->name, "Pack"))
            return true;
    return false;
}

/* Applies the add-on's policies for nodes and for cards. `pack` replaces their defaults. */
static void set_policies(struct translator *t, const struct card_needs *needs,
                         struct device_needs *clause)
{
    enum {
        DECISIVE = 100000 /* HAMi alone chooses among the feasible nodes */
    };
    const struct kube_profile *profile = t->result.profile;
    int64_t fullness = 0;
    if (needs->system == CARDS_HAMI) {
        clause->order = lists(t, HAMI_GPU_POLICY, "binpack") ? DEVICES_FULLEST_FIRST
                        : lists(t, HAMI_GPU_POLICY, "spread") || !packs(profile)
                            ? DEVICES_EMPTIEST_FIRST
                            : DEVICES_AS_LISTED;
        fullness = lists(t, HAMI_NODE_POLICY, "spread") ? -DECISIVE : DECISIVE;
    } else if (needs->system == CARDS_KAI && !needs->is_plain) {
        clause->order = DEVICES_FULLEST_FIRST;
        fullness = DECISIVE;
    } else if (needs->system != CARDS_KAI) {
        clause->may_preempt = true;
        if (needs->system == CARDS_VGPU && profile->card_order && !packs(profile)) {
            clause->order = profile->card_order;
            fullness = profile->card_weight * (clause->order == DEVICES_FULLEST_FIRST ? 1 : -1);
        }
    }
    /* Cards hold back no pod that the node's count of GPUs lets in, unless fractions are there. */
    clause->may_preempt |= needs->is_plain;
    if (fullness)
        t->draft.clauses[CLAUSE_DEVICE_FULLNESS] =
            ATOM(t->atoms, struct fullness_preference, fullness);
}

/* Gives `pack` the pod's size. It measures MiB against the largest card, and only scores by it. */
static void charge_card_milli(struct translator *t, const struct card_needs *needs)
{
    int64_t largest = t->kube->input.cards.largest_mebibytes, milli = 0;
    EACH (i, needs->requests) {
        const struct card_request *request = needs->requests[i];
        int64_t memory = request->parts ? request->parts / (WHOLE_CARD / DEVICE_MILLI)
                         : largest      ? request->mebibytes * DEVICE_MILLI / largest
                                        : 0,
                cores = request->cores * DEVICE_MILLI / ALL_CORES,
                share = memory > cores ? memory : cores;
        milli += (request->count < MAX_NODE_CARDS ? request->count : MAX_NODE_CARDS) *
                 (share < 1              ? 1
                  : share < DEVICE_MILLI ? share
                                         : DEVICE_MILLI);
    }
    if (t->status == STOW_OK)
        t->status = translate_amount(t->kube, atom_private(t->atoms, RESOURCE_CARD_MILLI),
                                     (millis)milli * 1000, &t->charges);
}

bool translate_is_counted_on_cards(const struct translator *t, const char *resource)
{
    const struct card_needs *needs = t->result.cards;
    return needs && text_is_one_of(resource, needs->system == CARDS_HAMI ? HAMI_MEMORY
                                                 " " HAMI_PERCENTAGE " " HAMI_CORES
                                                                         : VGPU_PERCENTAGE);
}

/* Old snapshots and trimmed dumps lack the nodes' annotations. */
static void doubt_without_register(struct translator *t)
{
    const struct card_evidence *seen = &t->kube->input.cards;
    if (seen->has_hami_nodes || !seen->has_hami_pods || seen->is_live)
        return;
    EACH (i, t->pod->containers)
        if (container_asks_for_hami_share(t->pod->containers[i]) ||
            container_card_amount(t->pod->containers[i], NVIDIA_GPU) > 0)
            doubt(t, ALL_IS_UNSURE,
                  "needs a GPU where HAMi runs, and no node has the annotation " HAMI_REGISTER);
}

static void doubt_ascend(struct translator *t)
{
    EACH (c, t->result.profile->card_switches & SWITCH_ASCEND ? t->pod->containers : NULL)
        EACH (i, t->pod->containers[c]->requests)
            if (text_begins(t->pod->containers[c]->requests[i]->name, "huawei.com/"))
                doubt(t, ALL_IS_UNSURE, "may share an Ascend NPU, which stowplan does not model");
}

void translate_cards(struct translator *t)
{
    const struct card_needs *needs = t->result.cards;
    const struct device_needs *claims = t->draft.clauses[CLAUSE_DEVICES];

    if (t->kube->input.cards.is_live && (kube_label(t->pod->card_annotations, KAI_FRACTION) ||
                                         kube_label(t->pod->card_annotations, KAI_MEMORY))) {
        doubt(t, ALL_IS_UNSURE,
              "asks KAI for part of a GPU, and only KAI's binder can reserve a card for it");
        return;
    }
    if (!needs) {
        doubt_ascend(t);
        doubt_without_register(t);
        return;
    }
    if (needs->system == CARDS_HAMI)
        check_hami(t);
    else if (needs->system == CARDS_KAI)
        check_kai(t, needs);
    else
        check_volcano(t, needs);
    if (t->pod->node_name && !(needs->system == CARDS_KAI && needs->is_plain) &&
        (!needs->is_plain || may_go_to_a_hami_node(t)))
        doubt(t, YES_IS_UNSURE, "shares a GPU, but names its node, so no scheduler assigns a card");
    if (claims && t->kube->input.cards.is_live)
        doubt(t, YES_IS_UNSURE, "has both claims for devices and a shared GPU");
    if (!kube_profile_has_filter(t->result.profile, "DynamicResources"))
        doubt(t, YES_IS_UNSURE,
              "shares a GPU, and stowplan counts cards only if the plugin DynamicResources is on");
    const char *plain_gpus = NULL;
    if (needs->system == CARDS_HAMI && needs->is_plain && !is_for_hami_scheduler(t))
        plain_gpus = atom_private(t->atoms, RESOURCE_PLAIN_GPUS);
    else if (needs->system == CARDS_KAI && needs->is_plain && claims && claims->node_resources)
        return; /* a DeviceClass serves its GPUs, and fractions are in doubt */
    struct device_needs clause = claims ? *claims : (struct device_needs){0};
    clause.claims =
        list_join(t->atoms, clause.claims, list_of_one(t->atoms, claim_of(t, needs, plain_gpus)));
    set_policies(t, needs, &clause);
    if (packs(t->result.profile))
        charge_card_milli(t, needs);
    clause.may_preempt &= !claims;
    t->draft.clauses[CLAUSE_DEVICES] = ATOM_OF(t->atoms, struct device_needs, &clause);
}

const struct device_claim *spec_card_claim(const struct spec *spec)
{
    const struct device_needs *needs = spec_clause(spec, CLAUSE_DEVICES);
    const struct device_claim *last =
        needs && needs->claims ? needs->claims[list_count(needs->claims) - 1] : NULL;
    LIST(struct device_selector) tests =
        last && last->requests ? last->requests[0]->options[0]->selectors : NULL;
    return tests && tests[0]->judge == judge ? last : NULL;
}

bool spec_has_resource_claims(const struct spec *spec)
{
    const struct device_needs *needs = spec_clause(spec, CLAUSE_DEVICES);
    return needs && !(list_count(needs->claims) == 1 && spec_card_claim(spec));
}
