#include "input/event.h"
