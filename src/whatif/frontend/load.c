/* The first flag or file that shows an orchestrator chooses the frontend. Each input is previewed
 * just before it is read, so a pipe is opened only when its turn comes. */
#include "whatif/frontend/load.h"

#include "base/util/text.h"

struct loader {
    const struct frontend_ops *const *frontends;
    const struct frontend_request *request;
    struct text suffixes; /* of all the frontends */
    const struct frontend_ops *chosen;
    struct text chosen_by;     /* the flag or the file, for the error if another disagrees */
    struct frontend *frontend; /* NULL until the chosen one is opened */
    const char *empty_list;    /* the first input that held only "[]" */
    stow_error *err;
};

/* What the preview of one input has found. */
struct detection {
    struct loader *loader;
    const char *name;
    bool has_content, has_empty_list;
};

static stow_status choose(struct loader *loader, const struct frontend_ops *ops, const char *cause)
{
    if (!loader->chosen) {
        loader->chosen = ops;
        text_add(&loader->chosen_by, "%s", cause);
    }
    if (ops == loader->chosen)
        return STOW_OK;
    return error_set(loader->err, STOW_EINVAL,
                     "%s is for %s and %s is for %s; the two cannot be mixed",
                     text_view(&loader->chosen_by), loader->chosen->name, cause, ops->name);
}

static stow_status detect_file(void *context, const struct doc_preview *preview)
{
    struct detection *detection = context;
    struct loader *loader = detection->loader;
    const struct frontend_ops *const *ops = loader->frontends + 1;
    while (*ops && !(preview->length && (*ops)->recognizes(preview)))
        ops++;
    detection->has_empty_list |= preview->is_data && preview->has_empty_list;
    if (!*ops && !(preview->is_data && preview->has_content))
        return STOW_OK;
    detection->has_content = true;
    return choose(loader, *ops ? *ops : loader->frontends[0], preview->name);
}

static stow_status detect(struct loader *loader, struct doc_input *input, struct detection *out)
{
    *out = (struct detection){loader, doc_input_name(input)};
    return doc_input_preview(
        input,
        &(struct doc_previewer){detect_file, text_view(&loader->suffixes), out, loader->err});
}

/* Opens the chosen frontend, or the default one, unless that has been done. */
static stow_status open_frontend(struct loader *loader, struct doc_input *config)
{
    if (loader->frontend)
        return STOW_OK;
    loader->chosen = loader->chosen ? loader->chosen : loader->frontends[0];
    assert(loader->chosen);
    return loader->chosen->open(&loader->frontend, loader->request, config, loader->err);
}

static stow_status load_config(struct loader *loader, const char *path)
{
    struct doc_input *input;
    struct detection detection;
    TRY(doc_input_open(&input, path, loader->err));
    stow_status status = detect(loader, input, &detection);
    if (status == STOW_OK)
        status = open_frontend(loader, input);
    doc_input_close(input);
    return status;
}

static stow_status load_input(struct loader *loader, struct doc_input *input, bool is_proposal)
{
    struct detection detection;
    TRY(detect(loader, input, &detection));
    if (detection.has_content) {
        TRY(open_frontend(loader, NULL));
        return loader->chosen->load(loader->frontend, input, is_proposal, loader->err);
    }
    if (is_proposal || !detection.has_empty_list)
        return error_set(loader->err, STOW_EINVAL, "%s: there are no objects in it%s",
                         detection.name,
                         doc_input_is_folder(input)
                             ? "; a folder's files are chosen by suffix, such as .json or .yaml"
                             : "");
    loader->empty_list = loader->empty_list ? loader->empty_list : detection.name;
    return STOW_OK;
}

static stow_status load_paths(struct loader *loader, const struct words *paths, bool is_proposal)
{
    EACH_IN (i, paths) {
        struct doc_input *input;
        TRY(doc_input_open(&input, paths->at[i], loader->err));
        stow_status status = load_input(loader, input, is_proposal);
        doc_input_close(input);
        TRY(status);
    }
    return STOW_OK;
}

static stow_status load_all(struct loader *loader)
{
    const struct frontend_request *request = loader->request;
    if (request->is_live)
        TRY(choose(loader, loader->frontends[0], "the live cluster"));
    for (const struct frontend_ops *const *ops = loader->frontends; *ops; ops++) {
        if (request->profile && text_is_one_of(request->profile, (*ops)->profiles))
            TRY(choose(loader, *ops, "that --profile"));
        for (size_t i = 0; (*ops)->check_path && i < request->clusters.count; i++)
            TRY((*ops)->check_path(request->clusters.at[i], loader->err));
        if ((*ops)->suffixes) {
            text_separate(&loader->suffixes, " ");
            text_add(&loader->suffixes, "%s", (*ops)->suffixes);
        }
    }
    if (request->config)
        TRY(load_config(loader, request->config));
    /* Proposals are small and more often wrong, so they are read first. */
    TRY(load_paths(loader, &request->proposals, true));
    TRY(load_paths(loader, &request->clusters, false));
    TRY(open_frontend(loader, NULL));
    return loader->chosen->build(loader->frontend, loader->empty_list, loader->err);
}

stow_status frontend_load(struct frontend **out, const struct frontend_ops *const *frontends,
                          const struct frontend_request *request, stow_error *err)
{
    struct loader loader = {frontends, request, .err = err};
    stow_status status = load_all(&loader);
    if (status != STOW_OK && loader.frontend)
        loader.chosen->close(loader.frontend);
    *out = status == STOW_OK ? loader.frontend : NULL;
    vec_free(&loader.suffixes);
    vec_free(&loader.chosen_by);
    return status;
}
