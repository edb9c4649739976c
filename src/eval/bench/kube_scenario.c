/* Reads a case of `bench kubernetes`, and generates its dump from a fixed seed. */
#include "eval/bench/kube_scenario.h"

#include <assert.h>

enum {
    GANG_SIZE = 8,
    QUEUES = 1000,
    NODE_DEVICES = 8,
    GROUP_DEVICES = 15,
    MAX_NODES_AND_PODS = 200000,
};

void kube_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out)
{
    struct kube_scenario *s = scenario_array(r, 0, sizeof *s);
    field_allow_only(r, doc, SCENARIO_CASE_KEYS " nodes pods workloads kind");
    *s = (struct kube_scenario){
        (enum pod_style)field_choice(
            r, doc, "kind",
            "plain owned labelled zone-spread anti-affinity different preemptors gangs claims "
            "too-many-devices too-many-of-a-group",
            0),
        (unsigned)value_integer(r, field_required(r, doc, "nodes"), 1, 1, MAX_NODES_AND_PODS),
        (unsigned)value_integer(r, field_required(r, doc, "pods"), 1, 1, MAX_NODES_AND_PODS),
        (unsigned)value_integer(r, doc_get(doc, "workloads"), 10, 1, 100),
    };
    if (s->style == GANGS && s->pods % GANG_SIZE)
        field_fail(r, doc_get(doc, "pods"), "gangs take a multiple of 8 pods");
    out->settings = s;
    out->nodes = s->nodes;
}

static const struct hardware {
    unsigned cpus, gibibytes;
} machines[] = {{8, 32}, {16, 64}, {16, 128}, {32, 64}, {32, 128}, {64, 256}};

struct writer {
    const struct kube_scenario *scenario;
    struct text *out;
    uint64_t random;
};

static unsigned draw(struct writer *w, unsigned below)
{
    return bench_draw(&w->random, below);
}

static void write_containers(struct writer *w, unsigned millicores, unsigned mebibytes)
{
    text_add(w->out,
             "\"containers\":[{\"name\":\"app\",\"image\":\"registry.example/app:1\",\"resources\":"
             "{\"requests\":{\"cpu\":\"%um\",\"memory\":\"%uMi\"}}}]",
             millicores, mebibytes);
}

/* Writes two to five pods that take 10% to 70% of the node. For PREEMPTORS, four to seven pods take
 * nearly all of its CPU. */
static void write_bound_pods(struct writer *w, unsigned node, struct hardware machine)
{
    bool full = w->scenario->style == PREEMPTORS;
    unsigned count = 2 + draw(w, 4) + (full ? 2 : 0);
    unsigned cpu_percent = full ? 97 : 10 + draw(w, 61), memory_percent = 10 + draw(w, 61);
    for (unsigned i = 0; i < count; i++) {
        text_add(
            w->out,
            ",\n{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"metadata\":{\"name\":\"old-%06u-%u\","
            "\"namespace\":\"default\",\"labels\":{\"app\":\"old-%u\"}},"
            "\"spec\":{\"nodeName\":\"node-%06u\",%s",
            node, i, draw(w, 200), node,
            w->scenario->style == GANGS ? "\"schedulerName\":\"default-scheduler\"," : "");
        write_containers(w, machine.cpus * 10 * cpu_percent / count,
                         machine.gibibytes * 1024 * memory_percent / 100 / count);
        text_add(w->out,
                 "},\"status\":{\"phase\":\"Running\",\"startTime\":\"2026-01-01T%02u:%02u:00Z\"}}",
                 draw(w, 24), draw(w, 60));
    }
}

#define DRA_OBJECT ",\n{\"apiVersion\":\"resource.k8s.io/v1\",\"kind\":"
#define DRIVER "gpu.example.com"

/* Each device has a UUID, as real ones do, so no two are described alike. */
static void write_slice(struct writer *w, unsigned node)
{
    enum pod_style style = w->scenario->style;
    unsigned count = style == CLAIMS             ? NODE_DEVICES
                     : style == TOO_MANY_DEVICES ? GROUP_DEVICES
                                                 : 2 * GROUP_DEVICES;
    text_add(w->out,
             DRA_OBJECT "\"ResourceSlice\",\"metadata\":{\"name\":\"node-%06u\"},\"spec\":{"
                        "\"driver\":\"" DRIVER "\",\"nodeName\":\"node-%06u\",\"pool\":{\"name\":"
                        "\"node-%06u\",\"generation\":1,\"resourceSliceCount\":1},\"devices\":[",
             node, node, node);
    for (unsigned i = 0; i < count; i++)
        text_add(w->out,
                 "%s{\"name\":\"gpu-%u\",\"attributes\":{\"model\":{\"string\":\"large\"},"
                 "\"uuid\":{\"string\":\"GPU-%06u-%u\"},\"group\":{\"int\":%u}},"
                 "\"capacity\":{\"memory\":{\"value\":\"80Gi\"}}}",
                 i ? "," : "", i, node, i, i % 2);
    text_add(w->out, "]}}");
}

