import { readFileSync } from "node:fs";

const STAND_IN = readFileSync(new URL("image.sh", import.meta.url), "utf8");
/** The host's own package manager must never run. */
const NO_PACKAGES = "apt-get() { return 100; }; dpkg() { :; }";

const IMAGES = {
  debian: { php: "8.4", release: 'ID=debian\nVERSION_CODENAME=trixie\nPRETTY_NAME="Debian GNU/Linux 13 (trixie)"\n' },
  ubuntu: { php: "8.5", release: 'ID=ubuntu\nVERSION_CODENAME=resolute\nPRETTY_NAME="Ubuntu 26.04 LTS"\n' },
};

/** What the options `image` and `mirrorDown` add to a machine: shell for its profile, and its /etc/os-release. */
export function imageOf({ image, mirrorDown }) {
  if (!image) return { profile: NO_PACKAGES };
  const { php, release } = IMAGES[image];
  return { profile: `${NO_PACKAGES}\nPHP=${php} MIRROR=${mirrorDown ? "down" : "up"}\n${STAND_IN}`, release };
}

/** Runs a template's steps, as a build does. Resolves to whether all of them passed. */
export async function runSteps(machine, instructions) {
  for (const instruction of instructions) {
    const { stdin, stdout, stderr, exited } = await machine.exec(`env ${instruction}`, "/", {});
    stdin.end();
    for (const stream of [stdout, stderr]) stream.resume();
    if ((await exited) !== 0) return false;
  }
  return true;
}
