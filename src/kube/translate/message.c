/* Builds kube-scheduler's "0/N nodes are available" message, and adds stowplan's own hints and main
 * cause. */
#include "kube/translate/message.h"

#include "kube/admission/device_admission.h"
#include "kube/translate/card_messages.h"
#include "kube/translate/device_messages.h"
#include "kube/translate/device_shortage.h"
#include "kube/translate/nodes.h"
#include "sched/engine/diagnosis.h"
#include "sched/preempt/preempt.h"

static const char *const reason_texts[REASON_COUNT] = {
    [REASON_NOT_NAMED] = "node(s) didn't satisfy plugin(s) [NodeAffinity]",
    [REASON_CORDONED] = "node(s) were unschedulable",
    [REASON_NODE_NAME] = "node(s) didn't match the requested node name",
    [REASON_TAINT] = "node(s) had untolerated taint(s)",
    [REASON_NODE_MATCH] = "node(s) didn't match Pod's node affinity/selector",
    [REASON_PROFILE_MATCH] = "node(s) didn't match scheduler-enforced node affinity",
    [REASON_PORT] = "node(s) didn't have free ports for the requested pod ports",
    [REASON_DISK] = "node(s) had no available disk",
    [REASON_READ_WRITE_ONCE_POD] =
        ("node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod "
         "access mode already in-use by another pod"),
    [REASON_NODE_FEATURES] = "node(s) didn't match Pod's required features",
    [REASON_ATTACH_LIMIT] = "node(s) exceed max volume count",
    [REASON_VOLUME_AFFINITY] = "node(s) didn't match PersistentVolume's node affinity",
    [REASON_NO_VOLUME] = "node(s) didn't find available persistent volumes to bind",
    [REASON_NO_STORAGE] = "node(s) did not have enough free storage",
    [REASON_VOLUME_ZONE] = "node(s) had no available volume zone",
    [REASON_SPREAD_KEY] =
        "node(s) didn't match pod topology spread constraints (missing required label)",
    [REASON_SPREAD] = "node(s) didn't match pod topology spread constraints",
    [REASON_AFFINITY] = "node(s) didn't match pod affinity rules",
    [REASON_ANTI_AFFINITY] = "node(s) didn't match pod anti-affinity rules",
    [REASON_EXISTING_ANTI_AFFINITY] = "node(s) didn't satisfy existing pods anti-affinity rules",
    [REASON_CLAIM_ELSEWHERE] = "resourceclaim not available on the node",
    [REASON_DEVICES] = "cannot allocate all claims",
    [REASON_DEVICE_ERROR] = "an error ended the allocation of devices",
    [REASON_DEVICES_UNDECIDED] = "node(s) had devices that stowplan cannot judge",
    [REASON_CPU_LOAD] = "the CPU load of the node exceeds the upper limit.",
    [REASON_MEMORY_LOAD] = "the memory load of the node exceeds the upper limit.",
};

static const char *reason_text(struct kube *kube, const struct task_class *class,
                               const struct filter *filter)
{
    const char *of_cards = card_refusal_summary(kube, class->spec, filter);
    if (of_cards)
        return of_cards;
    if (filter->reason == REASON_FRONTEND_MESSAGE)
        return filter->subject;
    if (filter->reason == REASON_NO_DRIVER)
        return atom_format(kube->atoms, "%s CSI driver is not installed on the node",
                           (const char *)filter->subject);
    if (filter->reason != REASON_RESOURCE)
        return atom_text(kube->atoms, reason_texts[filter->reason]);
    const char *name = ((const struct resource *)filter->subject)->name;
    return name == kube->names.pods ? atom_text(kube->atoms, "Too many pods")
                                    : atom_format(kube->atoms, "Insufficient %s", name);
}

