/* Reading Nomad's objects from files, in any of the forms that its API and its CLI print. */
#ifndef NOMAD_OBJECTS_LOAD_H
#define NOMAD_OBJECTS_LOAD_H

#include "base/parse/doc.h"
#include "nomad/objects/nomad.h"

/* Set the first five, and call nomad_loader_detour(). */
struct nomad_loader {
    struct nomad *nomad;
    bool proposed;
    const char *namespace; /* for jobs that name none; NULL is "default" */
    void (*progress)(const char *file, uint64_t done, uint64_t total);
    stow_error *err;

    struct doc_sink sink;
    struct doc_detour detour;
};

/* Takes Nomad's files from another sink. Of two copies of
 * an object, each part comes from the newer one that has it. */
struct doc_detour *nomad_loader_detour(struct nomad_loader *loader);

/* Reads a file, a folder or "-" that can only be Nomad's. */
stow_status nomad_load_path(struct nomad_loader *loader, const char *path);

/* Refuses an agent's data directory, and says what to give instead. */
stow_status nomad_check_path(const char *path, stow_error *err);

#define NOMAD_HOW_TO_SAVE "nomad operator snapshot save state.snap"

#endif
