/* Reads the annotations of hooks, as Helm's item sorter and Argo CD's sync engine do. */
#include "kube/objects/deploy_items.h"

#include "kube/objects/annotations.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_set.h"
#include "kube/objects/read.h"
#include "kube/objects/references.h"

#include <ctype.h>

/* How one tool spells its annotations. The words are in lower case. */
struct hook_syntax {
    const char *hook, *weight, *policy;
    const char *deletes_first, *deletes_after;
    struct {
        const char *word;
        enum hook_event event;
    } events[4];
    /* Helm skips a document that names any event besides these and the above. */
    const char *other_events;
};

static const struct hook_syntax helm = {
    "helm.sh/hook",
    "helm.sh/hook-weight",
    "helm.sh/hook-delete-policy",
    "before-hook-creation",
    "hook-succeeded",
    {{"pre-install", PRE_INSTALL},
     {"post-install", POST_INSTALL},
     {"pre-upgrade", PRE_UPGRADE},
     {"post-upgrade", POST_UPGRADE}},
    "pre-delete post-delete pre-rollback post-rollback test test-success",
};

static const struct hook_syntax argo = {
    "argocd.argoproj.io/hook",
    "argocd.argoproj.io/sync-wave",
    "argocd.argoproj.io/hook-delete-policy",
    "beforehookcreation",
    "hooksucceeded",
    {{"presync", PRE_SYNC}, {"sync", SYNC}, {"postsync", POST_SYNC}},
};

/* Returns the syntax of a hook, or NULL for any other document. */
static const struct hook_syntax *syntax_of(struct reader *r, const struct doc *annotations)
{
    bool has_helm = doc_get(annotations, helm.hook);
    const struct notes *notes = &kube_of(r)->notes;
    if (doc_get(annotations, argo.hook) && (notes_is_accepted(notes, ASSUME_ARGO_CD) ||
                                            (!has_helm && !notes_is_accepted(notes, ASSUME_HELM))))
        return &argo;
    return has_helm ? &helm : NULL;
}

/* Splits an annotation at its commas, into trimmed words in lower case. */
static LIST(char) words_of(struct reader *r, const struct doc *annotations, const char *key)
{
    const struct doc *value = doc_get(annotations, key);
    const char *text = value_scalar(r, value);
    size_t begin = list_begin(r->atoms);
    for (const char *at = text ? text : value ? "" : NULL; at;) {
        const char *end = at + strcspn(at, ","), *next = *end ? end + 1 : NULL;
        struct text word = {0};
        while (at < end && isspace((unsigned char)*at))
            at++;
        while (end > at && isspace((unsigned char)end[-1]))
            end--;
        for (; at < end; at++)
            text_add(&word, "%c", tolower((unsigned char)*at));
        list_add(r->atoms, text_finish(&word, r->atoms));
        at = next;
    }
    return list_end(r->atoms, begin);
}

static unsigned events_of(struct reader *r, const struct doc *annotations,
                          const struct hook_syntax *syntax)
{
    LIST(char) words = words_of(r, annotations, syntax->hook);
    unsigned events = 0;
    EACH (i, words) {
        unsigned event = 0;
        for (size_t e = 0; e < COUNT_OF(syntax->events); e++)
            event |= text_is(syntax->events[e].word, words[i]) ? syntax->events[e].event : 0;
        if (!event && syntax->other_events && !text_is_one_of(words[i], syntax->other_events))
            return 0;
        events |= event;
    }
    return events;
}

static void doubt_left_out_by_argo(struct reader *r, const struct doc *doc)
{
    const struct doc *metadata = doc_get(doc, "metadata");
    const char *kind = doc_text(doc, "kind"), *name = doc_text(metadata, "name");
    kube_doubt(
        kube_of(r), ASSUME_ARGO_CD,
        atom_format(r->atoms, "%s %s", kind ? kind : "The object", name ? name : "(unnamed)"),
        atom_text(r->atoms, "is left out, as its hook annotation tells Argo CD, but Helm or "
                            "kubectl would apply it; for those, pass --assume helm"));
}

bool deploy_item_is_never_deployed(struct reader *r, const struct doc *doc)
{
    const struct doc *annotations = doc_get(doc_get(doc, "metadata"), "annotations");
    const struct hook_syntax *syntax = syntax_of(r, annotations);
    if (!syntax || events_of(r, annotations, syntax))
        return false;
    if (syntax == &argo)
        doubt_left_out_by_argo(r, doc);
    return true;
}

/* A weight that is no integer counts as 0, and a hook with no policy is deleted first. */
static void read_hook(struct reader *r, const struct doc *annotations,
                      const struct hook_syntax *syntax, struct deploy_item *out)
{
    const char *text = value_scalar(r, doc_get(annotations, syntax->weight));
    LIST(char) policies = words_of(r, annotations, syntax->policy);
    long long weight;
    out->events = events_of(r, annotations, syntax);
    out->weight = text && text_to_integer(text, &weight) ? weight : 0;
    out->is_deleted_first =
        !policies || list_has(policies, atom_text(r->atoms, syntax->deletes_first));
    out->is_deleted_after = list_has(policies, atom_text(r->atoms, syntax->deletes_after));
}

const char *release_named_by(label_list labels)
{
    const char *release = kube_label(labels, "app.kubernetes.io/instance");
    return release ? release : kube_label(labels, "release");
}

