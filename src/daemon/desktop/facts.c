#include "daemon/desktop/facts.h"

#include <string.h>

#include "base/text.h"

const struct monitor_info *desktop_facts_named(const struct desktop_facts *facts, const char *name)
{
    for (int i = 0; i < facts->monitor_count; i++) {
        if (strcmp(facts->monitors[i].name, name) == 0)
            return &facts->monitors[i];
    }
    return NULL;
}

const struct monitor_info *desktop_facts_find(const struct desktop_facts *facts, const char *name,
                                              struct error *error)
{
    bool is_auto = strcmp(name, "auto") == 0, is_virtual = strcmp(name, "virtual") == 0;
    const struct monitor_info *first = NULL;
    char names[256] = "";
    for (int i = 0; i < facts->monitor_count; i++) {
        const struct monitor_info *monitor = &facts->monitors[i];
        if (strcmp(name, monitor->name) == 0 || (is_auto && monitor->is_primary) ||
            (is_virtual && monitor->is_virtual))
            return monitor;
        first = first && strverscmp(first->name, monitor->name) <= 0 ? first : monitor;
        text_append(names, sizeof names, "%s%s", i ? ", " : "", monitor->name);
    }
    if (is_auto && first)
        return first;
    if (is_auto)
        error_set(error, "waiting for a monitor: none is on");
    else
        error_set(error, "waiting for monitor %s (those that are on: %s)", name,
                  names[0] ? names : "none");
    return NULL;
}
