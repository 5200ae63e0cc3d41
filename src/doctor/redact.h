// Keeps what names a person or a machine out of a text that is to be made public. Drivers and
// libraries have their own words, so all output is filtered, whoever wrote it.
#pragma once

// Calls the function in a process of its own, and prints its standard output and error without
// URLs, addresses, private paths, GPUs' UUIDs and the user's and the host's names. Returns its exit
// code.
int run_redacted(int (*function)(const void *data), const void *data);
