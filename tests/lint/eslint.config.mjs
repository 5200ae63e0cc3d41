import js from "@eslint/js";

export default [js.configs.recommended, {
    rules: {
        // TypeScript knows the browser's names, and checks these.
        "no-undef": "off",
        "eqeqeq": "error",
        "no-var": "error",
        "prefer-const": "error",
        "no-shadow": "error",
        "max-len": ["error", 100],
        "semi": "error",
        // Text from the host stays text.
        "no-eval": "error",
        "no-new-func": "error",
        "no-restricted-properties": ["error",
            ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map(property => ({property}))],
    },
}];
