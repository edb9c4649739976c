/* Writes benchmark results as JSON, and reads them back. */
#include "eval/bench/results.h"

#include "base/output/json.h"
#include "eval/bench/compare.h"

double bench_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, doubles_ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void bench_result_time(struct bench_result *result, double *seconds, size_t repeats)
{
    result->repeats = repeats;
    result->median = bench_median(seconds, repeats);
    result->fastest = seconds[0];
    result->slowest = seconds[repeats - 1];
}

static void write_figure(json_writer *json, const char *key, double figure)
{
    if (figure != 0)
        json_real(json, key, figure);
}

static void write_step(json_writer *json, const struct bench_result *r,
                       const struct bench_step *step)
{
    json_open_map(json, NULL);
    json_text(json, "name", step->name);
    json_integer(json, "operations", (int64_t)step->operations);
    json_real(json, "seconds", step->seconds);
    write_figure(json, "p50_seconds", step->p50_seconds);
    write_figure(json, "p99_seconds", step->p99_seconds);
    /* In the file format, the reference implementation is called the twin. */
    write_figure(json, "twin_seconds", step->reference_seconds);
    write_figure(json, "published_seconds", step->published_seconds);
    json_open_map(json, "counts");
    for (size_t i = 0; i < STEP_COUNTS && r->count_names[i]; i++)
        json_integer(json, r->count_names[i], (int64_t)step->counts[i]);
    json_close_map(json);
    json_close_map(json);
}

static void write_case(json_writer *json, const struct bench_result *r)
{
    json_open_map(json, NULL);
    json_text(json, "name", r->name);
    if (r->parameters)
        json_text(json, "parameters", r->parameters);
    json_bool(json, "ok", !r->failure);
    if (r->failure)
        json_text(json, "fault", r->failure);
    json_real(json, "seconds", r->median);
    json_real(json, "fastest_seconds", r->fastest);
    json_real(json, "slowest_seconds", r->slowest);
    json_integer(json, "repeats", (int64_t)r->repeats);
    if (r->peak_bytes)
        json_integer(json, "peak_bytes", r->peak_bytes);
    json_integer(json, "node_count", r->nodes);
    if (bench_result_is_single_line(r)) {
        json_integer(json, "task_count", (int64_t)r->steps.at->operations);
        json_real(json, "seconds_per_task", r->steps.at->seconds);
    }
    if (r->peer)
        json_text(json, "peer", r->peer);
    write_figure(json, "peer_seconds", r->peer_seconds);
    if (r->baseline) {
        json_real(json, "before_seconds", r->baseline->median);
        json_text(json, "change", bench_result_change(r));
    }
    json_open_list(json, "steps");
    EACH_IN (i, &r->steps)
        write_step(json, r, &r->steps.at[i]);
    json_close_list(json);
    json_close_map(json);
}

void results_write(const struct bench_results *results, FILE *file)
{
    const struct machine *machine = &results->machine;
    json_writer *json = json_begin(file);
    json_integer(json, "results_format", RESULTS_FORMAT);
    json_text(json, "suite", results->suite);
    json_open_map(json, "machine");
    json_text(json, "processor", machine->processor);
    json_integer(json, "cores", machine->cores);
    json_integer(json, "memory_bytes", machine->memory_bytes);
    json_text(json, "system", machine->system);
    json_close_map(json);
    json_open_map(json, "build");
    json_text(json, "version", machine->version);
    json_text(json, "compiler", machine->compiler);
    json_text(json, "vector_path", machine->vector_path);
    json_close_map(json);
    json_open_list(json, "cases");
    EACH_IN (i, results)
        write_case(json, &results->at[i]);
    json_close_list(json);
    json_end(json);
}

bool results_is_format_of(const struct doc *object)
{
    return doc_get(object, "results_format");
}

static const char *read_text(struct reader *r, const struct doc *map, const char *key,
                             const char *fallback)
{
    const char *text = field_view(r, map, key);
    return text ? arena_format(r->target, "%s", text) : fallback;
}

static double read_seconds(struct reader *r, const struct doc *map, const char *key)
{
    return value_real(r, doc_get(map, key), 0, 0, 1e9);
}

static size_t read_size(struct reader *r, const struct doc *value)
{
    return (size_t)value_integer(r, value, 0, 0, INT64_MAX);
}

static void read_step(struct reader *r, const struct doc *item, struct bench_result *out)
{
    struct bench_step step = {
        read_text(r, item, "name", ""),
        read_size(r, doc_get(item, "operations")),
        read_seconds(r, item, "seconds"),
        read_seconds(r, item, "twin_seconds"),
        read_seconds(r, item, "published_seconds"),
        .p50_seconds = read_seconds(r, item, "p50_seconds"),
        read_seconds(r, item, "p99_seconds"),
    };
    const struct doc *counts = field_map(r, item, "counts"), *count = counts ? counts->first : NULL;
    for (size_t i = 0; !out->steps.count && count && i < STEP_COUNTS; count = count->next)
        out->count_names[i++] = arena_format(r->target, "%s", count->key);
    for (size_t i = 0; i < STEP_COUNTS && out->count_names[i]; i++)
        step.counts[i] = read_size(r, doc_get(counts, out->count_names[i]));
    must_push(&out->steps, step);
}

static struct bench_result read_case(struct reader *r, const struct doc *item)
{
    field_required(r, item, "name");
    field_required(r, item, "seconds");
    struct bench_result result = {
        read_text(r, item, "name", ""),
        read_text(r, item, "parameters", NULL),
        field_bool(r, item, "ok") ? NULL : read_text(r, item, "fault", "not ok"),
        (unsigned)field_count(r, item, "node_count", 0),
        (size_t)field_count(r, item, "repeats", 1),
        read_seconds(r, item, "seconds"),
        read_seconds(r, item, "fastest_seconds"),
        read_seconds(r, item, "slowest_seconds"),
        (int64_t)read_size(r, doc_get(item, "peak_bytes")),
        .peer = read_text(r, item, "peer", NULL),
        read_seconds(r, item, "peer_seconds"),
    };
    EACH_ITEM (step, r, item, "steps")
        read_step(r, step, &result);
    return result;
}

void results_read(struct reader *r, const struct doc *object, struct bench_results *out)
{
    r->target = &out->arena;
    int64_t format = field_count(r, object, "results_format", 0);
    if (format != RESULTS_FORMAT)
        field_fail(r, object, "the results' format is %d, and this stowplan reads format %d",
                   (int)format, RESULTS_FORMAT);
    const struct doc *machine = field_map(r, object, "machine"),
                     *build = field_map(r, object, "build");
    out->suite = read_text(r, object, "suite", "");
    out->machine = (struct machine){
        read_text(r, machine, "processor", ""),
        read_text(r, machine, "system", ""),
        field_count(r, machine, "cores", 0),
        (int64_t)read_size(r, doc_get(machine, "memory_bytes")),
        read_text(r, build, "version", ""),
        read_text(r, build, "compiler", ""),
        read_text(r, build, "vector_path", ""),
    };
    EACH_ITEM (item, r, object, "cases")
        must_push(out, read_case(r, item));
}

void results_free(struct bench_results *results)
{
    EACH_IN (i, results)
        vec_free(&results->at[i].steps);
    vec_free(results);
    arena_free(&results->arena);
}
