/* Reads the annotations of hooks, as Helm's item sorter and Argo CD's sync engine do. */
#include "kube/objects/deploy_items.h"

#include "kube/objects/kinds.h"
#include "kube/objects/read.h"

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
static const struct hook_syntax *syntax_of(const struct doc *annotations)
{
    return doc_get(annotations, helm.hook) ? &helm : doc_get(annotations, argo.hook) ? &argo : NULL;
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

bool deploy_item_is_never_deployed(struct reader *r, const struct doc *doc)
{
    const struct doc *annotations = doc_get(doc_get(doc, "metadata"), "annotations");
    const struct hook_syntax *syntax = syntax_of(annotations);
    return syntax && !events_of(r, annotations, syntax);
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

/* The fields of a PodSpec that name another object. */
static const struct reference {
    const char *field, *name_field; /* the second is NULL if the field is itself the name */
    const char *kind;
    bool is_cluster_scoped;
} references[] = {
    {"serviceAccountName", NULL, "ServiceAccount"},
    {"priorityClassName", NULL, "PriorityClass", true},
    {"runtimeClassName", NULL, "RuntimeClass", true},
    {"persistentVolumeClaim", "claimName", "PersistentVolumeClaim"},
    {"configMap", "name", "ConfigMap"},
    {"configMapRef", "name", "ConfigMap"},
    {"configMapKeyRef", "name", "ConfigMap"},
    {"secret", "secretName", "Secret"},
    {"secret", "name", "Secret"},
    {"secretRef", "name", "Secret"},
    {"secretKeyRef", "name", "Secret"},
};

/* Adds the ids of the objects that a tree refers to, to the list that is being built. */
static void add_needs(struct atoms *atoms, const struct doc *doc, const char *namespace)
{
    const struct doc *optional = doc_get(doc, "optional");
    if (optional && optional->type == DOC_BOOL && text_is(optional->text, "true"))
        return;
    EACH_OF (const struct reference, reference, references, doc->key ? COUNT_OF(references) : 0) {
        const char *name = !text_is(doc->key, reference->field) ? NULL
                           : reference->name_field ? doc_text(doc, reference->name_field)
                           : doc->type == DOC_TEXT ? doc->text
                                                   : NULL;
        if (name)
            list_add(atoms, reference->is_cluster_scoped
                                ? atom_format(atoms, "%s %s", reference->kind, name)
                                : atom_format(atoms, "%s %s/%s", reference->kind, namespace, name));
    }
    for (const struct doc *child = doc->type >= DOC_LIST ? doc->first : NULL; child;
         child = child->next)
        add_needs(atoms, child, namespace);
}

void deploy_item_add(struct reader *r, const struct doc *doc, struct object *object,
                     const struct other_object *other)
{
    struct kube *kube = kube_of(r);
    const struct doc *metadata = doc_get(doc, "metadata"), *labels = doc_get(metadata, "labels"),
                     *annotations = doc_get(metadata, "annotations");
    const char *name = object ? object_name(object) : doc_text(metadata, "name"),
               *release = doc_text(labels, "app.kubernetes.io/instance");
    struct deploy_item *item = must(arena_array(&kube->arena, 1, sizeof *item));
    item->name = atom_text(r->atoms, name ? name : "");
    item->id = object
                   ? kube_describe(kube, object)
                   : atom_format(r->atoms, "%s %s/%s", other->kind, other->namespace, item->name);
    release = release ? release : doc_text(labels, "release");
    item->release = release ? atom_text(r->atoms, release) : NULL;
    item->object = object;
    item->other = other;
    if (object && kind_runs_pods(object->kind) && doc_get(doc, "spec")) {
        size_t begin = list_begin(r->atoms);
        add_needs(r->atoms, doc_get(doc, "spec"), object->namespace);
        item->needs = list_end(r->atoms, begin);
    }
    must_push(&kube->proposal.items, item);
    if (!syntax_of(annotations))
        return;
    read_hook(r, annotations, syntax_of(annotations), item);
    if (object)
        object->is_recreated_on_apply |= item->is_deleted_first;
    if (++kube->proposal.hook_count > MAX_HOOKS)
        field_fail(r, doc, "the proposal has more than %d hooks", MAX_HOOKS);
}
