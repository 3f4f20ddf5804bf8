package tidings.runner;

/** A TCP proxy in front of the broker, for breaking the connections that pass through it. */
public final class Proxy {
    private final Link link;
    private final String address;

    Proxy(Link link, String address) {
        this.link = link;
        this.address = address;
    }

    /** Returns the host and port for clients to dial. */
    public String address() {
        return address;
    }

    /** Resets both ends of every open connection. */
    public void cut() {
        link.ask("cut", address);
    }

    /** Resets the clients' ends only, so the broker still believes in its sockets. */
    public void strand() {
        link.ask("strand", address);
    }

    /** Stops passing on what the broker writes to the open connections. */
    public void stall() {
        link.ask("stall", address);
    }

    /** Undoes {@link #stall}. */
    public void resume() {
        link.ask("resume", address);
    }
}
