/* Reads jobs: as they are submitted, as the server stores them, or as the entries of a list. */
#include "nomad/objects/read.h"

enum {
    MAX_JOB_COUNT = 50000 /* the server's default job_max_count */
};

/* Returns whether the job has a block. The entry of a list has a boolean in its place. */
static bool has_block(struct reader *r, const struct doc *job, const char *key)
{
    const struct doc *block = field_get(r, job, key);
    return block && (block->type == DOC_MAP || (block->type == DOC_BOOL && doc_is_true(block)));
}

static void read_groups(struct reader *r, const struct doc *doc, struct nomad_job *job)
{
    const struct doc *list = field_of_type(r, doc, "TaskGroups", DOC_LIST);
    job->groups =
        must(arena_array(&nomad_of(r)->arena, list ? list->length + 1 : 1, sizeof *job->groups));
    struct map names = {0};
    int64_t total = 0;
    EACH_ITEM (item, r, doc, "TaskGroups") {
        struct nomad_group *group = &job->groups[job->group_count++];
        group->job = job;
        nomad_read_group(r, doc, item, group);
        if (must_slot(&names, group->name)->number++)
            field_fail(r, item, "the job has two groups named \"%.80s\"", group->name);
        if ((total += group->count) > MAX_JOB_COUNT)
            reject(r, item, "the job's counts add up to more than %d, which Nomad refuses",
                   MAX_JOB_COUNT);
    }
    map_free(&names);
    if (!job->group_count)
        reject(r, doc, "the job has no TaskGroups; get the full job with: nomad job inspect");
}

struct nomad_job *nomad_read_job(struct reader *r, const struct doc *doc, const char *namespace)
{
    struct nomad_job *job = NOMAD_NEW(nomad_of(r), struct nomad_job);
    bool folded = r->folds_case;
    r->folds_case = true;
    const char *id = field_required_text(
        r, doc, field_view(r, doc, "ID") || !field_view(r, doc, "Name") ? "ID" : "Name");
    if (strchr(id, ' '))
        reject(r, doc, "the job's ID \"%.80s\" has a space in it", id);
    job->namespace = field_text_or(r, doc, "Namespace", namespace ? namespace : "default");
    job->key = atom_format(r->atoms, "%s/%s", job->namespace, id);
    job->region = field_text(r, doc, "Region");
    job->origin = atom_format(r->atoms, "%s:%u", r->file, doc->line);
    job->type = (enum job_type)field_choice(r, doc, "Type", "service batch system sysbatch", 0);
    job->priority = value_integer(r, field_get(r, doc, "Priority"), 0, 0, INT16_MAX);
    job->priority = job->priority ? job->priority : 50;
    job->pool = field_text_or(r, doc, "NodePool", "default");
    job->datacenters = field_texts(r, doc, "Datacenters");
    if (!job->datacenters)
        job->datacenters = list_of_one(r->atoms, atom_text(r->atoms, "*"));
    job->constraints = nomad_read_constraints(r, doc, true);
    job->version = field_serial(r, doc, "Version");
    job->modify_index = field_serial(r, doc, "JobModifyIndex");
    job->is_stopped = field_bool(r, doc, "Stop");
    job->is_dead = text_is(field_view(r, doc, "Status"), "dead");
    /* The server ignores this in a job that is submitted. */
    job->is_dispatched = !r->is_strict && field_bool(r, doc, "Dispatched");
    job->is_periodic = has_block(r, doc, "Periodic");
    job->is_parameterized = has_block(r, doc, "ParameterizedJob") && !job->is_dispatched;
    if (job_is_parent(job) && !job_is_batch(job))
        reject(r, doc, "only a batch or sysbatch job can be periodic or parameterized");
    read_groups(r, doc, job);
    EACH_ENTRY (group, r, field_map(r, doc, "JobSummary"), "Summary") {
        job->queued += field_count(r, group, "Queued", 0);
        job->running += field_count(r, group, "Running", 0);
    }
    if (r->is_strict)
        must_slot(&nomad_of(r)->proposed, job->key);
    if (doc->type == DOC_MAP && map_find(&nomad_of(r)->proposed, MAP_KEY(job->key)))
        job->field_hashes = digest_job_fields(r, doc);
    r->folds_case = folded;
    return job;
}

void nomad_keep_job(struct nomad *nomad, const struct nomad_job *job, bool is_listed)
{
    struct job_record *record = nomad_job_record(nomad, job->key);
    const struct nomad_job *known = record->job;
    bool has_more_detail =
        job->group_count && (is_listed || !record->has_own_entry || !known->group_count);
    if (!known || job->modify_index > known->modify_index ||
        (job->modify_index == known->modify_index && has_more_detail))
        record->job = job;
    record->has_own_entry |= is_listed;
    must_slot(&nomad->pools, job->pool);
}
