import { availableParallelism } from "node:os";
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
    // Most of the time is spent waiting for other processes, so even two cores are better used by two workers.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    include: ["tests/**/*.test.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
