// `punktd bench`: how long each route and encoder takes on this machine.
#include "base/text.h"
#include "cli/cli.h"
#include "doctor/timings.h"
#include "engine/candidates.h"

static bool measure(struct rig *rig, struct error *report)
{
    struct timing timings[TIMED_COUNT];
    if (!timings_measure(rig, timings, report))
        return false;
    report->text[0] = '\0';
    for (int i = 0; i < TIMED_COUNT; i++)
        text_append(report->text, sizeof report->text, " %7.3f %7.3f ", timings[i].p50,
                    timings[i].p99);
    text_append(report->text, sizeof report->text, " %s", chain_route(&rig->chain)->device);
    return true;
}

static int bench_size(const struct config *config, struct size size)
{
    printf("%dx%d in %s, all of it changing; p50 and p99 in ms\n%-17s %15s  %15s  %15s\n",
           size.width, size.height, codec_format_title(config_codec_format(config)).text, "",
           "convert", "cursor alone", "encode");
    int timed = 0;
    for (const struct encoder_type *const *encoder = all_encoders; *encoder; encoder++) {
        for (const struct route_type *const *route = all_routes; *route; route++) {
            struct rig_setup setup = {config, *route, *encoder, size.width & ~1, size.height & ~1};
            struct error report;
            if (!rig_run(&setup, measure, &report))
                continue;
            printf("%-9s %-7s%s\n", (*encoder)->name, (*route)->name, report.text);
            timed++;
        }
    }
    putchar('\n');
    return timed;
}

int command_bench(const struct invocation *invocation)
{
    const struct config *config = &invocation->config;
    int timed = config->size.width ? bench_size(config, config->size)
                                   : bench_size(config, (struct size){1920, 1080}) +
                                         bench_size(config, (struct size){3840, 2160});
    puts("What is not listed does not work here: punktd doctor says why.");
    return timed ? EXIT_SUCCESS : EXIT_FAILURE;
}
