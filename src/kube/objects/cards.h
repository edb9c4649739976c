/* GPUs that an add-on shares between pods, card by card. These are the records of a node's cards
 * and of what a pod asks of them. Every struct with an ATOM_LAYOUT is an atom.
 *
 *   read_cards.c                  reads a node's cards, and a pod's annotations
 *   card_needs.c                  turns a pod's resources and annotations into requests
 *   admission/card_admission.h    the webhooks of HAMi and KAI
 *   translate/card_pools.h        cards -> the engine's devices
 *   translate/translate_cards.c   requests -> a claim in the pod's spec
 *   translate/card_assignments.h  the annotations of a bound pod <-> the engine's grant
 *   translate/card_quota.h        HAMi's quotas, over the cards that pods hold
 *   translate/card_messages.h     why a pod gets no cards
 *   whatif/card_doubts.h          where the real scheduler may decide otherwise
 *   scheduler/bind_cards.c        takes turns with the node agent, and annotates the Binding */
#ifndef KUBE_OBJECTS_CARDS_H
#define KUBE_OBJECTS_CARDS_H

#include "kube/objects/kube.h"

#define NVIDIA_GPU "nvidia.com/gpu"
#define HAMI_MEMORY "nvidia.com/gpumem"
#define HAMI_PERCENTAGE "nvidia.com/gpumem-percentage"
#define HAMI_CORES "nvidia.com/gpucores"
#define QUOTA_OF_HAMI_MEMORY "limits." HAMI_MEMORY
#define QUOTA_OF_HAMI_CORES "limits." HAMI_CORES
#define HAMI_SCHEDULER "hami-scheduler"
#define VGPU_NUMBER "volcano.sh/vgpu-number"
#define VGPU_MEMORY "volcano.sh/vgpu-memory"
#define VGPU_CORES "volcano.sh/vgpu-cores"
#define VGPU_PERCENTAGE "volcano.sh/vgpu-memory-percentage"
#define GPU_SHARE_MEMORY "volcano.sh/gpu-memory"
#define GPU_SHARE_NUMBER "volcano.sh/gpu-number"
#define KAI_SCHEDULER "kai-scheduler"
#define KAI_GROUP "runai-gpu-group"

/* The private label of a node whose value is its struct node_cards. */
#define KEY_CARDS "cards"

enum card_system {
    NO_CARD_SYSTEM,
    CARDS_HAMI,
    CARDS_VGPU,      /* Volcano's vGPU */
    CARDS_GPU_SHARE, /* Volcano's gpu-memory and gpu-number */
    CARDS_KAI,
};

enum {
    MAX_NODE_CARDS = 1024,
    WHOLE_CARD = 1000000, /* in the parts that fractions and percentages are counted in */
    ALL_CORES = 100,
    MAX_CARD_AMOUNT = INT32_MAX - 1, /* a larger request is cut to this */
};

struct card {
    const char *name; /* its UUID, or else its index */
    const char *type, *mode;
    int64_t system; /* enum card_system */
    int64_t slots, mebibytes, cores, numa;
    int64_t is_healthy;
    int64_t is_partitioned; /* by MIG, which is not modelled */
};
ATOM_LAYOUT(struct card, LINKS(name, type, mode),
            NUMBERS(system, slots, mebibytes, cores, numa, is_healthy, is_partitioned));

struct node_cards {
    LIST(struct card) cards; /* in the order that the system tries them */
    const char *unknown;     /* why the node may have more to give than these, or NULL */
    int64_t system;
};
ATOM_LAYOUT(struct node_cards, LINKS(cards, unknown), NUMBERS(system));

/* A request for `count` different cards. The amounts are for each card. */
struct card_request {
    int64_t count;
    int64_t mebibytes, parts; /* of the memory; `parts` counts if it is not 0 */
    int64_t cores;
};
ATOM_LAYOUT(struct card_request, NUMBERS(count, mebibytes, parts, cores));

/* What one container asks for. It gets the first cards of the request that has this index. */
struct card_use {
    const struct card_request *asked;
    int64_t container, request;
};
ATOM_LAYOUT(struct card_use, LINKS(asked), NUMBERS(container, request));

struct card_needs {
    LIST(struct card_request) requests; /* all are held at once */
    LIST(struct card_use) uses;         /* in the containers' order; NULL if a pod asks as one */
    const char *invalid;                /* why the add-on refuses the pod, or NULL */
    int64_t system;
    int64_t is_plain; /* it asks only for nvidia.com/gpu, as any pod on a GPU node might */
    /* To serve init containers, the requests hold more than the add-on's own scheduler would. */
    int64_t is_rounded_up;
};
ATOM_LAYOUT(struct card_needs, LINKS(requests, uses, invalid),
            NUMBERS(system, is_plain, is_rounded_up));

struct card_totals {
    millis memory, cores; /* MiB and percent, summed over cards */
};

/* Returns what the pod asks of shared cards, or NULL. It depends on `kube->input.cards`. */
const struct card_needs *card_needs_of(struct kube *kube, const struct pod_spec *spec);
/* Returns the least that the requests can take: a percentage counts as that of the smallest card.
 */
struct card_totals card_needs_least_totals(const struct kube *kube, const struct card_needs *needs);
/* Returns how much of a resource a container requests, or -1 if it does not name the resource. */
int64_t container_card_amount(const struct container *container, const char *resource);
/* Returns whether the container asks for HAMi's memory or cores. */
bool container_asks_for_hami_share(const struct container *container);
/* Returns whether the pod is one that KAI schedules, and has an annotation for part of a GPU. */
bool pod_spec_has_kai_fraction(const struct pod_spec *spec);

static inline int64_t card_request_mebibytes(const struct card_request *request,
                                             int64_t card_mebibytes)
{
    return request->parts ? card_mebibytes * request->parts / WHOLE_CARD : request->mebibytes;
}

/* Returns whether whole GPUs and KAI's fractions are counted on the same cards. `run` places no
 * fractions, and the reservation pods keep it off their cards. */
static inline bool kube_counts_kai_cards(const struct kube *kube)
{
    const struct card_evidence *seen = &kube->input.cards;
    return seen->has_kai_fractions && !seen->is_live && !seen->has_hami_nodes;
}

/* Returns the items of a list such as "a, b", without the spaces around them and without empty
 * ones. `text` may be NULL. */
LIST(char) card_list_items(struct atoms *atoms, const char *text, const char *separators);
/* Returns a whole number up to INT32_MAX, or else -1. `text` may be NULL. */
int64_t card_number(const char *text);
/* Returns whether Go's ParseBool reads the text as true. `text` may be NULL. */
bool card_flag(const char *text);

#endif
