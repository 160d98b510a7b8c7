export interface CreationOptions {
  /** 0 is never. */
  idleTimeoutMinutes?: number | undefined;
  networkIsolation?: "ISOLATED" | "PRIVATE" | undefined;
  region?: string | undefined;
  cpu?: number | undefined;
  memoryGB?: number | undefined;
  ports?: number[] | undefined;
}

export interface Creation {
  /** With no source, the sandbox starts fresh, with the backend's toolchain. */
  source?: { checkpoint: string } | { forkOf: string } | undefined;
  /** One that the backend cannot honour is an error. */
  options: CreationOptions;
  /** Used when the options name no time-out, and cut to what the plan allows. Undefined takes the plan's default. */
  preferredIdleMinutes?: number | undefined;
  /** Seen by the runner and every command. Forks and checkpoints do not copy them. */
  variables: Record<string, string>;
}

export interface SandboxInfo {
  id: string;
  status: "creating" | "running";
  /** Epoch milliseconds, by the backend's clock. */
  createdAt: number;
  /** 0 is never. */
  idleTimeoutMinutes: number;
  network: "ISOLATED" | "PRIVATE" | "none";
  /** Why `network` is `none`. */
  networkProblem?: string | undefined;
  region?: string | undefined;
  previewUrls: string[];
}

export interface CheckpointInfo {
  name: string;
  createdAt: number;
}

export interface PipeListener {
  onText(text: string): void;
  /** Called once, unless `close` came first. A `UserError` says why, with the code `gone` if the sandbox is. */
  onClose(reason: Error): void;
}

export interface Pipe {
  /** Resolves when the pipe can take more. */
  write(text: string): Promise<void>;
  close(): void;
}

/**
 * The lifecycle of sandboxes in one place, and a way in. Every failure is a `UserError`, with the code `gone` when the
 * sandbox that was named is not live.
 */
export interface Backend {
  /** Live sandboxes only. */
  list(): Promise<SandboxInfo[]>;
  /** Resolves once the sandbox runs. It is never retried when its outcome is unknown. */
  create(creation: Creation): Promise<SandboxInfo>;
  destroy(id: string): Promise<void>;
  heartbeat(id: string): Promise<void>;
  checkpoints(): Promise<CheckpointInfo[]>;
  /** Replaces a checkpoint of the same name. */
  checkpoint(id: string, name: string): Promise<void>;
  /** Resolves to whether there was one. */
  deleteCheckpoint(name: string): Promise<boolean>;
  /**
   * Runs `node -e program` as root in /root, joined to the pipe by stdin and stdout. This resets the idle timer.
   * `withoutProfile` gets past a login profile that a command has broken, if the backend reads one.
   */
  open(
    id: string,
    program: string,
    listener: PipeListener,
    withoutProfile?: boolean,
  ): Promise<{ pipe: Pipe; info: SandboxInfo }>;
}
