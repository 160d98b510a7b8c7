/** The body as text, or undefined when it has more than `limit` bytes. */
export function readBody(request: Request, limit: number): Promise<string | undefined> | undefined {
  const length = request.headers.get("content-length");
  if (length === null) return readChunks(request, limit);
  // The HTTP parser holds a body to its stated length, and `text()` spares the Node adapter a stream.
  return Number(length) <= limit ? request.text() : undefined;
}

async function readChunks(request: Request, limit: number): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of request.body ?? []) {
    bytes += chunk.byteLength;
    if (bytes > limit) return undefined;
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
