// The driver's entry, and what it says that it can do.
#include "driver.h"

#include <unistd.h>
#include <va/va_drmcommon.h>

void *object_create(VADriverContextP driver, const char *kind, size_t size)
{
    static VAGenericID last_id;
    VAGenericID *object = handle_create(kind, size, driver->pDriverData);
    *object = ++last_id;
    return object;
}

void *object_find(VADriverContextP driver, const char *kind, VAGenericID id)
{
    VAGenericID *object = handle_next(kind, NULL);
    while (object && *object != id)
        object = handle_next(kind, object);
    REQUIRE(object, "%u is no live %s", id, kind);
    return handle_check(kind, object, driver->pDriverData);
}

static unsigned rate_modes(VADriverContextP driver, VAEntrypoint entry)
{
    const struct model *model = model_of(driver);
    return entry == VAEntrypointEncSlice     ? model->normal
           : entry == VAEntrypointEncSliceLP ? model->low_power
                                             : 0;
}

static uint32_t attribute(VADriverContextP driver, VAProfile profile, VAEntrypoint entry,
                          VAConfigAttribType type)
{
    switch (type) {
    case VAConfigAttribRTFormat:
        return profile_find(model_of(driver), profile)->surfaces;
    case VAConfigAttribEncAV1Ext2:
        return (VAConfigAttribValEncAV1Ext2){
            {.obu_size_bytes_minus1 = 3, .tx_mode_support = 4, .max_tile_num_minus1 = 127}}
            .value;
    case VAConfigAttribRateControl:
        return rate_modes(driver, entry);
    case VAConfigAttribEncPackedHeaders:
        return model_of(driver)->like_mesa
                   ? VA_ENC_PACKED_HEADER_NONE
                   : VA_ENC_PACKED_HEADER_SEQUENCE | VA_ENC_PACKED_HEADER_PICTURE |
                         VA_ENC_PACKED_HEADER_SLICE | VA_ENC_PACKED_HEADER_MISC;
    case VAConfigAttribEncMaxRefFrames:
        return 1 | 1 << 16; // B-frames are on offer, and a violation
    case VAConfigAttribEncMaxSlices:
        return model_of(driver)->recent ? MAX_SLICES : VA_ATTRIB_NOT_SUPPORTED;
    case VAConfigAttribEncSliceStructure:
        return !model_of(driver)->recent     ? VA_ATTRIB_NOT_SUPPORTED
               : model_of(driver)->like_mesa ? VA_ENC_SLICE_STRUCTURE_POWER_OF_TWO_ROWS
                                             : VA_ENC_SLICE_STRUCTURE_ARBITRARY_ROWS;
    default:
        return VA_ATTRIB_NOT_SUPPORTED;
    }
}

static VAStatus vaQueryConfigProfiles_(VADriverContextP driver, VAProfile *list, int *count)
{
    DRIVER_CALL();
    *count = 0;
    for (int i = 0; i < PROFILE_COUNT; i++)
        if (profile_find(model_of(driver), profiles[i].va))
            list[(*count)++] = profiles[i].va;
    return VA_STATUS_SUCCESS;
}

static VAStatus vaQueryConfigEntrypoints_(VADriverContextP driver, VAProfile profile,
                                          VAEntrypoint *list, int *count)
{
    DRIVER_CALL();
    strict_note("profile=%d", profile);
    if (!profile_find(model_of(driver), profile))
        return VA_STATUS_ERROR_UNSUPPORTED_PROFILE;
    *count = 0;
    list[(*count)++] = VAEntrypointVLD;
    if (model_of(driver)->normal)
        list[(*count)++] = VAEntrypointEncSlice;
    if (model_of(driver)->low_power)
        list[(*count)++] = VAEntrypointEncSliceLP;
    return VA_STATUS_SUCCESS;
}

static VAStatus vaGetConfigAttributes_(VADriverContextP driver, VAProfile profile,
                                       VAEntrypoint entry, VAConfigAttrib *list, int count)
{
    DRIVER_CALL();
    REQUIRE(profile_find(model_of(driver), profile) && rate_modes(driver, entry),
            "profile %d has no entry point %d", profile, entry);
    for (int i = 0; i < count; i++)
        list[i].value = attribute(driver, profile, entry, list[i].type);
    return VA_STATUS_SUCCESS;
}

static VAStatus vaCreateConfig_(VADriverContextP driver, VAProfile profile, VAEntrypoint entry,
                                VAConfigAttrib *list, int count, VAConfigID *id)
{
    DRIVER_CALL();
    REQUIRE(profile_find(model_of(driver), profile) && rate_modes(driver, entry),
            "profile %d has no entry point %d", profile, entry);
    struct config *config = object_create(driver, "config", sizeof *config);
    config->profile = profile_find(model_of(driver), profile);
    config->entry = entry;
    for (int i = 0; i < count; i++) {
        uint32_t offered = attribute(driver, profile, entry, list[i].type);
        REQUIRE(offered != VA_ATTRIB_NOT_SUPPORTED && !(list[i].value & ~offered),
                "attribute %d cannot be %#x", list[i].type, list[i].value);
        if (list[i].type == VAConfigAttribRateControl)
            config->rate_mode = list[i].value;
        if (list[i].type == VAConfigAttribEncPackedHeaders)
            config->packed_headers = list[i].value;
    }
    *id = config->id;
    return VA_STATUS_SUCCESS;
}

