/* Kubernetes's nodes, resources, devices and queues as `top` shows them. Each function is an entry
 * of struct frontend_ops, which describes it. */
#ifndef KUBE_FRONTEND_TOP_H
#define KUBE_FRONTEND_TOP_H

#include "whatif/frontend/frontend.h"

stow_status kube_top(struct frontend *frontend, struct simulation *sim, bool shows_all,
                     struct top_view *out);
struct queues_view kube_top_queues(struct frontend *frontend);
const char *kube_top_amount_text(const struct frontend *frontend, const char *resource,
                                 wide amount);
const char *kube_top_node_state(const struct frontend *frontend, node_id node, bool in_full);
void kube_top_write_node(const struct frontend *frontend, node_id node, json_writer *json);
struct device_name kube_top_name_device(const struct frontend *frontend,
                                        const struct device *device);
long double kube_top_capacity_unit(const struct device *device, const char *capacity);

#endif