LIST(char) message_reasons(struct kube *kube, const struct task_class *class, node_id node)
{
    size_t begin = list_begin(kube->atoms);
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        /* A node that PreFilter excludes also fails the node affinity, whose message is clearer. */
        if (f->reason == REASON_NOT_NAMED || !filter_rejects_node(kube->cluster, f, node))
            continue;
        const char *text = card_refusal_on(kube, class->spec, f, node);
        text = text ? text : reason_text(kube, class, f);
        if (f->reason == REASON_TAINT) {
            const struct taint *taint = taint_first_untolerated(
                labels_value(kube->cluster->nodes[node].def->labels, kube->names.taints),
                f->subject);
            text = atom_format(kube->atoms, "node(s) had untolerated taint {%s: %s}", taint->key,
                               taint->value);
        }
        list_add(kube->atoms, text);
    }
    return list_end_distinct(kube->atoms, begin);
}

/* How many nodes were rejected for each reason. */
struct tally {
    struct count {
        const char *text;
        uint32_t nodes;
    } * at;
    size_t count, capacity;
};

static void tally_add(struct tally *tally, const char *text, uint32_t nodes)
{
    EACH_IN (i, tally) {
        if (tally->at[i].text == text) {
            tally->at[i].nodes += nodes;
            return;
        }
    }
    if (nodes)
        must_push(tally, (struct count){text, nodes});
}

/* Appends the counts of reasons. As in upstream's FitError, the entries are sorted as text, with
 * their counts. */
static void add_reason_counts(struct kube *kube, struct text *out, const struct task_class *class,
                              const uint32_t *refusals, struct tally tally)
{
    for (size_t i = 0; i < class->filter_count; i++)
        if (refusals[i])
            tally_add(&tally, reason_text(kube, class, &class->filters[i]), refusals[i]);
    EACH_IN (i, &tally)
        tally.at[i].text = atom_format(kube->atoms, "%u %s", tally.at[i].nodes, tally.at[i].text);
    vec_sort(&tally, text_order);
    EACH_IN (i, &tally)
        text_add(out, "%s%s", tally.at[i].text, i + 1 < tally.count ? ", " : ".");
    vec_free(&tally);
}

static void add_preemption(struct kube *kube, struct text *out, const struct task_class *class,
                           task_id task)
{
    text_add(out, "preemption: ");
    if (!class->spec->may_preempt) {
        text_add(out, "not eligible due to preemptionPolicy=Never.");
        return;
    }
    struct preemption_tally nodes = {.refusals = must_array(class->filter_count, uint32_t)};
    must_succeed(preempt_tally(kube->cluster, class, task, &nodes));
    struct tally tally = {0};
    tally_add(&tally, "Preemption is not helpful for scheduling", nodes.no_help);
    tally_add(&tally, "No preemption victims found for incoming pod", nodes.no_victims);
    text_add(out, "0/%u nodes are available: ", kube->cluster->node_count);
    add_reason_counts(kube, out, class, nodes.refusals, tally);
    free(nodes.refusals);
}

/* Returns the node that has the most of `resource` free, among those that pass the static filters
 * and the filters before the resource check. A static filter is one that is a cached set of
 * nodes. */
static node_id node_with_most_free(struct cluster *cluster, const struct task_class *class,
                                   const struct resource *resource)
{
    node_id best = NO_NODE;
    int64_t most = INT64_MIN;
    for (node_id block_index = 0; block_index < cluster->block_count; block_index++) {
        struct node_block block = {cluster, NULL, block_index * BLOCK_NODES, BLOCK_NODES};
        uint64_t passing = cluster->present[block_index];
        bool is_before_requests = true;
        EACH_OF (const struct filter, f, class->filters, class->filter_count) {
            is_before_requests &= !f->is_request;
            passing = passing && (is_before_requests || f->is_set) ? f->test(f, &block, passing)
                                                                   : passing;
        }
        EACH_BIT (lane, passing) {
            node_id node = block_node(&block, lane);
            if (resource->capacity[node] - resource->used[node] > most) {
                most = resource->capacity[node] - resource->used[node];
                best = node;
            }
        }
    }
    return best;
}

