/** Tests run the real bundle, and send the real runner into sandboxes. */
export async function setup() {
  await import("../../scripts/build.ts");
}
