import * as v from "valibot";
import { messageOf } from "../errors.ts";
import type { Log } from "../log.ts";
import { headOf } from "../report.ts";
import { type Era, hasLegacyHeader, negotiate, VERSIONS } from "./eras.ts";
import {
  type Answer,
  crashed,
  fail,
  Id,
  INVALID_PARAMS,
  isJsonObject,
  METHOD_NOT_FOUND,
  type RpcRequest,
  succeed,
} from "./jsonrpc.ts";
import { type Exchange, RunningCall } from "./reply.ts";
import type { McpService } from "./types.ts";

/** The tools change only with a deploy, and depend on the owner's settings. */
const CACHING = { ttlMs: 300_000, cacheScope: "private" };

/** Only a tool call is answered later, and its promise never rejects. */
export type Dispatch = (request: RpcRequest, era: Era, exchange: Exchange) => Answer | Promise<Answer>;

export function createDispatch({ name, version, instructions, tools }: McpService, log: Log): Dispatch {
  const toolsByName = new Map(tools.map((tool) => [tool.name, tool]));
  const serverInfo = { name, version };
  const about = { capabilities: { tools: {} }, instructions };
  const envelope = JSON.stringify({
    resultType: "complete",
    _meta: { "io.modelcontextprotocol/serverInfo": serverInfo },
  });
  const modernStart = `${envelope.slice(0, -1)},`;
  const listings: Partial<Record<Era, string>> = {};

  /** `result` has at least one key, which follows the envelope's own. */
  function serialise(result: object, era: Era): string {
    const text = JSON.stringify(result);
    return era === "modern" ? modernStart + text.slice(1) : text;
  }

  /** These go out with HTTP 200, so the log of refused requests would not see them. */
  function decline(id: Id, error: { code: number; message: string }): Answer {
    log("info", "request refused", { status: 200, reason: error.message });
    return fail(id, { status: 200, ...error });
  }

  const badParams = (id: Id, message: string) => decline(id, { code: INVALID_PARAMS, message });

  function listTools({ id, params }: RpcRequest, era: Era): Answer {
    if (params.cursor) return badParams(id, "Unknown cursor. All tools are on the first page: leave the cursor out.");
    listings[era] ??= serialise({ tools: tools.map((tool) => tool.listing()), ...(era === "modern" && CACHING) }, era);
    return succeed(id, listings[era]);
  }

  async function callTool({ id, params, meta }: RpcRequest, era: Era, exchange: Exchange): Promise<Answer> {
    if (typeof params.name !== "string") return badParams(id, "params.name must be the name of a tool.");
    const tool = toolsByName.get(params.name);
    if (!tool) {
      return badParams(id, `Unknown tool ${quote(params.name)}. The tools are ${[...toolsByName.keys()].join(", ")}.`);
    }
    const args = params.arguments ?? {};
    if (!isJsonObject(args)) return badParams(id, "params.arguments must be an object.");
    const token = meta.progressToken;
    const call = new RunningCall(exchange.request, token !== undefined && v.is(Id, token) ? token : undefined);
    exchange.calls.push(call);
    try {
      return succeed(id, serialise(await tool.call(args, call), era));
    } catch (error) {
      if (!call.signal.aborted) log("error", "tool crashed", { tool: tool.name, error: messageOf(error) });
      return crashed(id, 200);
    } finally {
      call.progressToken = undefined;
    }
  }

  return (request, era, exchange) => {
    const { id, method, params } = request;
    if (method === "tools/call") return callTool(request, era, exchange);
    if (method === "tools/list") return listTools(request, era);
    if (era === "modern" && method === "server/discover") {
      return succeed(id, serialise({ supportedVersions: VERSIONS, ...about, ...CACHING }, era));
    }
    if (era === "legacy" && method === "initialize") {
      return succeed(id, serialise({ protocolVersion: negotiate(params.protocolVersion), serverInfo, ...about }, era));
    }
    if (era === "legacy" && method === "ping") return succeed(id, "{}");
    const unknown = { code: METHOD_NOT_FOUND, message: `Unknown method ${quote(method)}. Try tools/list.` };
    // To a legacy transport, 404 would mean that its session has expired.
    if (era === "legacy" || hasLegacyHeader(exchange.request.headers)) return decline(id, unknown);
    return fail(id, { status: 404, ...unknown });
  };
}

function quote(text: string): string {
  return JSON.stringify(headOf(text, 100));
}