/* Returns the labels whose values are text, and refuses none. */
static label_list text_labels(struct reader *r, const struct doc *labels)
{
    size_t begin = list_begin(r->atoms);
    for (const struct doc *at = labels && labels->type == DOC_MAP ? labels->first : NULL; at;
         at = at->next)
        if (at->type == DOC_TEXT)
            list_add(r->atoms, label_make(r->atoms, entry_key(r, at), value_text(r, at)));
    return list_end(r->atoms, begin);
}

void deploy_item_add(struct reader *r, const struct doc *doc, struct object *object,
                     const struct other_object *other, const char *template)
{
    struct kube *kube = kube_of(r);
    const struct doc *metadata = doc_get(doc, "metadata"),
                     *annotations = doc_get(metadata, "annotations");
    const char *name = object ? object_name(object) : doc_text(metadata, "name");
    label_list labels = text_labels(r, doc_get(metadata, "labels"));
    struct deploy_item *item = must(arena_array(&kube->arena, 1, sizeof *item));
    item->name = atom_text(r->atoms, name ? name : "");
    item->id = object
                   ? kube_describe(kube, object)
                   : atom_format(r->atoms, "%s %s/%s", other->kind, other->namespace, item->name);
    item->release = release_named_by(labels);
    item->template = template;
    item->is_from_helm =
        template || text_is(kube_label(labels, "app.kubernetes.io/managed-by"), "Helm");
    kube->proposal.is_from_helm |= item->is_from_helm;
    item->object = object;
    item->other = other;
    item->outlives_release = text_is(doc_text(annotations, HELM_RESOURCE_POLICY), "keep");
    if (object && kind_runs_pods(object->kind) && doc_get(doc, "spec")) {
        size_t begin = list_begin(r->atoms);
        references_add(r->atoms, doc_get(doc, "spec"), object->namespace);
        item->needs = list_end(r->atoms, begin);
        for (enum checksum_kind kind = 0; kind < CHECKSUM_KIND_COUNT; kind++)
            item->checksums[kind] = references_count_checksums(doc_get(doc, "spec"), kind);
    }
    must_push(&kube->proposal.items, item);
    if (!syntax_of(r, annotations))
        return;
    read_hook(r, annotations, syntax_of(r, annotations), item);
    if (object)
        object->is_recreated_on_apply |= item->is_deleted_first;
    if (++kube->proposal.hook_count > MAX_HOOKS)
        field_fail(r, doc, "the proposal has more than %d hooks", MAX_HOOKS);
}

static const void *release_key(struct kube *kube, const char *secret)
{
    return kube_other_key(kube, atom_text(kube->atoms, "secrets/release"), secret);
}

void deploy_item_note_dumped_secret(struct reader *r, const struct doc *metadata, const char *key)
{
    struct kube *kube = kube_of(r);
    const struct doc *annotations = doc_get(metadata, "annotations"),
                     *owners = doc_get(metadata, "ownerReferences");
    const char *name = doc_text(annotations, HELM_RELEASE_NAME),
               *namespace = doc_text(annotations, HELM_RELEASE_NAMESPACE);
    if (name && namespace && !(owners && owners->type == DOC_LIST && owners->first) &&
        !text_is(doc_text(annotations, HELM_RESOURCE_POLICY), "keep"))
        must_slot(&kube->input.other_objects, release_key(kube, key))->constant =
            kube_key(kube, namespace, name);
}

const char *deploy_item_release_of_secret(struct kube *kube, const char *key)
{
    return map_get(&kube->input.other_objects, release_key(kube, key));
}

static const struct deploy_item *find_creator(struct kube *kube, const struct object *object)
{
    const char *kind = kind_of_type(kube->atoms, object->owner_type);
    for (size_t i = kube->proposal.items.count; i--;) {
        const struct other_object *other = kube->proposal.items.at[i]->other;
        if (other && other->key == object->owner && text_is(other->kind, kind))
            return kube->proposal.items.at[i];
    }
    return NULL;
}

/* Returns the needs of the proposed Deployment whose template a workload has taken, if any. */
static LIST(char) borrowed_needs(struct kube *kube, const struct workload *workload)
{
    for (size_t i = workload->set->pod_spec ? 0 : kube->proposal.items.count; i--;) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        if (item->object && item->object->kind == KIND_DEPLOYMENT &&
            item->object->namespace == workload->object.namespace &&
            ((const struct workload *)item->object)->fingerprint == workload->fingerprint)
            return item->needs;
    }
    return NULL;
}

void deploy_item_add_created(struct kube *kube, const struct doc *doc, const struct object *object)
{
    const struct deploy_item *creator = kube->proposal.hook_count || kube->proposal.is_from_helm
                                            ? find_creator(kube, object)
                                            : NULL;
    if (!creator)
        return;
    struct deploy_item *item = must(arena_array(&kube->arena, 1, sizeof *item));
    *item = *creator;
    item->id = atom_format(kube->atoms, "%s %s", kind_info(object->kind)->name, object->key);
    item->object = object;
    item->other = NULL;
    item->creator = creator;
    if (object->is_pod_set) {
        /* A row leaves out most references, since they do not affect scheduling. */
        const struct workload *workload = (const struct workload *)object;
        const struct doc *own_spec = doc_get(workload->set->source, "spec");
        size_t begin = list_begin(kube->atoms);
        references_add(kube->atoms, doc, object->namespace);
        if (own_spec)
            references_add(kube->atoms, own_spec, object->namespace);
        item->needs = list_end(kube->atoms, begin);
        item->needs = list_join(kube->atoms, item->needs, borrowed_needs(kube, workload));
    }
    must_push(&kube->proposal.items, item);
}
