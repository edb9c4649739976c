/* Loads a Nomad cluster from files, and opens simulations of it. */
#include "nomad/frontend/frontend.h"

#include "nomad/frontend/plan_json.h"
#include "nomad/frontend/top.h"
#include "nomad/objects/load.h"
#include "nomad/scheduler/build.h"
#include "nomad/whatif/simulation.h"
#include "nomad/whatif/why.h"

/* Returns the namespace of jobs that name none, as the nomad command would choose it. */
static const char *default_namespace(const struct frontend_request *request)
{
    const char *from_environment = getenv("NOMAD_NAMESPACE");
    bool names_one_namespace = from_environment && *from_environment && *from_environment != '*';
    return !request->namespace && names_one_namespace ? from_environment : request->namespace;
}

static stow_status load(struct frontend *frontend, struct doc_input *input, bool is_proposal,
                        stow_error *err)
{
    struct nomad_loader loader = {
        nomad_of_frontend(frontend), is_proposal, default_namespace(frontend->request),
        frontend->request->progress, err,         &frontend->manifests};
    struct doc_sink sink = nomad_loader_sink(&loader);
    return doc_input_read(input, &sink);
}

static stow_status open_frontend(struct frontend **out, const struct frontend_request *request,
                                 struct doc_input *config, stow_error *err)
{
    struct nomad_frontend *self = must_new(struct nomad_frontend);
    struct nomad *nomad = self->nomad = nomad_create(request->kernels);
    self->frontend = (struct frontend){&nomad_frontend_ops, request, nomad->atoms, &nomad->notes,
                                       request->namespace};
    *out = &self->frontend;
    nomad->notes.accepted = request->accepted;
    if (!config)
        return STOW_OK;
    TRY(load(*out, config, false, err));
    if (!nomad->config.is_given)
        return error_set(err, STOW_EINVAL,
                         "%s: there is no scheduler configuration in it; Nomad's is printed by: "
                         "nomad operator scheduler get-config -json",
                         request->config);
    nomad->config.is_final = true;
    return STOW_OK;
}

static stow_status build(struct frontend *frontend, const char *empty_list, stow_error *err)
{
    struct nomad *nomad = nomad_of_frontend(frontend);
    frontend->cluster = nomad->cluster;
    frontend->has_proposals = nomad->proposals.count;
    /* The API prints "[]" for an empty list of any kind. Beside nodes, it means no allocations. */
    nomad->shows_allocs |= empty_list && nomad->shows_nodes;
    return nomad_build(nomad, err);
}

static void close_frontend(struct frontend *frontend)
{
    manifests_free(&frontend->manifests);
    nomad_free(nomad_of_frontend(frontend));
    free(frontend);
}

static struct simulation *simulate(struct frontend *frontend, stow_error *err)
{
    (void)err;
    return nomad_sim_open(nomad_of_frontend(frontend));
}

static stow_status why(struct frontend *frontend, struct simulation *sim, const char *task,
                       struct why_view *out, stow_error *err)
{
    struct nomad_alloc *focus = &nomad_sim_of(sim)->focus;
    TRY(nomad_why(nomad_of_frontend(frontend), task, frontend->namespace, out, focus, err));
    if (focus->group)
        manifests_add_task(&frontend->manifests, focus->group->job->key, out->task);
    return STOW_OK;
}

const struct frontend_ops nomad_frontend_ops = {
    .name = "Nomad",
    .profiles = "nomad",
    .task_noun = "allocation",
    .uncounted_heading = "Not counted in the verdict, because they were already blocked:",
    .recognizes = nomad_recognizes,
    .suffixes = NOMAD_SUFFIXES,
    .check_path = nomad_check_path,
    .open = open_frontend,
    .load = load,
    .build = build,
    .close = close_frontend,
    .simulate = simulate,
    .why = why,
    .top = nomad_top,
    .amount_text = nomad_top_amount_text,
    .node_state = nomad_top_node_state,
    .write_node = nomad_top_write_node,
    .write_task = nomad_write_alloc,
    .write_failure = nomad_write_metric,
};
