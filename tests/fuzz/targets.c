/* Implements the fuzz targets. Each one parses its input, and most then use the result, so that bad
 * values also reach the code behind the parser. */
#include "targets.h"

#include "base/util/timestamp.h"
#include "eval/bench/scenario.h"
#include "eval/live/perf_config.h"
#include "eval/replay/run.h"
#include "kube/batch/batch_state.h"
#include "kube/cel/cel.h"
#include "kube/client/kubeconfig.h"
#include "kube/informer/reflector.h"
#include "kube/objects/load.h"
#include "kube/translate/build.h"
#include "kube/whatif/simulation.h"
#include "lib/mesos/resources.h"
#include "nomad/objects/compare.h"
#include "nomad/objects/load.h"
#include "nomad/objects/version.h"
#include "nomad/scheduler/build.h"
#include "nomad/whatif/simulation.h"
#include "whatif/questions/node_types.h"
#include "whatif/questions/nodes.h"
#include "whatif/questions/rerun.h"

#include <assert.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_REPLAYED_TASKS = 300 /* longer traces are parsed but too slow to replay */
};

static const char two_nodes[] = "{kind: Node, metadata: {name: a, labels: {zone: x, size: '4'}}, "
                                "status: {allocatable: {cpu: 4, pods: 9}}}\n---\n"
                                "{kind: Node, metadata: {name: b, labels: {zone: y}}, status: "
                                "{allocatable: {cpu: 8, pods: 9, nvidia.com/gpu: 2}}}";

static stow_error err;

/* Stores the text in an in-memory file and returns its path, for the readers that take a path. */
static const char *as_file(const char *text, size_t length)
{
    static FILE *file;
    static char path[32];
    file = file ? file : must(fdopen((int)syscall(SYS_memfd_create, "input", 0), "w"));
    must_have_memory(ftruncate(fileno(file), 0) == 0 &&
                     pwrite(fileno(file), text, length, 0) == (ssize_t)length);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    return path;
}

static struct kube *create_two_node_cluster(void)
{
    struct kube *kube = kube_create(kernels_choose(NULL));
    batch_state_create(kube);
    must_succeed(kube_load_text(kube, "nodes", two_nodes, strlen(two_nodes),
                                &(struct load_options){0}, &err));
    return kube;
}

static void simulate_and_release(struct simulation *sim)
{
    struct plan_view view = {0};
    trial_begin(sim);
    if (sim->status == STOW_OK)
        run_and_describe(sim, &view);
    plan_view_free(&view);
    sim->ops->release(sim);
}

static void quantities_and_times(const char *text, size_t length)
{
    millis value, again;
    int64_t time;
    double seconds;
    (void)length, (void)time_parse(text, &time), (void)duration_parse(text, &seconds);
    if (quantity_parse(text, &value) != STOW_OK || value > INT64_MAX)
        return;
    stow_status status = quantity_parse(quantity_format("memory", value).text, &again);
    assert(status == STOW_OK && again == value);
}

static void parse_for_simulation(const char *text, size_t length, bool is_selector)
{
    struct kube *kube = create_two_node_cluster();
    must_succeed(kube_build(kube, &err));
    struct simulation *sim = kube_sim_open(kube, &err);
    struct node_list nodes = {0};
    struct node_type_list types = {0};
    if (is_selector)
        nodes_select(sim, NULL, 0, text, &nodes, &err);
    else
        node_types_read(sim, as_file(text, length), &types, &err);
    vec_free(&nodes);
    vec_free(&types);
    sim->ops->release(sim);
    kube_free(kube);
}

static void selectors(const char *text, size_t length)
{
    parse_for_simulation(text, length, true);
}

static void node_types(const char *text, size_t length)
{
    parse_for_simulation(text, length, false);
}

/* Reads the first line as a version, and the rest as a range of versions. */
static void versions(const char *text, size_t length)
{
    struct atoms atoms = {0};
    size_t first = strcspn(text, "\n");
    const char *version = atom_format(&atoms, "%.*s", (int)first, text),
               *range = text + first + (first < length);
    (void)device_attribute_parse(version);
    for (int is_semver = 0; is_semver <= 1; is_semver++) {
        bool meets = version_meets(version, range, is_semver);
        assert(!meets || version_range_is_valid(range, is_semver));
    }
    atoms_free(&atoms);
}

static void resources(const char *text, size_t length)
{
    struct cluster *cluster = must(cluster_create(kernels_choose(NULL)));
    const struct amount *amounts;
    resource_set all;
    if (resources_parse(cluster, text, "input", &all, &err) == STOW_OK)
        assert(resources_contain(all, all) && !resources_subtract(&cluster->atoms, all, all));
    quantities_parse(cluster, text, strnlen(text, length), "input", &amounts, &err);
    role_name_check(text, &err);
    cluster_free(cluster);
}

static stow_status copy_tree(void *arena, const char *file, const struct doc *object,
                             const struct doc *list)
{
    (void)file, (void)list, (void)doc_copy(arena, object);
    return STOW_OK;
}

static void documents(const char *text, size_t length)
{
    struct arena arena = {0};
    doc_read_text("input", text, length,
                  &(struct doc_sink){copy_tree, .context = &arena, .err = &err});
    arena_free(&arena);
}

static void kubernetes(const char *text, size_t length)
{
    struct kube *kube = create_two_node_cluster();
    if (kube_load_text(kube, "input", text, length, &(struct load_options){0}, &err) == STOW_OK &&
        kube_build(kube, &err) == STOW_OK)
        simulate_and_release(kube_sim_open(kube, &err));
    kube_free(kube);
}

