/* Implements chart.h. */
#include "base/output/chart.h"

#include "base/output/markup.h"
#include "base/output/terminal.h"

#include <math.h>

enum {
    SIDE = 576,
    LETTER = 7, /* the widest that a letter is likely to be */
    ROW = 22,
    MAX_LABEL = 64,
    MAX_MARKS = 20, /* on one line */
};

/* This is Okabe and Ito's palette for colour-blind readers, without the yellow, which is faint on
 * white. */
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#000000"};
static const char *const dashes[] = {"none", "7 4", "2 3"};
static const char *const marks[] = {"m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m-3.5-3.5h7v7h-7z",
                                    "m0-5l4.5 8h-9z", "m0-5l5 5l-5 5l-5-5z", "m0 5l4.5-8h-9z"};

struct frame {
    double left, top, right, bottom;
};

static void add_label(struct text *out, double x, double y, const char *attributes,
                      const char *text)
{
    struct text open = {0};
    text_add(&open, "text x='%.1f' y='%.1f' %s", x, y, attributes);
    markup_element(out, open.at, text);
    vec_free(&open);
}

/* Draws a name, shortened if it is long, and returns its width. If `out` is NULL it only
 * measures. */
static double add_name(struct text *out, double x, double y, const char *attributes,
                       const char *name)
{
    struct text cut = {0};
    size_t length = text_clip(name, MAX_LABEL);
    text_add(&cut, "%.*s%s", (int)length, name, name[length] ? "..." : "");
    double width = (double)(LETTER * terminal_measure(text_view(&cut)));
    if (out)
        add_label(out, x, y, attributes, text_view(&cut));
    vec_free(&cut);
    return width;
}

static void add_mark(struct text *out, size_t series, double x, double y)
{
    text_add(out, "<path d='M%.1f %.1f%s' fill='%s'/>\n", x, y, marks[series % COUNT_OF(marks)],
             colours[series % COUNT_OF(colours)]);
}

static void add_rule(struct text *out, struct frame ends, const char *colour)
{
    text_add(out, "<path d='M%.1f %.1fL%.1f %.1f' stroke='%s'/>\n", ends.left, ends.top, ends.right,
             ends.bottom, colour);
}

/* Draws the legend under the title, in as many lines as it takes. Returns the y at which it
 * ends. */
static double add_legend(struct text *out, const struct chart *chart, double width)
{
    double x = 20, y = 50, key = chart->rows ? 10 : 36;
    for (size_t i = 0; i < chart->series_count; i++) {
        double own = add_name(NULL, 0, 0, "", chart->series[i].name) + key + 20;
        if (x > 20 && x + own > width) {
            x = 20;
            y += 18;
        }
        if (out && !chart->rows)
            text_add(
                out,
                "<path d='M%.1f %.1fh%.0f' stroke='%s' stroke-width='2' stroke-dasharray='%s'/>\n",
                x, y - 4, key, colours[i % COUNT_OF(colours)], dashes[i % COUNT_OF(dashes)]);
        if (out)
            add_mark(out, i, x + key / 2, y - 4);
        add_name(out, x + key + 5, y, "", chart->series[i].name);
        x += own;
    }
    return y + 18;
}

static void begin(struct text *out, const struct chart *chart, double width, double height)
{
    text_add(out,
             "<svg xmlns='http://www.w3.org/2000/svg' width='%.0f' height='%.0f' viewBox='0 0 %.0f "
             "%.0f' role='img' font-family='sans-serif' font-size='12' fill='#222'>\n",
             width, height, width, height);
    markup_element(out, "title", chart->title);
    text_add(out, "<rect width='100%%' height='100%%' fill='#fff'/>\n");
    add_name(out, 20, 26, "font-size='15' font-weight='bold'", chart->title);
    add_legend(out, chart, width);
}

static void end(struct text *out, const struct chart *chart, struct frame frame)
{
    add_rule(out, (struct frame){frame.left, frame.bottom, frame.right, frame.bottom}, "#222");
    add_label(out, (frame.left + frame.right) / 2, frame.bottom + 38, "text-anchor='middle'",
              chart->x_label);
    text_add(out, "</svg>\n");
}

static void add_x_tick(struct text *out, struct frame frame, double x, const char *label)
{
    add_rule(out, (struct frame){x, frame.top, x, frame.bottom}, "#e3e3e3");
    add_label(out, x, frame.bottom + 17, "text-anchor='middle'", label);
}

/* Returns 1, 2 or 5 times a power of ten, such that at most eight steps reach `most`. */
static double tick_step(double most)
{
    double power = pow(10, floor(log10(most / 8)));
    return power * (most <= 8 * power ? 1 : most <= 16 * power ? 2 : most <= 40 * power ? 5 : 10);
}

static double step_of(const struct series *series)
{
    return series->step > 0 ? series->step : 1;
}

static double x_of(const struct chart *chart, const struct series *series, size_t point)
{
    return chart->first_x + (double)point * step_of(series);
}

static void add_line(struct text *out, const struct chart *chart, size_t index, struct frame frame,
                     double x_scale, double y_scale)
{
    const struct series *series = &chart->series[index];
    text_add(out,
             "<polyline fill='none' stroke='%s' stroke-width='2' stroke-dasharray='%s' points='",
             colours[index % COUNT_OF(colours)], dashes[index % COUNT_OF(dashes)]);
    for (size_t i = 0; i < series->count; i++)
        text_add(out, "%.1f,%.1f ", frame.left + x_of(chart, series, i) * x_scale,
                 frame.bottom - series->values[i] * y_scale);
    text_add(out, "'/>\n");
    size_t stride = series->count / MAX_MARKS + 1;
    for (size_t i = (series->count - 1) % stride; i < series->count; i += stride)
        add_mark(out, index, frame.left + x_of(chart, series, i) * x_scale,
                 frame.bottom - series->values[i] * y_scale);
}

