// The engine: the child process that does all that touches pixels and drivers.
#pragma once

// Runs until the daemon closes the socket, and returns the exit code.
int engine_main(void);
