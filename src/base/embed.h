// Compiles a file that the build generated into the binary.
#pragma once

// Defines `name` and `name_end`. The bytes are aligned for SPIR-V and followed by a NUL.
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ":\n.incbin \"" GENERATED file "\"\n" #name \
            "_end:\n.byte 0\n.popsection");                                                        \
    extern const char(name)[] __attribute__((visibility("hidden"))),                               \
        name##_end[] __attribute__((visibility("hidden")))