static void nomad_objects(const char *text, size_t length)
{
    struct nomad_loader loader = {nomad_create(kernels_choose(NULL)), .err = &err};
    struct doc_sink sink = nomad_loader_sink(&loader);
    if (doc_read_text("input", text, length, &sink) == STOW_OK)
        nomad_build(loader.nomad, &err);
    nomad_free(loader.nomad);
}

static void configurations(const char *text, size_t length)
{
    struct kube *kube = create_two_node_cluster();
    batch_state_configure(kube->batch,
                          (struct config_request){as_file(text, length), "pack", UNSET}, &err);
    kube_free(kube);
}

static void kubeconfigs(const char *text, size_t length)
{
    struct kubeconfig config;
    kubeconfig_load(&config, as_file(text, length), NULL, &err);
    kubeconfig_free(&config);
}

/* Reads each line as an event of the pod watch, or of the node watch if it starts with a space. */
static void watches(const char *text, size_t length)
{
    struct kube *kube = kube_create(kernels_choose(NULL));
    struct live_cache follower;
    batch_state_create(kube);
    live_cache_init(&follower, kube, (struct live_cache_hooks){0});
    for (const char *line = text, *end; line < text + length; line = end + 1) {
        end = memchr(line, '\n', (size_t)(text + length - line));
        end = end ? end : text + length;
        reflector_handle_watch_line(
            &(struct reflector){&follower, .kind = *line == ' ' ? KIND_NODE : KIND_POD}, line,
            (size_t)(end - line));
        live_cache_refresh(&follower);
    }
    live_cache_collect(&follower);
    live_cache_free(&follower);
    kube_free(kube);
}

static void traces(const char *text, size_t length)
{
    static const char nodes[] = "name,cpu,memory,gpu,model\na,96,768Gi,8,A100\nb,32,128Gi,2,T4";
    struct trace trace = {kube_create(kernels_choose(NULL)), "input", .skips_bad_rows = length % 2};
    struct replay_result result = {0};
    batch_state_create(trace.kube);
    must_succeed(read_table(&trace, "nodes", nodes, true, &err));
    must_succeed(policy_parse("pack", &result.policy, &err));
    if (trace_read_text(&trace, "input", &(struct text){(char *)text, length}, false, &err) ==
            STOW_OK &&
        trace.tasks <= MAX_REPLAYED_TASKS &&
        trace_finish(&trace, (struct trace_request){0}, &err) == STOW_OK &&
        policy_install(&trace, result.policy, UNSET, &err) == STOW_OK)
        replay_timeline(&(struct replay_run){&trace, &result, .err = &err});
    replay_result_free(&result);
    trace_free(&trace);
}

static stow_status read_benchmark(void *context, const char *file, const struct doc *object,
                                  const struct doc *list)
{
    (void)context, (void)list;
    struct scenario scenario = {.scratch = must(cluster_create(kernels_choose(NULL)))};
    struct bench_results results = {0};
    struct perf_config plan = {0};
    struct reader r = {NULL, &scenario.scratch->atoms, file, &err};
    if (results_is_format_of(object))
        results_read(&r, object, &results);
    else if (perf_config_is_in(object))
        perf_config_read(&r, object, &plan);
    else
        scenario_read(&r, object, &scenario);
    perf_config_free(&plan);
    results_free(&results);
    scenario_free(&scenario);
    return STOW_OK;
}

static void benchmarks(const char *text, size_t length)
{
    doc_read_text("input", text, length, &(struct doc_sink){read_benchmark, .err = &err});
}

static void device_selectors(const char *text, size_t length)
{
    (void)length;
    const struct cel_entry entries[] = {
        {"index", CEL_ENTRY_INT, 3},
        {"healthy", CEL_ENTRY_BOOL, 1},
        {"model", CEL_ENTRY_STRING, .text = "A100 80GB"},
        {"firmware", CEL_ENTRY_VERSION, .text = "1.2.3-rc.1"},
        {"x/links", CEL_ENTRY_UNMODELLED},
        {"memory", CEL_ENTRY_CAPACITY, .text = "80Gi"},
        {"x/version", CEL_ENTRY_VERSION, .text = text},
        {"x/capacity", CEL_ENTRY_CAPACITY, .text = text},
    };
    struct cel_program *program = cel_compile(text, &err);
    if (program) {
        struct cel_device device = {"gpu.example.com", false, entries, COUNT_OF(entries)};
        struct cel_result result = cel_evaluate(program, &device);
        assert((result.message != NULL) == (result.outcome >= CEL_ERROR));
    }
    cel_free(program);
}

const struct fuzz_target *fuzz_target_named(const char *name)
{
    static const struct fuzz_target targets[] = {
        {"quantities", quantities_and_times},
        {"selectors", selectors},
        {"versions", versions},
        {"resources", resources},
        {"documents", documents},
        {"kubeconfigs", kubeconfigs},
        {"watches", watches},
        {"traces", traces},
        {"kubernetes", kubernetes},
        {"nomad", nomad_objects},
        {"configurations", configurations},
        {"node-types", node_types},
        {"benchmarks", benchmarks},
        {"cel", device_selectors},
    };
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (text_is(name, targets[i].name))
            return &targets[i];
    (void)fprintf(stderr, "there is no fuzz target \"%s\"\n", name ? name : "");
    exit(2);
}

void fuzz_run(const struct fuzz_target *target, const void *bytes, size_t length)
{
    char *text = must(malloc(length + 1));
    if (length)
        memcpy(text, bytes, length);
    text[length] = '\0';
    target->run(text, length);
    free(text);
}
