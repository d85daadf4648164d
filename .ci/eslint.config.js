const globals = require("globals");

module.exports = [
  require("@eslint/js").configs.recommended,
  { files: ["mgmt/**"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { ignores: ["mgmt/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
