/** What an element may hold. Strings become text, and absent values are left out. */
type Content = Node | string | false | undefined | Content[];

/** A page of the console. While it is shown, `refresh` is called every few seconds. */
interface View {
  title: string;
  /** The page of the navigation that it belongs to, if that is not itself. */
  section?: string;
  actions?: Content;
  content: Content;
  refresh?: () => Promise<unknown>;
}

/** A column of a table. */
interface Column<Row> {
  title: string;
  numeric?: boolean;
  cell: (row: Row) => Content;
}

/** The JSON that the console reads. The Go package api defines it. */
declare namespace API {
  interface Page<Item> {
    items: Item[];
    total?: number;
    next?: string;
  }

  interface Figures {
    depth: number;
    inFlight: number;
    delayed: number;
    enqueued: number;
    acknowledged: number;
    failed: number;
    deadLettered: number;
    expired: number;
  }

  interface Overview extends Figures {
    version: string;
    started: string;
    time: string;
    problem?: string;
    damage?: string;
    user?: string;
    engine?: string;
    node?: string;
    connections: number;
    consumers: number;
    queues: number;
    subscriptions: number;
    unmatched: number;
    diskBytes: number;
    freeBytes: number;
  }

  interface Queue extends Figures {
    address: string;
    kind: "queue" | "subscription" | "process";
    durable: boolean;
    paused: boolean;
    topics?: string[];
    oldest?: string;
    groups: number;
    consumerCount: number;
    consumers?: Consumer[];
    policy?: {
      maxDeliveries: number;
      deadLetter: string;
      retryDelays?: string[];
      ackDeadline?: string;
      groupBy?: string;
      maxMessages?: number;
    };
    subscription?: { clientId?: string; instance?: string; selector?: string; shared: boolean; configured: boolean };
    process?: { suppressible: boolean; correlate?: string; instances: number; started: number };
  }

  interface Consumer {
    connectionId: string;
    clientId?: string;
    address: string;
    selector?: string;
    exclusive: boolean;
    inFlight: number;
  }

  interface Group {
    name: string;
    waiting: number;
    inFlight: number;
    oldest?: string;
    owner?: string;
  }

  interface Instance {
    id: number;
    key?: string;
    state?: string;
    claims?: { channel: string; filter?: string }[];
    timeout?: string;
  }

  interface Topic {
    address: string;
    subscriptions: number;
    published: number;
    unmatched: number;
    discarded: number;
    gaps: number;
  }

  interface Connection {
    id: string;
    clientId?: string;
    user?: string;
    protocol: string;
    address: string;
    factory: string;
    since: string;
    consumers: number;
    transactions: number;
  }

  interface Property {
    name: string;
    type?: string;
    value: string;
  }

  interface Message {
    id?: string;
    destination: string;
    originalDestination?: string;
    kind: string;
    bytes: number;
    body?: string;
    base64?: string;
    entries?: Property[];
    truncated?: boolean;
    properties?: Property[];
    type?: string;
    correlationId?: string;
    replyTo?: string;
    contentType?: string;
    group?: string;
    priority: number;
    nonPersistent?: boolean;
    timestamp?: string;
    expires?: string;
    deliverAt?: string;
    failures: number;
  }

  interface Outcome {
    messages: number;
    remaining: number;
  }

  interface Flow {
    nodes: FlowNode[];
    edges: Edge[];
    omitted: number;
  }

  interface FlowNode {
    address: string;
    kind: Queue["kind"] | "topic";
    paused?: boolean;
    depth: number;
    consumers: number;
    in: number;
    lost: number;
    deadLettered: number;
  }

  interface Edge {
    from: string;
    to: string;
    kind: "subscription" | "route" | "dead-letter";
    selector?: string;
  }

  interface Step {
    from?: string;
    to: string;
    passes: boolean;
    stays: boolean;
    reason: string;
  }

  interface Trace {
    copies: Copy[];
    since?: string;
    truncated?: boolean;
    dropped?: number;
  }

  interface Copy {
    id?: string;
    correlationId?: string;
    destination: string;
    sent: string;
    fates: Fate[];
  }

  interface Fate {
    address: string;
    outcome: string;
    attempts: number;
    events: { time: string; kind: string; consumer?: string }[];
  }

  interface Bus {
    nodes: { name: string; online: boolean; version?: string; started?: string; problem?: string; diverged: boolean }[];
    engines: Engine[];
  }

  interface Engine {
    name: string;
    node?: string;
    problem?: string;
    connections: number;
    queues: number;
    subscriptions: number;
    depth: number;
    forwarding?: { to: string; waiting: number; failure?: string }[];
    replicas?: { node: string; leader: boolean; online: boolean; current: boolean; lag: number; bytes: number; damage?: string }[];
  }

  interface Finding {
    severity: "error" | "warning";
    address?: string;
    problem: string;
    fix: string;
  }
}
