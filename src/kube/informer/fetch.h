/* Reads a whole cluster once, for the commands that only look. */
#ifndef KUBE_INFORMER_FETCH_H
#define KUBE_INFORMER_FETCH_H

#include "kube/client/client.h"
#include "kube/objects/objects.h"

struct fetch_callbacks {
    /* Each page of each list, as the server sent it. `name` is for errors. */
    stow_status (*on_page)(void *context, enum kind kind, const char *name, const char *text,
                           size_t length, stow_error *err);
    /* In place of those, for a kind that we may not list. */
    void (*on_forbidden)(void *context, enum kind kind);
    void *context;
};

/* Pods come first, so that what they refer to is in the later lists. A kind that the server does
 * not serve is an empty list. It is an error if we may not list pods or nodes. Of the ConfigMaps,
 * only those of schedulers are read. */
stow_status fetch_cluster(struct client *client, struct fetch_callbacks fetch, stow_error *err);

#endif