static VAStatus vaDestroyConfig_(VADriverContextP driver, VAConfigID id)
{
    STRICT_CALL();
    handle_destroy(object_find(driver, "config", id));
    return VA_STATUS_SUCCESS;
}

static VAStatus vaQuerySurfaceAttributes_(VADriverContextP driver, VAConfigID config,
                                          VASurfaceAttrib *list, unsigned *count)
{
    DRIVER_CALL();
    object_find(driver, "config", config);
    int max_size = strict_setting("STANDIN_VAAPI_MAX_SIZE", 4096);
    int facts[4 + SURFACE_KIND_COUNT][2] = {
        {VASurfaceAttribMinWidth, MIN_SIZE},
        {VASurfaceAttribMinHeight, MIN_SIZE},
        {VASurfaceAttribMaxWidth, max_size},
        {VASurfaceAttribMaxHeight, max_size},
    };
    for (int i = 0; i < SURFACE_KIND_COUNT; i++) {
        facts[4 + i][0] = VASurfaceAttribPixelFormat;
        facts[4 + i][1] = (int)surface_kinds[i].fourcc;
    }
    REQUIRE(!list || *count >= COUNT(facts), "the list is too short");
    *count = COUNT(facts);
    for (size_t i = 0; list && i < COUNT(facts); i++)
        list[i] = (VASurfaceAttrib){facts[i][0],
                                    VA_SURFACE_ATTRIB_GETTABLE,
                                    {VAGenericValueTypeInteger, {.i = facts[i][1]}}};
    return VA_STATUS_SUCCESS;
}

static VAStatus vaTerminate_(VADriverContextP driver)
{
    STRICT_CALL();
    handle_destroy(driver->pDriverData);
    return VA_STATUS_SUCCESS;
}

static void unexpected(void)
{
    STRICT_CALL();
    strict_violation("a call that an encoder has no use for");
}

// libva refuses a driver that lacks any of these.
static void offer_unused_calls(struct VADriverVTable *calls)
{
#define UNUSED_CALL(name) calls->name = (__typeof__(calls->name))unexpected
    UNUSED_CALL(vaQueryConfigAttributes);
    UNUSED_CALL(vaCreateSurfaces);
    UNUSED_CALL(vaBufferSetNumElements);
    UNUSED_CALL(vaQuerySurfaceStatus);
    UNUSED_CALL(vaSetImagePalette);
    UNUSED_CALL(vaGetImage);
    UNUSED_CALL(vaQuerySubpictureFormats);
    UNUSED_CALL(vaCreateSubpicture);
    UNUSED_CALL(vaDestroySubpicture);
    UNUSED_CALL(vaSetSubpictureImage);
    UNUSED_CALL(vaSetSubpictureChromakey);
    UNUSED_CALL(vaSetSubpictureGlobalAlpha);
    UNUSED_CALL(vaAssociateSubpicture);
    UNUSED_CALL(vaDeassociateSubpicture);
    UNUSED_CALL(vaQueryDisplayAttributes);
    UNUSED_CALL(vaGetDisplayAttributes);
    UNUSED_CALL(vaSetDisplayAttributes);
}

// A node of nodes.c holds its index. A real one, which cannot seek, plays the first model.
static int node_index(VADriverContextP driver)
{
    int fd = ((const struct drm_state *)driver->drm_state)->fd, index = 0;
    return lseek(fd, 0, SEEK_END) > 0 && pread(fd, &index, sizeof index, 0) > 0 ? index : 0;
}

static VAStatus vaInitialize_(VADriverContextP driver)
{
    DRIVER_CALL();
    struct display *display = driver->pDriverData = handle_create("display", sizeof *display, NULL);
    display->node = node_index(driver);
    display->model = model_of_node(display->node);
    REQUIRE(display->model, "STANDIN_DRI names no GPU for this node");
    strict_note("node=%d", display->node);

    driver->str_vendor = "stand-in";
    driver->max_profiles = COUNT(profiles);
    driver->max_entrypoints = 3;
    driver->max_image_formats = SURFACE_KIND_COUNT;
    driver->max_attributes = driver->max_subpic_formats = 1;
    struct VADriverVTable *calls = driver->vtable;
    calls->vaTerminate = vaTerminate_;
    calls->vaQueryConfigProfiles = vaQueryConfigProfiles_;
    calls->vaQueryConfigEntrypoints = vaQueryConfigEntrypoints_;
    calls->vaGetConfigAttributes = vaGetConfigAttributes_;
    calls->vaCreateConfig = vaCreateConfig_;
    calls->vaDestroyConfig = vaDestroyConfig_;
    calls->vaQuerySurfaceAttributes = vaQuerySurfaceAttributes_;
    offer_surface_calls(calls);
    offer_buffer_calls(calls);
    offer_picture_calls(calls, display->model);
    offer_unused_calls(calls);
    return VA_STATUS_SUCCESS;
}

// Every libva 2 looks for this name, after those of newer versions.
EXPORT VAStatus __vaDriverInit_1_0(VADriverContextP driver);
VAStatus __vaDriverInit_1_0(VADriverContextP driver)
{
    return vaInitialize_(driver);
}
