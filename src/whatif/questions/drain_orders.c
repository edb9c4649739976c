/* Implements drain_orders.h. Every order answers the same requests with the same code, whether in a
 * worker or in the caller's process. */
#include "whatif/questions/drain_orders.h"

#include "base/core/bits.h"
#include "base/util/worker.h"

enum {
    MAX_ORDERS = 1 + MIN_RERUNS,
};

enum request_kind {
    TRY_TOGETHER,
    TRY_EACH,
    KEEP,
    LIST_BUDGETS,
};

struct request {
    enum request_kind kind;
    double room;
};

/* A task that a disruption budget protects. An entry whose budget's number is 0 comes before the
 * other entries of its node. */
struct protected_task {
    node_id node;
    struct task_budget budget;
};

struct reply {
    bool works;
    struct blame blame; /* this is valid only if `works` is false */
    VEC(struct protected_task) tasks;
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

struct budget_list {
    struct task_budget *at;
    size_t count, capacity;
};

/* The evictions that one budget is charged for by the chosen nodes, and by the next candidate. */
struct evictions {
    uint32_t chosen, candidate;
};

/* What the caller's process knows of an order's disruption budgets. */
struct budget_table {
    struct budget_list *by_node;
    VEC(struct evictions) by_budget;
};

struct drain_orders {
    struct simulation *sim;
    struct drain_orders_def def;
    struct trial trial;
    struct order own;
    struct reply received;
    size_t count; /* how many orders have begun; the first has no worker */
    /* The two orders that have failed most recently. The others are asked only once these have
     * passed. */
    size_t hardest, second_hardest;
    struct worker workers[MAX_ORDERS];
    struct budget_table budgets[MAX_ORDERS];
};

static void begin_order(struct drain_orders *orders, size_t number)
{
    const struct drain_orders_def *def = &orders->def;
    struct cluster *cluster = orders->sim->cluster;
    struct order *order = &orders->own;
    order->drainer = (struct drainer){orders->sim, def->plans_waves, number, .is_exact = !number};
    order->listed = must_array(cluster_slot_count(cluster), struct node);
    order->reply.blame = blame_create(cluster);
    order->answer = number ? NULL : def->answer;
    order->drainer.result = order->answer ? &order->result : NULL;
    order->is_skipped =
        !order->answer &&
        !drainer_begin(&order->drainer, number && def->run_varies ? number : def->answer_run_order,
                       def->answer_run_order);
}

static void end_trial(struct order *order, bool keeps)
{
    struct simulation *sim = order->drainer.sim;
    if (!order->definitions)
        return;
    if (keeps) {
        nodes_restore(sim->cluster, &order->drained, order->definitions);
        trial_keep(sim);
    } else {
        trial_undo(sim, order->trial);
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

/* Lists the protected tasks of those nodes that have changed. A new task goes to the head of its
 * node's list, so every change shows there or in the count. */
static void list_budgets(struct order *order, const struct node_list *nodes)
{
    struct simulation *sim = order->drainer.sim;
    EACH_OF (const node_id, node, nodes->at, nodes->count) {
        struct node *then = &order->listed[*node], *now = &sim->cluster->nodes[*node];
        if (then->first_task == now->first_task && then->task_count == now->task_count)
            continue;
        *then = *now;
        must_push(&order->reply.tasks, (struct protected_task){*node});
        EACH_TASK_ON (task, sim->cluster, *node) {
            struct task_budget budget = sim->ops->removal->budget_of(sim, task);
            if (budget.number)
                must_push(&order->reply.tasks, (struct protected_task){*node, budget});
        }
    }
}

/* Puts the answer in the order's `reply`. */
static void answer(struct order *order, struct request request, const struct node_list *nodes)
{
    struct reply *reply = &order->reply;
    end_trial(order, request.kind == KEEP);
    if (!reply->works)
        blame_clear(order->drainer.sim->cluster, &reply->blame);
    reply->tasks.count = 0;
    reply->works = true;
    if (order->is_skipped)
        return;
    if (request.kind == TRY_TOGETHER)
        reply->works = try_together(order, nodes, request.room);
    else if (request.kind == TRY_EACH)
        reply->works = !blame_undrainable(&order->drainer, nodes, &reply->blame);
    else if (request.kind == LIST_BUDGETS)
        list_budgets(order, nodes);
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
    begin_order(orders, orders->count);
    for (struct node_list nodes = {0};;) {
        struct request request;
        worker_receive(parent, &request, sizeof request);
        worker_receive_vec(parent, &nodes);
        answer(&orders->own, request, &nodes);
        if (request.kind == KEEP)
            trial_forget_all(orders->sim);
        send_reply(orders->sim->cluster, parent, &orders->own.reply);
    }
}

static void record_budgets(struct budget_table *table, const struct reply *reply)
{
    EACH_OF (const struct protected_task, task, reply->tasks.at, reply->tasks.count) {
        if (task->budget.number)
            must_push(&table->by_node[task->node], task->budget);
        else
            table->by_node[task->node].count = 0;
        while (table->by_budget.count <= task->budget.number)
            must_push(&table->by_budget, (struct evictions){0});
    }
}

/* Sends a request to a bit set of the orders, and adds their blame to `out`, which may be NULL
 * if the request cannot fail. Returns whether the request works in all of them. */
static bool ask(struct drain_orders *orders, uint64_t which, struct request request,
                const struct node_list *nodes, struct blame *out)
{
    bool works = true;
    which &= bits_first(orders->count);
    EACH_BIT (i, which & ~BIT(0)) {
        worker_send(&orders->workers[i], &request, sizeof request);
        worker_send_vec(&orders->workers[i], nodes);
    }
    EACH_BIT (i, which) {
        struct reply *reply = i ? &orders->received : &orders->own.reply;
        if (i)
            receive_reply(orders->sim->cluster, &orders->workers[i], reply);
        else
            answer(&orders->own, request, nodes);
        works &= reply->works;
        record_budgets(&orders->budgets[i], reply);
        if (reply->works)
            continue;
        blame_merge(orders->sim->cluster, out, &reply->blame);
        orders->second_hardest = i == orders->hardest ? orders->second_hardest : orders->hardest;
        orders->hardest = i;
    }
    return works;
}

static void stop_workers(struct drain_orders *orders)
{
    for (size_t i = 1; i < orders->count; i++)
        worker_stop(&orders->workers[i]);
}

struct drain_orders *drain_orders_begin(struct simulation *sim, struct drain_orders_def def)
{
    struct drain_orders *orders = must_new(struct drain_orders);
    *orders = (struct drain_orders){sim, def, trial_begin(sim), .hardest = HARDEST_RERUN};
    for (orders->count = 1; orders->count <= def.reruns; orders->count++) {
        if (worker_start(&orders->workers[orders->count], serve, orders))
            continue;
        stop_workers(orders);
        trial_undo(sim, orders->trial);
        free(orders);
        return NULL;
    }
    begin_order(orders, 0);
    orders->received.blame = blame_create(sim->cluster);
    for (size_t i = 0; i < orders->count; i++)
        orders->budgets[i].by_node =
            must_array(cluster_slot_count(sim->cluster), struct budget_list);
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
    stop_workers(orders);
    end_trial(own, false);
    if (own->answer)
        trial_keep(orders->sim);
    else
        run_undo(orders->sim, orders->trial);
    EACH_OF (struct budget_table, table, orders->budgets, orders->count) {
        for (node_id node = 0; node < cluster_slot_count(orders->sim->cluster); node++)
            vec_free(&table->by_node[node]);
        free(table->by_node);
        vec_free(&table->by_budget);
    }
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

/* Returns whether the node would wait for a budget that the chosen nodes use. A node that alone
 * exceeds a budget waits only for its own replacements. */
static bool would_wait(struct budget_table *table, node_id node)
{
    const struct budget_list *budgets = &table->by_node[node];
    bool waits = false;
    EACH_IN (i, budgets) {
        struct evictions *count = &table->by_budget.at[budgets->at[i].number];
        count->candidate++;
        waits |= count->chosen && count->chosen + count->candidate > budgets->at[i].allowed;
    }
    EACH_IN (i, budgets)
        table->by_budget.at[budgets->at[i].number].candidate = 0;
    return waits;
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
        EACH_IN (i, &table->by_budget)
            table->by_budget.at[i].chosen = 0;
    EACH_OF (const node_id, node, nodes->at, nodes->count) {
        bool waits = false;
        for (size_t i = 0; !waits && i < orders->count; i++)
            waits = would_wait(&orders->budgets[i], *node);
        if (waits || !takes(context, *node))
            continue;
        must_push(&chosen, *node);
        EACH_OF (struct budget_table, table, orders->budgets, orders->count)
            EACH_IN (i, &table->by_node[*node])
                table->by_budget.at[table->by_node[*node].at[i].number].chosen++;
    }
    return chosen;
}
