#include "kube/message.h"

#include "engine/verdict.h"
#include "share/preempt.h"

static const char *const reason_texts[REASON_COUNT] = {
    [REASON_NOT_NAMED] = "node(s) didn't satisfy plugin(s) [NodeAffinity]",
    [REASON_CORDONED] = "node(s) were unschedulable",
    [REASON_NODE_NAME] = "node(s) didn't match the requested node name",
    [REASON_TAINT] = "node(s) had untolerated taint(s)",
    [REASON_NODE_MATCH] = "node(s) didn't match Pod's node affinity/selector",
    [REASON_PROFILE_MATCH] = "node(s) didn't match scheduler-enforced node affinity",
    [REASON_PORT] = "node(s) didn't have free ports for the requested pod ports",
    [REASON_DISK] = "node(s) had no available disk",
    [REASON_SOLE_USE] = ("node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod "
                         "access mode already in-use by another pod"),
    [REASON_ATTACH_LIMIT] = "node(s) exceed max volume count",
    [REASON_VOLUME_REACH] = "node(s) didn't match PersistentVolume's node affinity",
    [REASON_NO_VOLUME] = "node(s) didn't find available persistent volumes to bind",
    [REASON_NO_STORAGE] = "node(s) did not have enough free storage",
    [REASON_VOLUME_ZONE] = "node(s) had no available volume zone",
    [REASON_SPREAD_KEY] =
        "node(s) didn't match pod topology spread constraints (missing required label)",
    [REASON_SPREAD] = "node(s) didn't match pod topology spread constraints",
    [REASON_AFFINITY] = "node(s) didn't match pod affinity rules",
    [REASON_ANTI_AFFINITY] = "node(s) didn't match pod anti-affinity rules",
    [REASON_REPELLED] = "node(s) didn't satisfy existing pods anti-affinity rules",
    [REASON_CPU_LOAD] = "the CPU load of the node exceeds the upper limit.",
    [REASON_MEMORY_LOAD] = "the memory load of the node exceeds the upper limit.",
};

static const char *reason_text(struct kube *kube, const struct filter *filter)
{
    if (filter->reason == REASON_STATED)
        return filter->subject;
    if (filter->reason != REASON_RESOURCE)
        return atom_text(kube->atoms, reason_texts[filter->reason]);
    const char *name = ((const struct resource *)filter->subject)->name;
    return name == kube->names.pods ? atom_text(kube->atoms, "Too many pods")
                                    : atom_format(kube->atoms, "Insufficient %s", name);
}

LIST(char) message_reasons(struct kube *kube, const struct shape *shape, node_id node)
{
    size_t begin = list_begin(kube->atoms);
    EACH_OF (const struct filter, f, shape->filters, shape->filter_count) {
        /* A node that is not named also fails the node affinity, which says it better. */
        if (f->reason == REASON_NOT_NAMED || !verdict_refuses(kube->cluster, f, node))
            continue;
        const char *text = reason_text(kube, f);
        if (f->reason == REASON_TAINT) {
            const struct taint *taint = taint_first_barring(
                labels_value(kube->cluster->nodes[node].def->labels, kube->names.taints),
                f->subject);
            text = atom_format(kube->atoms, "node(s) had untolerated taint {%s: %s}", taint->key,
                               taint->value);
        }
        list_add_once(kube->atoms, begin, text);
    }
    return list_end(kube->atoms, begin);
}

