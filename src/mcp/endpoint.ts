import * as v from "valibot";
import type { Log } from "../log.ts";
import { BATCH_VERSION, eraOf, VERSION_HEADER } from "./eras.ts";
import { type Answer, fail, Id, invalid, isJsonObject, Message, PARSE_ERROR, toResponse } from "./jsonrpc.ts";
import { createDispatch } from "./methods.ts";
import { type Exchange, replyWhenReady } from "./reply.ts";
import type { McpService } from "./types.ts";

const BATCH_MESSAGES = 32;

/** Notifications and a client's responses get no answer. */
type Outcome = Answer | Promise<Answer> | undefined;

/** Answers the body of one POST. There are no sessions, so nothing is kept between requests. */
export function createEndpoint(service: McpService, log: Log) {
  const dispatch = createDispatch(service, log);

  function answerMessage(message: unknown, exchange: Exchange): Outcome {
    const parsed = v.safeParse(Message, message);
    if (!parsed.success) return answerMalformed(message);
    const { id, method } = parsed.output;
    // That includes `notifications/cancelled`: without sessions, its id could name another client's call.
    if (id === undefined) return undefined;
    const params = parsed.output.params ?? {};
    const request = { id, method, params, meta: isJsonObject(params._meta) ? params._meta : {} };
    const era = eraOf(request, exchange.request.headers);
    return typeof era === "string" ? dispatch(request, era, exchange) : fail(id, era);
  }

  function answerBatch(messages: unknown[], exchange: Exchange): Outcome {
    if ((exchange.request.headers.get(VERSION_HEADER) ?? BATCH_VERSION) !== BATCH_VERSION) {
      return invalid(null, `Only protocol version ${BATCH_VERSION} has batches. Send one message a request.`);
    }
    if (messages.length === 0 || messages.length > BATCH_MESSAGES) {
      return invalid(null, `A batch holds 1 to ${BATCH_MESSAGES} messages.`);
    }
    const answers = messages.flatMap((message) => answerMessage(message, exchange) ?? []);
    if (answers.length === 0) return undefined;
    return Promise.all(answers).then((ready) => ({
      status: 200,
      text: `[${ready.map(({ text }) => text).join(",")}]`,
    }));
  }

  return (body: string, request: Request): Response | Promise<Response> => {
    // ChatGPT is reported to test a new connection with an empty POST.
    if (body === "") return toResponse({ status: 200, text: "{}" });
    let json: unknown;
    try {
      json = JSON.parse(body);
    } catch {
      return toResponse(fail(null, { status: 400, code: PARSE_ERROR, message: "The request body is not valid JSON." }));
    }
    const exchange: Exchange = { request, calls: [] };
    const outcome = Array.isArray(json) ? answerBatch(json, exchange) : answerMessage(json, exchange);
    if (outcome === undefined) return new Response(null, { status: 202 });
    return outcome instanceof Promise ? replyWhenReady(outcome, exchange) : toResponse(outcome);
  };
}

function answerMalformed(message: unknown): Outcome {
  const fields = isJsonObject(message) ? message : {};
  if (fields.jsonrpc === "2.0" && !("method" in fields) && ("result" in fields || "error" in fields)) return undefined;
  return invalid(
    v.is(Id, fields.id) ? fields.id : null,
    'Not a JSON-RPC request. Send {"jsonrpc": "2.0", "id": a string or an integer, "method": a string, "params": an object}.',
  );
}
