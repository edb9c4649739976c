/* The labels and annotations by which a pod or a namespace asks a webhook for something.
 *
 * No API says which they are, so they are told by their look. The value is a switch, a size or the
 * name of something to inject, and the key speaks of injection or comes from the webhook's own
 * domain. Any key that a webhook's conditions mention is one too. */
#ifndef KUBE_OBJECTS_OPT_IN_H
#define KUBE_OBJECTS_OPT_IN_H

#include "kube/objects/objects.h"

/* Whether it might be one, for some webhook. Its value then holds no secret. */
bool opt_in_may_be(const char *key, const char *value);
bool opt_in_is_for(const struct label *label, LIST(struct webhook) webhooks);
/* Whether the words are in one of their `matchConditions`. */
bool webhooks_mention(LIST(struct webhook) webhooks, const char *words);
bool opt_in_is_off(const struct label *label);
/* Whether it turns on one of the well-known injectors of sidecars. */
bool opt_in_asks_for_sidecar(const struct label *label);
bool opt_in_declines_sidecar(const struct label *label);

#endif
