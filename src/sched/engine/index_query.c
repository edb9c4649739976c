/* Finds the rows and cells that a task class needs, and turns the formulas of its scores into
 * bounds. */
#include "sched/engine/index_query.h"

#include <math.h>

enum {
    NO_ROW = MAX_INDEX_ROWS,
    /* Rows of free amounts may take only the first this many places, which leaves room for axes. */
    MAX_ROW_OF_FREE = 10,
};

struct query_maker {
    struct index_query *query;
    struct index_needs *needs;
    const struct cluster *cluster;
};

static uint32_t require(const struct query_maker *m, struct node_property property)
{
    uint32_t version = cells_require(&m->needs->cells, m->cluster, property);
    if (version <= MAX_CELLS && version > m->query->cell_count)
        m->query->cell_count = version;
    return version;
}

/* Returns the row's position in the layout, and adds the row if it is new. Returns NO_ROW if it
 * cannot be added. */
static size_t need_row(const struct query_maker *m, struct row_source wanted)
{
    struct index_layout *layout = &m->needs->layout;
    size_t row = 0;
    while (row < layout->count &&
           (layout->rows[row].capacity != wanted.capacity ||
            layout->rows[row].used != wanted.used || layout->rows[row].kind != wanted.kind))
        row++;
    if (row == layout->count) {
        if (row >= (wanted.kind == ROW_FREE ? MAX_ROW_OF_FREE : MAX_INDEX_ROWS) ||
            require(m, (struct node_property){.capacity = wanted.capacity}) > MAX_CELLS)
            return NO_ROW;
        layout->rows[layout->count++] = wanted;
    }
    if (row >= m->query->row_count)
        m->query->row_count = row + 1;
    return row;
}

/* Returns the axis for a resource and a request, or MAX_AXES if the query has none. */
static size_t find_axis(const struct query_maker *m, const struct usage_columns *usage)
{
    const struct bound_plan *plan = &m->query->plan;
    for (size_t axis = 0; axis < plan->axis_count; axis++) {
        const struct row_source *row = &m->needs->layout.rows[plan->axes[axis].fraction_row];
        if (row->used == usage->used && row->capacity == usage->capacity &&
            plan->axes[axis].request == (float)usage->request)
            return axis;
    }
    return MAX_AXES;
}

static size_t need_axis(const struct query_maker *m, const struct usage_columns *usage)
{
    struct bound_plan *plan = &m->query->plan;
    size_t axis = find_axis(m, usage);
    if (axis < MAX_AXES || plan->axis_count == MAX_AXES)
        return axis;
    size_t inverse = need_row(m, (struct row_source){ROW_INVERSE, usage->capacity});
    size_t fraction = need_row(m, (struct row_source){ROW_FRACTION, usage->capacity, usage->used});
    if (inverse == NO_ROW || fraction == NO_ROW)
        return MAX_AXES;
    plan->axes[plan->axis_count] =
        (struct bound_axis){(uint8_t)fraction, (uint8_t)inverse, false, (float)usage->request};
    return plan->axis_count++;
}

static bool add_formula(const struct query_maker *m, const struct score *score)
{
    struct bound_plan *plan = &m->query->plan;
    if (plan->formula_count == MAX_FORMULAS || score->usage_count > MAX_AXES)
        return false;
    struct bound_formula *formula = &plan->formulas[plan->formula_count++];
    *formula = (struct bound_formula){score->formula, (int32_t)score->weight};
    EACH_OF (const struct usage_columns, usage, score->usages, score->usage_count) {
        size_t axis = need_axis(m, usage);
        if (axis == MAX_AXES)
            return false;
        formula->weights[formula->count] = (float)usage->weight;
        formula->axes[formula->count++] = (uint8_t)axis;
    }
    return true;
}

