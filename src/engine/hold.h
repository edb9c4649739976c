/* Holds as others see them. A hold binds a task that is not its owner and does not outrank it:
 * that task must fit the node both with and without the owners on it. Scores ignore holds. */
#ifndef ENGINE_HOLD_H
#define ENGINE_HOLD_H

#include "engine/shape.h"

/* Whether the owner's hold ranks as high as this priority. */
bool hold_outranks(const struct cluster *cluster, task_id owner, int64_t priority);
bool hold_binds(const struct cluster *cluster, task_id owner, task_id asker);

/* Binds the owners whose holds on `node` bind `asker`, inside the caller's transaction. */
stow_status holds_impose(struct cluster *cluster, task_id asker, node_id node);

/* Whether `asker`, whose shape is given, fits `node`, holds included. */
stow_status holds_admit(struct cluster *cluster, const struct shape *shape, task_id asker,
                        node_id node, bool *out);

#endif
