// The deploy script with no pauses. It is also its own doctor, which only says what it was given.
import { runScript } from "../../../scripts/deployment/script.ts";

const { env } = process;
if (process.argv.length === 3 && process.argv[2] === "doctor") {
  console.log(`doctor of ${env.ALLOWED_REPOSITORIES}, with ${env.GITHUB_TOKEN ? "a" : "no"} GitHub token`);
  process.exitCode = Number(env.DOCTOR_EXIT ?? 0);
} else {
  process.exitCode = await runScript({ cli: import.meta.filename, pauseMs: 0 });
}
