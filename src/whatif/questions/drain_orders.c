/* Implements drain_orders.h. Every order answers the same requests with the same code, whether in a
 * worker or in the caller's process. */
#include "whatif/questions/drain_orders.h"

#include "base/core/bits.h"
#include "base/util/cores.h"
#include "base/util/parallel.h"
#include "base/util/worker.h"
#include "whatif/questions/drain_budgets.h"

enum {
    MAX_ORDERS = 1 + MIN_RERUNS,
    NO_ORDER = MAX_ORDERS,
    HARD_ORDERS = 2,
};

/* A worker comes to need about this fraction of its parent's memory for itself. */
#define WORKER_MEMORY_SHARE 0.75

enum request_kind {
    TRY_TOGETHER,
    TRY_PLAIN,
    TRY_EACH,
    KEEP,
    UNDO,
    LIST_BUDGETS,
};

struct request {
    enum request_kind kind;
    double room;
    size_t order;
    size_t step; /* for TRY_PLAIN */
};

struct reply {
    bool works;
    struct blame blame; /* this is valid only if `works` is false */
    struct protected_task_list tasks;
};

/* The state of one order, in the process that simulates it. */
struct order {
    struct drainer drainer;
    bool is_skipped; /* see drainer_begin() */
    /* The last drain, while it is neither kept nor undone. `definitions` is NULL if there is
     * none. */
    struct trial trial;
    struct removal_result result;
    struct removal_result_list *answer; /* see struct drain_orders_def */
    struct notes_mark notes;            /* the notes before it */
    struct node_list drained;
    const struct node_def **definitions;
    struct node *listed; /* each node as it was when its budgets were last listed */
    struct reply reply;
};

struct drain_orders {
    struct simulation *sim;
    struct drain_orders_def def;
    struct trial trial; /* it holds the run of `own` */
    struct order own;
    struct reply received;
    size_t count;                /* how many orders there are */
    size_t process_count;        /* process 0 is the caller's, and has no worker */
    size_t order_of[MAX_ORDERS]; /* the order that each process has last been asked about */
    /* The two orders that have failed most recently. The others are asked only once these have
     * passed. */
    size_t hardest, second_hardest;
    size_t hardest_step; /* the step of a plain `drain` that has failed most recently */
    struct worker workers[MAX_ORDERS];
    struct budget_table budgets[MAX_ORDERS];
};

static void end_trial(struct order *order, bool keeps)
{
    struct simulation *sim = order->drainer.sim;
    if (!order->definitions)
        return;
    if (keeps) {
        nodes_restore(sim->cluster, &order->drained, order->definitions);
        trial_keep(sim);
    } else {
        removal_undo_case(sim, order->trial);
        notes_rewind(sim->notes, sim->atoms, order->notes);
    }
    if (keeps && order->answer)
        must_push(order->answer, order->result);
    else
        removal_result_free(&order->result);
    order->result = (struct removal_result){0};
    free(order->definitions);
    order->definitions = NULL;
}

/* Makes the run of an order in this process, in place of the run that is in effect. */
static void begin_order(struct drain_orders *orders, size_t number)
{
    const struct drain_orders_def *def = &orders->def;
    struct order *order = &orders->own;
    size_t before = order->drainer.order;
    order->drainer.order = number;
    order->drainer.is_exact = !number;
    order->answer = number ? NULL : def->answer;
    order->drainer.result = order->answer ? &order->result : NULL;
    if (order->answer || (before != NO_ORDER && !def->run_varies))
        return;
    run_undo(orders->sim, orders->trial);
    orders->trial = trial_begin(orders->sim);
    order->is_skipped =
        !drainer_begin(&order->drainer, number && def->run_varies ? number : def->answer_run_order,
                       def->answer_run_order);
}

static bool try_together(struct order *order, const struct node_list *nodes, double room)
{
    struct drainer *d = &order->drainer;
    order->drained.count = 0;
    node_list_add_all(&order->drained, nodes);
    order->definitions = nodes_definitions(d->sim->cluster, nodes);
    order->trial = trial_begin(d->sim);
    order->notes = notes_mark(d->sim->notes);
    return drain_or_blame(d, nodes, room, &order->reply.blame);
}