/* Adds a hint to the list of atoms that is being built, if no usable node has enough of the
 * filter's resource free. */
static void add_shortage(struct kube *kube, const struct task_class *class,
                         const struct filter *filter)
{
    const struct resource *resource = filter->subject;
    const char *name = resource->name;
    node_id node = node_with_most_free(kube->cluster, class, resource);
    if (node == NO_NODE || name == kube->names.pods)
        return;
    int64_t room = resource->capacity[node] - resource->used[node];
    if (room >= filter->amount)
        return;
    struct amount_text needed = amount_format(name, filter->amount),
                       most = amount_format(name, room);
    if (text_is(needed.text, most.text)) { /* rounding hides the gap */
        needed = quantity_format(name, (millis)filter->amount * 1000);
        most = quantity_format(name, (millis)room * 1000);
    }
    struct text hint = {0};
    text_add(&hint, "needs %s %s; ", needed.text, name == kube->names.cpu ? "CPU" : name);
    if (room > 0)
        text_add(&hint, "the most free is %s, on %s", most.text, kube_node_name(kube, node));
    else
        text_add(&hint, "no node that it may use has any free");
    list_add(kube->atoms, text_finish(&hint, kube->atoms));
}

/* Returns the filter that is the main cause. kube-scheduler's message has each node's first
 * rejection, but free room is of no use on a node that the pod may never use. So the static filters
 * go first here, and if they leave no node, the last of them is the cause. Otherwise the cause is
 * the filter that rejects the most remaining nodes. */
static const struct filter *find_main_cause(struct cluster *cluster, const struct task_class *class,
                                            const uint32_t *first_refusals)
{
    uint32_t *refusals = must_array(class->filter_count, uint32_t), most = 0;
    const struct filter *found = NULL;
    bool any_is_allowed = false, any_fits = false;
    for (node_id block_index = 0; block_index < cluster->block_count; block_index++) {
        struct node_block block = {cluster, NULL, block_index * BLOCK_NODES, BLOCK_NODES};
        uint64_t passing = cluster->present[block_index], allowed = 0;
        for (int is_static_pass = 1; is_static_pass >= 0; is_static_pass--) {
            allowed = passing;
            for (size_t i = 0; i < class->filter_count; i++) {
                const struct filter *f = &class->filters[i];
                uint64_t tested = f->is_request ? allowed : passing;
                uint64_t passed =
                    tested && f->is_set == is_static_pass ? f->test(f, &block, tested) : tested;
                refusals[i] += (uint32_t)bits_count(tested & ~passed);
                passing &= passed;
            }
        }
        any_is_allowed |= allowed != 0;
        any_fits |= passing != 0; /* ignoring room that is held for another pod */
    }
    for (size_t i = 0;
         i < class->filter_count && !(found && found->reason == REASON_FRONTEND_MESSAGE); i++) {
        const struct filter *f = &class->filters[i];
        uint32_t count = any_fits ? first_refusals[i] : refusals[i];
        uint32_t weight = f->is_set || !f->config->name ? 0 : count;
        if (weight > most || (count && !most && !(any_is_allowed && f->is_set && found))) {
            found = f;
            most = weight;
        }
    }
    free(refusals);
    return found;
}

/* Returns a cause that names the claims whose volumes restrict the pod's nodes, or NULL. */
static const char *volume_cause(struct kube *kube, const struct pod *pod)
{
    const char *cause = NULL;
    EACH (i, pod->spec->volumes) {
        const struct claim *claim = pod_volume_claim(kube, pod, i);
        const struct volume *volume =
            claim ? store_get(&kube->store, KIND_VOLUME, claim->volume) : NULL;
        if (!claim || (volume && !volume->node_affinity && !volume->labels))
            continue;
        cause = cause ? atom_format(kube->atoms, "%s and %s", cause, claim->object.key)
                      : claim->object.key;
    }
    return cause
               ? atom_format(kube->atoms, "no node that it may use reaches the volume of %s", cause)
               : NULL;
}

