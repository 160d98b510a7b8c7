export type Content = { type: "text"; text: string } | { type: "image"; mimeType: string; data: string };

export interface ToolResult {
  content: Content[];
  isError?: boolean;
}

export interface Call {
  /** Aborts when the client goes away. Made on first use, since most calls never look. */
  readonly signal: AbortSignal;
  /** Sets the text of the next progress notification. */
  progress(message: string): void;
}

export interface ToolListing {
  name: string;
  description: string;
  inputSchema: object;
  annotations: Record<string, boolean>;
}

export interface McpTool {
  name: string;
  /** Called on the first `tools/list`, so that building schemas does not slow the start. */
  listing(): ToolListing;
  /** Bad arguments and failures are results with `isError`. */
  call(args: Record<string, unknown>, call: Call): Promise<ToolResult>;
}

export interface McpService {
  name: string;
  version: string;
  instructions: string;
  tools: McpTool[];
}
