/* Lists a whole cluster once, for the commands that only read it. */
#ifndef KUBE_INFORMER_FETCH_H
#define KUBE_INFORMER_FETCH_H

#include "kube/client/client.h"
#include "kube/objects/objects.h"

struct fetch_callbacks {
    /* Receives each page of each list as the server sent it. `name` is for error messages. */
    stow_status (*on_page)(void *context, enum kind kind, const char *name, const char *text,
                           size_t length, stow_error *err);
    /* Is called instead for a kind that we are forbidden to list. */
    void (*on_forbidden)(void *context, enum kind kind);
    void *context;
};

/* Lists every kind that a dump holds. Pods come first, so that the objects they refer to are in the
 * later lists. A kind that the server does not serve gives an empty list. Being forbidden to list
 * pods or nodes is an error. Of the ConfigMaps, only those that configure schedulers are read. */
stow_status fetch_cluster(struct client *client, struct fetch_callbacks callbacks, stow_error *err);

/* Lists the custom objects of a type from kind_type(), and passes KIND_OTHER as their kind. It does
 * nothing if the server does not serve them. */
stow_status fetch_custom_objects(struct client *client, struct atoms *atoms, const char *type,
                                 struct fetch_callbacks callbacks, stow_error *err);

#endif
