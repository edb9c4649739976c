/* Counts the devices of the engine's inventory by driver and model, for `top` and the HTML page. */
#ifndef CLI_OFFLINE_TOP_DEVICES_H
#define CLI_OFFLINE_TOP_DEVICES_H

#include "cli/offline/top_rows.h"

/* Returns whether the cluster has devices, and the frontend names them. */
bool top_has_devices(const struct offline *offline);
/* Prints a row for each model in each of `rows`, and then the totals. */
void top_print_devices(const struct offline *offline, const struct top_rows *rows);
/* Prints only the totals, over the nodes that are still in use. */
void top_print_device_totals(const struct offline *offline);
/* Writes the key "devices". With `adds_shared`, it includes the devices that belong to no one node,
 * if one of these nodes reaches them. */
void top_write_devices(const struct offline *offline, const struct node_list *nodes,
                       bool adds_shared, json_writer *json);

#endif
