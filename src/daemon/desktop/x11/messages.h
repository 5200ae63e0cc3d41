// What passes between the daemon's loop and the thread of an X11 session.
#pragma once

// Lists of types are strings, one after the other, each with its NUL.
enum agent_message {
    // To the thread.
    AGENT_SERVE,    // struct desktop_abilities. Until then it changes nothing on the server
    AGENT_INPUT,    // struct input_event, with places in the root window
    AGENT_SET_MODE, // struct mode_request, for the one monitor that is virtual
    AGENT_OFFER,    // a list of types, an empty string, and the bytes
    AGENT_READ,     // a type of the selection. The answer has this message's serial

    // From it.
    AGENT_SCREEN,      // struct agent_screen: first of all, and after each change
    AGENT_LAYOUT,      // struct x11_layout: likewise, once it serves input
    AGENT_TYPES,       // a list: another client has the selection. The serial is the last offer's
    AGENT_NO_OWNER,    // the same, when nobody has
    AGENT_READ_DONE,   // the bytes
    AGENT_READ_FAILED, // why
};
