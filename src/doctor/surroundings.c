#include "doctor/surroundings.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "daemon/control.h"
#include "daemon/input/uinput.h"
#include "engine/candidates.h"

void print_finding(const char *verdict, const char *subject, const char *text)
{
    struct error line;
    TEXT_COPY(line.text, text);
    text_make_printable(line.text);
    printf("  %-4s %-20s %s\n", verdict, subject, line.text);
}

// How many files match, and how many of those this user may open in this way.
static size_t count_files(const char *pattern, int mode, size_t *usable)
{
    glob_t files = {0};
    glob(pattern, GLOB_BRACE, NULL, &files);
    size_t count = files.gl_pathc;
    for (size_t i = 0; usable && i < count; i++)
        *usable += access(files.gl_pathv[i], mode) == 0;
    globfree(&files);
    return count;
}

static bool exists(const char *pattern)
{
    return count_files(pattern, F_OK, NULL) > 0;
}

static bool in_container(void)
{
    return getenv("container") || exists("{/.dockerenv,/run/.containerenv}") ||
           getenv("KUBERNETES_SERVICE_HOST") || getenv("NVIDIA_VISIBLE_DEVICES");
}

static void report_render_nodes(void)
{
    size_t usable = 0, count = count_files("/dev/dri/renderD*", R_OK | W_OK, &usable);
    if (usable)
        print_finding("ok", "/dev/dri", "has a render node that this user can open");
    else if (count)
        print_finding("no", "/dev/dri",
                      "no permission: add this user to the group render, and log in again");
    else if (in_container())
        print_finding("no", "/dev/dri",
                      "missing in this container: pass it in, with --device /dev/dri");
    else
        print_finding("no", "/dev/dri",
                      "missing: there is no GPU, or its kernel driver is not loaded (for "
                      "NVIDIA, nvidia-drm with modeset=1); in a container, pass it in");
}

// The variable holds paths between colons.
static void report_chosen_icd(const char *subject, const char *variable)
{
    char paths[1024], *rest = paths;
    TEXT_COPY(paths, getenv(variable));
    bool found = false;
    while (rest && !found)
        found = access(strsep(&rest, ":"), R_OK) == 0;
    struct error text;
    error_set(&text, found ? "chosen by %s" : "%s names no file that can be read", variable);
    print_finding(found ? "ok" : "no", subject, text.text);
}

static void report_icd(const char *subject, const char *variable, const char *files, bool nvidia)
{
    if (getenv(variable)) {
        report_chosen_icd(subject, variable);
        return;
    }
    char pattern[256];
    snprintf(pattern, sizeof pattern, "{/etc,/usr/share,/usr/local/share}/%s/*%s*.json", files,
             nvidia ? "nvidia" : "");
    struct error text;
    bool found = exists(pattern);
    if (found)
        error_set(&text, "found in %s", files);
    else
        error_set(&text, "none%s in /usr/share/%s: install the driver's, or name it in %s",
                  nvidia ? " of NVIDIA's" : "", files, variable);
    print_finding(found ? "ok" : "no", subject, text.text);
}

// NVIDIA's container runtime brings in only the parts of the driver that this variable names.
static void report_capabilities(void)
{
    const char *list = getenv("NVIDIA_DRIVER_CAPABILITIES");
    bool enough =
        list && (strstr(list, "all") ||
                 (strstr(list, "compute") && strstr(list, "video") && strstr(list, "graphics")));
    struct error text;
    error_set(&text, "NVIDIA_DRIVER_CAPABILITIES is %s%s", list ? list : "not set",
              enough ? "" : ": start the container with it set to all");
    print_finding(enough ? "ok" : "no", "container", text.text);
}

static void report_uinput(void)
{
    struct error error;
    bool usable = uinput_is_usable(&error);
    print_finding(usable ? "ok" : "no", "gamepads", usable ? "can be made" : error.text);
}

static bool takes_dmabufs(const char *route)
{
    for (const struct route_type *const *type = all_routes; *type; type++) {
        if (strcmp((*type)->name, route) == 0)
            return (*type)->takes_dmabufs;
    }
    return false;
}

static void report_desktop(const char *instance)
{
    struct error error;
    json_auto_t *status = control_ask(instance, json_pack("{ss}", "command", "status"), &error);
    const char *route = json_string_value(json_object_get(status, "route"));
    const char *reason =
        json_string_value(json_object_get(json_object_get(status, "skipped"), "vulkan"));
    if (!route)
        print_finding("?", "desktop",
                      "no daemon is capturing it. One that renders in software sends no "
                      "dmabufs, which routes direct, vulkan and egl need");
    else if (takes_dmabufs(route))
        print_finding("ok", "desktop", "sends dmabufs");
    else
        print_finding("no", "desktop",
                      reason ? reason : "sends shared memory, as [video] route asks");
}

void surroundings_report(const char *instance)
{
    bool nvidia =
        exists("{/dev/nvidiactl,/proc/driver/nvidia}") || getenv("NVIDIA_VISIBLE_DEVICES");
    report_render_nodes();
    bool older_name = getenv("VK_ICD_FILENAMES") && !getenv("VK_DRIVER_FILES");
    report_icd("Vulkan ICD file", older_name ? "VK_ICD_FILENAMES" : "VK_DRIVER_FILES",
               "vulkan/icd.d", nvidia);
    report_icd("EGL ICD file", "__EGL_VENDOR_LIBRARY_FILENAMES", "glvnd/egl_vendor.d", nvidia);
    if (nvidia && in_container())
        report_capabilities();
    report_uinput();
    report_desktop(instance);
}
