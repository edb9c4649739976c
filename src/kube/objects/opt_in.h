/* Opt-ins: the labels and annotations by which a pod or a namespace asks a webhook for something.
 *
 * No API says which labels these are, so they are recognized by their appearance. The value is a
 * switch, a size or the name of something to inject, and the key mentions injection or is in the
 * webhook's own domain. Any key that a webhook's matchConditions mention is an opt-in too. */
#ifndef KUBE_OBJECTS_OPT_IN_H
#define KUBE_OBJECTS_OPT_IN_H

#include "kube/objects/objects.h"

/* Returns whether a key and value could be an opt-in for some webhook. Such a value holds no
 * secret, so a snapshot may keep it. */
bool opt_in_may_be(const char *key, const char *value);
/* Returns whether the label is an opt-in for one of these webhooks. */
bool opt_in_is_for(const struct label *label, LIST(struct webhook) webhooks);
/* Returns whether `words` occurs in the matchConditions of one of the webhooks. */
bool webhooks_mention(LIST(struct webhook) webhooks, const char *words);
/* Returns whether the value is a switch that is off, such as "false" or "disabled". */
bool opt_in_is_off(const struct label *label);
/* These return whether the label turns a well-known sidecar injector on, or off. */
bool opt_in_asks_for_sidecar(const struct label *label);
bool opt_in_declines_sidecar(const struct label *label);

#endif
