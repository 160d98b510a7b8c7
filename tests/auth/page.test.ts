import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { listen, TOKEN, testApp } from "../http/harness.ts";
import { consentPath, exchange, newClient, VERIFIER } from "./flow.ts";

const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = process.env.CHROMIUM || onPath.find((path) => existsSync(path));
const MISSING = "No browser: install chromium, or set CHROMIUM to its path.";
const QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"].map((name) => `--disable-${name}`);

const app = testApp();
const arrivals = [];
let browser, server, client;

beforeAll(async () => {
  if (!executablePath && process.env.CI === "true") throw new Error(MISSING);
  server = await listen(app.fetch);
  // The client's own site, which frames whatever `frame` names.
  client = await listen(({ method, url, headers }) => {
    arrivals.push({ method, url, referer: headers.get("referer") });
    const frame = new URL(url).searchParams.get("frame");
    const body = frame ? `<iframe src="${frame}"></iframe>` : "Signed in";
    return new Response(body, { headers: { "content-type": "text/html" } });
  });
  if (executablePath) browser = await chromium.launch({ executablePath, args: ["--no-first-run", ...QUIET] });
});

beforeEach(({ skip }) => skip(!browser, MISSING));

afterAll(async () => {
  await browser?.close();
  server?.close();
  client?.close();
});

async function openConsent(client_name = "Test client") {
  const redirect_uri = `${client.origin}/callback`;
  const client_id = await newClient(app, { client_name, redirect_uris: [redirect_uri] });
  const page = await browser.newPage({ viewport: { width: 360, height: 740 } });
  onTestFinished(() => page.close());
  await page.goto(server.origin + consentPath(client_id, { redirect_uri }));
  const arrival = async () => {
    await page.waitForURL(`${redirect_uri}?*`);
    return Object.fromEntries(new URL(page.url()).searchParams);
  };
  return { page, client_id, arrival };
}

test("the owner sees who asks and where the code goes, mistypes, and then signs in", async () => {
  const { page, client_id, arrival } = await openConsent();
  expect(await page.locator("dd b").allInnerTexts()).toEqual([
    "Test client",
    `A program on this computer (127.0.0.1:${client.port})`,
    `127.0.0.1:${server.port}`,
  ]);

  await page.getByLabel("MCP_AUTH_TOKEN").fill("wrong");
  await page.getByRole("button", { name: "Allow" }).click();
  expect(await page.getByRole("alert").innerText()).toContain("not this server's token");
  await page.getByLabel("MCP_AUTH_TOKEN").fill(TOKEN);
  await page.keyboard.press("Enter");

  const { code } = await arrival();
  expect(arrivals.find(({ url }) => url.includes(code))).toMatchObject({ method: "GET", referer: null });
  const form = { grant_type: "authorization_code", client_id, code, code_verifier: VERIFIER };
  expect((await exchange(app, form, server.origin)).status).toBe(200);
});

test("denying needs no token", async () => {
  const { page, arrival } = await openConsent();
  await page.getByRole("button", { name: "Deny" }).click();
  expect(await arrival()).toMatchObject({ error: "access_denied", state: "s1", iss: server.origin });
});

test("markup in a client's name stays text, and the styled page fits a phone", async () => {
  const name = `"><img src=x><b>${"W".repeat(40)}`;
  const { page } = await openConsent(name);
  expect(await page.locator("bdi").innerText()).toBe(name);
  expect(await page.locator("img").count()).toBe(0);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
});

test("another page can frame the health check, but not the consent page", async () => {
  const { page } = await openConsent();
  const consentUrl = page.url();
  const framed = async (url) => {
    await page.goto(`${client.origin}/?frame=${encodeURIComponent(url)}`);
    return page.frames()[1].url();
  };
  expect(await framed(`${server.origin}/health`)).toBe(`${server.origin}/health`);
  expect(await framed(consentUrl)).toMatch(/^chrome-error:/);
});