/* Puts the answer in this process's `reply`. */
static void answer(struct drain_orders *orders, struct request request,
                   const struct node_list *nodes)
{
    struct order *order = &orders->own;
    struct reply *reply = &order->reply;
    end_trial(order, request.kind == KEEP);
    if (order->drainer.order != request.order)
        begin_order(orders, request.order);
    if (!reply->works)
        blame_clear(order->drainer.sim->cluster, &reply->blame);
    reply->tasks.count = 0;
    reply->works = true;
    if (order->is_skipped)
        return;
    if (request.kind == TRY_TOGETHER)
        reply->works = try_together(order, nodes, request.room);
    else if (request.kind == TRY_PLAIN)
        reply->works = plain_drain_or_blame(orders->sim, nodes, request.step, &reply->blame);
    else if (request.kind == TRY_EACH)
        reply->works = !blame_undrainable(&order->drainer, nodes, &reply->blame);
    else if (request.kind == LIST_BUDGETS)
        protected_tasks_list(orders->sim, nodes, order->listed, &reply->tasks);
}

static void send_reply(const struct cluster *cluster, struct worker *to, const struct reply *reply)
{
    worker_send(to, &reply->works, sizeof reply->works);
    worker_send_vec(to, &reply->tasks);
    if (reply->works)
        return;
    worker_send(to, reply->blame.nodes, cluster->block_count * sizeof(uint64_t));
    worker_send(to, reply->blame.pools, cluster_slot_count(cluster) * sizeof(uint64_t));
}

static void receive_reply(const struct cluster *cluster, struct worker *from, struct reply *reply)
{
    worker_receive(from, &reply->works, sizeof reply->works);
    worker_receive_vec(from, &reply->tasks);
    if (reply->works)
        return;
    worker_receive(from, reply->blame.nodes, cluster->block_count * sizeof(uint64_t));
    worker_receive(from, reply->blame.pools, cluster_slot_count(cluster) * sizeof(uint64_t));
}

/* Answers requests until the worker is stopped. */
static void serve(void *context, struct worker *parent)
{
    struct drain_orders *orders = context;
    begin_order(orders, orders->process_count);
    for (struct node_list nodes = {0};;) {
        struct request request;
        worker_receive(parent, &request, sizeof request);
        worker_receive_vec(parent, &nodes);
        answer(orders, request, &nodes);
        if (request.kind == KEEP)
            trial_forget_all(orders->sim);
        send_reply(orders->sim->cluster, parent, &orders->own.reply);
    }
}

/* Gives some of the orders to the processes, and returns a bit set of those that got one. A process
 * keeps its order if that is wanted. The default order copies far more memory than the others, so
 * it is always in the caller's process, which the answer changes in the same way. */
static uint64_t assign_orders(struct drain_orders *orders, uint64_t wanted)
{
    uint64_t busy = 0;
    orders->order_of[0] = wanted & BIT(0) ? 0 : orders->order_of[0];
    for (size_t i = 0; i < orders->process_count; i++) {
        busy |= wanted & BIT(orders->order_of[i]) ? BIT(i) : 0;
        wanted &= ~BIT(orders->order_of[i]);
    }
    size_t idle = orders->process_count;
    EACH_BIT (order, wanted) {
        while (idle && busy & BIT(idle - 1))
            idle--;
        if (!idle)
            break;
        orders->order_of[idle - 1] = order;
        busy |= BIT(idle - 1);
    }
    return busy;
}

/* Has each of a bit set of the processes answer the request for its order. Returns a bit set of the
 * orders in which it fails. */
