import { runProxy } from "../../src/proxy/proxy.ts";

const { argv, env, stdin, stdout, stderr } = process;
await runProxy({ url: argv[2], env, cwd: process.cwd(), home: env.HOME, stdin, stdout, stderr });
