/* Checks quotas against the Services, Secrets and the like that operators may add. Only the most
 * that they add is known, so a quota that lacks room gives a doubt and not a refusal. */
#ifndef KUBE_ADMISSION_UNCOUNTED_OBJECTS_H
#define KUBE_ADMISSION_UNCOUNTED_OBJECTS_H

#include "kube/objects/kube.h"

/* Call it once the proposal's own objects have been admitted. */
void uncounted_objects_check(struct kube *kube);

#endif
