import { expect, test } from "vitest";
import { readCliConfig, resolveLink } from "../../src/proxy/link.ts";
import { seeded } from "../support/random.ts";
import { makeHome } from "./harness.ts";

const config = {
  projects: {
    "/code": { project: "outer", environment: "outer-e", service: "outer-s" },
    "/code/shop": { project: "p", environment: "e", service: "s" },
    "/code/partial": { project: "q", environment: null, service: "" },
    "/code/broken": { project: 7, environment: "e" },
  },
};
const shop = { projectId: "p", environmentId: "e", serviceId: "s" };

test.each([
  ["the directory's own link is used", "/code/shop", {}, shop],
  ["the nearest linked parent wins", "/code/shop/a/b", {}, shop],
  ["a path matches whole, not by prefix", "/codex", {}, {}],
  ["a path matches in its exact case", "/Code/shop", {}, {}],
  ["a partial link borrows nothing from a parent", "/code/partial", {}, { projectId: "q" }],
  ["a broken entry hides its parents", "/code/broken", {}, {}],
  ["RAILWAY_PROJECT_ID needs no link", "/", { RAILWAY_PROJECT_ID: " x\r" }, { projectId: "x" }],
  [
    "RAILWAY_PROJECT_ID discards a link to another project",
    "/code/shop",
    { RAILWAY_PROJECT_ID: "x" },
    { projectId: "x" },
  ],
  ["RAILWAY_PROJECT_ID keeps a link to the same project", "/code/shop", { RAILWAY_PROJECT_ID: "p" }, shop],
  [
    "the environment's variable wins beside the project's",
    "/code/shop",
    { RAILWAY_PROJECT_ID: "p", RAILWAY_ENVIRONMENT_ID: "y" },
    { ...shop, environmentId: "y" },
  ],
  [
    "the service's variable wins beside the project's",
    "/code/shop",
    { RAILWAY_PROJECT_ID: "p", RAILWAY_SERVICE_ID: "z" },
    { ...shop, serviceId: "z" },
  ],
  ["those two count for nothing alone", "/code/shop", { RAILWAY_ENVIRONMENT_ID: "y", RAILWAY_SERVICE_ID: "z" }, shop],
  ["a blank variable is unset", "/code/shop", { RAILWAY_PROJECT_ID: " " }, shop],
  ["RAILWAY_TOKEN gives no project", "/", { RAILWAY_TOKEN: "t" }, {}],
])("%s", (_name, cwd, env, link) => {
  expect(resolveLink(config, cwd, env)).toEqual(link);
});

test.each([
  [undefined, "config.json"],
  ["production", "config.json"],
  ["other", "config.json"],
  ["Staging", "config-staging.json"],
  ["dev", "config-dev.json"],
  ["develop", "config-dev.json"],
])("RAILWAY_ENV=%s reads %s", (railwayEnv, name) => {
  expect(readCliConfig(makeHome(() => config, name).home, railwayEnv)).toEqual(config);
});

test("a missing file holds no link", () => {
  expect(resolveLink(readCliConfig(makeHome().home), "/code/shop", {})).toEqual({});
});

test("a damaged file never gives anything but text ids, and none without a project", () => {
  const random = seeded(1);
  const { home, save } = makeHome();
  const whole = JSON.stringify(config);
  for (let round = 0; round < 300; round++) {
    const cut = random.int(0, whole.length);
    save(whole.slice(0, cut) + random.pick(["", "null", "[]", '"', "7", "\0"]) + whole.slice(cut + random.int(0, 9)));
    const link = resolveLink(readCliConfig(home), "/code/shop", {});
    const ids = Object.values(link).filter((id) => id !== undefined);
    expect(ids.filter((id) => typeof id !== "string" || id === "")).toEqual([]);
    expect(link.projectId !== undefined).toBe(ids.length > 0);
  }
});
