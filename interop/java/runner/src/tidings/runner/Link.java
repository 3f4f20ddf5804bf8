package tidings.runner;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.Arrays;
import java.util.List;

/** A conversation with one Go test, in lines of URL-encoded words. */
final class Link {
    private final Socket socket;
    private final BufferedReader lines;

    Link(Socket socket) throws IOException {
        this.socket = socket;
        this.lines = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
    }

    List<String> read() throws IOException {
        String line = lines.readLine();
        if (line == null) {
            throw new IOException("the Go test has ended");
        }
        return Arrays.stream(line.split(" ", -1)).map(word -> URLDecoder.decode(word, UTF_8)).toList();
    }

    void write(String... words) throws IOException {
        String line = Arrays.stream(words).map(word -> URLEncoder.encode(word, UTF_8)).collect(joining(" "));
        socket.getOutputStream().write((line + "\n").getBytes(UTF_8));
    }

    /** Has the Go test do something, and returns its answer. */
    synchronized String ask(String... words) {
        try {
            write(words);
            return read().get(0);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
