import com.alibaba.otter.canal.protocol.CanalEntry;
import com.alibaba.otter.canal.protocol.Message;
import com.google.gson.JsonArray;
import java.lang.management.ManagementFactory;
import java.nio.channels.SocketChannel;
import java.util.Map;

/** The benchmark's client. It expects inserts whose first column counts up from 1. */
final class Drain extends Remote {
  public static void main(String[] arguments) throws Exception {
    new Drain().serve();
  }

  @Override
  Object call(String name, JsonArray with) throws Exception {
    return switch (name) {
      case "nodelay" -> disableNagle();
      case "drain" ->
          drain(with.get(0).getAsLong(), with.get(1).getAsInt(), with.get(2).getAsLong());
      default -> super.call(name, with);
    };
  }

  /** The client has no setting for this. */
  private boolean disableNagle() throws Exception {
    var channel = connector.getClass().getDeclaredField("channel");
    channel.setAccessible(true);
    ((SocketChannel) channel.get(connector)).socket().setTcpNoDelay(true);
    return true;
  }

  /**
   * The time runs from the request that is the first to get entries. For the busy part of it this
   * thread was on a processor.
   */
  private Object drain(long wanted, int batchSize, long mostSeconds) throws Exception {
    long rows = 0;
    long started = System.nanoTime();
    long busyBefore = busyNanos();
    while (rows < wanted && System.nanoTime() - started < mostSeconds * 1e9) {
      Message batch = connector.getWithoutAck(batchSize);
      if (batch.getId() == -1) {
        // Spinning would take a core from the server.
        Thread.sleep(1);
        if (rows == 0) {
          started = System.nanoTime();
          busyBefore = busyNanos();
        }
        continue;
      }
      for (CanalEntry.Entry entry : batch.getEntries()) {
        if (entry.getEntryType() == CanalEntry.EntryType.ROWDATA) {
          rows = count(CanalEntry.RowChange.parseFrom(entry.getStoreValue()), rows);
        }
      }
      connector.ack(batch.getId());
    }
    double seconds = (System.nanoTime() - started) / 1e9;
    return Map.of("rows", rows, "seconds", seconds, "busy", (busyNanos() - busyBefore) / 1e9);
  }

  private static long busyNanos() {
    return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
  }

  private static long count(CanalEntry.RowChange change, long before) {
    long rows = before;
    for (CanalEntry.RowData row : change.getRowDatasList()) {
      String id = row.getAfterColumns(0).getValue();
      if (Long.parseLong(id) != ++rows) {
        throw new IllegalStateException("row " + id + " came in place of row " + rows);
      }
    }
    return rows;
  }
}