/* Returns false if the plan has no room for the request. */
static bool add_request(const struct query_maker *m, const struct filter *filter)
{
    struct bound_plan *plan = &m->query->plan;
    const struct resource *resource = filter->subject;
    size_t axis =
        find_axis(m, &(struct usage_columns){resource->capacity, resource->used, filter->amount});
    if (axis < MAX_AXES)
        return plan->axes[axis].must_fit = true;
    size_t row =
        plan->free_count < MAX_FREE_CHECKS
            ? need_row(m, (struct row_source){ROW_FREE, resource->capacity, resource->used})
            : NO_ROW;
    if (row != NO_ROW)
        plan->frees[plan->free_count++] = (struct free_check){(uint8_t)row, (float)filter->amount};
    return row != NO_ROW;
}

/* Returns false if the class can use so few nodes that a scan is faster, or memory runs out. */
static bool add_filters(const struct query_maker *m, const struct task_class *class)
{
    struct index_query *query = m->query;
    /* The first filter may be the one for disabled nodes, which the index leaves out. */
    for (size_t i = m->cluster->disabled_reason != 0; i < class->filter_count; i++) {
        const struct filter *filter = &class->filters[i];
        uint32_t version = filter->is_set ? require(m, (struct node_property){.set = filter->state})
                                          : TOO_MANY_CELLS;
        if (version == TOO_FEW_NODES ||
            (version <= MAX_CELLS && !vec_push(&query->sets, filter->state)))
            return false;
        query->covers_filters &=
            version <= MAX_CELLS || filter->relative ||
            (filter->is_request && filter->amount > 0 && add_request(m, filter));
    }
    return true;
}

static bool add_inputs(const struct query_maker *m, const struct task_class *class)
{
    EACH_OF (const struct node_input, input, class->inputs, class->input_count) {
        struct node_property property = {input->set, input->values,
                                         input->counter ? input->counter->topology : NULL};
        if (require(m, property) > MAX_CELLS)
            return false;
    }
    return true;
}

/* Returns the `lean` (see struct index_layout) that suits the weights of the formulas. */
static float lean_of(const struct bound_plan *plan)
{
    float balance = 0, mean = 0;
    EACH_OF (const struct bound_formula, formula, plan->formulas, plan->formula_count) {
        float weight = (float)formula->weight;
        balance += formula->kind == PERCENT_BALANCED ? weight : 0;
        mean += formula->kind == MEAN_PERCENT_FREE   ? weight
                : formula->kind == MEAN_PERCENT_USED ? -weight
                                                     : 0;
    }
    return balance < fabsf(mean) ? balance / mean : mean < 0 ? -1 : 1;
}

bool index_query_make(struct index_query *query, struct index_needs *needs,
                      const struct cluster *cluster, const struct task_class *class)
{
    struct query_maker maker = {query, needs, cluster};
    struct bound_plan *plan = &query->plan;
    query->row_count = query->sets.count = query->cell_count = 0;
    query->covers_filters = true;
    plan->axis_count = plan->free_count = plan->formula_count = 0;
    plan->constant = 0;
    EACH_OF (const struct score, score, class->scores, class->score_count) {
        if (score->formula && !add_formula(&maker, score))
            return false;
        plan->constant += (int32_t)(score->weight * score->highest);
    }
    if (!plan->axis_count)
        return false;
    needs->layout.lean = lean_of(plan);
    /* The inputs get their cells first, because a set filter can also be run node by node. */
    query->covers_inputs = add_inputs(&maker, class);
    return (query->covers_inputs || !class->has_relative_score) && add_filters(&maker, class);
}

int index_query_cell(const struct index_query *query, const struct node_index *index, size_t cell)
{
    node_id member = index->members[cell];
    EACH_IN (i, &query->sets)
        if (!bits_has(query->sets.at[i], member))
            return -1;
    EACH_OF (const struct free_check, check, query->plan.frees, query->plan.free_count)
        if (!index->layout.rows[check->row].capacity[member])
            return -1;
    int lacking = 0;
    for (size_t axis = 0; axis < query->plan.axis_count; axis++) {
        if (index->layout.rows[query->plan.axes[axis].inverse_row].capacity[member])
            continue;
        if (query->plan.axes[axis].must_fit)
            return -1;
        lacking |= 1 << axis;
    }
    return lacking;
}

