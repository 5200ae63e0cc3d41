// The usual reasons why a GPU is not used, which lie outside the drivers.
#pragma once

// Prints a line for each thing that it looks at. `instance` names the daemon to ask about the
// desktop.
void surroundings_report(const char *instance);

// One line of the doctor's report.
void print_finding(const char *verdict, const char *subject, const char *text);
