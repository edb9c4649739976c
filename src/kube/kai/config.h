/* Reads KAI's scheduler configuration. Both functions are those of struct batch_dialect. */
#ifndef KUBE_KAI_CONFIG_H
#define KUBE_KAI_CONFIG_H

#include "kube/batch/config.h"

bool kai_owns_config(struct reader *r, const struct doc *doc);
void kai_config_read(struct reader *r, const struct doc *doc, struct batch_config *out);

#endif