struct tally {
    struct count {
        const char *text;
        uint32_t nodes;
    } * at;
    size_t count, room;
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

/* Upstream's FitError: the entries are sorted as text, counts included. */
static void add_sentence(struct kube *kube, struct text *out, const struct shape *shape,
                         const uint32_t *refusals, struct tally tally)
{
    for (size_t i = 0; i < shape->filter_count; i++)
        if (refusals[i])
            tally_add(&tally, reason_text(kube, &shape->filters[i]), refusals[i]);
    EACH_IN (i, &tally)
        tally.at[i].text = atom_format(kube->atoms, "%u %s", tally.at[i].nodes, tally.at[i].text);
    vec_sort(&tally, text_order);
    EACH_IN (i, &tally)
        text_add(out, "%s%s", tally.at[i].text, i + 1 < tally.count ? ", " : ".");
    vec_free(&tally);
}

static void add_preemption(struct kube *kube, struct text *out, const struct shape *shape,
                           task_id task)
{
    text_add(out, "preemption: ");
    if (!shape->spec->may_preempt) {
        text_add(out, "not eligible due to preemptionPolicy=Never.");
        return;
    }
    struct preemption_tally nodes = {.refusals = must_array(shape->filter_count, uint32_t)};
    must_succeed(preempt_tally(kube->cluster, shape, task, &nodes));
    struct tally tally = {0};
    tally_add(&tally, "Preemption is not helpful for scheduling", nodes.no_help);
    tally_add(&tally, "No preemption victims found for incoming pod", nodes.no_victims);
    text_add(out, "0/%u nodes are available: ", kube->cluster->node_count);
    add_sentence(kube, out, shape, nodes.refusals, tally);
    free(nodes.refusals);
}

/* Of the nodes that get as far as the check on resources, the one with the most of one free. */
static node_id roomiest_node(struct cluster *cluster, const struct shape *shape,
                             const struct resource *resource)
{
    node_id best = NO_NODE;
    int64_t most = INT64_MIN;
    for (node_id block = 0; block < cluster->block_count; block++) {
        struct batch batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        uint64_t live = cluster->present[block];
        for (const struct filter *f = shape->filters; live && !f->is_request; f++)
            live = f->narrow(f, &batch, live);
        EACH_BIT (lane, live) {
            node_id node = batch_node(&batch, lane);
            if (resource->capacity[node] - resource->used[node] > most) {
                most = resource->capacity[node] - resource->used[node];
                best = node;
            }
        }
    }
    return best;
}

static void add_shortage(struct kube *kube, const struct shape *shape, const struct filter *filter)
{
    const struct resource *resource = filter->subject;
    const char *name = resource->name;
    node_id node = roomiest_node(kube->cluster, shape, resource);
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
        text_add(&hint, "the most free is %s, on %s", most.text, world_node_name(kube, node));
    else
        text_add(&hint, "no node that it may use has any free");
    list_add(kube->atoms, text_finish(&hint, kube->atoms));
}

/* What most nodes have run out of. If none has got that far, the last rule to refuse any. */
static const struct filter *main_refusal(const struct shape *shape, const uint32_t *refusals)
{
    const struct filter *found = NULL;
    uint32_t most = 0;
    for (size_t i = 0; i < shape->filter_count; i++) {
        const struct filter *f = &shape->filters[i];
        if (refusals[i] && f->reason == REASON_STATED)
            return f;
        uint32_t weight = f->is_set || !f->use->name ? 0 : refusals[i];
        if (weight > most || (refusals[i] && !most)) {
            found = f;
            most = weight;
        }
    }
    return found;
}

struct refusal message_refusal(struct kube *kube, const struct pod *pod, bool can_preempt)
{
    struct cluster *cluster = kube->cluster;
    if (!cluster->node_count)
        return (struct refusal){atom_text(kube->atoms, "no nodes available to schedule pods")};
    struct shape *shape;
    must_succeed(shape_of(cluster, pod->task, &shape));
    uint32_t *refusals = must_array(shape->filter_count, uint32_t);
    must_succeed(verdict_tally(cluster, shape, pod->task, refusals, NULL));

    struct text message = {0};
    text_add(&message, "0/%u nodes are available: ", cluster->node_count);
    const struct filter *foremost = main_refusal(shape, refusals);
    const char *cause = foremost ? reason_text(kube, foremost) : NULL;
    if (foremost && foremost->reason == REASON_STATED)
        text_add(&message, "%s.", cause);
    else
        add_sentence(kube, &message, shape, refusals, (struct tally){0});
    bool tried_preemption = shape->spec->profile->eviction && !can_preempt;
    if (pod->translation->profile->has_devices && !can_preempt)
        text_add(&message, " no new claims to deallocate%s", tried_preemption ? "," : "");
    if (tried_preemption) {
        text_add(&message, " ");
        add_preemption(kube, &message, shape, pod->task);
    }
    size_t hints = list_begin(kube->atoms);
    for (size_t i = 0; i < shape->filter_count; i++)
        if (refusals[i] && shape->filters[i].is_request)
            add_shortage(kube, shape, &shape->filters[i]);
    free(refusals);
    return (struct refusal){text_finish(&message, kube->atoms), list_end(kube->atoms, hints),
                            cause};
}

struct refusal message_not_created(struct kube *kube, const char *why)
{
    const char *message = atom_format(kube->atoms, "would not be created: %s", why);
    const char *amounts = strstr(message, ", requested: ");
    return (struct refusal){
        message, NULL,
        amounts ? atom_format(kube->atoms, "%.*s", (int)(amounts - message), message) : NULL};
}

const char *message_gated(struct kube *kube, const struct pod *pod)
{
    struct text text = {0};
    text_add(&text, "waiting for scheduling gates: [");
    EACH (i, pod->spec->gates)
        text_add(&text, "%s%s", i ? " " : "", pod->spec->gates[i]);
    text_add(&text, "]");
    return text_finish(&text, kube->atoms);
}
