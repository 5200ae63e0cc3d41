// `punktd status` and `punktd list`.
#include <stdarg.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "daemon/control.h"

PRINTF(2, 3) static void print_row(const char *label, const char *format, ...)
{
    char text[PATH_MAX + 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    printf("%-11s %s\n", label, text);
}

static const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "none";
}

static double number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static bool flag_in(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static void print_outputs(const json_t *outputs)
{
    const json_t *output = NULL;
    size_t index = 0;
    if (!json_array_size(outputs))
        print_row("Recording", "none");
    json_array_foreach (outputs, index, output) {
        print_row(strcmp(text_in(output, "kind"), "push") == 0 ? "Push" : "Recording",
                  "%s: %s, %.0f dropped", text_in(output, "name"), text_in(output, "state"),
                  number_in(output, "dropped"));
        if (json_is_string(json_object_get(output, "error")))
            print_row("", "%s", text_in(output, "error"));
    }
}

static void print_sharing(const json_t *share)
{
    if (!json_is_string(json_object_get(share, "socket")))
        return;
    print_row("Sharing", "%s: %.0f reading", text_in(share, "socket"), number_in(share, "readers"));
    if (json_is_string(json_object_get(share, "error")))
        print_row("", "%s", text_in(share, "error"));
}

static void print_viewers(const json_t *status)
{
    const json_t *web = json_object_get(status, "web"), *viewer = NULL;
    size_t index = 0;
    if (json_is_object(web))
        print_row("Listening", "%s%s", text_in(web, "listen"),
                  json_is_string(json_object_get(web, "fingerprint")) ? ", with TLS" : "");
    const json_t *moonlight = json_object_get(status, "moonlight");
    if (json_is_object(moonlight)) {
        print_row("Moonlight", "%s, running %s", text_in(moonlight, "listen"),
                  text_in(moonlight, "app"));
        print_row("", "%s", text_in(moonlight, "discovery"));
    }
    json_array_foreach (json_object_get(json_object_get(moonlight, "pairing"), "waiting"), index,
                        viewer)
        print_row("", "%s is waiting for punktd pair PIN", json_string_value(viewer));
    json_array_foreach (json_object_get(status, "viewers"), index, viewer)
        print_row(index ? "" : "Viewers", "%.0f: %s, %s, for %.0f s, %.1f Mbit/s, %.0f ms",
                  number_in(viewer, "id"), text_in(viewer, "address"), text_in(viewer, "role"),
                  number_in(viewer, "seconds"), number_in(viewer, "estimate") / 1e6,
                  number_in(viewer, "rtt"));
}

static void print_streams(const json_t *streams)
{
    const json_t *stream = NULL, *name = NULL;
    size_t index = 0, i = 0;
    json_array_foreach (streams, index, stream) {
        char names[1024] = "";
        json_array_foreach (json_object_get(stream, "subscribers"), i, name)
            text_append(names, sizeof names, "%s%s", i ? ", " : "", json_string_value(name));
        print_row(index ? "" : "Streams", "%s %.0fx%.0f by %s, %.1f Mbit/s, %.0f dropped: %s",
                  text_in(stream, "codec"), number_in(stream, "width"), number_in(stream, "height"),
                  text_in(stream, "encoder"), number_in(stream, "bitrate") / 1e6,
                  number_in(stream, "dropped"), names);
        if (json_is_string(json_object_get(stream, "refused")))
            print_row("", "%s", text_in(stream, "refused"));
    }
}

static void print_summary(const json_t *status)
{
    const json_t *frames = json_object_get(status, "frames");
    print_row("State", "%s", text_in(status, "state"));
    print_row("", "%s", text_in(status, "detail"));
    print_row("Source", "%s", text_in(status, "source"));
    print_row("Route", "%s", text_in(status, "route"));
    print_row("Encoder", "%s, up to %g Mbit/s", text_in(status, "encoder"),
              number_in(status, "bitrate") / 1e6);
    print_streams(json_object_get(status, "streams"));
    print_row("Sound", "%s", text_in(status, "sound"));
    print_outputs(json_object_get(status, "outputs"));
    const json_t *replay = json_object_get(status, "replay");
    if (json_is_object(replay))
        print_row("Replay", "%.0f s are kept, in %.1f MiB", number_in(replay, "seconds"),
                  number_in(replay, "bytes") / (1 << 20));
    print_sharing(json_object_get(status, "share"));
    print_viewers(status);
    print_row("Frames", "%.0f captured, %.0f encoded, %.0f dropped, %.0f refused",
              number_in(frames, "captured"), number_in(frames, "encoded"),
              number_in(frames, "dropped"), number_in(frames, "refused"));
    if (number_in(status, "engine_pid") > 0)
        print_row("Engine", "process %.0f, after %.0f restarts", number_in(status, "engine_pid"),
                  number_in(status, "engine_restarts"));
    const json_t *inhibited = json_object_get(status, "inhibited");
    bool idle = flag_in(inhibited, "idle"), sleep = flag_in(inhibited, "sleep");
    if (idle || sleep)
        print_row("Inhibits", "%s", idle && sleep ? "idle and sleep" : idle ? "idle" : "sleep");
    if (json_is_string(json_object_get(status, "reload_error")))
        print_row("Old config", "the new one was refused: %s", text_in(status, "reload_error"));
}

static void print_tables(const json_t *status)
{
    const char *name = NULL;
    json_t *value = NULL;
    if (number_in(json_object_get(status, "frames"), "encoded") > 0) {
        printf("\n%-11s %8s %8s\n", "Delay, ms", "p50", "p99");
        json_object_foreach (json_object_get(status, "latency"), name, value)
            printf("  %-9s %8.2f %8.2f\n", name, number_in(value, "p50"), number_in(value, "p99"));
    }
    json_t *skipped = json_object_get(status, "skipped");
    if (json_object_size(skipped))
        puts("\nPassed over");
    json_object_foreach (skipped, name, value) {
        char label[32];
        snprintf(label, sizeof label, "  %s", name);
        print_row(label, "%s", text_in(skipped, name));
    }
}

int command_status(const struct invocation *invocation)
{
    json_auto_t *status = ask_daemon(invocation, json_pack("{ss}", "command", "status"));
    if (!status)
        return EXIT_FAILURE;
    if (invocation->json) {
        json_dumpf(status, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        putchar('\n');
    } else {
        print_summary(status);
        print_tables(status);
    }
    return EXIT_SUCCESS;
}

int command_list(const struct invocation *invocation)
{
    json_auto_t *statuses = control_ask_all(), *list = json_array();
    const char *name = NULL;
    json_t *status = NULL;
    json_object_foreach (statuses, name, status) {
        json_t *listen = json_object_get(json_object_get(status, "web"), "listen");
        int viewers = (int)json_array_size(json_object_get(status, "viewers"));
        json_array_append_new(list, json_pack("{ss ss ss sO? si}", "name", name, "state",
                                              text_in(status, "state"), "detail",
                                              text_in(status, "detail"), "listen", listen,
                                              "viewers", viewers));
        if (!invocation->json)
            print_row(name, "%-9s %-21s %d watching", text_in(status, "state"),
                      listen ? json_string_value(listen) : "-", viewers);
    }
    if (invocation->json) {
        json_dumpf(list, stdout, JSON_INDENT(2));
        putchar('\n');
    } else if (!json_array_size(list)) {
        log_info("punktd is not running for this user");
    }
    return EXIT_SUCCESS;
}
