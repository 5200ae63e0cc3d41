# test_ei talks to the compositors' side of libei.

$(BUILD)/tests/unit/test_ei: private LIBRARIES += $(call libraries,libeis-1.0)
