import js from "@eslint/js";

// tsc finds undefined names, and knows the globals.
export default [js.configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
