// What the page uses of browsers beyond TypeScript's own declarations.

interface Navigator {
    readonly keyboard?: {lock(): Promise<void>; unlock(): void};
}

interface FullscreenOptions {
    keyboardLock?: "browser" | "none";
}

declare class AudioWorkletProcessor {
    readonly port: MessagePort;
}

declare function registerProcessor(name: string, processor: new () => AudioWorkletProcessor): void;
