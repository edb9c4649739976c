/* Turns a pod's resources and annotations into requests for cards. It follows HAMi's
 * GenerateResourceRequests, Volcano's ExtractResourceRequest and gpushare package, and KAI's
 * ValidateGpuRequests. */
#include "kube/objects/annotations.h"
#include "kube/objects/cards.h"

static int64_t at_most(int64_t value, int64_t most)
{
    return value < most ? value : most;
}

static int64_t at_least(int64_t value, int64_t least)
{
    return value > least ? value : least;
}

static int64_t amount_in(quantities list, const char *resource)
{
    EACH (i, list)
        if (text_is(list[i]->name, resource))
            return at_most(list[i]->units, MAX_CARD_AMOUNT) + (list[i]->thousandths != 0);
    return -1;
}

int64_t container_card_amount(const struct container *container, const char *resource)
{
    return amount_in(container->requests, resource);
}

bool container_asks_for_hami_share(const struct container *container)
{
    EACH (i, container->requests)
        if (text_is_one_of(container->requests[i]->name,
                           HAMI_MEMORY " " HAMI_PERCENTAGE " " HAMI_CORES))
            return true;
    return false;
}

bool pod_spec_has_kai_fraction(const struct pod_spec *spec)
{
    return spec->card_annotations && text_is(spec->scheduler, KAI_SCHEDULER) &&
           (kube_label(spec->card_annotations, KAI_FRACTION) ||
            kube_label(spec->card_annotations, KAI_MEMORY));
}

/* The default for the cores is that of HAMi's webhook, which leaves other schedulers' pods alone.
 */
static struct card_request hami_request(const struct container *container)
{
    int64_t mebibytes = container_card_amount(container, HAMI_MEMORY),
            percent = container_card_amount(container, HAMI_PERCENTAGE),
            cores = container_card_amount(container, HAMI_CORES);
    if (cores < 0)
        cores = percent == 100 || (percent < 0 && mebibytes < 0) ? ALL_CORES : 0;
    int64_t parts = percent > 0 ? at_most(percent, 100) * (WHOLE_CARD / 100) : WHOLE_CARD;
    return (struct card_request){container_card_amount(container, NVIDIA_GPU),
                                 at_least(mebibytes, 0), mebibytes > 0 ? 0 : parts,
                                 at_most(cores, ALL_CORES)};
}

static struct card_request vgpu_request(const struct container *container)
{
    int64_t count = container_card_amount(container, VGPU_NUMBER),
            mebibytes = container_card_amount(container, VGPU_MEMORY),
            percent = container_card_amount(container, VGPU_PERCENTAGE);
    return (struct card_request){
        count < 0 && mebibytes >= 0 ? 1 : count,
        percent < 0 ? at_least(mebibytes, 0) : 0,
        percent >= 0    ? at_most(percent, 101) * (WHOLE_CARD / 100)
        : mebibytes > 0 ? 0
                        : WHOLE_CARD,
        at_least(container_card_amount(container, VGPU_CORES), 0),
    };
}

/* Raises `held` so that its cards can serve `asked` too. Returns false, and changes nothing, if one
 * counts memory in MiB and the other in parts. */
static bool raise_to_cover(struct card_request *held, const struct card_request *asked)
{
    bool is_whole = held->parts == WHOLE_CARD || asked->parts == WHOLE_CARD;
    if (!is_whole && !held->parts != !asked->parts)
        return false;
    *held = (struct card_request){
        at_least(held->count, asked->count), at_least(held->mebibytes, asked->mebibytes),
        at_least(held->parts, asked->parts), at_least(held->cores, asked->cores)};
    return true;
}

struct request_list {
    struct card_request *at;
    size_t count, capacity;
};

/* An init container ends before the others start, so it borrows their cards. Returns the index of
 * the request that serves it. */
static size_t serve_init_container(struct request_list *held, const struct card_request *asked,
                                   struct card_needs *needs)
{
    EACH_IN (i, held) {
        struct card_request raised = held->at[i];
        if (raise_to_cover(&raised, asked) && memcmp(&raised, &held->at[i], sizeof raised) == 0)
            return i;
    }
    needs->is_rounded_up |= held->count > 0;
    if (held->count && raise_to_cover(&held->at[0], asked))
        return 0;
    must_push(held, *asked);
    return held->count - 1;
}

static const struct card_needs *needs_by_container(struct atoms *atoms, const struct pod_spec *spec,
                                                   enum card_system system)
{
    struct card_needs needs = {.system = system,
                               .is_plain = system == CARDS_HAMI && !spec->card_annotations};
    struct request_list held = {0};
    VEC(struct card_use) uses = {0};
    EACH (i, spec->containers) {
        const struct container *container = spec->containers[i];
        struct card_request asked = (system == CARDS_HAMI ? hami_request : vgpu_request)(container);
        needs.is_plain &= !container_asks_for_hami_share(container);
        if (asked.count <= 0)
            continue;
        must_push(&uses, (struct card_use){ATOM_OF(atoms, struct card_request, &asked), (int64_t)i,
                                           (int64_t)held.count});
        if (container->role != INIT_CONTAINER)
            must_push(&held, asked);
        needs.is_rounded_up |= container->role == SIDECAR; /* HAMi takes it to end */
    }
    size_t begin = list_begin(atoms);
    EACH_OF (struct card_use, use, uses.at, uses.count) {
        if (spec->containers[use->container]->role == INIT_CONTAINER)
            use->request = (int64_t)serve_init_container(&held, use->asked, &needs);
        list_add(atoms, ATOM_OF(atoms, struct card_use, use));
    }
    needs.uses = list_end(atoms, begin);
    EACH_IN (i, &held)
        list_add(atoms, ATOM_OF(atoms, struct card_request, &held.at[i]));
    needs.requests = list_end(atoms, begin);
    vec_free(&held);
    vec_free(&uses);
    return needs.requests ? ATOM_OF(atoms, struct card_needs, &needs) : NULL;
}

