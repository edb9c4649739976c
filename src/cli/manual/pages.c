/* Writes manual pages with the man macros of roff. */
#include "cli/manual/manual.h"

#include <stowplan/stowplan.h>

static const char *const environment[][2] = {
    {"KUBECONFIG", "the files that describe live clusters, as for kubectl"},
    {"NOMAD_NAMESPACE", "the namespace of Nomad jobs that name none"},
    {"STOWPLAN_SERVICE_ACCOUNT", "in a pod, another folder for the token and ca.crt"},
    {"STOWPLAN_VECTOR",
     "forces an instruction set: avx512, avx2 or portable; all give the same answers"},
    {"NO_COLOR, COLUMNS", "turn colour off, and set the width of tables"},
};

/* Escapes text for roff. Hyphens and quotes must stay as they are typed, so that they can be
 * copied. */
static void add_words(struct text *out, const char *words)
{
    for (const char *at = words; *at; at++) {
        bool begins_line = out->at[out->count - 1] == '\n';
        if (*at == '-' || *at == '\\' || *at == '\'')
            text_add(out, "%s", *at == '-' ? "\\-" : *at == '\\' ? "\\e" : "\\(aq");
        else
            text_add(out, "%s%c", begins_line && *at == '.' ? "\\&" : "", *at);
    }
}

static void add_line(struct text *out, const char *macros, const char *words)
{
    text_add(out, "%s", macros);
    add_words(out, words);
    text_add(out, "%s", text_ends(words, "\n") ? "" : "\n");
}

static void add_verbatim(struct text *out, const char *section, const char *words)
{
    text_add(out, ".SH %s\n", section);
    add_line(out, ".nf\n", words);
    text_add(out, ".fi\n");
}

static void add_command(struct text *out, const struct command *command)
{
    text_add(out, ".SH SYNOPSIS\n.B stowplan %s\n", command->name);
    text_add(out, "[FLAGS]%s%s\n", command->argument ? " " : "",
             command->argument ? command->argument : "");
    add_verbatim(out, "DESCRIPTION", command->about);
    text_add(out, ".SH OPTIONS\n");
    EACH_FLAG (flag, command) {
        text_add(out, ".TP\n\\fB");
        if (flag->letter)
            text_add(out, "\\-%c, ", flag->letter);
        text_add(out, "\\-\\-");
        add_words(out, flag->name);
        text_add(out, "\\fR \\fI%s\\fR\n", flag->value ? flag->value : "");
        add_line(out, "", flag->help);
    }
    add_verbatim(out, "EXAMPLES", command->examples);
}

static void add_program(struct text *out)
{
    text_add(
        out,
        ".SH SYNOPSIS\n.B stowplan\nCOMMAND [FLAGS]\n.br\n.B kubectl stowplan\nCOMMAND [FLAGS]\n");
    add_line(out, ".SH DESCRIPTION\n",
             "As a plugin of kubectl it reads the current context, unless it is given -c.");
    text_add(out, ".SH COMMANDS\n");
    for (size_t i = 0; commands[i]; i++) {
        text_add(out, ".TP\n.BR stowplan\\-%s (1)\n", commands[i]->name);
        add_line(out, "", commands[i]->summary);
    }
    add_verbatim(out, "INPUT", help_on_dumps);
    text_add(out, ".SH ENVIRONMENT\n");
    for (size_t i = 0; i < COUNT_OF(environment); i++) {
        add_line(out, ".TP\n.B ", environment[i][0]);
        add_line(out, "", environment[i][1]);
    }
}

void manual_page(struct text *out, const struct command *command)
{
    const char *dash = command ? "\\-" : "", *name = command ? command->name : "";
    text_add(out, ".TH stowplan%s%s 1 \"\" \"stowplan %s\"\n.SH NAME\nstowplan%s%s", dash, name,
             STOW_VERSION, dash, name);
    add_line(out, " \\- ", command ? command->summary : HELP_SUMMARY);
    if (command)
        add_command(out, command);
    else
        add_program(out);
    add_line(out, ".SH EXIT STATUS\n", help_on_statuses(command));
    text_add(out, ".SH SEE ALSO\n%s", command ? ".BR stowplan (1).\n" : "");
    text_add(out,
             "The manual is in\n.IR share/doc/stowplan ,\nunder the prefix of the installation.\n");
}