void chart_lines(struct text *out, const struct chart *chart)
{
    double least_step = step_of(chart->series), most_x = least_step, most_y = 0;
    bool is_whole = true;
    EACH_OF (const struct series, s, chart->series, chart->series_count) {
        most_x = fmax(most_x, x_of(chart, s, s->count - 1));
        for (size_t i = 0; i < s->count; i++) {
            most_y = fmax(most_y, s->values[i]);
            is_whole &= s->values[i] == floor(s->values[i]);
        }
    }
    most_y = most_y > 1e-30 ? most_y : 1;
    double x_step = fmax(tick_step(most_x), least_step), y_step = fmax(tick_step(most_y), is_whole);
    int x_ticks = (int)ceil(most_x / x_step), y_ticks = (int)ceil(most_y / y_step);
    struct frame frame = {76, add_legend(NULL, chart, SIDE), SIDE - 24, SIDE - 50};
    char label[32];
    begin(out, chart, SIDE, SIDE);
    for (int i = 0; i <= x_ticks; i++) {
        (void)snprintf(label, sizeof label, "%.7g", i * x_step);
        add_x_tick(out, frame, frame.left + (frame.right - frame.left) * i / x_ticks, label);
    }
    for (int i = 0; i <= y_ticks; i++) {
        double y = frame.bottom - (frame.bottom - frame.top) * i / y_ticks;
        (void)snprintf(label, sizeof label, "%.7g", i * y_step);
        add_rule(out, (struct frame){frame.left, y, frame.right, y}, "#e3e3e3");
        add_label(out, frame.left - 8, y + 4, "text-anchor='end'", label);
    }
    add_label(out, -(frame.top + frame.bottom) / 2, 20,
              "text-anchor='middle' transform='rotate(-90)'", chart->y_label);
    for (size_t i = 0; i < chart->series_count; i++)
        add_line(out, chart, i, frame, (frame.right - frame.left) / (x_ticks * x_step),
                 (frame.bottom - frame.top) / (y_ticks * y_step));
    end(out, chart, frame);
}

/* Draws a grid line at each power of ten. A short axis also has lines at 2 and 5, and a tall chart
 * repeats its labels on top. */
static void add_decades(struct text *out, struct frame frame, int first, int last)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    static const double factors[] = {1, 2, 5};
    double scale = (frame.right - frame.left) / (last - first);
    for (int decade = first; decade <= last; decade++) {
        int unit = decade < -9 ? 0 : decade >= 0 ? 3 : (decade + 9) / 3;
        for (size_t i = 0; i < (last - first <= 2 && decade < last ? COUNT_OF(factors) : 1); i++) {
            char label[32];
            double x = frame.left + scale * (decade - first + log10(factors[i]));
            (void)snprintf(label, sizeof label, "%g %s",
                           factors[i] * pow(10, decade + 9 - 3 * unit), units[unit]);
            add_x_tick(out, frame, x, label);
            if (frame.bottom - frame.top > SIDE)
                add_label(out, x, frame.top - 4, "text-anchor='middle'", label);
        }
    }
}

void chart_dots(struct text *out, const struct chart *chart)
{
    const struct series *all = chart->series;
    double least = INFINITY, most = 0, margin = 0;
    for (size_t row = 0; row < all->count; row++) {
        margin = fmax(margin, add_name(NULL, 0, 0, "", chart->rows[row]));
        EACH_OF (const struct series, s, all, chart->series_count) {
            if (s->values[row] <= 0)
                continue;
            least = fmin(least, s->lows && s->lows[row] > 0 ? s->lows[row] : s->values[row]);
            most = fmax(most, s->lows ? fmax(s->highs[row], s->values[row]) : s->values[row]);
        }
    }
    int first = most > 0 ? (int)floor(log10(least)) : 0,
        last = most > 0 ? (int)floor(log10(most)) + 1 : 1;
    double width = fmax(margin + 28 + fmax(420, 52 * (last - first)) + 30, SIDE),
           top = add_legend(NULL, chart, width);
    struct frame frame = {margin + 28, top, width - 30, top + ROW * (double)all->count};
    double scale = (frame.right - frame.left) / (last - first), origin = frame.left - first * scale;
    begin(out, chart, width, frame.bottom + 50);
    add_decades(out, frame, first, last);
    for (size_t row = 0; row < all->count; row++) {
        double y = top + ROW * ((double)row + 0.5);
        add_rule(out, (struct frame){frame.left, y, frame.right, y}, "#f0f0f0");
        add_name(out, frame.left - 8, y + 4, "text-anchor='end'", chart->rows[row]);
        for (size_t i = chart->series_count; i--;) {
            if (all[i].lows && all[i].lows[row] > 0 && all[i].highs[row] > 0)
                add_rule(out,
                         (struct frame){origin + log10(all[i].lows[row]) * scale, y,
                                        origin + log10(all[i].highs[row]) * scale, y},
                         colours[i % COUNT_OF(colours)]);
            if (all[i].values[row] > 0)
                add_mark(out, i, origin + log10(all[i].values[row]) * scale, y);
        }
    }
    end(out, chart, frame);
}
