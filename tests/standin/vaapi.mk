# The VAAPI stand-in: one driver under two real drivers' names, and render nodes to preload.

VAAPI_STANDIN := $(STANDINS)/vaapi
VAAPI_STANDIN_SOURCES := $(filter-out %/nodes.c,$(wildcard tests/standin/vaapi/*.[ch]))

$(VAAPI_STANDIN)/iHD_drv_video.so: $(VAAPI_STANDIN_SOURCES) $(STRICT) $(CODER)
	$(call standin,libva libdrm $(CODER_PACKAGES))

$(VAAPI_STANDIN)/radeonsi_drv_video.so: $(VAAPI_STANDIN)/iHD_drv_video.so
	ln -sf $(<F) $@

$(VAAPI_STANDIN)/nodes.so: $(addprefix tests/standin/vaapi/,nodes.c models.c models.h)
	$(call standin,libva libdrm)

VAAPI_STANDIN_FILES := $(addprefix $(VAAPI_STANDIN)/,iHD_drv_video.so radeonsi_drv_video.so nodes.so)
ifeq ($(FFMPEG),1)
TEST_TOOLS += $(VAAPI_STANDIN_FILES)
standins: $(VAAPI_STANDIN_FILES)
endif
