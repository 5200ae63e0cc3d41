// From KeyboardEvent.code, which names a key's place whatever the layout, to Linux's evdev codes.

/** @type {(prefix: string, endings: Iterable<string | number>) => string} */
const named = (prefix, endings) => [...endings].map(ending => prefix + ending).join(" ");

// Each run starts at its code and counts up.
/** @type {[number, string][]} */
const RUNS = [
    [1, `Escape ${named("Digit", "1234567890")} Minus Equal Backspace`],
    [15, `Tab ${named("Key", "QWERTYUIOP")} BracketLeft BracketRight Enter`],
    [29, `ControlLeft ${named("Key", "ASDFGHJKL")} Semicolon Quote Backquote`],
    [42, `ShiftLeft Backslash ${named("Key", "ZXCVBNM")} Comma Period Slash ShiftRight`],
    [55, "NumpadMultiply AltLeft Space CapsLock"],
    [59, `${named("F", "123456789")} F10 NumLock ScrollLock`],
    [71, named("Numpad", [7, 8, 9, "Subtract", 4, 5, 6, "Add", 1, 2, 3, 0, "Decimal"])],
    [85, "Lang5 IntlBackslash F11 F12 IntlRo Lang3 Lang4 Convert KanaMode NonConvert"],
    [96, "NumpadEnter ControlRight NumpadDivide PrintScreen AltRight"],
    [102, "Home ArrowUp PageUp ArrowLeft ArrowRight End ArrowDown PageDown Insert Delete"],
    [113, "AudioVolumeMute AudioVolumeDown AudioVolumeUp Power NumpadEqual"],
    [119, "Pause"],
    [121, "NumpadComma Lang1 Lang2 IntlYen MetaLeft MetaRight ContextMenu"],
    [128, "BrowserStop Again Props Undo Select Copy Open Paste Find Cut Help"],
    [158, "BrowserBack BrowserForward"],
    [163, "MediaTrackNext MediaPlayPause MediaTrackPrevious MediaStop"],
    [172, "BrowserHome BrowserRefresh"],
    [183, named("F", [13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24])],
];

export const EVDEV = new Map(RUNS.flatMap(
    ([first, names]) => names.split(" ").map((name, index) => [name, first + index])));