/* Returns whether axis `a` is at least as high as axis `b` on every node. */
static bool is_at_least(const struct node_index *index, const struct bound_axis *a,
                        const struct bound_axis *b)
{
    return a->request >= b->request && (a->fraction_row == b->fraction_row ||
                                        (index->twins[a->fraction_row] == b->fraction_row &&
                                         !(index->below_twin >> a->fraction_row & 1)));
}

/* Bounds the usual pair of scores together. Their separate bounds are reached at different corners
 * of a range, so the sum of those is too high by up to half the range's width.
 *
 * Without rounding down, the mean percentage free is linear in the two fractions a and b, and the
 * balance is the lower of 100 - 50 (a - b) and 100 - 50 (b - a). The mean may read higher fractions
 * than the balance does, which only lowers it. */
static void add_planes(const struct node_index *index, struct bound_plan *plan)
{
    plan->has_planes = false;
    if (plan->formula_count != 2)
        return;
    size_t first_is_balance = plan->formulas[0].kind == PERCENT_BALANCED;
    const struct bound_formula *mean = &plan->formulas[first_is_balance],
                               *balance = &plan->formulas[!first_is_balance];
    if (mean->kind != MEAN_PERCENT_FREE || balance->kind != PERCENT_BALANCED || mean->count != 2 ||
        balance->count != 2)
        return;
    float gap_slope = 50 * (float)balance->weight;
    for (size_t i = 0; i < 2; i++) {
        if (!is_at_least(index, &plan->axes[mean->axes[i]], &plan->axes[balance->axes[i]]))
            return;
        float slope =
            -100 * (float)mean->weight * mean->weights[i] / (mean->weights[0] + mean->weights[1]);
        plan->plane_axes[i] = balance->axes[i];
        plan->slopes[i][i] = slope - gap_slope;
        plan->slopes[!i][i] = slope + gap_slope;
    }
    plan->plane_base = 100 * (float)(mean->weight + balance->weight) * (1 + FRACTION_MARGIN);
    plan->has_planes = true;
}

void index_query_plan(const struct index_query *query, const struct node_index *index, int lacking,
                      struct bound_plan *out)
{
    *out = query->plan;
    out->formula_count = 0;
    EACH_OF (const struct bound_formula, all, query->plan.formulas, query->plan.formula_count) {
        struct bound_formula kept = {all->kind, all->weight};
        for (size_t i = 0; i < all->count; i++) {
            if (lacking >> all->axes[i] & 1)
                continue;
            kept.weights[kept.count] = all->weights[i];
            kept.axes[kept.count++] = all->axes[i];
        }
        bool is_balance = kept.kind == PERCENT_BALANCED || kept.kind == BALANCE_CHANGE;
        if (kept.count > is_balance)
            out->formulas[out->formula_count++] = kept;
        else if (is_balance)
            out->constant += (kept.kind == BALANCE_CHANGE ? 75 : 100) * kept.weight;
    }
    add_planes(index, out);
}

size_t index_count_fitting(const struct node_index *index, const struct bound_plan *plan,
                           struct index_page *page, unsigned lowest_level,
                           struct count_range *count)
{
    uint32_t may_fit, fits = index->kernels->fit(plan, (const index_row *)page->rows,
                                                 page_highs(index, page), &may_fit);
    if (!page->level) {
        count->least += bits_count(page->lanes & fits);
        count->most += bits_count(page->lanes & may_fit);
        return 1;
    }
    const struct index_children *children = page_children(index, page);
    size_t pages = 1;
    EACH_BIT (lane, page->lanes & may_fit) {
        if (fits >> lane & 1 || page->level <= lowest_level) {
            count->least += fits >> lane & 1 ? children->sizes[lane] : 0;
            count->most += children->sizes[lane];
        } else {
            pages += index_count_fitting(index, plan, children->pages[lane], lowest_level, count);
        }
    }
    return pages;
}