static void write_claim_spec(struct writer *w)
{
    enum pod_style style = w->scenario->style;
    text_add(w->out,
             "\"spec\":{\"devices\":{\"requests\":[{\"name\":\"gpu\",\"exactly\":{"
             "\"deviceClassName\":\"gpu\",\"count\":%d}}]%s}}",
             style == CLAIMS ? 1 : GROUP_DEVICES + 1,
             style == TOO_MANY_OF_A_GROUP ? ",\"constraints\":[{\"matchAttribute\":\"" DRIVER
                                            "/group\"}]"
                                          : "");
}

static void write_class_and_template(struct writer *w)
{
    text_add(w->out, DRA_OBJECT
             "\"DeviceClass\",\"metadata\":{\"name\":\"gpu\"},\"spec\":{\"selectors\":"
             "[{\"cel\":{\"expression\":\"device.driver == '" DRIVER "'\"}}]}}" DRA_OBJECT
             "\"ResourceClaimTemplate\",\"metadata\":{\"name\":\"gpu\","
             "\"namespace\":\"default\"},\"spec\":{");
    write_claim_spec(w);
    text_add(w->out, "}}");
}

/* Ends a pod's open spec, and writes the claim that the controller has made for the pod. */
static void end_pod_with_claim(struct writer *w, unsigned pod)
{
    text_add(w->out,
             ",\"resourceClaims\":[{\"name\":\"gpu\",\"resourceClaimTemplateName\":\"gpu\"}]},"
             "\"status\":{\"resourceClaimStatuses\":[{\"name\":\"gpu\","
             "\"resourceClaimName\":\"new-%06u-gpu\"}]}}" DRA_OBJECT
             "\"ResourceClaim\",\"metadata\":{\"name\":\"new-%06u-gpu\",\"namespace\":\"default\","
             "\"ownerReferences\":[{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"name\":\"new-%06u\","
             "\"uid\":\"new-%06u\",\"controller\":true}]},",
             pod, pod, pod, pod);
    write_claim_spec(w);
    text_add(w->out, "}");
}

/* Writes a node and its pods. One node in twenty is tainted. */
static void write_node(struct writer *w, unsigned node)
{
    struct hardware machine = machines[draw(w, COUNT_OF(machines))];
    text_add(w->out,
             ",\n{\"apiVersion\":\"v1\",\"kind\":\"Node\",\"metadata\":{\"name\":\"node-%06u\","
             "\"labels\":{"
             "\"kubernetes.io/hostname\":\"node-%06u\",\"kubernetes.io/os\":\"linux\","
             "\"topology.kubernetes.io/zone\":\"zone-%u\"}},\"spec\":{%s},\"status\":{",
             node, node, node % 3,
             draw(w, 20) ? "" : "\"taints\":[{\"key\":\"dedicated\",\"effect\":\"NoSchedule\"}]");
    for (int i = 0; i < 2; i++)
        text_add(w->out, "\"%s\":{\"cpu\":\"%u\",\"memory\":\"%uGi\",\"pods\":\"110\"}%s",
                 i ? "capacity" : "allocatable", machine.cpus, machine.gibibytes, i ? "}}" : ",");
    write_bound_pods(w, node, machine);
    if (w->scenario->style >= CLAIMS)
        write_slice(w, node);
}

static bool has_controller(enum pod_style style)
{
    return style >= OWNED_REPLICAS && style <= HOST_ANTI_AFFINITY;
}

static void write_replica_set(struct writer *w, unsigned app)
{
    text_add(
        w->out,
        ",\n{\"apiVersion\":\"apps/v1\",\"kind\":\"ReplicaSet\",\"metadata\":{\"name\":\"app-%u\","
        "\"namespace\":\"default\"},\"spec\":{\"selector\":{\"matchLabels\":{\"app\":\"app-%u\"}},"
        "\"template\":{\"metadata\":{\"labels\":{\"app\":\"app-%u\"}},\"spec\":{",
        app, app, app);
    write_containers(w, 100, 128);
    text_add(w->out, "}}}}");
}