static uint64_t ask_processes(struct drain_orders *orders, uint64_t processes,
                              struct request request, const struct node_list *nodes,
                              struct blame *out)
{
    uint64_t failed = 0;
    EACH_BIT (i, processes & ~BIT(0)) {
        request.order = orders->order_of[i];
        worker_send(&orders->workers[i], &request, sizeof request);
        worker_send_vec(&orders->workers[i], nodes);
    }
    EACH_BIT (i, processes) {
        struct reply *reply = i ? &orders->received : &orders->own.reply;
        request.order = orders->order_of[i];
        if (i)
            receive_reply(orders->sim->cluster, &orders->workers[i], reply);
        else
            answer(orders, request, nodes);
        budget_table_record(&orders->budgets[request.order], &reply->tasks);
        if (reply->works)
            continue;
        blame_merge(orders->sim->cluster, out, &reply->blame);
        failed |= BIT(request.order);
    }
    return failed;
}

/* Sends a request to a bit set of the orders, and adds their blame to `out`, which may be NULL
 * if the request cannot fail. Returns whether the request works in all of them. */
static bool ask(struct drain_orders *orders, uint64_t which, struct request request,
                const struct node_list *nodes, struct blame *out)
{
    uint64_t failed = 0;
    for (which &= bits_first(orders->count); which;) {
        uint64_t processes = assign_orders(orders, which);
        failed |= ask_processes(orders, processes, request, nodes, out);
        EACH_BIT (i, processes)
            which &= ~BIT(orders->order_of[i]);
    }
    EACH_BIT (i, failed) {
        orders->second_hardest = i == orders->hardest ? orders->second_hardest : orders->hardest;
        orders->hardest = i;
    }
    return !failed;
}

/* Returns how many processes to use, including the caller's. Even on one core, the hard orders get
 * one each, since they are asked most. */
static size_t count_processes(const struct drain_orders *orders)
{
    if (orders->def.plans_waves)
        return orders->def.reruns <= parallel_workers_within_limit() ? orders->count : 1;
    size_t cores = usable_cores() > HARD_ORDERS ? usable_cores() : HARD_ORDERS;
    size_t wanted = cores < orders->count ? cores : orders->count,
           most = 1 + parallel_workers_within_budget(WORKER_MEMORY_SHARE);
    return wanted < most ? wanted : most;
}

struct drain_orders *drain_orders_begin(struct simulation *sim, struct drain_orders_def def)
{
    struct drain_orders *orders = must_new(struct drain_orders);
    *orders =
        (struct drain_orders){sim,
                              def,
                              trial_begin(sim),
                              {.drainer = {sim, def.plans_waves, NO_ORDER},
                               .listed = must_array(cluster_slot_count(sim->cluster), struct node),
                               .reply.blame = blame_create(sim->cluster)},
                              .received.blame = blame_create(sim->cluster),
                              .count = 1 + def.reruns,
                              .process_count = 1,
                              .hardest = HARDEST_RERUN};
    for (size_t wanted = count_processes(orders), i = 1;
         i < wanted && worker_start(&orders->workers[i], serve, orders); i++)
        orders->order_of[orders->process_count++] = i;
    for (size_t i = 0; i < orders->count; i++)
        orders->budgets[i] = budget_table_create(sim->cluster);
    if (def.plans_waves && orders->process_count < orders->count) {
        drain_orders_end(orders);
        return NULL;
    }
    begin_order(orders, 0);
    return orders;
}

static void reply_free(struct reply *reply)
{
    blame_free(&reply->blame);
    vec_free(&reply->tasks);
}

void drain_orders_end(struct drain_orders *orders)
{
    struct order *own = &orders->own;
    for (size_t i = 1; i < orders->process_count; i++)
        worker_stop(&orders->workers[i]);
    end_trial(own, false);
    if (own->answer)
        trial_keep(orders->sim);
    else
        run_undo(orders->sim, orders->trial);
    EACH_OF (struct budget_table, table, orders->budgets, orders->count)
        budget_table_free(orders->sim->cluster, table);
    outcome_free(&own->drainer.outcome);
    vec_free(&own->drained);
    free(own->listed);
    reply_free(&own->reply);
    reply_free(&orders->received);
    free(orders);
}

static uint64_t hard_orders(const struct drain_orders *orders)
{
    return BIT(orders->hardest) | BIT(orders->second_hardest);
}

