/* The frontend for Nomad (see whatif/frontend/frontend.h).
 *
 *   frontend.c   loading, and the table of operations
 *   top.c        nodes and resources as `top` shows them
 *   plan_json.c  Nomad's own keys in the JSON of a plan */
#ifndef NOMAD_FRONTEND_FRONTEND_H
#define NOMAD_FRONTEND_FRONTEND_H

#include "nomad/objects/nomad.h"
#include "whatif/frontend/frontend.h"

struct nomad_frontend {
    struct frontend frontend;
    struct nomad *nomad;
};

extern const struct frontend_ops nomad_frontend_ops;

static inline struct nomad *nomad_of_frontend(const struct frontend *frontend)
{
    return ((const struct nomad_frontend *)frontend)->nomad;
}

#endif
