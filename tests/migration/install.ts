// Puts the stored sandboxes into a test's world. The fake GitHub's address was another when they were made, and it is
// part of origin's URL, of the signed marker and of an automatic checkpoint's name. Only that address is changed.
import { execFileSync } from "node:child_process";
import { createHash, createHmac } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { SHOWN, unpack } from "./fixture.ts";

const REMOTES = [...Object.keys(SHOWN.sandboxes), "shop-library", "halfway-library", "edited-library"];

/** As release 0.1.0 signed. Today's code must not be used here, or a change of format would go unseen. */
function sign({ format, repository, sandboxId, worktree, options }) {
  const fields = JSON.stringify(["marker", format, repository, sandboxId, worktree, options]);
  return createHmac("sha256", `sandbox identity\0${SHOWN.token}`).update(fields).digest("base64url");
}

const hostOf = (world) => new URL(world.github.serverUrl).host;

function readdress(world, disk, sandboxId) {
  const naming = ["-rlF", "--include=config", "--include=gitconfig", SHOWN.host, disk];
  for (const file of execFileSync("grep", naming, { encoding: "utf8" }).trimEnd().split("\n")) {
    writeFileSync(file, readFileSync(file, "utf8").replaceAll(SHOWN.host, hostOf(world)));
  }
  const file = join(disk, "root/.railway-sandbox-mcp/repository.json");
  const stored = JSON.parse(readFileSync(file, "utf8"));
  expect(sign(stored)).toBe(stored.signature);
  const repository = stored.repository.replace(SHOWN.host, hostOf(world));
  const marker = { ...stored, repository, sandboxId: sandboxId ?? stored.sandboxId };
  writeFileSync(file, `${JSON.stringify({ ...marker, signature: sign(marker) }, null, 2)}\n`);
}

export function installRemotes({ github }) {
  for (const name of REMOTES) {
    github.addRepository(`acme/${name}`, { empty: true, private: !name.endsWith("-library") });
    const gitDir = github.gitDir(`acme/${name}`);
    for (const entry of readdirSync(gitDir)) rmSync(join(gitDir, entry), { recursive: true });
    unpack(`remotes/acme/${name}`, gitDir);
  }
}

/** The whole DATA_DIR, with its checkpoint. */
export function installLocal(world) {
  const data = world.env.DATA_DIR;
  mkdirSync(data, { recursive: true });
  unpack("data", data);
  for (const { id } of Object.values(SHOWN.sandboxes)) readdress(world, join(data, "sandboxes", id, "disk"));
}

/** A live sandbox on the fake Railway, with a stored disk. Resolves to its id. */
export async function installLive(world, name) {
  const { id } = await world.railway.addSandbox({ idleTimeoutMinutes: 0 });
  unpack(`data/sandboxes/${SHOWN.sandboxes[name].id}/disk`, world.railway.folder(id));
  readdress(world, world.railway.folder(id), id);
  return id;
}

/** The automatic checkpoint of such a sandbox, which has since idled out. */
export async function installAsleep(world, name) {
  const sandboxId = await installLive(world, name);
  const hash = createHash("sha256")
    .update(`${hostOf(world)}/acme/${name}`)
    .digest("hex");
  const { environmentId, tokens } = world.railway;
  await fetch(world.env.RAILWAY_GRAPHQL_ENDPOINT, {
    method: "POST",
    headers: { "content-type": "application/json", "project-access-token": tokens.project },
    body: JSON.stringify({
      query: "mutation { sandboxCheckpointCreate }",
      variables: { environmentId, sandboxId, name: `mcp-auto-${hash.slice(0, 20)}-acme.${name}` },
    }),
  });
  await world.railway.expire(sandboxId);
}
