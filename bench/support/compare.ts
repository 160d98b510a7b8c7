import { BACKENDS } from "../../tests/support/world.ts";
import { connectProxy, send } from "./clients.ts";
import { race, timed } from "./measure.ts";
import { createWithSdk, nameOf, smallCall, withStage } from "./stage.ts";
import { atMost, ms, times } from "./table.ts";

/** "About ten times", with room for noise. */
const GROWTH = 12;

const NOTE =
  "The floor is the bare work plus round trips, each of which is a request for `/health` and, on Railway, an echo " +
  "from a sandbox. The ratio is HTTP to floor. Growth is against the same call on a tenth of the input.";

/**
 * Yields a table for each backend, of the cases that `casesOn(stage)` yields. A case has:
 * - `tool`, `input` (its description) and `call(tools)`, which resolves to milliseconds;
 * - `bare`, the description of the bare work and what times it, and `trips`, the round trips that it needs (1);
 * - `series` and `size`, if it is one of several that differ only in size;
 * - `rounds`, the least number of them, where times scatter;
 * - `allowed(bareMs)`, if there is a target: what the call may take besides its round trips.
 */
export async function* onEachBackend(title, casesOn, backends = BACKENDS) {
  for (const backend of backends) {
    const rows = await withStage(backend, async (stage) => {
      const proxy = await connectProxy(stage.server.url, stage.home);
      try {
        await warmUp([stage.http, proxy]);
        return await compareAll(casesOn(stage), stage.http, proxy, await roundTripOf(stage));
      } finally {
        await proxy.close();
      }
    });
    yield { title: `${title}, ${nameOf(backend)}`, note: NOTE, rows };
  }
}

async function compareAll(cases, http, proxy, roundTrip) {
  const rows = [];
  const earlier = new Map();
  for await (const { tool, input, call, bare: [work, bare = () => 0] = [], trips = 1, ...more } of cases) {
    const { series = "", size, allowed, rounds } = more;
    const contenders = { http: () => call(http), proxy: () => call(proxy), bare, roundTrip };
    const took = await race(contenders, allowed ? { budgetMs: 1000, rounds } : { rounds: 3 });
    const travel = trips * took.roundTrip;
    const growth = took.http / earlier.get(`${tool} ${series} ${size / 10}`);
    if (size) earlier.set(`${tool} ${series} ${size}`, took.http);
    rows.push({
      name: `\`${tool}\`, ${input}`,
      HTTP: ms(took.http),
      Proxy: ms(took.proxy),
      Floor: ms(took.bare + travel),
      "Floor is": [work, trips && `${trips} trip${trips > 1 ? "s" : ""}`].filter(Boolean).join(" + "),
      Ratio: times(took.http / (took.bare + travel)),
      Growth: growth ? times(growth) : "",
      goals: [
        allowed && atMost(took.http, allowed(took.bare) + travel, ms),
        growth && atMost(growth, GROWTH, (value) => `${times(value)} growth`),
      ].filter(Boolean),
    });
  }
  return rows;
}

/** At 20 ms a call, a case's own warm-up is too few calls for the compiler. */
async function warmUp(clients) {
  for (const tools of clients) {
    const { sandbox } = await tools.call("sandbox_create");
    const call = await smallCall(tools, sandbox);
    for (let round = 0; round < 10; round++) await Promise.all(Array.from({ length: 50 }, call));
    await tools.call("sandbox_destroy", { sandbox });
  }
}

async function roundTripOf({ server, railway, env }) {
  const health = () => timed(() => send(new URL("/health", server.url)), { status: 200 });
  if (!railway) return health;
  const { sandbox } = await createWithSdk(env);
  let heard;
  const cat = sandbox.exec("cat", {
    stdin: true,
    ephemeral: true,
    captureOutput: false,
    onStdout: (text) => heard({ text }),
  });
  // It ends only when the simulation closes its socket.
  cat.catch(() => {});
  const echo = () =>
    new Promise((resolve, reject) => {
      heard = resolve;
      cat.stdin.write("echo\n").catch(reject);
    });
  return async () => (await health()) + (await timed(echo, { text: "echo\n" }));
}
