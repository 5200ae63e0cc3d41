// `punktd doctor`: what works on this machine, what does not, and the remedy.
#include "cli/cli.h"
#include "doctor/formats.h"
#include "doctor/rig.h"
#include "doctor/surroundings.h"
#include "doctor/survey.h"
#include "engine/candidates.h"
#include "engine/examine.h"

static bool examine_rig(struct rig *rig, struct error *report)
{
    return examine(&rig->chain, report) == EXAM_PASSED;
}

// Returns whether one of the pairs that the config allows works.
static bool examine_encoder(const struct config *config, const struct encoder_type *encoder)
{
    struct rig_setup setup = {config, &cpu_route, encoder};
    struct error with_cpu;
    // The cpu route needs no driver, so what fails with it is the encoder.
    if (!rig_run(&setup, examine_rig, &with_cpu)) {
        print_finding("no", encoder->name, with_cpu.text);
        return false;
    }
    bool usable = false;
    for (const struct route_type *const *route = all_routes; *route; route++) {
        char pair[64];
        snprintf(pair, sizeof pair, "%s from %s", encoder->name, (*route)->name);
        setup.route = *route;
        struct error report = with_cpu;
        bool works = *route == &cpu_route || rig_run(&setup, examine_rig, &report);
        print_finding(works ? "ok" : "no", pair, report.text);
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

int command_doctor(const struct invocation *invocation)
{
    struct config config = invocation->config;

    puts("This machine");
    surroundings_report(invocation->instance);
    puts("\nThis desktop");
    survey_report(&config, invocation->instance);
    printf("\nEncoders and routes for %s, the preferred ones first\n",
           codec_format_title(config_codec_format(&config)).text);
    bool usable = false;
    for (const struct encoder_type *const *encoder = all_encoders; *encoder; encoder++)
        usable |= examine_encoder(&config, *encoder);
    for (const struct missing_encoder *missing = missing_encoders; missing->name; missing++)
        print_finding("no", missing->name, missing->reason);
    report_formats(&config);

    printf("\npunktd %s stream with encoder = %s and route = %s.\n", usable ? "can" : "cannot",
           config.encoder, config.route);
    return usable ? EXIT_SUCCESS : EXIT_FAILURE;
}
