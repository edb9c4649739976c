/* What a deployment tool reads in each proposed document: whether it is a hook of Helm or Argo CD,
 * and which release it belongs to. kube/translate/hooks.h puts the documents in order. */
#ifndef KUBE_OBJECTS_DEPLOY_ITEMS_H
#define KUBE_OBJECTS_DEPLOY_ITEMS_H

#include "kube/objects/field.h"
#include "kube/objects/references.h"

enum {
    MAX_HOOKS = 1000
};

/* The occasions on which a hook runs while a release is deployed. The last three are Argo CD's. */
enum hook_event {
    PRE_INSTALL = 1 << 0,
    POST_INSTALL = 1 << 1,
    PRE_UPGRADE = 1 << 2,
    POST_UPGRADE = 1 << 3,
    PRE_SYNC = 1 << 4,
    SYNC = 1 << 5,
    POST_SYNC = 1 << 6,
    HELM_EVENTS = PRE_INSTALL | POST_INSTALL | PRE_UPGRADE | POST_UPGRADE,
};

struct deploy_item {
    const char *id;       /* the kind and the key, such as "Secret shop/db" */
    const char *name;     /* without the namespace */
    const char *release;  /* from its labels, or NULL */
    const char *template; /* from Helm's "# Source:" comment, or NULL */
    /* One of these is set. They are valid until the proposal is prepared. */
    const struct object *object;
    const struct other_object *other;
    LIST(char) needs; /* the ids of the objects without which its pods cannot run */
    long checksums[CHECKSUM_KIND_COUNT];
    /* For what an operator would create: the item of the custom object, whose hook it shares. */
    const struct deploy_item *creator;
    bool is_from_helm;     /* that comment or a label says that Helm rendered it */
    bool outlives_release; /* Helm keeps it when the release is uninstalled */

    unsigned events; /* a set of enum hook_event; 0 if the document is no hook */
    int64_t weight;
    bool is_deleted_first, is_deleted_after;
};

/* Returns the name of the release that the labels of an object or a pod give, or NULL. */
const char *release_named_by(label_list labels);

static inline const char *deploy_item_namespace(const struct deploy_item *item)
{
    return item->object ? item->object->namespace : item->other->namespace;
}

/* Returns whether a document is a hook that deploying never runs, such as a test. It notes a
 * doubt if only Argo CD would leave the document out. */
bool deploy_item_is_never_deployed(struct reader *r, const struct doc *doc);
/* Adds a document to the proposal's list of items. One of `object` and `other` is NULL. */
void deploy_item_add(struct reader *r, const struct doc *doc, struct object *object,
                     const struct other_object *other, const char *template);
/* Remembers which release has a dumped Secret, since the store does not keep Secrets. */
void deploy_item_note_dumped_secret(struct reader *r, const struct doc *metadata, const char *key);
/* Returns the release, as "namespace/name", that would delete a dumped Secret, or NULL. */
const char *deploy_item_release_of_secret(struct kube *kube, const char *key);
/* Adds an object that an operator would create. Call it once the whole proposal is loaded. */
void deploy_item_add_created(struct kube *kube, const struct doc *doc, const struct object *object);

#endif
