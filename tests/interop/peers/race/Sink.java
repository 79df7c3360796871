import java.io.Closeable;
import java.io.IOException;
import java.util.List;

/** Where a peer delivers. Debezium and Canal use the same sinks. */
interface Sink extends Closeable {
  /** Sends a batch, and returns the step that waits until the server has it on disk. */
  Racer.Step send(List<Hotel> hotels) throws IOException;
}