bool drain_orders_try_hardest(struct drain_orders *orders, const struct node_list *nodes,
                              double room, struct blame *out)
{
    blame_clear(orders->sim->cluster, out);
    return ask(orders, hard_orders(orders), (struct request){TRY_TOGETHER, room}, nodes, out);
}

bool drain_orders_try(struct drain_orders *orders, const struct node_list *nodes, double room,
                      struct blame *out)
{
    return drain_orders_try_hardest(orders, nodes, room, out) &&
           ask(orders, ~hard_orders(orders), (struct request){TRY_TOGETHER, room}, nodes, out);
}

/* Returns the step of a plain `drain` to make after `made` others. */
static size_t plain_step(const struct drain_orders *orders, size_t made)
{
    return (orders->hardest_step + made) % PLAIN_STEPS;
}

/* Has `count` processes make the next steps. Only the first failure counts, so that the plan does
 * not depend on the number of processes. */
static bool ask_plain_steps(struct drain_orders *orders, size_t made, size_t count,
                            const struct node_list *nodes, struct blame *out)
{
    bool works = true;
    for (size_t i = count; i-- > 0;) {
        struct request request = {TRY_PLAIN, .step = plain_step(orders, made + i)};
        if (i) {
            worker_send(&orders->workers[i], &request, sizeof request);
            worker_send_vec(&orders->workers[i], nodes);
        } else {
            answer(orders, request, nodes);
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct reply *reply = i ? &orders->received : &orders->own.reply;
        if (i)
            receive_reply(orders->sim->cluster, &orders->workers[i], reply);
        if (!works || reply->works)
            continue;
        works = false;
        blame_merge(orders->sim->cluster, out, &reply->blame);
        orders->hardest_step = plain_step(orders, made + i);
    }
    return works;
}

/* The orders make the drains that a plain `drain` makes after reruns of the run. Its other drains
 * follow the default order's run, which a worker can make only if it need not keep its own. */
bool drain_orders_try_plain(struct drain_orders *orders, const struct node_list *nodes, double room,
                            struct blame *out)
{
    size_t count = orders->def.plans_waves ? 1 : orders->process_count;
    (void)room;
    blame_clear(orders->sim->cluster, out);
    for (size_t made = 0; orders->def.reruns && made < PLAIN_STEPS; made += count) {
        count = count < PLAIN_STEPS - made ? count : PLAIN_STEPS - made;
        if (!ask_plain_steps(orders, made, count, nodes, out))
            return false;
    }
    return true;
}

size_t drain_orders_count_tasks(struct drain_orders *orders, const struct node_list *nodes)
{
    ask(orders, BIT(0), (struct request){UNDO}, nodes, NULL);
    return nodes_count_tasks(orders->sim->cluster, nodes);
}

void drain_orders_keep(struct drain_orders *orders)
{
    ask(orders, UINT64_MAX, (struct request){KEEP}, &(struct node_list){0}, NULL);
}

void drain_orders_try_each(struct drain_orders *orders, const struct node_list *nodes,
                           struct blame *out)
{
    blame_clear(orders->sim->cluster, out);
    ask(orders, hard_orders(orders), (struct request){TRY_EACH}, nodes, out);
}

struct node_list drain_orders_within_budgets(struct drain_orders *orders,
                                             const struct node_list *nodes,
                                             bool (*takes)(void *context, node_id node),
                                             void *context)
{
    struct node_list chosen = {0};
    if (orders->sim->ops->removal->budget_of)
        ask(orders, UINT64_MAX, (struct request){LIST_BUDGETS}, nodes, NULL);
    EACH_OF (struct budget_table, table, orders->budgets, orders->count)
        budget_table_choose_none(table);
    EACH_OF (const node_id, node, nodes->at, nodes->count) {
        bool waits = false;
        for (size_t i = 0; !waits && i < orders->count; i++)
            waits = budget_table_would_wait(&orders->budgets[i], *node);
        if (waits || !takes(context, *node))
            continue;
        must_push(&chosen, *node);
        EACH_OF (struct budget_table, table, orders->budgets, orders->count)
            budget_table_choose(table, *node);
    }
    return chosen;
}