static const struct card_needs *needs_of_pod(struct atoms *atoms, struct card_request request,
                                             struct card_needs needs)
{
    if (request.count <= 0)
        return NULL;
    needs.requests = list_of_one(atoms, ATOM_OF(atoms, struct card_request, &request));
    return ATOM_OF(atoms, struct card_needs, &needs);
}

static int64_t total_of(struct atoms *atoms, const struct pod_spec *spec, const char *resource)
{
    return amount_in(containers_total(atoms, spec->containers, false, NULL), resource);
}

static const struct card_needs *gpu_share_needs(struct atoms *atoms, const struct pod_spec *spec)
{
    int64_t mebibytes = total_of(atoms, spec, GPU_SHARE_MEMORY),
            count = total_of(atoms, spec, GPU_SHARE_NUMBER);
    return needs_of_pod(atoms,
                        mebibytes > 0 ? (struct card_request){1, mebibytes}
                                      : (struct card_request){count, 0, WHOLE_CARD, ALL_CORES},
                        (struct card_needs){.system = CARDS_GPU_SHARE});
}

static const struct card_needs *kai_fraction_needs(struct atoms *atoms, const struct pod_spec *spec)
{
    const char *fraction = kube_label(spec->card_annotations, KAI_FRACTION),
               *memory = kube_label(spec->card_annotations, KAI_MEMORY),
               *count = kube_label(spec->card_annotations, KAI_DEVICE_COUNT);
    char *end = NULL;
    double portion = fraction ? strtod(fraction, &end) : 0;
    const char *invalid =
        (fraction && memory) || total_of(atoms, spec, NVIDIA_GPU) >= 0
            ? "it may ask for only one of " KAI_FRACTION ", " KAI_MEMORY " and " NVIDIA_GPU
        : fraction && (*end || !(portion > 0 && portion < 1)) ? KAI_FRACTION
            " must be a number above 0 and below 1"
        : memory && card_number(memory) <= 0 ? KAI_MEMORY " must be a whole number of MiB above 0"
        : count && card_number(count) <= 0   ? KAI_DEVICE_COUNT " must be a whole number above 0"
                                             : NULL;
    struct card_request request = {1, 0, WHOLE_CARD};
    if (!invalid)
        request = (struct card_request){
            count ? card_number(count) : 1, memory ? card_number(memory) : 0,
            fraction ? at_least((int64_t)(portion * WHOLE_CARD + 0.5), 1) : 0};
    return needs_of_pod(atoms, request,
                        (struct card_needs){.invalid = invalid ? atom_text(atoms, invalid) : NULL,
                                            .system = CARDS_KAI});
}

const struct card_needs *card_needs_of(struct kube *kube, const struct pod_spec *spec)
{
    struct atoms *atoms = kube->atoms;
    if (pod_spec_has_kai_fraction(spec))
        return kai_fraction_needs(atoms, spec);
    bool has_nvidia_gpu = false;
    EACH (c, spec->containers) {
        quantities requests = spec->containers[c]->requests;
        EACH (i, requests) {
            if (text_begins(requests[i]->name, "volcano.sh/vgpu-"))
                return needs_by_container(atoms, spec, CARDS_VGPU);
            if (text_begins(requests[i]->name, "volcano.sh/gpu-"))
                return gpu_share_needs(atoms, spec);
            has_nvidia_gpu |= text_is(requests[i]->name, NVIDIA_GPU);
        }
    }
    if (has_nvidia_gpu && kube->input.cards.has_hami_nodes)
        return needs_by_container(atoms, spec, CARDS_HAMI);
    if (!has_nvidia_gpu || !kube_counts_kai_cards(kube))
        return NULL;
    return needs_of_pod(
        atoms, (struct card_request){total_of(atoms, spec, NVIDIA_GPU), 0, WHOLE_CARD, ALL_CORES},
        (struct card_needs){.system = CARDS_KAI, .is_plain = true});
}

struct card_totals card_needs_least_totals(const struct kube *kube, const struct card_needs *needs)
{
    struct card_totals totals = {0};
    EACH (i, needs->requests) {
        const struct card_request *request = needs->requests[i];
        totals.memory += (millis)request->count * 1000 *
                         card_request_mebibytes(request, kube->input.cards.smallest_hami_mebibytes);
        totals.cores += (millis)request->count * 1000 * request->cores;
    }
    return totals;
}

LIST(char) card_list_items(struct atoms *atoms, const char *text, const char *separators)
{
    size_t begin = list_begin(atoms);
    while (text && *(text += strspn(text, " \t\r\n"))) {
        size_t length = strcspn(text, separators), kept = length;
        while (kept && strchr(" \t\r\n", text[kept - 1]))
            kept--;
        if (kept)
            list_add(atoms, atom_format(atoms, "%.*s", (int)kept, text));
        text += length + (text[length] != '\0');
    }
    return list_end(atoms, begin);
}

int64_t card_number(const char *text)
{
    long long number;
    return text && text_to_integer(text, &number) && number >= 0 && number <= INT32_MAX ? number
                                                                                        : -1;
}

bool card_flag(const char *text)
{
    return text_is_one_of(text, "true True TRUE t T 1");
}
