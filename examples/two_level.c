/* Two frameworks share three agents through the offer allocator. "batch" runs one task on each
 * offer that it gets. "services" passes its offers to the Aurora scheduler, which runs at most one
 * replica in each rack. */
#include <stdio.h>
#include <stdlib.h>
#include <stowplan/aurora.h>
#include <stowplan/offers.h>
#include <string.h>

static stow_allocator *allocator;
static stow_aurora *aurora;
static stow_error err;
static int64_t now;
static int batch_tasks = 4;

static void check(stow_status status)
{
    if (status == STOW_OK)
        return;
    (void)fprintf(stderr, "%s\n", err.message);
    exit(1);
}

/* Answers an offer: keeps `used` and returns the rest. Each framework subscribes to the role of the
 * same name. */
static void answer(const char *framework, const char *agent, const char *used)
{
    if (used)
        printf("%s runs %s on %s\n", framework, used, agent);
    check(stow_offer_answer(allocator, (stow_offer_holder){framework, framework, agent}, used, now,
                            0, &err));
}

static void run_batch(const stow_offer *offer)
{
    bool launches = batch_tasks > 0 && stow_offer_scalar(offer, "cpus", false) >= 1000;
    answer("batch", offer->agent, launches ? "cpus:1" : NULL);
    if (launches && !--batch_tasks)
        check(stow_framework_suppress(allocator, "batch", NULL, &err));
}

/* Keeps an offer until a task is due, as Aurora does. */
static void keep_for_services(const stow_offer *offer)
{
    stow_aurora_offer own = {.resources.cpu_milli = stow_offer_scalar(offer, "cpus", false)};
    own.resources.ram_mb = stow_offer_scalar(offer, "mem", false) / 1000;
    check(stow_aurora_offer_put(aurora, offer->agent, &own, &err));
}

static void run_services(void)
{
    stow_aurora_events events;
    check(stow_aurora_schedule(aurora, now, 10, &events, &err));
    for (size_t i = 0; i < events.count; i++)
        if (events.at[i].action == STOW_AURORA_LAUNCH)
            answer("services", events.at[i].host, "cpus:2;mem:1024");
}

static void take_offers(const char *framework, const stow_offer *const *offers, size_t count,
                        void *context)
{
    (void)context;
    for (size_t i = 0; i < count; i++)
        (strcmp(framework, "batch") == 0 ? run_batch : keep_for_services)(offers[i]);
}

int main(void)
{
    check(stow_allocator_create(&allocator, NULL, &err));
    check(stow_aurora_create(&aurora, NULL, &err));

    const char *machines[][2] = {{"n1", "east"}, {"n2", "east"}, {"n3", "west"}};
    for (int i = 0; i < 3; i++) {
        stow_agent agent = {.size = sizeof agent, .id = machines[i][0]};
        agent.resources = "cpus:4;mem:8192";
        check(stow_agent_add(allocator, &agent, &err));
        stow_aurora_host host = {.size = sizeof host, .name = machines[i][0]};
        host.attributes = (stow_label[]){{"rack", machines[i][1]}, {0}};
        check(stow_aurora_host_put(aurora, &host, &err));
    }
    const char *frameworks[] = {"batch", "services"};
    for (int i = 0; i < 2; i++) {
        stow_framework framework = {.size = sizeof framework, .id = frameworks[i]};
        framework.roles = (stow_subscription[]){{.role = frameworks[i]}, {0}};
        check(stow_framework_add(allocator, &framework, &err));
    }

    stow_aurora_task replicas[3];
    stow_aurora_config web = {
        .size = sizeof web, .role = "services", .environment = "prod", .name = "web"};
    web.resources = (stow_aurora_resources){.cpu_milli = 2000, .ram_mb = 1024};
    web.constraints = (stow_aurora_constraint[]){{.attribute = "rack", .limit = 1}, {0}};
    check(stow_aurora_tasks_add(aurora, &web, 3, now, replicas, &err));

    for (now = 1000; now <= 60000; now += 1000) {
        check(stow_allocator_cycle(allocator, now, take_offers, NULL, &err));
        run_services();
    }

    stow_aurora_veto_list vetoes;
    check(stow_aurora_vetoes(aurora, replicas[2], "n2", &vetoes, &err));
    printf("the third replica is held back by: %s\n", vetoes.at[0].subject);
    stow_aurora_free(aurora);
    stow_allocator_free(allocator);
    return 0;
}
