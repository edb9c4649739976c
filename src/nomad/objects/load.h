/* Reads Nomad's objects from files, in any of the forms that its API and its CLI print. */
#ifndef NOMAD_OBJECTS_LOAD_H
#define NOMAD_OBJECTS_LOAD_H

#include "base/parse/input.h"
#include "nomad/objects/nomad.h"
#include "whatif/answer/manifests.h"

/* The suffixes of Nomad's files that are not JSON: jobs in HCL, and binary snapshots. */
#define NOMAD_SUFFIXES ".nomad .hcl .snap"

struct nomad_loader {
    struct nomad *nomad;
    bool proposed;         /* the files hold jobs to submit, and not the cluster's state */
    const char *namespace; /* the namespace of jobs that name none; NULL means "default" */
    void (*progress)(const char *file, uint64_t done, uint64_t total); /* optional */
    stow_error *err;
    struct manifests *manifests; /* optional: gets the place of each proposed job */
};

/* Returns whether a file that begins this way is one of Nomad's. */
bool nomad_recognizes(const struct doc_preview *preview);
/* Returns a sink that reads Nomad's objects, and refers to `loader`. If the input has two copies
 * of an object, each part comes from the newer copy that has it. */
struct doc_sink nomad_loader_sink(struct nomad_loader *loader);

/* Reads a file, a folder or "-" as Nomad's input, without detecting its format. */
stow_status nomad_load_path(struct nomad_loader *loader, const char *path);

/* Fails if the path is an agent's data directory, with a message that says what to give instead. */
stow_status nomad_check_path(const char *path, stow_error *err);

#define NOMAD_HOW_TO_SAVE "nomad operator snapshot save state.snap"

#endif
