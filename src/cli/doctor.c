// `punktd doctor`: what works on this machine, what does not, and the remedy.
#include "base/text.h"
#include "cli/cli.h"
#include "doctor/formats.h"
#include "doctor/redact.h"
#include "doctor/surroundings.h"
#include "doctor/survey.h"
#include "doctor/timings.h"
#include "doctor/versions.h"
#include "engine/candidates.h"
#include "engine/examine.h"

static bool examine_rig(struct rig *rig, struct error *report)
{
    return examine(&rig->chain, NULL, report) == EXAM_PASSED;
}

static bool examine_with_figures(struct rig *rig, struct error *report)
{
    double off_by;
    if (examine(&rig->chain, &off_by, report) != EXAM_PASSED)
        return false;
    if (off_by >= 0)
        text_append(report->text, sizeof report->text, "; decoded colours off by %g of 255",
                    off_by);
    return true;
}

static bool time_rig(struct rig *rig, struct error *report)
{
    struct timing times[TIMED_COUNT];
    if (!timings_measure(rig, times, report))
        return false;
    error_set(report, "convert %.2f ms (p99 %.2f), encode %.2f ms (p99 %.2f)",
              times[TIMED_CONVERT].p50, times[TIMED_CONVERT].p99, times[TIMED_ENCODE].p50,
              times[TIMED_ENCODE].p99);
    return true;
}

// A pair that takes test cards may yet fail at a screen's size.
static void report_timings(struct rig_setup setup)
{
    struct size size = setup.config->size.width ? setup.config->size : (struct size){1920, 1080};
    setup.width = align_down(size.width, 2);
    setup.height = align_down(size.height, 2);
    char subject[32];
    snprintf(subject, sizeof subject, "  at %dx%d", setup.width, setup.height);
    struct error report;
    print_finding(rig_run(&setup, time_rig, &report) ? "" : "no", subject, report.text);
}

// Returns whether one of the pairs that the config allows works.
static bool examine_encoder(const struct config *config, const struct encoder_type *encoder,
                            bool with_figures)
{
    rig_task *exam = with_figures ? examine_with_figures : examine_rig;
    struct rig_setup setup = {config, &cpu_route, encoder};
    struct error with_cpu;
    // The cpu route needs no driver, so what fails with it is the encoder.
    if (!rig_run(&setup, exam, &with_cpu)) {
        print_finding("no", encoder->name, with_cpu.text);
        return false;
    }
    bool usable = false;
    for (const struct route_type *const *route = all_routes; *route; route++) {
        char pair[64];
        snprintf(pair, sizeof pair, "%s from %s", encoder->name, (*route)->name);
        setup.route = *route;
        struct error report = with_cpu;
        bool works = *route == &cpu_route || rig_run(&setup, exam, &report);
        print_finding(works ? "ok" : "no", pair, report.text);
        if (works && with_figures)
            report_timings(setup);
        usable |= works && choice_allows(config->route, (*route)->name);
    }
    return usable && choice_allows(config->encoder, encoder->name);
}

static void report_formats(const struct config *config)
{
    puts("\nWhat [video] codec, chroma and depth can be");
    for (const struct encoder_type *const *encoder = all_encoders; *encoder; encoder++) {
        struct error report;
        if (formats_list(config, *encoder, &report))
            print_finding("", (*encoder)->name, report.text);
    }
}

static int report_all(const void *data)
{
    const struct invocation *invocation = data;
    struct config config = invocation->config;

    if (invocation->report) {
        puts("Versions");
        versions_report(&config);
        putchar('\n');
    }
    puts("This machine");
    surroundings_report(invocation->instance);
    puts("\nThis desktop");
    bool has_desktop = survey_report(&config, invocation->instance);
    printf("\nEncoders and routes for %s, the preferred ones first\n",
           codec_format_title(config_codec_format(&config)).text);
    bool usable = false;
    for (const struct encoder_type *const *encoder = all_encoders; *encoder; encoder++)
        usable |= examine_encoder(&config, *encoder, invocation->report);
    for (const struct missing_encoder *missing = missing_encoders; missing->name; missing++)
        print_finding("no", missing->name, missing->reason);
    report_formats(&config);

    if (!has_desktop)
        puts("\nThere is no desktop to show yet: see \"This desktop\" above.");
    printf("\npunktd %s stream with encoder = %s and route = %s.\n", usable ? "can" : "cannot",
           config.encoder, config.route);
    return usable ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_doctor(const struct invocation *invocation)
{
    return invocation->report ? run_redacted(report_all, invocation) : report_all(invocation);
}
