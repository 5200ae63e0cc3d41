// `punktd monitors`: what `[capture] monitor` can name.
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "doctor/survey.h"

// `chosen` is the one that the settings lead to, or NULL.
static void print_json(const struct desktop_facts *facts, const struct monitor_info *chosen)
{
    json_auto_t *list = json_array();
    for (int i = 0; i < facts->monitor_count; i++) {
        const struct monitor_info *monitor = &facts->monitors[i];
        const struct json_field fields[] = {
            {"name", json_from_text(monitor->name)},
            {"width", json_integer(monitor->size.width)},
            {"height", json_integer(monitor->size.height)},
            {"rate", monitor->rate > 0 ? json_real(monitor->rate) : json_null()},
            {"scale", json_real(monitor->scale)},
            {"primary", json_boolean(monitor->is_primary)},
            {"virtual", json_boolean(monitor->is_virtual)},
            {"chosen", json_boolean(monitor == chosen)},
        };
        json_array_append_new(list, json_add_fields(json_object(), fields, ARRAY_SIZE(fields)));
    }
    json_dumpf(list, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
}

static void print_monitor(const struct monitor_info *monitor, bool is_chosen)
{
    char line[160];
    snprintf(line, sizeof line, "%c %-14s %dx%d", is_chosen ? '*' : ' ', monitor->name,
             monitor->size.width, monitor->size.height);
    if (monitor->rate > 0)
        text_append(line, sizeof line, " at %.4g Hz", monitor->rate);
    text_append(line, sizeof line, ", scale %.3g%s%s", monitor->scale,
                monitor->is_primary ? ", primary" : "", monitor->is_virtual ? ", virtual" : "");
    text_make_printable(line);
    puts(line);
}

int command_monitors(const struct invocation *invocation)
{
    const struct config *config = &invocation->config;
    struct survey survey;
    struct error error;
    if (!survey_take(&survey, config, invocation->instance, &error)) {
        log_error("there is no desktop: %s", error.text);
        return EXIT_FAILURE;
    }
    const struct desktop_facts *facts = &survey.facts;
    if (!facts->monitor_count && !facts->can_add_monitor) {
        log_error("%s names no monitor. The picture: %s", survey.title, facts->picture);
        return EXIT_FAILURE;
    }
    const struct monitor_info *chosen = desktop_facts_find(facts, config->monitor, &error);
    if (invocation->json) {
        print_json(facts, chosen);
        return EXIT_SUCCESS;
    }
    for (int i = 0; i < facts->monitor_count; i++)
        print_monitor(&facts->monitors[i], &facts->monitors[i] == chosen);
    bool adds_one = !chosen && (strcmp(config->monitor, "auto") == 0 ||
                                strcmp(config->monitor, "virtual") == 0);
    if (facts->can_add_monitor)
        printf("%c %-14s one that punktd adds\n", adds_one ? '*' : ' ', "virtual");
    return EXIT_SUCCESS;
}
