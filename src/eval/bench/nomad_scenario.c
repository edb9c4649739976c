/* Reads a case of `bench nomad`, and generates its nodes and its job. */
#include "eval/bench/nomad_scenario.h"

enum {
    MAX_COUNT = 200000
};

void nomad_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out)
{
    struct nomad_scenario *s = scenario_array(r, 0, sizeof *s);
    field_allow_only(r, doc, SCENARIO_CASE_KEYS " nodes racks allocs spread mixed");
    *s = (struct nomad_scenario){
        (unsigned)value_integer(r, field_required(r, doc, "nodes"), 1, 1, MAX_COUNT),
        (unsigned)value_integer(r, doc_get(doc, "racks"), 1, 1, MAX_COUNT),
        (unsigned)value_integer(r, field_required(r, doc, "allocs"), 1, 1, 50000),
        field_bool(r, doc, "spread"),
        field_bool(r, doc, "mixed"),
    };
    if (s->racks > s->nodes)
        field_fail(r, doc_get(doc, "racks"), "there are more racks than nodes");
    out->settings = s;
    out->nodes = s->nodes;
}

static void write_cores(unsigned count, unsigned speed, struct text *out)
{
    text_add(out, "\"Processors\":{\"Topology\":{\"Cores\":[");
    for (unsigned core = 0; core < count; core++)
        text_add(out, "%s{\"ID\":%u,\"Grade\":true,\"BaseSpeed\":%u}", core ? "," : "", core,
                 speed);
    text_add(out, "]}}");
}

void nomad_scenario_write_nodes(const struct nomad_scenario *scenario, struct text *out)
{
    uint64_t seed = 1;
    text_add(out, "{\"Allocs\":[],\"Nodes\":[");
    for (unsigned i = 0; i < scenario->nodes; i++) {
        unsigned cores = 4, speed = 3500, memory = 32000;
        if (scenario->is_mixed) {
            cores = 4U << bench_draw(&seed, 3);
            speed = 2000 + bench_draw(&seed, 1800);
            memory = (16000U << bench_draw(&seed, 4)) - bench_draw(&seed, 1000);
        }
        text_add(out,
                 "%s\n{\"ID\":\"%08x-be7c-4000-8000-000000000000\",\"Name\":\"bench-%05u\","
                 "\"Datacenter\":\"dc-%u\","
                 "\"NodePool\":\"default\",\"NodeClass\":\"linux-medium-pci\",\"Status\":\"ready\","
                 "\"Attributes\":{\"kernel.name\":\"linux\",\"arch\":\"x86\",\"nomad.version\":\"1."
                 "11.3\",\"driver.exec\":\"1\"},"
                 "\"Meta\":{\"rack\":\"r%u\"},\"Drivers\":{\"exec\":{\"Detected\":true,\"Healthy\":"
                 "true}},"
                 "\"ReservedResources\":{\"Cpu\":{\"CpuShares\":100},\"Memory\":{\"MemoryMB\":256},"
                 "\"Disk\":{\"DiskMB\":4096}},"
                 "\"NodeResources\":{\"Memory\":{\"MemoryMB\":%u},\"Disk\":{\"DiskMB\":102400},"
                 "\"Networks\":[{\"Mode\":\"host\",\"Device\":\"eth0\",\"MBits\":1000}],",
                 i ? "," : "", i, i, 1 + i % 2, i % scenario->racks, memory);
        write_cores(cores, speed, out);
        text_add(out, "}}");
    }
    text_add(out, "\n]}\n");
}

void nomad_scenario_write_job(const struct nomad_scenario *scenario, size_t serial,
                              struct text *out)
{
    text_add(out,
             "{\"Job\":{\"ID\":\"stowplan-bench-%zu\",\"Type\":\"service\",\"Datacenters\":[\"dc-"
             "1\",\"dc-2\"],"
             "\"Spreads\":[%s],\"TaskGroups\":[{\"Name\":\"web\",\"Count\":%u,\"EphemeralDisk\":{"
             "\"SizeMB\":150},"
             "\"Update\":{\"MaxParallel\":0},\"Tasks\":[{\"Name\":\"web\",\"Driver\":\"exec\","
             "\"Config\":{\"command\":\"/bin/date\"},"
             "\"Resources\":{\"CPU\":6000,\"MemoryMB\":6000}}]}]}}\n",
             serial, scenario->spreads ? "{\"Attribute\":\"${meta.rack}\"}" : "", scenario->allocs);
}