/* YuniKorn reserves a whole node, which kube/batch models as a hold on every pod slot. This takes
 * such nodes out of the count of "Too many pods" in `refusals`, and returns their number. */
static uint32_t take_reserved_nodes(struct kube *kube, const struct task_class *class, task_id task,
                                    uint32_t *refusals)
{
    struct cluster *cluster = kube->cluster;
    uint32_t reserved = 0;
    for (size_t f = 0; f < class->filter_count; f++) {
        const struct resource *slots = class->filters[f].subject;
        if (!refusals[f] || !class->filters[f].is_request || slots->name != kube->names.pods)
            continue;
        EACH_IN (i, &cluster->holders) {
            task_id holder = cluster->holders.at[i];
            if (amounts_value(task_spec(cluster, holder)->requests, slots->number) !=
                EVERY_POD_SLOT)
                continue;
            uint32_t *here = must_array(class->filter_count, uint32_t);
            must_succeed(diagnose_node(cluster, class, task, task_at(cluster, holder)->held_node,
                                       here, NULL));
            reserved += here[f];
            free(here);
        }
        refusals[f] -= reserved;
    }
    return reserved;
}

/* Returns what the PostFilter of DynamicResources says. It knows a pod's claims only if the pod has
 * passed PreFilter. */
static const char *deallocation_text(struct kube *kube, const struct pod *pod,
                                     const struct filter *cause)
{
    if (!spec_has_resource_claims(pod->engine.translation->spec) ||
        (cause && cause->reason == REASON_FRONTEND_MESSAGE))
        return "no new claims to deallocate";
    return device_claim_to_deallocate(kube, pod) ? "deallocation of ResourceClaim completed"
                                                 : "still not schedulable";
}

/* Adds a hint about the first node that has cards, and that only they rule out. */
static void add_card_hint(struct kube *kube, const struct task_class *class, const struct pod *pod,
                          const uint32_t *refusals)
{
    const struct filter *filter = spec_card_claim(class->spec)
                                      ? device_filter_that_refused(class, refusals, REASON_DEVICES)
                                      : NULL;
    if (!filter)
        return;
    uint32_t *here = must_array(class->filter_count, uint32_t);
    for (node_id node = 0; node < cluster_slot_count(kube->cluster); node++) {
        if (!kube->cluster->nodes[node].def || !cards_on(kube->cluster, node))
            continue;
        must_succeed(diagnose_node(kube->cluster, class, pod->engine.task, node, here, NULL));
        const char *text =
            here[filter - class->filters] ? card_refusal_on(kube, class->spec, filter, node) : NULL;
        if (text) {
            list_add(kube->atoms, atom_format(kube->atoms, "%s%s", kube_node_name(kube, node),
                                              text + strlen("node(s)")));
            break;
        }
    }
    free(here);
}

/* A claim that is allocated elsewhere says more than the devices that other nodes lack. */
static void add_claim_hint(struct kube *kube, const struct task_class *class, const struct pod *pod,
                           const uint32_t *refusals)
{
    const struct filter *filter =
        device_filter_that_refused(class, refusals, REASON_CLAIM_ELSEWHERE);
    filter = filter ? filter : device_filter_that_refused(class, refusals, REASON_DEVICES);
    const char *hint = filter && spec_has_resource_claims(class->spec)
                           ? device_shortage_hint(kube, pod, class, filter)
                           : NULL;
    if (hint)
        list_add(kube->atoms, hint);
}

