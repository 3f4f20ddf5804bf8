import js from "@eslint/js";
import globals from "globals";

// The console is linted by this file too, from its own directory.
export default [
  js.configs.recommended,
  { ignores: ["static/**"], languageOptions: { globals: globals.node } },
  { files: ["static/**"], languageOptions: { globals: globals.browser } },
];
