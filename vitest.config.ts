import { defineConfig } from "vitest/config";

export default defineConfig({
  plugins: [
    {
      name: "shell-scripts-as-text",
      transform: (source, path) => (path.endsWith(".sh") ? `export default ${JSON.stringify(source)}` : undefined),
    },
  ],
  test: {
    globalSetup: "tests/support/build.ts",
    include: ["tests/**/*.test.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