struct refusal message_unschedulable(struct kube *kube, const struct pod *pod,
                                     bool preemption_found_a_node)
{
    struct cluster *cluster = kube->cluster;
    if (!cluster->node_count)
        return (struct refusal){atom_text(kube->atoms, "no nodes available to schedule pods")};
    struct task_class *class;
    must_succeed(task_class_of(cluster, pod->engine.task, &class));
    uint32_t *refusals = must_array(class->filter_count, uint32_t);
    must_succeed(diagnose_nodes(cluster, class, pod->engine.task, refusals, NULL));

    struct device_failure error =
        device_first_failure(kube, class, pod, refusals, REASON_DEVICE_ERROR);
    if (error.cause != DEVICE_CAUSE_NONE) {
        free(refusals);
        return (struct refusal){device_error_message(kube, pod, &error)};
    }

    struct text message = {0};
    text_add(&message, "0/%u nodes are available: ", cluster->node_count);
    const struct filter *main_filter = find_main_cause(cluster, class, refusals);
    const char *cause = main_filter ? reason_text(kube, class, main_filter) : NULL;
    if (main_filter && main_filter->reason == REASON_FRONTEND_MESSAGE) {
        text_add(&message, "%s.", cause);
    } else {
        const char *reserved_text = atom_text(kube->atoms, "node(s) were reserved for another pod");
        uint32_t reserved = take_reserved_nodes(kube, class, pod->engine.task, refusals);
        struct tally tally = {0};
        tally_add(&tally, reserved_text, reserved);
        add_reason_counts(kube, &message, class, refusals, tally);
        if (reserved && text_is(cause, "Too many pods") && !refusals[main_filter - class->filters])
            cause = reserved_text;
    }
    bool preemption_failed = class->spec->profile->eviction && !preemption_found_a_node;
    if (pod->engine.translation->profile->has_dynamic_resources && !preemption_found_a_node)
        text_add(&message, " %s%s", deallocation_text(kube, pod, main_filter),
                 preemption_failed ? "," : "");
    if (preemption_failed) {
        text_add(&message, " ");
        add_preemption(kube, &message, class, pod->engine.task);
    }
    size_t hints = list_begin(kube->atoms);
    const char *volume_hint = main_filter && (main_filter->reason == REASON_VOLUME_AFFINITY ||
                                              main_filter->reason == REASON_VOLUME_ZONE)
                                  ? volume_cause(kube, pod)
                                  : NULL;
    if (volume_hint)
        list_add(kube->atoms, cause = volume_hint);
    for (size_t i = 0; i < class->filter_count; i++)
        if (refusals[i] && class->filters[i].is_request)
            add_shortage(kube, class, &class->filters[i]);
    add_claim_hint(kube, class, pod, refusals);
    add_card_hint(kube, class, pod, refusals);
    free(refusals);
    return (struct refusal){text_finish(&message, kube->atoms), list_end(kube->atoms, hints),
                            cause};
}

bool message_has_plugin_error(const char *message)
{
    return strstr(message, "\" filter plugin: ");
}

bool message_has_undecided_node(const char *message)
{
    return strstr(message, reason_texts[REASON_DEVICES_UNDECIDED]);
}

struct refusal message_not_created(struct kube *kube, const char *why)
{
    const char *message = text_begins(why, CLAIM_IS_FORBIDDEN)
                              ? why
                              : atom_format(kube->atoms, "would not be created: %s", why);
    const char *amounts = strstr(message, ", requested: ");
    return (struct refusal){
        message, NULL,
        amounts ? atom_format(kube->atoms, "%.*s", (int)(amounts - message), message) : NULL};
}

struct refusal message_not_started(struct kube *kube, const char *why)
{
    return (struct refusal){
        atom_format(kube->atoms, "would be bound, but would not start: %s", why)};
}

const char *message_gated(struct kube *kube, const struct pod *pod)
{
    if (pod->whatif.kueue_refusal)
        return pod->whatif.kueue_refusal;
    struct text text = {0};
    text_add(&text, "waiting for scheduling gates: [");
    EACH (i, pod->spec->gates)
        text_add(&text, "%s%s", i ? " " : "", pod->spec->gates[i]);
    text_add(&text, "]");
    return text_finish(&text, kube->atoms);
}
