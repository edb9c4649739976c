#include "bench/nomad_scenario.h"

#include "bench/suite.h"

static const unsigned node_counts[] = {1000, 5000, 10000}, rack_counts[] = {10, 25, 50, 75},
                      alloc_counts[] = {300, 600, 900, 1200};

bool nomad_scenario_at(size_t index, bool is_mixed, struct nomad_scenario *out)
{
    size_t per_racks = 2 * COUNT_OF(alloc_counts), per_nodes = per_racks * COUNT_OF(rack_counts);
    size_t count = is_mixed ? per_nodes : per_nodes * COUNT_OF(node_counts);
    if (index >= count) {
        *out = (struct nomad_scenario){5000, 100, 600, true, .is_example = true};
        return index == count && !is_mixed;
    }
    *out = (struct nomad_scenario){is_mixed ? 5000 : node_counts[index / per_nodes],
                                   rack_counts[index % per_nodes / per_racks],
                                   alloc_counts[index % per_racks / 2], index % 2 == 0, is_mixed};
    return true;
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
