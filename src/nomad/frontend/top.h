/* Nomad's nodes and resources as `top` shows them. Each function is an entry of struct
 * frontend_ops, which describes it. */
#ifndef NOMAD_FRONTEND_TOP_H
#define NOMAD_FRONTEND_TOP_H

#include "whatif/frontend/frontend.h"

stow_status nomad_top(struct frontend *frontend, struct simulation *sim, bool shows_all,
                      struct top_view *out);
const char *nomad_top_amount_text(const struct frontend *frontend, const char *resource,
                                  wide amount);
const char *nomad_top_node_state(const struct frontend *frontend, node_id node, bool in_full);
void nomad_top_write_node(const struct frontend *frontend, node_id node, json_writer *json);

#endif
