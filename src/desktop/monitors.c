#include "desktop/monitors.h"

#include <string.h>

#include "base/text.h"

#define LOGICAL_MONITOR "iiduba(ssss)a{sv}"
#define VIRTUAL_PREFIX "Meta-"

// A logical monitor shows on one connector, or mirrored on several.
static int read_logical_monitor(sd_bus_message *reply, struct monitors *monitors)
{
    int primary = 0;
    int result = sd_bus_message_read(reply, "iidub", NULL, NULL, NULL, NULL, &primary);
    if (result >= 0)
        result = sd_bus_message_enter_container(reply, 'a', "(ssss)");
    const char *connector = NULL;
    while (result >= 0 &&
           (result = sd_bus_message_read(reply, "(ssss)", &connector, NULL, NULL, NULL)) > 0) {
        // A real monitor comes before a virtual one, even if that is the primary.
        bool real = strncmp(connector, VIRTUAL_PREFIX, strlen(VIRTUAL_PREFIX)) != 0;
        if (real == monitors->has_real ? primary || !monitors->primary[0] : real)
            TEXT_COPY(monitors->primary, connector);
        monitors->has_real |= real;
        text_append(monitors->all, sizeof monitors->all, "%s%s", monitors->all[0] ? ", " : "",
                    connector);
    }
    if (result >= 0)
        result = sd_bus_message_exit_container(reply);
    if (result >= 0)
        result = sd_bus_message_skip(reply, "a{sv}");
    return result < 0 ? result : sd_bus_message_exit_container(reply);
}

int monitors_read(sd_bus_message *reply, struct monitors *monitors)
{
    *monitors = (struct monitors){0};
    int result = sd_bus_message_skip(reply, "ua((ssss)a(siiddada{sv})a{sv})");
    if (result >= 0)
        result = sd_bus_message_enter_container(reply, 'a', "(" LOGICAL_MONITOR ")");
    while (result >= 0 &&
           (result = sd_bus_message_enter_container(reply, 'r', LOGICAL_MONITOR)) > 0)
        result = read_logical_monitor(reply, monitors);
    return result;
}
