/* The quotas of Kueue's queues, as `top` shows them. */
#ifndef KUBE_FRONTEND_TOP_QUOTAS_H
#define KUBE_FRONTEND_TOP_QUOTAS_H

#include "whatif/frontend/frontend.h"

/* Sets the view's `quotas`, which live as long as the cluster. */
void kube_top_add_quotas(struct simulation *sim, struct top_view *out);

#endif
