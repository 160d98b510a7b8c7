import { join } from "node:path";
import { CHECKOUT } from "./release.ts";
import { runScript } from "./script.ts";

process.exitCode = await runScript({ cli: join(CHECKOUT, "dist/cli.js"), pauseMs: 15_000 });
