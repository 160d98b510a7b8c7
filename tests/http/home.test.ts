import { expect, test } from "vitest";
import { TOKEN, testApp } from "./harness.ts";

test("the root tells anyone the address and how to connect, and holds no secret", async () => {
  const response = await testApp({ publicUrl: "https://sandbox.example.com" }).request("/");
  const text = await response.text();
  expect([response.status, response.headers.get("content-type")]).toEqual([200, "text/html; charset=utf-8"]);
  expect(response.headers.get("content-security-policy")).toContain("default-src 'none'");
  expect(text).toMatch(/<pre>https:\/\/sandbox\.example\.com\/mcp<\/pre>.*custom connector.*claude mcp add/s);
  expect(text).not.toContain(TOKEN);
});

test("on loopback it says that chat clients need a deployment", async () => {
  const text = await (await testApp().request("http://127.0.0.1:3000/")).text();
  expect(text).toMatch(/http:\/\/127\.0\.0\.1:3000\/mcp.*cannot reach an address on your own computer/s);
  expect(text).not.toContain("custom connector");
});

test("a host that is not the server's gets the fix, and no page", async () => {
  const response = await testApp().request("http://other.example/");
  expect([response.status, await response.text()]).toEqual([403, expect.stringContaining("ALLOWED_HOSTS")]);
});