static void write_pending_spec(struct writer *w, unsigned pod, unsigned app)
{
    enum pod_style style = w->scenario->style;
    if (style == ZONE_SPREAD)
        text_add(
            w->out,
            "\"topologySpreadConstraints\":[{\"maxSkew\":1,\"whenUnsatisfiable\":\"DoNotSchedule\","
            "\"topologyKey\":\"topology.kubernetes.io/zone\","
            "\"labelSelector\":{\"matchLabels\":{\"app\":\"app-%u\"}}}],",
            app);
    if (style == HOST_ANTI_AFFINITY)
        text_add(
            w->out,
            "\"affinity\":{\"podAntiAffinity\":{\"requiredDuringSchedulingIgnoredDuringExecution\":"
            "[{\"topologyKey\":\"kubernetes.io/hostname\","
            "\"labelSelector\":{\"matchLabels\":{\"app\":\"app-%u\"}}}]}},",
            app);
    if (style == PREEMPTORS) {
        text_add(w->out, "\"priorityClassName\":\"urgent\",\"priority\":1000,");
        write_containers(w, 4000 + 100 * app, 1024);
    } else if (style == ALL_DIFFERENT) {
        write_containers(w, 100 + draw(w, 900), 128 + pod);
    } else {
        write_containers(w, 100 + 50 * app, 128 + 192 * app);
    }
}

static void write_pending_pod(struct writer *w, unsigned pod)
{
    bool is_member = w->scenario->style == GANGS;
    unsigned app = (is_member ? pod / GANG_SIZE : pod) % w->scenario->workloads;
    text_add(w->out,
             ",\n{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"metadata\":{\"name\":\"new-%06u\","
             "\"namespace\":\"default\",\"labels\":{\"app\":\"app-%u\"",
             pod, app);
    if (w->scenario->style == LABELLED_REPLICAS)
        text_add(w->out, ",\"instance\":\"new-%06u\"", pod);
    text_add(w->out, "}");
    if (is_member)
        text_add(w->out, ",\"annotations\":{\"scheduling.k8s.io/group-name\":\"gang-%05u\"}",
                 pod / GANG_SIZE);
    if (has_controller(w->scenario->style))
        text_add(w->out,
                 ",\"ownerReferences\":[{\"apiVersion\":\"apps/v1\",\"kind\":\"ReplicaSet\","
                 "\"name\":\"app-%u\",\"uid\":\"app-%u\",\"controller\":true}]",
                 app, app);
    text_add(w->out, "},\"spec\":{");
    write_pending_spec(w, pod, app);
    if (w->scenario->style >= CLAIMS)
        end_pod_with_claim(w, pod);
    else
        text_add(w->out, "}}");
}

static void write_queues_and_groups(struct writer *w)
{
    static const char head[] = ",\n{\"apiVersion\":\"scheduling.volcano.sh/v1beta1\",\"kind\":";
    for (unsigned queue = 0; queue < QUEUES; queue++)
        text_add(w->out,
                 "%s\"Queue\",\"metadata\":{\"name\":\"queue-%u\"},"
                 "\"spec\":{\"weight\":%u,\"capability\":{\"cpu\":\"200\"}}}",
                 head, queue, 1 + draw(w, 4));
    for (unsigned gang = 0; gang < w->scenario->pods / GANG_SIZE; gang++)
        text_add(w->out,
                 "%s\"PodGroup\",\"metadata\":{\"name\":\"gang-%05u\"},"
                 "\"spec\":{\"minMember\":%d,\"queue\":\"queue-%u\"}}",
                 head, gang, GANG_SIZE, draw(w, QUEUES));
}

void kube_scenario_write(const struct kube_scenario *scenario, struct text *out)
{
    assert(scenario->workloads);
    struct writer w = {scenario, out, 1};
    text_add(out, "{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n"
                  "{\"apiVersion\":\"scheduling.k8s.io/v1\",\"kind\":\"PriorityClass\","
                  "\"metadata\":{\"name\":\"urgent\"},\"value\":1000}");
    for (unsigned app = 0; has_controller(scenario->style) && app < scenario->workloads; app++)
        write_replica_set(&w, app);
    for (unsigned node = 0; node < scenario->nodes; node++)
        write_node(&w, node);
    if (scenario->style >= CLAIMS)
        write_class_and_template(&w);
    if (scenario->style == GANGS)
        write_queues_and_groups(&w);
    for (unsigned pod = 0; pod < scenario->pods; pod++)
        write_pending_pod(&w, pod);
    text_add(out, "\n]}\n");
}
