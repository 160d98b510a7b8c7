import { expect, test } from "vitest";
import { setUp } from "./setup.ts";

/** An account token, with one project that is allowed and one that is not. */
async function withProjects(shape) {
  const { fake, connect } = await setUp({ tokenKind: "account" });
  const [allowed, other] = [fake.addProject(shape), fake.addProject()];
  const railway = connect({ allowedProjects: [allowed.id] });
  await railway.identify();
  fake.requests.splice(0);
  return { fake, connect, allowed, other, resolve: railway.resolveEnvironment };
}

test("with no scope and no setting, a project token gives its own environment for no further request", async () => {
  const { fake, railway } = await setUp({ settings: { environmentId: undefined } });
  await railway.backend(await railway.resolveEnvironment({})).list();
  expect(await railway.resolveEnvironment({})).toBe(fake.environmentId);
  expect(fake.requests).toEqual(["projectToken", "sandboxes"]);
});

test("with no scope and no setting, an account token names the setting", async () => {
  const { railway } = await setUp({ tokenKind: "account", settings: { environmentId: undefined } });
  await expect(railway.resolveEnvironment({})).rejects.toThrow("Set RAILWAY_ENVIRONMENT_ID");
});

test("a project alone means its primary environment, however its id is typed, and is asked for once", async () => {
  const { fake, allowed, resolve } = await withProjects();
  expect(await resolve({ projectId: allowed.id })).toBe(allowed.primaryEnvironmentId);
  expect(await resolve({ projectId: ` ${allowed.id.toUpperCase()}`, environmentId: "" })).toBe(
    allowed.primaryEnvironmentId,
  );
  expect(fake.requests).toEqual(["project"]);
});

test.each([
  [["staging", "production"], 1],
  [["live"], 0],
])("a project with no primary environment among %j means the obvious one", async (names, index) => {
  const { allowed, resolve } = await withProjects({ names, primary: false });
  expect(await resolve({ projectId: allowed.id })).toBe(allowed.environments[index].id);
});

test("a project with no obvious environment is not guessed at", async () => {
  const { allowed, resolve } = await withProjects({ names: ["blue", "green"], primary: false });
  await expect(resolve({ projectId: allowed.id })).rejects.toThrow("Name one with environmentId");
});

test("an environment is checked once, alone or with its project", async () => {
  const { fake, allowed, resolve } = await withProjects();
  const environmentId = allowed.environments[1].id;
  expect(await resolve({ environmentId })).toBe(environmentId);
  expect(await resolve({ projectId: allowed.id, environmentId })).toBe(environmentId);
  expect(fake.requests).toEqual(["environment"]);
});

test("a project outside the list is refused with no request, and so is its environment however it is named", async () => {
  const { fake, allowed, other, resolve } = await withProjects();
  const environmentId = other.primaryEnvironmentId;
  await expect(resolve({ projectId: other.id })).rejects.toThrow("ALLOWED_PROJECTS");
  await expect(resolve({ projectId: other.id, environmentId })).rejects.toThrow("ALLOWED_PROJECTS");
  expect(fake.requests).toEqual([]);
  await expect(resolve({ environmentId })).rejects.toThrow("ALLOWED_PROJECTS");
  await expect(resolve({ projectId: allowed.id, environmentId })).rejects.toThrow("is not in project");
});

test("* allows any project that the token sees but no mixing, and an empty list allows none", async () => {
  const { connect, allowed, other } = await withProjects();
  const resolve = connect({ allowedProjects: ["*"] }).resolveEnvironment;
  expect(await resolve({ projectId: other.id })).toBe(other.primaryEnvironmentId);
  const mixed = { projectId: allowed.id, environmentId: other.primaryEnvironmentId };
  await expect(resolve(mixed)).rejects.toThrow("is not in project");
  await expect(resolve({ projectId: "unknown" })).rejects.toThrow("sees no project unknown");
  await expect(connect().resolveEnvironment({ projectId: other.id })).rejects.toThrow("ALLOWED_PROJECTS");
});

test("a failed look-up is not remembered", async () => {
  const { fake, allowed, resolve } = await withProjects();
  fake.fail("project", { status: 500 });
  await expect(resolve({ projectId: allowed.id })).rejects.toThrow("HTTP 500");
  expect(await resolve({ projectId: allowed.id })).toBe(allowed.primaryEnvironmentId);
});
