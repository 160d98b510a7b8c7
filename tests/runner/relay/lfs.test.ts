import { expect, test } from "vitest";
import { parseTransfer } from "../../../src/runner/relay/lfs.ts";
import { seeded } from "../../support/random.ts";

const bodyOf = (remote, request, lines) =>
  [JSON.stringify({ event: "init", remote }), JSON.stringify(request), ...lines].join("\n");

test("the repository is that of the remote in use, however git-lfs spells its endpoint", () => {
  for (let seed = 0; seed < 300; seed++) {
    const random = seeded(seed);
    const name = `${random.text(1, 5, [..."aB-1"])}/${random.text(1, 4, ["a", "B", ".js", "-", "info", "lfs"])}`;
    const url = `${random.pick(["https://github.com", "http://127.0.0.1:81"])}/${name}`;
    const endpoint = `${random.pick(["", "relay::"])}${url}.git/info/lfs (auth=${random.pick(["none", "basic"])})`;
    const other = "https://github.com/not/this.git/info/lfs (auth=none)";
    const [remote, ...endpoints] = random.pick([
      ["origin", `Endpoint=${endpoint}`, `Endpoint (up)=${other}`],
      ["up", `Endpoint=${other}`, `Endpoint (up)=${endpoint}`],
      [url + random.pick(["", ".git", "/"]), `Endpoint=${other}`],
    ]);
    const folder = `/${random.text(1, 6, [..."a é=\"'"])}`;
    const request = { event: "upload", oid: "a".repeat(64), size: random.int(1, 1e9), path: `${folder}\n` };
    const body = bodyOf(remote, request, [...endpoints, `LocalGitDir=${folder}`, `TempDir=${folder}/tmp`]);
    expect(parseTransfer(body), `seed ${seed}`).toEqual({
      ...request,
      repository: { key: name.toLowerCase(), url },
      gitDir: folder,
      tempDir: `${folder}/tmp`,
    });
  }
});

test("an endpoint that names no repository gives none", () => {
  const body = bodyOf("origin", {}, ["Endpoint=https://example.com/a/b/c.git/info/lfs (auth=none)"]);
  expect(parseTransfer(body).repository).toBeUndefined();
});
